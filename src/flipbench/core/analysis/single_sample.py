"""The finding for arms that each keep one set of volumes or machines, whose own luck no interval covers."""

from bisect import bisect_left

from flipbench.core.analysis.evidence import Evidence
from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.results import Comparison
from flipbench.core.planning.plan import Arm, Plan


def note_single_samples(comparisons: list[Comparison], plan: Plan, evidence: Evidence) -> None:
    """Adds `single-sample` to the comparisons that it applies to."""
    last_blocks = [resumption.last_block for resumption in plan.resumptions]
    # By workload and arm, the numbers of the studies that gave it trials: the first, and those that resumed it.
    studies: dict[tuple[str, str], set[int]] = {}
    for block in evidence.blocks if last_blocks else ():
        for trial in block.trials if block.counts else ():
            studies.setdefault((trial.workload, trial.arm), set()).add(bisect_left(last_blocks, int(block.name)))
    for comparison in comparisons:
        baseline, arm = (plan.arms[plan.arm_numbers[name]] for name in (comparison.baseline, comparison.arm))
        apart = studies.get((comparison.workload, baseline.name)) != studies.get((comparison.workload, arm.name))
        finding = _single_sample(plan, baseline, arm, resumed_between=apart and baseline.phase != arm.phase)
        if finding and comparison.change is not None:
            comparison.findings.append(finding)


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
