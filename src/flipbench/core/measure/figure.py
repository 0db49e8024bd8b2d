"""Reads a `figure` from a command's output."""

import re
from decimal import Decimal

from flipbench.core.formats.trials import Reading

_NUMBER = re.compile(r"(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d+)?(?:[eE][-+]?\d{1,2})?|\.\d+", re.ASCII)
# What shows that a number began earlier: a digit, a point, a minus sign, or a time's larger part, as in 1m2s or 1:02.
_BEGAN_EARLIER = re.compile(r"(\d[.,]?|\.|(^|[\s=:(])-|(?<![\w.])0*[1-9]\d*[hm:](0+[m:])?)\Z")
# As in 1 min 2.5 s. Before anything but a time, 1m may be a size.
_EARLIER_WORD = re.compile(r"(?<![\w.])0*[1-9]\d* ?(h|m|min) ?(0+ ?(m|min) ?)?\Z")
# What shows that it goes on: a digit, an exponent, or a time's smaller part.
_GOES_ON = re.compile(r"[.,]?\d|[eE][-+]?\d|:\d\d|[hm]\d| ?(h|m|min) [\d.]+ ?(m|min|s)\b")
# Programs such as dd choose among these by the size of the number. Each has its spellings.
_UNITS = {
    "ns": "ns|nsecs?|nanoseconds?",
    "us": "[uµμ]s|[uµμ]secs?|microseconds?",
    "ms": "ms|msecs?|milliseconds?",
    "s": "s|secs?|seconds?",
    "min": "mins?|minutes?",
    "h": "h|hours?",
    "B": "B|[Bb]ytes?",
    "bit": "bits?|bps",
    "ops": "(?i:ops|iops|op)",
    **{f"{prefix}B": f"(?i:{prefix})i?(B|Bps|[Bb]ytes?)" for prefix in "KMGT"},
    **{f"{prefix}bit": f"(?i:{prefix})i?(b|bps|bits?)" for prefix in "KMGT"},
    **{prefix: f"{letters}(?i:ops|iops|op)?" for prefix, letters in (("K", "[kK]"), ("M", "M"), ("G", "G"))},
}
# These need not be stated.
_PLAIN_UNITS = ("s", "B", "bit", "ops")
_MULTIPLIERS = ("K", "M", "G")
_PREFIXES = ("", *"kKMGTmuµμn")
_ANY_UNIT = "|".join(_UNITS.values())
_UNIT_AFTER = re.compile(rf"[ \t]*(?P<unit>{_ANY_UNIT})\b")
# As in fio's "clat (usec): avg=12.5".
_UNIT_HEADING = re.compile(rf"\( *(?P<unit>{_ANY_UNIT})(/s)?\) *:")
_ONE_UNIT = "If the unit changes with the size of the number, make the command print a plain number."


def read_figure(pattern: str, unit: str, output: str) -> Reading:
    """Returns the number at the pattern's last match. Raises ValueError unless it is whole, positive and in `unit`."""
    match = _last_match(pattern, output)
    if not match:
        raise ValueError(f"figure.pattern matches nothing in the last 64 KiB that the command printed. {_ONE_UNIT}")
    text = (match[1] or "").strip().removesuffix(".").removesuffix(",")
    if not _NUMBER.fullmatch(text):
        raise ValueError("What figure.pattern found is not a number like 1234.5 or 1,234.5.")
    start = output.index(text, match.start(1))
    end = start + len(text)
    before, printed = output[max(start - 16, 0) : start], _UNIT_AFTER.match(output, end)
    is_end_of_time = printed and _unit_of(printed["unit"]) in ("s", "min") and _EARLIER_WORD.search(before)
    if is_end_of_time or _BEGAN_EARLIER.search(before) or _GOES_ON.match(output, end):
        raise ValueError("figure.pattern found only part of a number. Take in all of it, or print a time in seconds.")
    if printed:
        _check_unit(match, printed, unit)
        _check_no_later_figure(match, printed)
    elif not output.startswith("%", end) and (not unit or _unit_of(unit)) and (heading := _heading(output, start)):
        _check_unit(match, heading, unit)
    number = Decimal(text.replace(",", ""))
    if not 1e-100 < number < 1e100:
        raise ValueError("The command's figure is zero, or out of range, so it cannot be compared as a ratio.")
    # Its last digit is all that it can show.
    return Reading(float(number), 10.0 ** int(number.as_tuple().exponent) / float(number))


