"""What the runs' own accounts have against a verdict on imported fio output."""

import math
from collections import Counter
from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

from flipbench.core import units
from flipbench.core.decision.goals import DECIDED, Answer, ChangeGoal, answer_at
from flipbench.core.decision.judge import Caveat
from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.flows import LAST_BIN_US
from flipbench.core.formats.metrics import Metric, base_of, is_latency, operation_of, percentile_of
from flipbench.results.imported.groups import Group, separate_workloads
from flipbench.results.imported.reports import WAYS
from flipbench.results.imported.waits import job_seconds, omitted_submit_us


class SideRuns(NamedTuple):
    name: str
    groups: list[Group]
    # The metric in each run.
    values: list[float]


def ways_of(metric: Metric) -> tuple[str, ...]:
    """Returns the directions of fio's output that a metric covers."""
    operation = operation_of(metric)
    return (operation,) if operation else WAYS


def submit_omitted(side: str, groups: list[Group], metric: Metric) -> Finding:
    """Returns the finding for a side whose percentile leaves out too much time in the submit call."""
    message = (
        f"The {metric} of '{side}' is of completion only. It leaves out the time to submit, "
        f"{units.format_latency(_submit_us(groups, metric))} on average, so it cannot be judged."
    )
    return new_finding("metrics-missing", message, "Repeat the runs with lat_percentiles=1, or use --metric latency.")


def account_caveats(baseline: SideRuns, arm: SideRuns, goal: ChangeGoal) -> Iterator[Caveat]:
    """Yields the caveats of two sides that did the same work, and have the metric in every run."""
    metric = goal.metric
    yield from _from_memory(baseline, arm)
    for group in (*baseline.groups, *arm.groups):
        if unclear := next((finding for finding in group.findings if finding.code == "short-run"), None):
            yield Caveat("metrics-missing", unclear, forces="invalid")
    if not is_latency(metric):
        return
    yield from _understated(baseline, metric, frozenset({"same", "worse"}))
    yield from _understated(arm, metric, frozenset({"same", "better"}))
    if operation_of(metric) != "sync":
        yield from _change_in_submit(baseline, arm, goal)
        yield from _change_in_untimed(baseline, arm, goal)
        yield from _mix_differs(baseline, arm, goal)


def _from_memory(baseline: SideRuns, arm: SideRuns) -> Iterator[Caveat]:
    """The cache is no answer for direct I/O or metadata. An unknown `direct` may be why one side alone is cached."""
    found = [
        next(((group, f) for group in side.groups for f in group.findings if f.code == "fits-in-cache"), None)
        for side in (baseline, arm)
    ]
    for group, finding in filter(None, found):
        direct = group.work.get("direct")
        if group.operation or direct == "1" or (direct is None and None in found):
            yield Caveat("fits-in-cache", finding, DECIDED)


def _understated(side: SideRuns, metric: Metric, clearing: frozenset[Answer]) -> Iterator[Caveat]:
    """A latency that is only a lower bound can show that a side is slow, but not that it is fast."""
    if percentile_of(metric) and max(side.values) >= LAST_BIN_US:
        finding = new_finding(
            "outlier", f"A run's {metric} was 17 s or more, where fio's scale ends.", "Judge latency."
        )
        yield Caveat("lower-bound-only", finding, clearing)
    name = metric if operation_of(metric) == "sync" else base_of(metric)
    for group in side.groups:
        if name in group.understated:
            yield Caveat("lower-bound-only", group.understated[name], clearing)


def _submit_us(groups: list[Group], metric: Metric) -> float:
    return fmean(omitted_submit_us(group, ways_of(metric))[0] for group in groups)


