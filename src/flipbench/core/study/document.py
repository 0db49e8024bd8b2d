"""Parses a study file into plain data, remembering the line of every key.

Values are built from YAML's node graph here, not by the library, so that aliases are counted as they expand, a repeated
key is refused, and nothing but JSON's types comes out.
"""

import json
import re
from dataclasses import dataclass, field

from pydantic import JsonValue

from flipbench.core.errors import BadInput
from flipbench.core.study.yaml_nodes import MAX_DEPTH, Node, read_nodes
from flipbench.core.text import decode_text

MAX_BYTES = 256 * 1024
_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = re.compile(r"-?[0-9]{1,28}(?P<fraction>\.[0-9]+|(\.[0-9]+)?e[-+][0-9]+)?")
_QUOTED_OR_WIDE_SPACE = re.compile(
    r"""("(?:[^"\\\n]|\\.)*"|'[^'\n]*')|(?<=[:,\-\[{ ])[\u3000\xa0]+|(?<![\u3000\xa0])[\u3000\xa0]++(?=[ #,\]}]|$)""",
    re.MULTILINE,
)


@dataclass
class Document:
    data: JsonValue = None
    lines: dict[str, int] = field(default_factory=dict)

    def locate(self, error: BadInput, source: str = "") -> BadInput:
        """Returns the same error with the line of each place, or of the nearest key around it."""
        found = (p._replace(line=p.line or self._line_of(p.place)) for p in error.problems)
        return BadInput.of(found, error.source or source)

    def _line_of(self, place: str) -> int | None:
        while place and place not in self.lines:
            place = place[: max(place.rfind("."), place.rfind("["), 0)]
        return self.lines.get(place)


def read_document(raw: bytes) -> Document:
    """Returns the data of a study in YAML or JSON. Raises BadInput with the line of a fault."""
    if len(raw) > 2 * MAX_BYTES:
        raise _too_large()
    try:
        text = decode_text(raw)
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise BadInput("", "This is not UTF-8 or UTF-16 text. Save it as UTF-8.", line) from None
    if len(text.encode()) > MAX_BYTES:
        raise _too_large()
    if text.lstrip().startswith("{"):
        # JSON is YAML but for tabs and surrogate pairs, and parses a hundred times faster.
        try:
            return Document(_checked_json(text))
        except (ValueError, RecursionError):
            pass
    if "\u3000" in text or "\xa0" in text:
        text = _QUOTED_OR_WIDE_SPACE.sub(lambda match: match[1] or " ", text)
    if indented := re.search(r"^ *+[\u3000\xa0\t]++[ \t]*+[^\s#]", text, re.MULTILINE):
        line = text.count("\n", 0, indented.start()) + 1
        message = "This line is indented with a tab or a wide space. Indent it with plain spaces."
        raise BadInput("", message, line)
    builder = _Builder()
    root = read_nodes(text)
    if root is None:
        raise BadInput("", "The study is empty. Run `flipbench init` for one to start from.")
    builder.document.data = builder.build(root, "", 0)
    return builder.document


def _too_large() -> BadInput:
    return BadInput("", "A study may be at most 256 KiB, with its aliases expanded. Split it, or use lists.")


def _checked_json(text: str) -> JsonValue:
    """Raises ValueError for whatever the YAML path explains better, with a line."""

    def mapping(pairs: list[tuple[str, JsonValue]]) -> dict[str, JsonValue]:
        if len(data := dict(pairs)) < len(pairs):
            raise ValueError
        return data

    def depth(value: JsonValue) -> int:
        inside = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        return 1 + max(map(depth, inside), default=0)

    data: JsonValue = json.loads(text, object_pairs_hook=mapping)
    json.dumps(data, allow_nan=False, ensure_ascii=False).encode()
    if depth(data) > MAX_DEPTH:
        raise ValueError
    return data


class _Builder:
    def __init__(self) -> None:
        self.document = Document()
        self._bytes = 0

    def build(self, node: Node, place: str, depth: int) -> JsonValue:
        if place:
            self.document.lines.setdefault(place, node.line)
        self._bytes += 2 + len(node.text)
        if self._bytes > MAX_BYTES:
            raise _too_large()
        if depth > MAX_DEPTH:
            raise BadInput("", "The study is nested too deeply, or an alias holds itself. Flatten it.", node.line)
        if node.kind == "list":
            return [self.build(item, f"{place}[{i}]", depth + 1) for i, item in enumerate(node.inside)]
        if node.kind == "mapping":
            return self._mapping(node, place, depth)
        return _plain_scalar(node.text) if node.kind == "word" else node.text

    def _mapping(self, node: Node, place: str, depth: int) -> dict[str, JsonValue]:
        merged: dict[str, JsonValue] = {}
        own: dict[str, JsonValue] = {}
        for (kind, line, key, _), value in zip(node.inside[::2], node.inside[1::2], strict=True):
            if kind in ("list", "mapping"):
                raise BadInput(place, "A key must be a word. Put it in quotes.", line)
            if key == "<<":
                sources = self.build(value, place, depth + 1)
                for source in sources if isinstance(sources, list) else [sources]:
                    if not isinstance(source, dict):
                        raise BadInput(place, "`<<` merges keys and values. Point it at a mapping.", line)
                    merged = source | merged
                continue
            inner = f"{place}.{key}" if place else key
            if key in own:
                first = self.document.lines[inner]
                raise BadInput(inner, f"This key is already set on line {first}. Keep one of them.", line)
            self.document.lines[inner] = line
            self._bytes += len(key)
            own[key] = self.build(value, inner, depth + 1)
        return merged | own


def _plain_scalar(text: str) -> JsonValue:
    """Converts a plain scalar by YAML 1.2's core schema, except that a number must print back as it was typed.

    So `1.10` and `007` keep their spelling in names and hook values, and still parse where a number is expected.
    """
    if text in _WORDS:
        return _WORDS[text]
    if match := _NUMBER.fullmatch(text):
        number = float(text) if match["fraction"] else int(text)
        if str(number) == text:
            return number
    return text
