"""Finds the line of a YAML fault that the parser notices only on a later one."""

import re
from typing import Any

import yaml

_CLOSERS = {yaml.FlowMappingStartToken: "}", yaml.FlowSequenceStartToken: "]"}
_KEY = re.compile(r":(\s|$)")
# The scanner slows down with every bracket that is open.
_MAX_OPEN = 64


def earlier_fault(error: yaml.MarkedYAMLError, text: str, parser: Any) -> tuple[str, int] | None:
    """Returns what is missing and its line, if that is a closing bracket, a closing quote or a colon."""
    lines, problem = text.split("\n"), error.problem or ""
    if error.context_mark and "quoted scalar" in (error.context or "") and "end of stream" in problem:
        return "a quote on this line is never closed. Close it.", error.context_mark.line + 1
    if bracket := _unclosed_bracket(text, lines, parser):
        return f"this line lacks a closing {bracket[0]}. Add it.", bracket[1] + 1
    no_colon = "this line lacks a colon. Write it like `key: value`, with a space after the colon."
    if error.context_mark and "expected ':'" in problem:
        return no_colon, error.context_mark.line + 1
    if error.problem_mark and ("mapping values are not allowed" in problem or "block" in (error.context or "")):
        # A line without a colon is read as a text, so the key after it is out of place.
        codes = [re.sub(r"(^|\s)#.*", "", line) for line in lines[: error.problem_mark.line + 1]]
        filled = [number for number, code in enumerate(codes[:-1]) if code.strip(" -\r")]
        if filled and len(_KEY.findall(codes[-1])) == 1 and not _KEY.search(codes[filled[-1]]):
            return no_colon, filled[-1] + 1
    return None


def _unclosed_bracket(text: str, lines: list[str], parser: Any) -> tuple[str, int] | None:
    """Returns the bracket that is missing, and the index of the line that opens it.

    A later bracket may have been taken for its partner, so it is the first whose content is no longer indented.
    """
    opened: list[tuple[str, int]] = []
    outdented, last_line = None, 0
    try:
        for token in yaml.scan(text, parser):
            line = token.start_mark.line
            if opened and not outdented and last_line < line < len(lines) and _has_left(lines, opened[-1][1], line):
                outdented = opened[-1]
            last_line = line
            if closer := _CLOSERS.get(type(token)):
                opened.append((closer, line))
            elif opened and isinstance(token, yaml.FlowMappingEndToken | yaml.FlowSequenceEndToken):
                closed = opened.pop()
                if (closed[0] == "}") != isinstance(token, yaml.FlowMappingEndToken):
                    return outdented or closed
            if len(opened) > _MAX_OPEN:
                return None
    except yaml.YAMLError:
        return outdented
    return (outdented or opened[-1]) if opened else None


def _has_left(lines: list[str], opening: int, line: int) -> bool:
    """Returns whether a line is indented no more than the one that opened a bracket, and does not close that."""
    depths = [len(lines[each]) - len(lines[each].lstrip()) for each in (opening, line)]
    return depths[1] <= depths[0] and not lines[line].lstrip().startswith(("}", "]"))
