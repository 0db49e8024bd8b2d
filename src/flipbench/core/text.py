"""Users' text: read from bytes, and made safe to print."""

import json
import re
import unicodedata

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")


def decode_text(raw: bytes, errors: str = "strict") -> str:
    """Returns the text of a file in UTF-8, UTF-16 or UTF-32, with or without a byte-order mark.

    Every line ending becomes a line feed. `errors` is as for `bytes.decode`.
    """
    text = raw.decode(json.detect_encoding(raw), errors)
    return re.sub(r"\r+\n?", "\n", text).lstrip("\ufeff").rstrip("\x1a")


def printable(text: str) -> str:
    """Returns text with its escape sequences, line breaks and direction overrides made visible and harmless."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def columns(text: str) -> int:
    """Returns the width of text in columns. A Japanese character takes two."""
    if text.isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def clipped(text: str, most_columns: int) -> str:
    """Returns printable text that fits a width.

    It is cut in the middle, since names in a sweep differ at their ends. A cut falls outside a number
    where there is room for that, so that 32000 does not read as 320.
    """
    text = printable(text)
    if columns(text) <= most_columns:
        return text
    tail = _start(text[::-1], (most_columns - 1) // 2)[::-1]
    if number := _number_across(text, len(text) - len(tail)):
        whole = text[number.start() :]
        tail = whole if columns(whole) < most_columns else text[number.end() :] or tail
    head = _start(text, most_columns - 1 - columns(tail))
    if number := _number_across(text, len(head)):
        head = text[: number.start()]
    return f"{head}…{tail}"


def _number_across(text: str, cut: int) -> re.Match[str] | None:
    """Returns the number that a cut before this index would split."""
    return next((number for number in _NUMBER.finditer(text) if number.start() < cut < number.end()), None)


def _start(text: str, most_columns: int) -> str:
    text = text[:most_columns]
    while columns(text) > most_columns:
        text = text[:-1]
    return text
