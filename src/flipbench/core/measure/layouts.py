"""Keeps the place of an arm's files on the disk from passing for a difference between the arms.

Two folders on one fragmented file system can get very different files: whichever is written first takes the large
free areas. Where writing them is cheap, each trial gets new files, so both arms draw on the same free space.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import combinations

from flipbench.core.formats.tasks import ClientReport, FileLayout
from flipbench.core.models import StoredModel
from flipbench.core.planning.files import place_jobs
from flipbench.core.planning.plan import Plan
from flipbench.core.units import MIB

# Files are fragmented if their extents are this many and this small, and differ if others have a quarter as many.
_MIN_EXTENTS_PER_FILE = 32
_SMALL_EXTENT_BYTES = 2 * MIB
_EXTENT_RATIO = 4
# Writing is cheap if it takes no longer than this, or than a trial.
_CHEAP_SECONDS = 2


class PreparedFiles(StoredModel):
    """One file set as it was written: how long that took, and how each pool lies."""

    seconds: float
    layouts: dict[str, FileLayout]


def prepared_files(reports: Iterable[ClientReport]) -> PreparedFiles | None:
    """Returns what the first client said of the files that it wrote, if its file system shows their layout."""
    first = next(iter(reports), None)
    if first is None or not first.layouts:
        return None
    return PreparedFiles(seconds=first.preparing_seconds or 0, layouts=first.layouts)


def pools_to_rewrite(plan: Plan, prepared: Mapping[int, PreparedFiles]) -> list[str]:
    """Returns the pools to write anew for each trial. `prepared` is by file set."""
    cells = (cell for workload in plan.workloads for cell in workload.cells)
    cheap_seconds = max(_CHEAP_SECONDS, min(cell.ramp_seconds + (cell.runtime_seconds or 0) for cell in cells))
    if any(workload.short_trials for workload in plan.workloads):
        cheap_seconds = _CHEAP_SECONDS
    # Pools that do the same job on one file system, each with its file set.
    rivals: dict[tuple[int, int, str], dict[str, int]] = defaultdict(dict)
    for number, files in prepared.items():
        for pool, layout in files.layouts.items():
            rivals[plan.file_sets[number].fleet, layout.device, pool.partition("-")[2]][pool] = number
    chosen: list[str] = []
    for pools in rivals.values():
        layouts = [prepared[number].layouts[pool] for pool, number in pools.items()]
        # Several clients start at agreed times, which leave no room for writing.
        cheap = all(prepared[n].seconds <= cheap_seconds and plan.file_sets[n].clients == 1 for n in pools.values())
        if cheap and any(layouts_differ(*pair) for pair in combinations(layouts, 2)):
            chosen += pools
    return chosen


def layout_of_cell(plan: Plan, workload: int, arm: int, by_pool: Mapping[str, FileLayout]) -> FileLayout | None:
    """Returns how the prepared files of a workload lie under an arm, if another arm has files of its own."""
    if not by_pool or len(plan.file_sets) == 1:
        return None
    pools = {job.pool for job in place_jobs(plan.workloads[workload].cells[arm], plan.arms[arm].file_set)}
    return total_layout(by_pool[pool] for pool in sorted(pools & by_pool.keys()))


def total_layout(layouts: Iterable[FileLayout]) -> FileLayout | None:
    """Returns several layouts on one file system as one."""
    parts = list(layouts)
    if not parts:
        return None
    return FileLayout(
        files=sum(part.files for part in parts),
        bytes=sum(part.bytes for part in parts),
        extents=sum(part.extents for part in parts),
        device=parts[0].device,
    )


def layouts_differ(one: FileLayout, other: FileLayout) -> bool:
    """Returns whether one is fragmented, and the other is far less so."""
    worse, better = sorted((one, other), key=_extent_bytes)
    fragmented = worse.extents >= _MIN_EXTENTS_PER_FILE * worse.files and _extent_bytes(worse) < _SMALL_EXTENT_BYTES
    return fragmented and _extent_bytes(better) >= _EXTENT_RATIO * _extent_bytes(worse)


def _extent_bytes(layout: FileLayout) -> float:
    return layout.bytes / max(layout.extents, 1)
