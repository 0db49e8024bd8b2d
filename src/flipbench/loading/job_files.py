"""Job files and fio command lines, read on the user's side. What leaves this machine is ordinary workloads."""

import logging
import mmap
import os
import re
import sys
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import JsonValue

from flipbench.core import units
from flipbench.core.errors import BadInput, Problem
from flipbench.core.fio.command_line import is_command_line, parse_command_line
from flipbench.core.fio.job_file import Include, parse_job_file
from flipbench.core.study.document import MAX_BYTES
from flipbench.core.study.job_workloads import JobWorkload, Surroundings, Translation, translate
from flipbench.core.study.model import Study, WorkloadEntry
from flipbench.core.text import decode_text, printable

# How messages name text that came from no file.
PASTED = "the pasted text"
_TOO_LARGE = "A job file may be at most 256 KiB. Split it."
_THIS_SYSTEM = "windows" if sys.platform == "win32" else sys.platform
_MAX_INCLUDES = 2000
_PLACE = re.compile(r"workloads\[(\d+)\](.*)")
# Unless the program has set up logging, a warning goes to standard error as it is.
_log = logging.getLogger(__name__)


def read_job_file(
    source: str | Path,
    sections: list[str] | None = None,
    systems: Collection[str] = (_THIS_SYSTEM,),
    workload_keys: Collection[str] = (),
    study_keys: Collection[str] = (),
    folder: Path = Path(),
) -> Translation:
    """Returns the workloads of a job file, of a file of fio commands, or of a command itself, and logs the notices.

    Paths are relative to `folder`. `-` is standard input.
    """
    includes = 0

    def include(parent: str, name: str) -> tuple[str, str]:
        nonlocal includes
        if (includes := includes + 1) > _MAX_INCLUDES:
            raise ValueError(f"That makes over {_MAX_INCLUDES:,} includes. Split the job file.")
        included = Path(parent).parent / name
        if not included.is_file():
            raise ValueError(f"There is no file {units.shown(name)} beside this one. Put it there.")
        return str(included), _text(included)

    if is_typed_command(source, folder):
        path, text = folder / "the command", _pasted_text(str(source))
    elif str(source) == "-":
        path, text = folder / "standard input", _decoded(sys.stdin.buffer.read(MAX_BYTES + 1), "standard input")
    else:
        path = folder / os.path.expanduser(source)
        text = _text(path)
    surroundings = Surroundings({**os.environ, **_keywords()}, systems, workload_keys, study_keys)
    translation = _translate(str(path), text, include, sections, surroundings)
    for notice in translation.notices:
        _log.warning("%s", printable(f"Notice: {path.name}: {notice}"))
    return translation


def is_typed_command(source: str | Path, folder: Path = Path()) -> bool:
    """Returns whether what stands in place of a job file's name is a fio command."""
    return not os.path.exists(folder / source) and is_command_line(str(source)[:MAX_BYTES])


def read_pasted(text: str) -> Translation:
    """Returns the workloads of a pasted job file or command. It reads no file and no environment variable."""

    def include(parent: str, name: str) -> tuple[str, str]:
        raise ValueError("Pasted text cannot name another file. Paste that file's content.")

    surroundings = Surroundings(_keywords(), (_THIS_SYSTEM,), takes_directory=True)
    return _translate(PASTED, _pasted_text(text), include, None, surroundings)


def _translate(
    file: str, text: str, include: Include, sections: list[str] | None, surroundings: Surroundings
) -> Translation:
    if not is_command_line(text):
        return translate(parse_job_file(file, text, include), sections, surroundings)
    commands = parse_command_line(file, text, include)
    translation = translate(commands.sections, sections, surroundings)
    translation.notices += commands.notices
    return translation


@dataclass
class Origins:
    """Traces errors back to the job files that they came from.

    For each workload entry after job files were expanded: the entry as typed, and what the job file gave.
    """

    entries: list[tuple[int, JobWorkload | None]] = field(default_factory=list)

    def locate(self, error: BadInput) -> BadInput:
        return BadInput.of(map(self._trace, error.problems), error.source)

    def _trace(self, problem: Problem) -> Problem:
        match = _PLACE.fullmatch(problem.place)
        if not match or int(match[1]) >= len(self.entries):
            return problem
        index, workload = self.entries[int(match[1])]
        if workload and (line := workload.lines.get(match[2].rpartition(".")[2])):
            return Problem(f"workloads[{index}].job_file", str(line.problem(problem.message)))
        return problem._replace(place=f"workloads[{index}]{match[2]}")


def expand_job_files(study: Study, folder: Path) -> tuple[Study, Origins]:
    origins = Origins()
    if not any(entry.job_file for entry in study.workloads):
        return study, origins
    entries: list[WorkloadEntry] = []
    for index, entry in enumerate(study.workloads):
        place = f"workloads[{index}]"
        if not entry.job_file:
            entries.append(entry)
            origins.entries.append((index, None))
            continue
        if entry.preset or entry.jobs or entry.command:
            raise BadInput(
                f"{place}.job_file", "This does not go with `preset`, `jobs` or `command`. Keep one of them."
            )
        try:
            own_keys = entry.model_extra or ()
            found = read_job_file(
                entry.job_file, entry.sections, _systems(study), own_keys, study.fio, folder
            ).workloads
        except BadInput as error:
            raise BadInput.of(
                Problem(f"{place}.sections", p.message)
                if p.place == "sections"
                else Problem(f"{place}.job_file", str(p))
                for p in error.problems
            ) from None
        own = entry.model_dump(exclude_unset=True, exclude_none=True, exclude={"job_file", "sections", "name"})
        for workload in found:
            name = entry.name if entry.name and len(found) == 1 else "-".join(filter(None, (entry.name, workload.name)))
            entries.append(WorkloadEntry.parse(keys_of(workload) | own | {"name": name}, place))
            origins.entries.append((index, workload))
    return study.model_copy(update={"workloads": entries}), origins


def keys_of(workload: JobWorkload) -> dict[str, JsonValue]:
    keys: dict[str, JsonValue] = {"name": workload.name, **workload.options}
    if workload.jobs:
        keys["jobs"] = [dict(job) for job in workload.jobs]
    return keys


def _systems(study: Study) -> set[str]:
    if study.clients == "local" or not study.names_aws_clients:
        return {_THIS_SYSTEM}
    typed = [(study.clients | arm.clients).get("os", "linux") for arm in study.arms]
    return {units.normalize(system) for each in typed for system in (each if isinstance(each, list) else [each])}


def _keywords() -> dict[str, str]:
    """Returns the values of fio's own variables on this machine."""
    keywords = {"$pagesize": mmap.PAGESIZE, "$ncpus": os.cpu_count() or 1}
    if sys.platform != "win32":
        keywords["$mb_memory"] = os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE // units.MIB
    return {name: str(value) for name, value in keywords.items()}


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", "This is not a path")
        raise BadInput(str(path), f"{reason}. Give a fio job file.") from None
    return _decoded(raw, str(path))


def _pasted_text(text: str) -> str:
    return _decoded(text.encode(errors="replace"), PASTED)


def _decoded(raw: bytes, place: str) -> str:
    if len(raw) > MAX_BYTES:
        raise BadInput(place, _TOO_LARGE)
    # Options are ASCII, so a local code page shows only in comments, names and paths.
    return decode_text(raw, "replace")
