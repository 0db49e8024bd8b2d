"""A job file's syntax: sections, comments and includes. Every option remembers where it was written."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from flipbench.core import units
from flipbench.core.errors import BadInput, Problem
from flipbench.core.fio.spelling import usual_name

_MAX_LINES = 20_000
MAX_SECTIONS = 2000
_MAX_DEPTH = 8
# Given the including file and the name that it gives: the included file's name and text. Raises ValueError.
Include = Callable[[str, str], tuple[str, str]]


class OptionLine(NamedTuple):
    """One option, under its usual name. A bare option has an empty value."""

    option: str
    value: str
    file: str
    number: int

    def problem(self, message: str) -> Problem:
        return Problem(f"{self.file}, line {self.number}, {self.option}", message)


@dataclass
class Section:
    name: str
    # Those of every `[global]` before it, then its own. Later ones win.
    lines: list[OptionLine] = field(default_factory=list)
    # It is the first job of one of a script's commands, where the clock of `startdelay` starts again.
    starts_fio: bool = False


def parse_job_file(file: str, text: str, include: Include) -> list[Section]:
    sections: list[Section] = []
    shared: dict[str, OptionLine] = {}
    current: Section | None = None
    inside = False
    for count, (name, number, content) in enumerate(_lines(file, text, include, 0)):
        place = f"{name}, line {number}"
        if count > _MAX_LINES or len(sections) > MAX_SECTIONS:
            raise BadInput(file, "This job file is too long, with its includes. Split it.")
        if content.startswith("["):
            if not (title := content[1:-1].strip()) or not content.endswith("]"):
                raise BadInput(place, f"{units.shown(content)} is not a section. Write it like [name].")
            inside, current = True, None if title.lower() == "global" else Section(title, [*shared.values()])
            sections += [current] if current else []
            continue
        key, _, value = (part.strip() for part in content.partition("="))
        if not re.fullmatch(r"[A-Za-z][\w-]{0,63}", key, re.ASCII):
            raise BadInput(place, f"{units.shown(content)} is not an option. Write name=value, or put # before it.")
        if not inside:
            raise BadInput(
                place,
                "This option is in no section. Put a [job] line above it, or give the file that includes this one.",
            )
        line = OptionLine(usual_name(key.lower()), value, name, number)
        if current:
            current.lines.append(line)
        else:
            # fio adds a repeated `filename` to the earlier ones.
            slot = f"{count}" if line.option == "filename" else line.option
            shared.pop(slot, None)
            shared[slot] = line
    if not sections:
        raise BadInput(file, "This job file has no jobs. Add a section such as [read], besides [global].")
    return sections


def _lines(file: str, text: str, include: Include, depth: int) -> Iterator[tuple[str, int, str]]:
    for number, line in enumerate(text.split("\n"), 1):
        content = re.split("[;#]", line, maxsplit=1)[0].strip()
        if included := re.fullmatch(r"include\s+(.+)", content):
            try:
                if depth >= _MAX_DEPTH:
                    raise ValueError("These includes go round in a circle, or too deep. Remove one.")
                name, inner = include(file, included[1])
            except ValueError as error:
                raise BadInput(f"{file}, line {number}, include", str(error)) from None
            yield from _lines(name, inner, include, depth + 1)
        elif content:
            yield file, number, content
