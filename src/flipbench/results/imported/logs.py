"""Takes fio's output out of a log: line prefixes, JSON strings, and the mixed lines of several machines.

No log format is known by name. A few of fio's lines always start the same way, so whatever stands before them is
the log's prefix, and whichever JSON field holds them is the log's text.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

_ESCAPE = re.compile(r"\x1b\[[0-9;?]{0,20}[A-Za-z]|\x1b\][^\x07\n]{0,200}\x07")
# How those lines start.
_ANCHOR = re.compile(
    r'Starting \d+ (?:thread|process)|Run status group \d|IO depths +:|"fio version(?:\\|"(?= *: *"[^"\n]*",?[ \r]*$))'
    r"|3;fio-|4;fio-|5;fio-",
    re.MULTILINE,
)
# A run that fails at its start may print only this. It follows the job's name, so it does not show a prefix.
_HEADING = re.compile(r"\(g=\d+\): rw=")
# fio itself can print these before an anchor: a progress line, and a server's name.
_FIOS_OWN = re.compile(r"Jobs: |<[^>]*> *$|\{\s*$")
_MONTH = "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec"
_WEEKDAY = "Mon|Tue|Wed|Thu|Fri|Sat|Sun"
_CHANGING_WORD = (
    f"(?i:{_MONTH}|{_WEEKDAY}|[AP]M|(?:std)?out|(?:std)?err|trace|debug|info|notice|warn|warning|error|[DIWE])"
)
_CLOCK = re.compile(
    rf"\d\d?:\d\d:\d\d(?:[.,]\d+)?|\d{{4}}[-/]\d\d[-/]\d\d|\b(?:{_MONTH}) +\d\d?\b|\b(?:{_WEEKDAY}|[AP]M)\b"
    r"|(?<![\d.])\d+\.\d+(?![\d.])|\b\d{10,}\b|\b\d+[mun]?s\b"
)
_JSON_START = re.compile(r'\{\s*"|\[\s*["{]|(?:\b(\w{1,40})=)?(?=")')
_COMMAND = re.compile(r"(?:^|[\s/])fio +-")
_MESSAGE = re.compile(r"^(?:fio|note|error|verify): ", re.MULTILINE)
_MAX_LAYERS = 4
_MAX_PREFIXES = 1000
_MAX_BROKEN_VALUES = 1000
_LONGEST_PREFIX = 400


class Stream(NamedTuple):
    """One machine's text. `source` is the log's name for it, where the lines of several were mixed."""

    text: str
    source: str = ""


class _Entry(NamedTuple):
    """A piece of the log, with what the log says about it: the words of its prefix, or its other JSON fields."""

    text: str
    labels: dict[str, str]


def without_terminal_codes(text: str) -> str:
    """Returns the text without colours, control characters and wide spaces."""
    # PowerShell's `>>` appends UTF-16 to any file. That leaves its unreadable mark, and a zero after each letter.
    text = re.sub("\ufffd\ufffd(?=.\0)", "", text, flags=re.DOTALL)
    for invisible in ("\ufeff", "\0"):
        text = text.replace(invisible, "")
    return _ESCAPE.sub("", text.replace("\xa0", " ").replace("\u3000", " "))


def streams_in(text: str, layers: int = _MAX_LAYERS) -> list[Stream]:
    """Returns the text as fio printed it, once for each machine whose lines are mixed in it."""
    if not layers:
        return [Stream(text)]
    starts = [*_before_first(_ANCHOR, text)]
    entries = _without_prefixes(text, starts)
    if not entries and any(map(_ends_in_string, starts or _before_first(_HEADING, text))):
        entries = _from_json(text)
    if not entries:
        return [Stream(text)]
    return [
        Stream(inner.text, f"{outer.source} {inner.source}".strip())
        for outer in _by_source(entries)
        for inner in streams_in(outer.text, layers - 1)
    ]


def _before_first(anchors: re.Pattern[str], text: str) -> Iterator[str]:
    """Yields what stands before the first anchor of each line, where anything does."""
    at = 0
    while anchor := anchors.search(text, at):
        if before := text[text.rfind("\n", 0, anchor.start()) + 1 : anchor.start()].strip():
            yield before
        at = text.find("\n", anchor.end()) + 1 or len(text)


def _ends_in_string(start: str) -> bool:
    return re.sub(r"\\.", "", start).count('"') % 2 == 1


def _without_prefixes(text: str, starts: list[str]) -> list[_Entry]:
    """Returns the lines without the prefixes that the anchors have, or nothing if they have none."""
    patterns: set[str] = set()
    for start in starts:
        outside = re.split(r'\[?\s*["{]', start)[0] if _ends_in_string(start) else start
        prefix = _FIOS_OWN.split(outside)[0].rstrip()
        if 0 < len(prefix) <= _LONGEST_PREFIX and len(patterns) < _MAX_PREFIXES:
            patterns.add("".join(map(_pattern_for, re.findall(r"[A-Za-z0-9]+|\S", prefix))))
    if not patterns:
        return []
    any_prefix = re.compile(f"(?:{'|'.join(sorted(patterns, key=len, reverse=True))})[ \t]?")
    entries = []
    for line in text.split("\n"):
        found = any_prefix.match(line)
        words = _CLOCK.sub("", found[0]).split() if found else []
        entries.append(_Entry(line[found.end() :] if found else line, {str(n): word for n, word in enumerate(words)}))
    return entries


def _pattern_for(token: str) -> str:
    """Returns a pattern for one word or mark of a prefix, which allows for what changes from line to line."""
    if not (token.isascii() and token.isalnum()):
        return r"[ \t]*+" + re.escape(token)
    if re.fullmatch(r"[0-9a-f]{4,}", token):
        word = "[0-9a-f]+"
    elif numbered := re.fullmatch(r"([A-Za-z]{2,})\d{1,4}", token):
        word = rf"{numbered[1]}\d+"
    elif not token.isalpha():
        word = r"[A-Za-z]*+\d[A-Za-z0-9]*+"
    else:
        word = _CHANGING_WORD if re.fullmatch(_CHANGING_WORD, token) else token
    return rf"[ \t]*+{word}(?![A-Za-z0-9])"


def _from_json(text: str) -> list[_Entry]:
    """Returns the text with the JSON that wraps fio's output replaced by that output, or nothing if none does."""
    values = [*_json_values(text)]
    fields = {name for _, _, records in values for each in records for name in each if _is_output(each[name])}
    entries: list[_Entry] = []
    at = 0
    for start, end, records in values:
        if any(fields & record.keys() for record in records):
            # The rest of the wrapper's first and last lines is the log's too.
            if between := text[at : max(text.rfind("\n", at, start), at)]:
                entries.append(_Entry(between, {}))
            entries += [entry for record in records for entry in _entries_of(record, fields)]
            at = max(at, text.find("\n", end) + 1 or len(text))
    return [*entries, _Entry(text[at:], {})] if entries else []


