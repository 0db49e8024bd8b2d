"""`run` and `plan` with folders in place of a study file: what they say before the study, and after it."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import click

from flipbench.aws import sdk
from flipbench.core import units
from flipbench.core.errors import BadInput
from flipbench.core.formats.results import Result
from flipbench.core.planning.build import THIS_PLATFORM, make_plan
from flipbench.core.planning.plan import Plan
from flipbench.core.planning.time_budget import time_notices, writing_seconds
from flipbench.core.study.model import Study
from flipbench.loading.devices import MachineLoad, backing_of, watch_load
from flipbench.loading.folder_study import further_study_text, quick_study, remarks
from flipbench.loading.folders import LocalFolder, describe_folder
from flipbench.results.outlook import Outlook, build_outlook
from flipbench.results.report.outlook import about, row_lines, time_words
from flipbench.workflow.engines.local.preflight import preflight

# Other programs spoil a measurement from these shares of the cores, and of a disk's time.
_BUSY_CORES_SHARE, _BUSY_DISK_SHARE = 0.4, 0.1
_EXAMPLE_BYTES_PER_SECOND = 100 * units.MIB


class FolderStudy(NamedTuple):
    folders: list[LocalFolder]
    load: MachineLoad
    study: Study
    plan: Plan
    outlook: Outlook


def plan_folders(paths: Sequence[Path], seconds: float | None, api: str | None) -> FolderStudy:
    """Looks at the folders and this machine, and returns their study. Raises BadInput if it could not start."""
    if api:
        raise BadInput("--api", "Folders are measured on this machine, and not by a service. Pass --api '' for that.")
    # Describing a folder writes to it, which must not pass for another program's work.
    load = watch_load({disk for path in paths for disk in backing_of(str(path)).disks})
    folders = [describe_folder(path) for path in paths]
    study = quick_study(folders, seconds)
    try:
        plan = make_plan(study, THIS_PLATFORM)
    except BadInput as error:
        raise BadInput.of(p._replace(place=p.place.replace("stop.time", "--time")) for p in error.problems) from None
    preflight(study, plan)
    return FolderStudy(folders, load, study, plan, build_outlook(plan, sdk.client))


def folder_rows(planned: FolderStudy) -> Iterator[tuple[str, str]]:
    """Yields the labelled lines on what the folders are, what is written to them, and how busy the machine is."""
    for folder in planned.folders:
        yield "Folder:", folder.path
        free = f"{units.format_bytes(folder.free_bytes)} free"
        if mount := folder.mount:
            kind = (
                f"{mount.filesystem}, which is memory" if folder.is_memory else f"{mount.filesystem} on {mount.source}"
            )
            options = (f"{name}={value}" if value else name for name, value in mount.options.items())
            yield "", f"{kind}, {free} ({', '.join(options)})"
        else:
            yield "", free
    yield from (("Note:", sentence) for sentence in remarks(planned.folders))
    yield "Writes:", _writes(planned)
    yield "Machine:", _load(planned.load)


def announce(planned: FolderStudy) -> None:
    """Prints the first screen of a run on standard error, which leaves standard output to the result."""
    rows = [*folder_rows(planned), ("Time:", f"{about(time_words(planned.outlook))}. Ctrl-C stops it, and cleans up.")]
    rows += [("Note:", notice) for notice in time_notices(planned.plan)]
    click.echo("\n".join([*row_lines(rows), ""]), err=True)


def print_further_study(planned: FolderStudy, result: Result) -> None:
    """Prints how short the trials were, as a comment at the top of the study file that goes further."""
    lengths = sorted({w.trial.runtime_seconds for w in result.workloads if w.trial and w.trial.runtime_seconds})
    lasted = " or ".join(f"{seconds:g} s" for seconds in lengths)
    click.echo(f"\n# These trials lasted only {lasted}. To go further, save this as study.yaml,")
    click.echo("# and run `flipbench run study.yaml`.")
    click.echo(further_study_text(planned.folders), nl=False)


def _writes(planned: FolderStudy) -> str:
    each = " in each folder" if len(planned.folders) > 1 else ""
    files, seconds = planned.plan.file_sets[0].prepared_bytes, writing_seconds(planned.plan)
    example = units.format_bytes(seconds * _EXAMPLE_BYTES_PER_SECOND)
    return (
        f"{units.format_bytes(files)} of new files{each}, overwritten for about {units.format_duration(seconds)} "
        f"({example} at {units.format_bytes(_EXAMPLE_BYTES_PER_SECOND)}/s), and then removed"
    )


def _load(load: MachineLoad) -> str:
    if load.busy_cores is None:
        return "its load is not known on this system"
    cores = f"other programs use {load.busy_cores:.1f} of {load.cores} cores"
    disks = [f"{disk} is at work {s:.0%} of the time" for disk, s in load.disk_shares.items() if s >= _BUSY_DISK_SHARE]
    if disks or load.busy_cores >= _BUSY_CORES_SHARE * load.cores:
        return f"too busy to measure well: {', and '.join([cores, *disks])}. Stop that work if you can."
    return f"quiet enough: {cores}"
