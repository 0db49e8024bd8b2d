"""Keeps the place of an arm's files on the disk from passing for a difference between the arms.

Two folders on one fragmented file system can get very different files: whichever is written first takes the large
free areas. Where writing them is cheap, each trial gets new files, so both arms draw on the same free space.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import combinations

from flipbench.core.analysis.evidence import CellKey, Evidence
from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.results import Comparison
from flipbench.core.formats.tasks import ClientReport, FileLayout
from flipbench.core.formats.trials import TrialSummary
from flipbench.core.models import StoredModel
from flipbench.core.planning.files import place_jobs
from flipbench.core.planning.plan import Arm, Plan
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


@dataclass
class _StudyFiles:
    """The files that one study wrote, by pool, and its good trials on them."""

    prepared: dict[str, FileLayout] = field(default_factory=dict)
    trials: dict[CellKey, list[TrialSummary]] = field(default_factory=lambda: defaultdict(list))

    def ran(self, workload: str, arm: Arm) -> bool:
        return bool(self.trials[workload, arm.name])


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
        if cheap and any(_differ(*pair) for pair in combinations(layouts, 2)):
            chosen += pools
    return chosen


def qualify_by_placement(comparisons: list[Comparison], plan: Plan, evidence: Evidence) -> None:
    """Adds `layout-differs` and `single-sample`, and withholds a verdict that the layout alone could explain."""
    studies = _files_by_study(plan, evidence)
    for comparison in comparisons:
        if comparison.change is None:
            continue
        baseline, arm = (plan.arms[plan.arm_numbers[name]] for name in (comparison.baseline, comparison.arm))
        if baseline.file_set != arm.file_set:
            _check_layouts(comparison, plan, studies)
        workload = comparison.workload
        apart = any(study.ran(workload, baseline) != study.ran(workload, arm) for study in studies)
        if finding := _single_sample(plan, baseline, arm, resumed_between=apart and baseline.phase != arm.phase):
            comparison.findings.append(finding)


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


def _files_by_study(plan: Plan, evidence: Evidence) -> list[_StudyFiles]:
    """Returns the files of the first study, and of each that resumed it, since those write their own."""
    studies = [_StudyFiles() for _ in range(len(plan.resumptions) + 1)]
    last_blocks = [resumption.last_block for resumption in plan.resumptions]
    good = {id(trial) for trials in evidence.good.values() for trial in trials}
    for block in evidence.blocks:
        study = studies[bisect_left(last_blocks, int(block.name))] if last_blocks else studies[0]
        if block.kind == "prepare" and (files := prepared_files(block.clients.values())):
            study.prepared |= files.layouts
        for trial in block.trials:
            if id(trial) in good:
                study.trials[trial.workload, trial.arm].append(trial)
    return studies


def _check_layouts(comparison: Comparison, plan: Plan, studies: list[_StudyFiles]) -> None:
    """Qualifies a comparison if its arms' files differed in any study that gave it rounds."""
    layouts: dict[str, FileLayout | None] = {}
    rewritten = {}
    for study in studies:
        for name in (comparison.baseline, comparison.arm):
            if trials := study.trials[comparison.workload, name]:
                jobs = place_jobs(plan.cell(comparison.workload, name), plan.arms[plan.arm_numbers[name]].file_set)
                pools = {job.pool for job in jobs} & study.prepared.keys()
                of_trials = total_layout(trial.layout for trial in trials if trial.layout)
                layouts[name] = of_trials or total_layout(study.prepared[pool] for pool in pools)
                rewritten[name] = of_trials is not None
        baseline, arm = layouts.get(comparison.baseline), layouts.get(comparison.arm)
        if baseline and arm and _differ(baseline, arm):
            _note_layouts(comparison, baseline, arm, all(rewritten.values()))
            return


def _note_layouts(comparison: Comparison, baseline: FileLayout, arm: FileLayout, rewritten: bool) -> None:
    message = (
        f"A file lies in about {arm.extents / arm.files:,.0f} extents under '{comparison.arm}', "
        f"and in {baseline.extents / baseline.files:,.0f} under '{comparison.baseline}'."
    )
    if baseline.device == arm.device and not rewritten:
        message += " They share a file system, so that is chance, and it may be all that was measured."
        if comparison.verdict != "invalid":
            comparison.verdict, comparison.rounds_to_decide = "undecided", None
        comparison.findings.append(new_finding("layout-differs", message))
    else:
        remedy = "If fragmentation is not what you mean to compare, give both arms unfragmented free space."
        comparison.findings.append(new_finding("layout-differs", f"{message} The change includes that.", remedy))


def _differ(one: FileLayout, other: FileLayout) -> bool:
    worse, better = sorted((one, other), key=_extent_bytes)
    fragmented = worse.extents >= _MIN_EXTENTS_PER_FILE * worse.files and _extent_bytes(worse) < _SMALL_EXTENT_BYTES
    return fragmented and _extent_bytes(better) >= _EXTENT_RATIO * _extent_bytes(worse)


def _extent_bytes(layout: FileLayout) -> float:
    return layout.bytes / max(layout.extents, 1)


def _single_sample(plan: Plan, baseline: Arm, arm: Arm, resumed_between: bool) -> Finding | None:
    """Returns a finding if the two arms each have their own new storage or clients.

    Every round reuses an arm's own volumes and machines, so a slow one counts as the arm's own slowness.
    """
    if resumed_between and plan.rig.remote:
        return new_finding(
            "single-sample",
            "The study was resumed between these arms' turns, so they ran on different clients, and any storage that "
            "it created was new too. The interval leaves out how much those differ.",
        )
    own = []
    if baseline.target != arm.target and any(plan.target_of(side).disposable for side in (baseline, arm)):
        own.append("storage")
    if baseline.fleet != arm.fleet:
        own.append("clients")
    if not own:
        return None
    things = " and ".join(own)
    return new_finding(
        "single-sample",
        f"Each arm kept the same {things} in every round. The interval covers the noise between trials, "
        f"but not how much new {things} of the same kind would differ.",
    )