def _last_match(pattern: str, output: str) -> re.Match[str] | None:
    matches = list(re.finditer(pattern, output, re.MULTILINE))
    return matches[-1] if matches else None


def _unit_of(text: str) -> str | None:
    """Returns the unit of time, size or count with which a text begins, if it is a known one."""
    return next((unit for unit, spellings in _UNITS.items() if re.match(rf"({spellings})\b", text)), None)


def _heading(output: str, start: int) -> re.Match[str] | None:
    """Returns the unit in a heading earlier on a number's line, or at the end of the line that it is indented under."""
    *earlier, own = output[:start].split("\n")
    end = start - len(own) - 1
    if headings := list(_UNIT_HEADING.finditer(output, end + 1, start)):
        return headings[-1]
    indent = len(own) - len(own.lstrip())
    for line in reversed(earlier):
        if len(line) - len(line.lstrip()) < indent:
            found = _UNIT_HEADING.search(output, end - len(line), end)
            return found if found and not output[found.end() : end].strip() else None
        end -= len(line) + 1
    return None


def _check_unit(match: re.Match[str], printed: re.Match[str], unit: str) -> None:
    """Raises ValueError unless `figure.unit`, or else the pattern, keeps every trial to the unit that was printed."""
    found, stated = _unit_of(printed["unit"]), _unit_of(unit)
    if stated and stated != found:
        raise ValueError(f"The command printed its figure in {found}, and figure.unit is in {stated}. {_ONE_UNIT}")
    if found in _MULTIPLIERS and unit and unit[0].upper() != found:
        raise ValueError(f"The command printed its figure in {found}, and figure.unit has no {found}. {_ONE_UNIT}")
    if found in _PLAIN_UNITS or _requires_unit(match, printed):
        return
    # A smaller number has no multiplier, so nothing would show that it is not in figure.unit.
    if printed["unit"].upper() in _MULTIPLIERS:
        raise ValueError(f"figure.pattern found only part of a number: it must require the {found} too. {_ONE_UNIT}")
    if not stated:
        raise ValueError(f"The command printed its figure in {found}, so set figure.unit to that. {_ONE_UNIT}")


def _requires_unit(match: re.Match[str], printed: re.Match[str]) -> bool:
    """Returns whether the pattern would miss its number if the unit had another prefix."""
    output, at = match.string, printed.start("unit")
    if "|" in match.re.pattern:
        return False
    changed = (output[:at] + prefix + output[at + 1 :] for prefix in _PREFIXES if prefix != output[at])
    return match.start() <= at and not any(match.re.match(text, match.start()) for text in changed)


def _check_no_later_figure(match: re.Match[str], printed: re.Match[str]) -> None:
    """Raises ValueError if only its unit keeps the pattern from a later number, as on the last line of progress."""
    output, unit = match.string, printed["unit"]

    def in_this_unit(later: re.Match[str]) -> str:
        is_other_size = _unit_of(later["unit"]) != _unit_of(unit) and _stem(later["unit"]) == _stem(unit)
        return later[0].removesuffix(later["unit"]) + unit if is_other_size else later[0]

    rest = re.sub(rf"(?<=\d){_UNIT_AFTER.pattern}", in_this_unit, output[printed.end() :])
    last = _last_match(match.re.pattern, output[: printed.end()] + rest)
    if last and last.start(1) > match.start(1):
        raise ValueError(
            f"figure.pattern found a number in {_unit_of(unit)}, but a later one is in another unit. "
            f"Add words to the pattern that only the right number has. {_ONE_UNIT}"
        )


def _stem(unit: str) -> str:
    """Returns a unit without its prefix: the same for kB and GiB."""
    return (_unit_of(unit) or "").lstrip("KMGTmun")