def _is_output(text: str) -> bool:
    return bool(_ANCHOR.search(text) or _HEADING.search(text))


def _json_values(text: str) -> Iterator[tuple[int, int, list[dict[str, str]]]]:
    """Yields the start, the end and the records of each JSON value in the text, apart from fio's own documents."""
    decoder, at, broken = json.JSONDecoder(strict=False), 0, 0
    while broken < _MAX_BROKEN_VALUES and (found := _JSON_START.search(text, at)):
        start = found.end() if found[1] else found.start()
        try:
            value, at = decoder.raw_decode(text, start)
            records = [*_records(value if isinstance(value, dict) else {found[1] or "": value})]
        except (ValueError, RecursionError):
            at, broken = start + 1, broken + 1
            continue
        if not any("fio version" in record for record in records):
            yield start, at, records


def _records(value: dict[str, Any]) -> Iterator[dict[str, str]]:
    """Yields an object's fields as text, and then those of the objects in it. A list of strings is lines."""
    record: dict[str, str] = {}
    inner: list[dict[str, Any]] = []
    for name, item in value.items():
        if isinstance(item, dict):
            inner.append(item)
            record |= {f"{name}.{key}": str(each) for key, each in item.items() if _is_label(each)}
        elif not isinstance(item, list):
            record[name] = str(item).removesuffix("\n")
        elif item and all(isinstance(each, str) for each in item):
            is_command = item[0] in ("fio", "sudo") or item[0].endswith("/fio")
            record[name] = (" " if is_command else "\n").join(each.removesuffix("\n") for each in item)
        else:
            inner += [each if isinstance(each, dict) else {name: each} for each in item]
    yield record
    for item in inner:
        yield from _records(item)


def _is_label(value: object) -> bool:
    return isinstance(value, str | int) and bool(re.fullmatch(r"[\w./:@-]{1,200}", str(value)))


def _entries_of(record: dict[str, str], fields: set[str]) -> Iterator[_Entry]:
    """Yields a record's fio command, output and messages. Ansible gives each twice, as a string and as lines."""
    others = {name: text for name, text in record.items() if name not in fields}
    texts = [
        *(text for text in others.values() if _COMMAND.search(text)),
        *(text for name, text in record.items() if name in fields),
        *(text for text in others.values() if _MESSAGE.search(text)),
    ]
    labels = {name: _CLOCK.sub("", text) for name, text in others.items() if _is_label(text)}
    for text in {"".join(text.split()): text for text in texts}.values():
        plain = without_terminal_codes(text.encode(errors="replace").decode())
        yield _Entry(re.sub(r"\r+\n?", "\n", plain.rstrip("\r")), labels)


def _by_source(entries: list[_Entry]) -> list[Stream]:
    """Returns each source's entries as one text. An entry of no known source goes to them all."""
    anchored = [(entry, found[0][:3]) for entry in entries if (found := _ANCHOR.search(entry.text))]
    labels = dict.fromkeys(label for entry, _ in anchored for label in entry.labels)
    naming = [label for label in labels if _names_sources(label, entries, anchored)]

    def source_of(entry: _Entry) -> str:
        return " ".join(entry.labels[label] for label in naming if label in entry.labels)

    texts: dict[str, list[str]] = {source_of(entry): [] for entry, _ in anchored} or {"": []}
    for entry in entries:
        source = source_of(entry)
        for lines in [texts[source]] if source in texts else texts.values():
            lines.append(entry.text)
    return [Stream("\n".join(lines), source) for source, lines in texts.items()]


def _names_sources(label: str, entries: list[_Entry], anchored: list[tuple[_Entry, str]]) -> bool:
    """Whether a label tells sources apart: several of its values have the same line of fio's, and they take turns."""
    by_anchor: dict[str, set[str]] = defaultdict(set)
    for entry, anchor in anchored:
        if label in entry.labels:
            by_anchor[anchor].add(entry.labels[label])
    if all(len(values) == 1 for values in by_anchor.values()):
        return False
    sources = set().union(*by_anchor.values())
    turns = groupby(value for entry in entries if (value := entry.labels.get(label)) in sources)
    return sum(1 for _ in turns) > len(sources)
