"""The command line in a transcript: sh, cmd or PowerShell, whole or cut."""

import re
from dataclasses import dataclass, field

from flipbench.core.fio.spelling import FLAGS, usual_name

_START = re.compile(r"""(?:^|[\s>$#%/\\"'])fio(?:\.exe)?["']?\s+(?=--?[a-z]|[\\`^]\s*$|\S+\.(?:fio|ini|job))""")
_WORD = re.compile(r"""(?:[^\s"']|"[^"]*"|'[^']*')+""")
_ELLIPSIS = re.compile(r"\.\.\.|…")
_MAX_LINES = 200


@dataclass
class FioCommand:
    shared: dict[str, str] = field(default_factory=dict)
    # By job name.
    jobs: dict[str, dict[str, str]] = field(default_factory=dict)
    # What it leaves out is at fio's default: it is not cut, and names no job file or variable.
    whole: bool = True


def command_at(lines: list[str], at: int) -> tuple[str, int] | None:
    """Returns the arguments of the fio command that starts on a line and the number of the next line, or None."""
    if not (start := _START.search(lines[at][:4000])):
        return None
    parts, end = [lines[at][start.end() :].strip()], at + 1
    while True:
        continued = parts[-1].endswith(("\\", "`", "^"))
        # `>` and `>>` are the prompts for a continued line.
        following = lines[end].strip().lstrip("> ") if end < min(len(lines), at + _MAX_LINES) else ""
        parts[-1] = parts[-1][:-1] if continued else parts[-1]
        if not re.match(r"--?[a-z]|\S+\.(fio|ini|job)" if continued else "--[a-z]", following):
            return " ".join([*parts, "…"] if continued else parts), end
        parts.append(following)
        end += 1


def parse_command(arguments: str) -> FioCommand:
    command = FioCommand(whole=not _ELLIPSIS.search(arguments))
    options = command.shared
    words = [re.sub("[\"']", "", word) for word in _WORD.findall(arguments[:20_000])][::-1]
    while words and not re.match(r"\d?[|>&;#]", words[-1]):
        word = words.pop()
        if not word.startswith("-"):
            command.whole = False
            continue
        key, equals, value = word.lstrip("-").partition("=")
        if not equals and key not in FLAGS and words and not re.match(r"-|\d?[|>&;#]", words[-1]):
            value = words.pop()
        # A single letter is one of fio's own switches, and may have taken the job file as its value.
        if len(key) < 2 or (re.search(r"[$`]|%\w+%", value) and key not in ("name", "filename", "directory", "output")):
            command.whole = False
        elif key == "name":
            options = command.shared if value == "global" else command.jobs.setdefault(value, {})
        elif key == "filename" and key in options:
            options[key] += f":{value}"
        else:
            options[usual_name(key)] = value.removesuffix(";")
    command.whole = command.whole and bool(command.jobs)
    return command
