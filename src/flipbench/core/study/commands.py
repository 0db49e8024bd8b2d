"""The keys of a workload that is a shell command, and an arm's `env`."""

import re

from pydantic import JsonValue

from flipbench.core import units
from flipbench.core.errors import BadInput, suggest
from flipbench.core.formats.commands import ShellCommand
from flipbench.core.models import parse_value, text_of
from flipbench.core.study.model import WorkloadEntry

COMMAND_METRICS = ("seconds", "figure")
_ONLY_FOR_COMMANDS = ("prepare", "flush", "figure", "time_limit", "study_dir")
_ALSO_FOR_COMMANDS = ("name", "command", "expect", "metric", "pause")


def parse_command(entry: WorkloadEntry, place: str) -> ShellCommand | None:
    """Returns a workload's command, without any arm's `env`, or None if it runs fio. Refuses a mix of the two."""
    stated = [key for key in (*WorkloadEntry.model_fields, *(entry.model_extra or {})) if key in entry.model_fields_set]
    if entry.command is None:
        if key := next((key for key in stated if key in (*_ONLY_FOR_COMMANDS, "command")), None):
            raise BadInput(f"{place}.{key}", "This needs a `command`. Give the workload one, or remove this.")
        return None
    known = (*_ALSO_FOR_COMMANDS, *_ONLY_FOR_COMMANDS)
    if key := next((key for key in stated if key not in known), None):
        fix = "Put it on an arm." if key == "env" else suggest(key, known)
        raise BadInput(f"{place}.{key}", f"A workload with a `command` does not take this. {fix}")
    return ShellCommand(
        run=entry.command,
        prepare=entry.prepare,
        flush=entry.flush,
        figure_pattern=entry.figure.pattern if entry.figure else None,
        figure_unit=entry.figure.unit if entry.figure else "",
        time_limit_seconds=entry.time_limit,
        study_dir=entry.study_dir or ".",
    )


def parse_variable(name: str, value: JsonValue) -> str:
    """Returns the text of one variable of an arm's `env`."""
    try:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise ValueError(f"{units.shown(name)} is not a variable's name. Use letters, digits and `_`.")
        if "\0" in (text := text_of(parse_value(value))):
            raise ValueError("A variable cannot contain a NUL character. Remove it.")
    except ValueError as error:
        raise BadInput(f"env.{name}", str(error)) from None
    return text
