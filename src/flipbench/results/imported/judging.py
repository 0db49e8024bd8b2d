"""What comparisons of fio output and of bundles share: the user's criteria, and findings about the runs."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from flipbench.core.analysis.evidence import Evidence
from flipbench.core.decision.caveats import too_few_ios
from flipbench.core.decision.gate import fails_gate
from flipbench.core.decision.goals import DECIDED, ChangeGoal
from flipbench.core.decision.judge import Caveat, judge
from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.metrics import Metric, OutputFigure, operation_of, percentile_of
from flipbench.core.formats.results import Comparison, Reason, Result
from flipbench.core.formats.trials import BlockSummary, Reading
from flipbench.core.stats.intervals import Estimate
from flipbench.core.study.commands import COMMAND_METRICS

_MORE_RUNS = "More runs on each side would narrow it, if the sides take turns or the runs lie hours apart."


class Sides(NamedTuple):
    workload: str
    baseline: str
    arm: str
    metric: Metric
    figure: OutputFigure | None = None


@dataclass(frozen=True)
class Criteria:
    # By default, each workload's own.
    metric: Metric | None = None
    margin: float = 0.05

    def metric_for(self, own: Metric, is_metadata: bool) -> Metric:
        """Returns what a workload is judged on. As in a study, `iops` means `ops` for metadata."""
        metric = self.metric or own
        return "ops" if is_metadata and metric == "iops" else metric


@dataclass
class Compared:
    result: Result
    # With their histograms, which `evidence` has merged.
    blocks: list[BlockSummary]
    evidence: Evidence = field(default_factory=Evidence)


def invalid(reason: Reason, finding: Finding) -> Caveat:
    """Returns the caveat of sides that cannot be compared."""
    return Caveat(reason, finding, forces="invalid")


def judged_comparison(
    sides: Sides, evidence: Evidence, estimate: Estimate | None, caveats: list[Caveat], margin: float, alpha: float
) -> Comparison:
    """Returns the comparison of two sides, with the judge's verdict. Sides with a fault have no estimate."""
    workload, baseline, arm, metric, figure = sides
    rounds, goal = (
        min(len(evidence.good[workload, name]) for name in (baseline, arm)),
        ChangeGoal(metric, margin, figure),
    )
    if estimate:
        caveats = [*caveats, *too_few_ios([evidence.tail(workload, name, metric) for name in (arm, baseline)], goal)]
    judgement = judge(estimate, caveats, goal, rounds, alpha)
    return Comparison(
        workload=workload,
        baseline=baseline,
        arm=arm,
        metric=metric,
        change=math.expm1(estimate.mean) if estimate else None,
        interval=estimate.changes if estimate else None,
        rounds=rounds,
        verdict=judgement.verdict,
        reason=judgement.reason,
        explanation=judgement.explanation or (_MORE_RUNS if judgement.reason == "noise" else None),
        figure=figure,
        findings=list(judgement.findings),
    )


def timing_caveat(finding: Finding) -> Caveat:
    """Returns the caveat for `single-run`, which gives no interval, or for `not-interleaved`, which only warns."""
    return Caveat("too-few-rounds", finding, DECIDED) if finding.code == "single-run" else Caveat.note(finding)


def set_gate(result: Result) -> None:
    """Sets the result's gate. Where nothing could be compared, it fails."""
    result.gate = "fail" if fails_gate(result) or not result.comparisons else "pass"


def options_differ(differences: dict[str, tuple[str, str]], baseline: str, arm: str) -> Finding:
    """Returns the finding for sides that did different work. `differences` has each option's two values."""
    what = "; ".join(f"{option} is {a} in {baseline}, but {b} in {arm}" for option, (a, b) in differences.items())
    flags = " ".join(f"--vary {option}" for option in differences)
    remedy = f"Repeat both sides with the same options or, if that is the thing being tested, add {flags}."
    return new_finding("options-differ", f"The sides did different work: {what}.", remedy)


def without_write_percentiles(readings: dict[Metric, Reading]) -> dict[Metric, Reading]:
    """Returns the readings that hold for a run whose percentiles leave out the wait for its syncs."""
    return {
        metric: reading
        for metric, reading in readings.items()
        if not percentile_of(metric) or operation_of(metric) in ("read", "sync")
    }


def metric_missing(metric: Metric, side: str, syncs: bool, is_metadata: bool) -> Finding:
    """Returns the finding for a side whose runs do not all have the metric."""
    if is_metadata and (operation_of(metric) or metric == "bandwidth"):
        message = f"This workload of '{side}' moves no data, so it has no {metric}."
        return new_finding("metrics-missing", message, "Use --metric ops, latency or a percentile.")
    if metric == "ops":
        message = f"This workload of '{side}' is not known to create, stat or delete files, so it has no ops."
        return new_finding("metrics-missing", message, "Use --metric iops, or leave --metric out.")
    if metric in COMMAND_METRICS:
        message = f"This workload of '{side}' has no {metric}, which only a study's command can have."
        return new_finding("metrics-missing", message, "Leave --metric out.")
    if metric in ("cpu", "capacity"):
        message = f"Not every run of '{side}' has the metric {metric}, which only a study can measure."
        key = "metric: cpu" if metric == "cpu" else "a capacity"
        return new_finding("metrics-missing", message, f"Compare studies whose workloads have {key}.")
    if syncs and percentile_of(metric) and operation_of(metric) in (None, "write"):
        message = f"The {metric} of '{side}' leaves out the wait for its syncs, so it cannot be judged."
        return new_finding("metrics-missing", message, "Use --metric iops, latency or sync.p99.")
    remedy = "Choose another --metric. The percentiles of several fio jobs need json+ output or group_reporting."
    return new_finding("metrics-missing", f"Not every run of '{side}' has the metric {metric}.", remedy)


def one_of_each(findings: list[Finding]) -> list[Finding]:
    """Returns the first finding of each code, saying how many runs have it."""
    counts = Counter(finding.code for finding in findings)
    firsts = {finding.code: finding for finding in reversed(findings)}
    return [
        firsts[code].reworded(f"{firsts[code].message} {count} runs have this finding.") if count > 1 else firsts[code]
        for code, count in counts.items()
    ]
