"""Text broken into lines for a terminal, never inside a number: 32000 must not read as 320."""

import re

from rich.cells import cell_len

# Up to and including a separator. A sign stays with its number.
_PART = re.compile(r"[-+]*[^-_/=:]+[-_/=:]*|.")
# A number with its sign, fraction and unit; or else any one character.
_UNBREAKABLE = re.compile(r"[-+]?\d+(?:[.,]\d+)*[A-Za-z%]{0,3}|.")
# A command in backticks, with any punctuation after it; or else one word.
_COMMAND_OR_WORD = re.compile(r"(?:^| )(`flipbench [^`]*`[^ ]*|[^ ]*)")


def wrap(text: str, width: int, whole_paths: bool = False) -> list[str]:
    """Returns lines of at most `width` columns, but for a number that is longer.

    A word is broken only if it is longer than a line, and then after a separator if it has one.
    With `whole_paths`, neither a word with a slash nor a command in backticks is broken, so that they can be copied.
    """
    words = _COMMAND_OR_WORD.findall(text) if whole_paths else text.split(" ")
    lines = [""]
    for word in words:
        if lines[-1] and cell_len(f"{lines[-1]} {word}") <= width:
            lines[-1] += f" {word}"
            continue
        if lines[-1]:
            lines.append("")
        if whole_paths and ("/" in word or word.startswith("`flipbench ")):
            lines[-1] = word
            continue
        for piece in _pieces(word, width):
            if lines[-1] and cell_len(lines[-1] + piece) > width:
                lines.append("")
            lines[-1] += piece
    return lines


def _pieces(word: str, width: int) -> list[str]:
    """Returns a word's parts, between which a line may end."""
    if cell_len(word) <= width:
        return [word]
    pieces = []
    for part in _PART.findall(word):
        pieces += [part] if cell_len(part) <= width else _UNBREAKABLE.findall(part)
    return pieces