def _change_in_submit(baseline: SideRuns, arm: SideRuns, goal: ChangeGoal) -> Iterator[Caveat]:
    """Submitting may be a small part of each side's percentile, and still change by more than the margin."""
    less, more = sorted((baseline, arm), key=lambda side: _submit_us(side.groups, goal.metric))
    gap_us = _submit_us(more.groups, goal.metric) - _submit_us(less.groups, goal.metric)
    if percentile_of(goal.metric) and gap_us > goal.margin * fmean(baseline.values):
        yield Caveat("metrics-missing", submit_omitted(more.name, more.groups, goal.metric), forces="invalid")


def _change_in_untimed(baseline: SideRuns, arm: SideRuns, goal: ChangeGoal) -> Iterator[Caveat]:
    """Where time passes between the I/Os, a latency cannot overrule a change in the whole time for each."""
    finding = next((group.untimed for group in (*arm.groups, *baseline.groups) if group.untimed), None)
    if finding is None:
        return
    before, after = (fmean(job_seconds(group) / group.ios for group in side.groups) for side in (baseline, arm))
    if abs(after / before - 1) > goal.margin:
        yield Caveat("lower-bound-only", finding, DECIDED - {answer_at(goal, math.log(after / before))})


def _mix_differs(baseline: SideRuns, arm: SideRuns, goal: ChangeGoal) -> Iterator[Caveat]:
    """A latency of several jobs or directions moves when their shares do, though none of them has changed."""
    before, after = (_ios_by_part(side.groups, goal.metric) for side in (baseline, arm))
    for part in sorted(before.keys() | after.keys()):
        shares = [counts[part] / (counts.total() or 1) for counts in (before, after)]
        chance = 4 / math.sqrt(max(before[part], after[part], 1))
        if min(shares) * (1 + goal.margin + chance) < max(shares):
            kind, way = part
            what = f"{way}s of the {kind.partition('#')[0]} job" if kind else f"{way}s"
            yield _mix_caveat(
                f"The {what} are {shares[0]:.1%} of the I/Os in {baseline.name}, but {shares[1]:.1%} in {arm.name}",
                arm.groups[0],
                goal.metric,
            )
            return
    # Under `group_reporting`, only the mean size of an I/O shows the shares of jobs whose sizes differ.
    if not arm.groups[0].parts and "+" in (arm.groups[0].work.get("bs") or ""):
        sizes = [fmean(group.bytes / group.ios for group in side.groups) for side in (baseline, arm)]
        if min(sizes) * (1 + goal.margin) < max(sizes):
            first, second = (units.format_bytes(round(size)) for size in sizes)
            yield _mix_caveat(
                f"An I/O averages {first} in {baseline.name}, but {second} in {arm.name}", arm.groups[0], goal.metric
            )


def _mix_caveat(evidence: str, group: Group, metric: Metric) -> Caveat:
    """Returns the caveat of different mixtures. It fails the gate unless each job has a verdict of its own."""
    message = f"{evidence}, so their {metric} together would compare different mixtures."
    if separate_workloads(group):
        return Caveat("mix-differs", new_finding("mix-differs", message, "Read each job's own verdict."), DECIDED)
    remedy = "Repeat the runs without group_reporting, or use --metric iops."
    if len(group.flows) > 1 and not operation_of(metric):
        remedy = f"Use --metric read.{metric}, and then write.{metric}."
    return Caveat("mix-differs", new_finding("mix-differs", message, remedy), forces="invalid")


def _ios_by_part(groups: list[Group], metric: Metric) -> Counter[tuple[str, str]]:
    """Returns the I/Os of each kind of job and direction. A kind is named by its pattern and its place among them."""
    counts: Counter[tuple[str, str]] = Counter()
    for group in groups:
        kinds = sorted({_kind(part) for part in group.parts})
        for part in group.parts or [group]:
            kind = f"{part.pattern}#{kinds.index(_kind(part))}" if len(kinds) > 1 else ""
            counts.update({(kind, way): flow.ios for way, flow in part.flows.items() if way in ways_of(metric)})
    return counts


def _kind(part: Group) -> tuple[tuple[str, str], ...]:
    return (("rw", part.pattern), *sorted(part.work.options.items()))
