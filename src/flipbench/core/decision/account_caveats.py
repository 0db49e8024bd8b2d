"""The caveats from a trial's accounts: where what was measured is not what the metric stands for."""

import math
from collections.abc import Iterator, Mapping

from flipbench.core.decision.caveats import clearing_answers
from flipbench.core.decision.goals import DECIDED, BoundGoal, Goal, answer_at
from flipbench.core.decision.judge import Caveat
from flipbench.core.decision.question import Question
from flipbench.core.fio.options import SYNC_ENGINES, read_share, syncs_writes
from flipbench.core.fio.pacing import offered_iops
from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.metrics import Metric, is_latency, operation_of, percentile_of
from flipbench.core.measure.totals import CellTotals
from flipbench.core.planning.plan import Cell, Plan
from flipbench.core.planning.rates import is_paced


def account_caveats(plan: Plan, question: Question, goal: Goal, by_arm: Mapping[int, CellTotals]) -> Iterator[Caveat]:
    totals = [by_arm.get(arm, CellTotals()).of_job(question.job) for arm in question.arms]
    compares_stat_cache = _compares_stat_cache(plan, question, totals)
    for side in question.sides:
        cell, own = plan.workloads[question.workload].cells[side.arm], by_arm.get(side.arm, CellTotals())
        if not compares_stat_cache:
            yield from other_work(cell, question.job, side.tail.metric, own)
        if finding := ran_alone(cell, question.job, question.metric, own):
            forbids = frozenset({goal.under}) if isinstance(goal, BoundGoal) else clearing_answers(question, side)
            yield Caveat("lower-bound-only", finding, forbids | {"measured"})
    yield from _untimed_waits(plan, question, goal, totals)
    yield from _pooled_miss(plan, question, goal)
    yield from _untouched_target(plan, question, totals)
    if any(side.tail.of_slowest_part for side in question.sides):
        message = (
            "The storage's speed decides each job's share of the I/Os, so a percentile of them all would compare "
            f"different mixtures. This {question.sides[0].tail.metric} is that of the slowest job and direction."
        )
        yield Caveat.note(new_finding("mix-differs", message))


def other_work(cell: Cell, job: str | None, metric: Metric, totals: CellTotals) -> Iterator[Caveat]:
    """I/O that memory answered says nothing of the storage, and a load that lost a job is not the stated one."""
    writers = [each for each in cell.of_job(job).jobs if read_share(each) < 1]
    is_synced = operation_of(metric) == "sync" or (operation_of(metric) == "write" and all(map(syncs_writes, writers)))
    if not is_synced and (finding := totals.of_job(job).usual_finding("fits-in-cache")):
        yield Caveat("fits-in-cache", finding, DECIDED)
    if finding := totals.usual_finding("mix-differs"):
        yield Caveat("mix-differs", finding, DECIDED)


def _compares_stat_cache(plan: Plan, question: Question, totals: list[CellTotals]) -> bool:
    """Returns whether the cache answered only one arm's stats, on one target. Its effect is then what was asked."""
    if not question.compares or plan.workloads[question.workload].cells[question.arm].metadata_operation != "stat":
        return False
    one, other = (plan.arms[arm] for arm in question.arms)
    return one.target == other.target and sum(bool(each.usual_finding("fits-in-cache")) for each in totals) == 1


def ran_alone(cell: Cell, job: str | None, metric: Metric, totals: CellTotals) -> Finding | None:
    """Returns a finding if the metric is a latency that includes the I/O of a paced job which outlasted the others."""
    shares = [read_share(each) for each in cell.of_job(job).jobs if any(offered_iops(each))]
    if operation := operation_of(metric):
        shares = [share for share in shares if (share > 0 if operation == "read" else share < 1)]
    return totals.usual_finding("ran-alone") if shares and is_latency(metric) else None


def hides_untimed_waits(cell: Cell) -> bool:
    """Returns whether not even the mean time of opening and closing can be worked out."""
    is_deep = any(job.get("iodepth", 1) != 1 and job.get("ioengine") not in SYNC_ENGINES for job in cell.jobs)
    return is_deep or is_paced(cell)


def includes_untimed_waits(cell: Cell, metric: Metric) -> bool:
    """Returns whether time between I/Os belongs in a latency. It makes a sync late only if its write has a rate."""
    return operation_of(metric) != "sync" or any(offered_iops(job)[1] for job in cell.jobs)


def _untimed_waits(plan: Plan, question: Question, goal: Goal, totals: list[CellTotals]) -> Iterator[Caveat]:
    """Only the mean time of opening and closing is known, and for a paced or deep job not even that.

    So a percentile cannot be shown to keep a bound, and a change in one stands only if the mean latency agrees.
    """
    metric = question.sides[0].tail.metric
    if not is_latency(metric):
        return
    for side, own in zip(question.sides, totals, strict=True):
        cell = plan.workloads[question.workload].cells[side.arm].of_job(question.job)
        if question.metric != "capacity" and not includes_untimed_waits(cell, metric):
            continue
        finding, hidden = own.usual_finding("untimed-wait"), hides_untimed_waits(cell)
        if finding is None or not (hidden or percentile_of(metric) or question.metric == "capacity"):
            continue
        if question.metric == "capacity":
            forbids = DECIDED - {goal.under} if isinstance(goal, BoundGoal) else DECIDED
        elif isinstance(goal, BoundGoal):
            forbids = frozenset({goal.under})
        elif hidden:
            forbids = clearing_answers(question, side) | {"measured"}
        elif question.compares and all(each.latency_mean_us for each in totals):
            forbids = DECIDED - {answer_at(goal, math.log(totals[0].latency_mean_us / totals[1].latency_mean_us))}
        else:
            forbids = frozenset()
        yield Caveat("lower-bound-only", finding, forbids)


def _untouched_target(plan: Plan, question: Question, totals: list[CellTotals]) -> Iterator[Caveat]:
    """A command that never reached an arm's storage cannot compare arms that differ only in that.

    Its folder and `env` are all that tell it of its target. If it uses neither, it works in one place under every arm.
    """
    if not question.compares:
        return
    one, other = (plan.arms[arm] for arm in question.arms)
    if one.env != other.env or (one.target, one.settings) == (other.target, other.settings):
        return
    findings = [each.usual_finding("target-untouched") for each in totals]
    if one.target != other.target:
        findings = [found or each.usual_finding("folder-unused") for found, each in zip(findings, totals, strict=True)]
    if findings[0] and findings[1]:
        yield Caveat("target-untouched", findings[0], DECIDED)


def _pooled_miss(plan: Plan, question: Question, goal: Goal) -> Iterator[Caveat]:
    """A bound is not met while all the counted trials together miss it."""
    workload = plan.workloads[question.workload]
    if isinstance(goal, BoundGoal) and (said := question.pooled.miss(goal.bound, workload.figure)):
        advice = "Give the command more work." if workload.is_command else "Use longer trials."
        explanation = f"A usual trial keeps the bound, but not every one. {said} {advice}"
        yield Caveat("pooled-miss", forbids=frozenset({"met"}), explanation=explanation)
