"""The rules that qualify a verdict. Each is a pure function of what has been measured, and yields its caveats."""

import math
from collections.abc import Iterator, Sequence

from flipbench.core import units
from flipbench.core.decision.goals import DECIDED, Answer, BoundGoal, ChangeGoal, Goal, answer_at
from flipbench.core.decision.judge import Caveat
from flipbench.core.decision.question import Question, QuestionSide
from flipbench.core.formats.capacity import Ceiling
from flipbench.core.formats.findings import new_finding
from flipbench.core.formats.metrics import operation_of, percentile_of
from flipbench.core.formats.results import Reason
from flipbench.core.formats.trials import Timing
from flipbench.core.measure.layouts import layouts_differ
from flipbench.core.measure.tails import Tail
from flipbench.core.measure.totals import CellTotals
from flipbench.core.planning.files import hook_on_same_files
from flipbench.core.planning.looks import FIRST_LOOK, ROUND_SPACING_SECONDS
from flipbench.core.planning.plan import Plan
from flipbench.core.planning.time_budget import advised_time
from flipbench.core.stats.intervals import Estimate
from flipbench.core.study.model import FULL_RUNTIME_SECONDS

# Trials take a little less time than is planned for them.
_SPACING_REACHED = 0.75
_NO_SYNC_TIME = "These trials left the wait for fsync out of their percentiles."


def failures(question: Question) -> Iterator[Caveat]:
    """A failed trial may be the stall that matters, so a side that had one is never cleared by the rest."""
    fatal = question.fatal_failure
    if not (fatal or question.rounds):
        fatal = next((side.failure for side in question.sides if side.failure), None)
    if fatal:
        reason: Reason = "setting-not-proved" if fatal.code == "setting-not-proved" else "failed-trial"
        yield Caveat(reason, fatal, DECIDED, "invalid" if question.compares else None)
    for side in question.sides:
        if side.failure:
            yield Caveat("failed-trial", side.failure, clearing_answers(question, side))


def understated_percentiles(plan: Plan, question: Question, goal: Goal) -> Iterator[Caveat]:
    """A percentile that is only a lower bound can show that a side is slow, but not that it is fast."""
    metric = question.metric
    for side in question.sides:
        finding = None
        if side.off_scale:
            finding = new_finding("outlier", f"A trial's {metric} was 17 s or more, where fio's scale ends.")
        omits_syncs = plan.workloads[question.workload].cells[side.arm].omits_sync_time
        if omits_syncs and percentile_of(metric) and operation_of(metric) in (None, "write"):
            finding = new_finding("options-differ", _NO_SYNC_TIME, "Run the study again.")
        if finding:
            forbids = frozenset({goal.under}) if isinstance(goal, BoundGoal) else clearing_answers(question, side)
            yield Caveat("lower-bound-only", finding, forbids)


def too_few_rounds(plan: Plan, question: Question, first_look: int) -> Iterator[Caveat]:
    """Nothing is decided before the first look, or from one round."""
    if question.rounds_run >= first_look and question.rounds > 1:
        return
    needed = max(first_look, FIRST_LOOK, question.rounds_run + 1)
    finding = None
    if question.rounds == 1 and question.compares:
        finding = new_finding("single-run", "One round cannot show its own noise.", "Run more rounds.")
    explanation = f"A verdict needs at least {needed} rounds."
    if plan.time_seconds and plan.max_rounds >= needed:
        round_seconds = question.gap_seconds / max(question.rounds_run - 1, 1)
        seconds = max(plan.verdict_seconds, needed * round_seconds)
        if plan.time_seconds >= seconds:
            # The time went on something other than the rounds, such as writing the files.
            seconds = plan.time_seconds * needed / max(question.rounds_run, 1)
        explanation += f" A run with --time {advised_time(seconds)} should have them."
    yield Caveat("too-few-rounds", finding, DECIDED, rounds_needed=needed, explanation=explanation)


def close_rounds(plan: Plan, question: Question, timing: Timing | None) -> Iterator[Caveat]:
    """Noise cancels only between arms on the same storage. Elsewhere, rounds that lie close together share theirs."""
    cell = plan.workloads[question.workload].cells[question.arm]
    cancels = question.compares and len({plan.arms[arm].storage for arm in question.arms}) == 1
    runtime_seconds = timing.runtime_seconds if timing else cell.runtime_seconds or FULL_RUNTIME_SECONDS
    if cancels or (runtime_seconds >= FULL_RUNTIME_SECONDS and not cell.command) or question.rounds_run < 2:
        return
    if question.gap_seconds / (question.rounds_run - 1) < _SPACING_REACHED * ROUND_SPACING_SECONDS:
        where = "on separate storage" if question.compares else "in a level of its own"
        remedy = f"Use trials of {units.fio_duration(FULL_RUNTIME_SECONDS)}, or leave their length to flipbench."
        finding = new_finding(
            "short-run",
            f"Rounds less than {ROUND_SPACING_SECONDS} s apart share their noise, which does not cancel {where}, "
            "so the interval may be too narrow.",
            "Leave `pause` out, so that flipbench keeps the rounds apart." if cell.command else remedy,
        )
        yield Caveat("rounds-too-close", finding, DECIDED if timing else frozenset())


def too_few_ios(tails: Sequence[Tail], goal: Goal) -> Iterator[Caveat]:
    """A percentile of trials with too few I/Os is too low, so a verdict needs all the trials together to agree.

    `tails` has the arm's, and then any baseline's.
    """
    shortage = next((finding for tail in tails if (finding := tail.shortage())), None)
    if shortage is None:
        return
    pooled = [value for tail in tails if (value := tail.pooled())]
    if len(pooled) == len(tails):
        mean = math.log(pooled[0] / pooled[1] if isinstance(goal, ChangeGoal) else pooled[0])
        yield Caveat("too-few-ios", shortage, DECIDED - {answer_at(goal, mean)})
        return
    needs = [tail.trials_needed() for tail in tails if tail.lacks_ios]
    needed = None if None in needs else max(need or 0 for need in needs)
    # What such trials show is at most the true tail, so they can prove that it is over a bound.
    proved: set[Answer] = {goal.over} if isinstance(goal, BoundGoal) else set()
    yield Caveat("too-few-ios", shortage, DECIDED - proved, rounds_needed=needed)


def rate_not_reached(plan: Plan, question: Question, goal: Goal, totals: CellTotals | None) -> Iterator[Caveat]:
    """A bound that needs the offered rate is missed below it."""
    if not (totals and isinstance(goal, BoundGoal) and goal.needs_offered_rate):
        return
    cell = plan.workloads[question.workload].cells[question.arm]
    if finding := totals.shortfall(cell, plan.arms[question.arm].clients):
        explanation = f"The bound is for the whole offered load. {finding.message}"
        yield Caveat("rate-not-reached", forces="missed", explanation=explanation)


def layouts(plan: Plan, question: Question) -> Iterator[Caveat]:
    """Files that lie differently on one file system do so by chance, which may be all that was measured."""
    if not question.compares:
        return
    own, other = question.sides
    if not (own.layout and other.layout and layouts_differ(own.layout, other.layout)):
        return
    message = (
        f"A file lies in about {own.layout.extents / own.layout.files:,.0f} extents under '{plan.arms[own.arm].name}', "
        f"and in {other.layout.extents / other.layout.files:,.0f} under '{plan.arms[other.arm].name}'."
    )
    if own.layout.device == other.layout.device and not (own.rewritten and other.rewritten):
        message += " They share a file system, so that is chance, and it may be all that was measured."
        yield Caveat("layout-differs", new_finding("layout-differs", message), DECIDED)
    else:
        remedy = "If fragmentation is not what you mean to compare, give both arms unfragmented free space."
        yield Caveat.note(new_finding("layout-differs", f"{message} The change includes that.", remedy))


def same_files(plan: Plan, question: Question) -> Iterator[Caveat]:
    """A hook that acts as files are written changes nothing for arms that use the same files."""
    if question.compares and (hook := hook_on_same_files(plan, question.workload, *question.arms)):
        message = f"Both arms used the same files, so this shows nothing of what {hook} does as files are written."
        yield Caveat.note(new_finding("same-files", message))


def not_interleaved(question: Question, goal: Goal, estimate: Estimate | None, first_look: int) -> Iterator[Caveat]:
    """Yields a caveat if the arms did not take turns. Each is as uncertain as one trial, whatever the rounds."""
    if question.kind != "unpaired":
        return
    finding = new_finding("not-interleaved", "A slow setting kept these arms from taking turns.")
    if question.rounds >= first_look and estimate and estimate.half_width and goal.answer(estimate) == "undecided":
        explanation = f"{finding.message} Each is as uncertain as one of its trials, so use longer trials."
        yield Caveat("noise", finding, DECIDED, explanation=explanation)
    else:
        yield Caveat.note(finding)


def client_ceiling(goal: Goal, is_baseline: bool, ceiling: Ceiling) -> Caveat:
    """A larger client could only raise a capacity that its jobs or its CPU held down, so it may only be the higher."""
    higher: Answer = "measured"
    if isinstance(goal, BoundGoal):
        higher = goal.over
    elif isinstance(goal, ChangeGoal):
        higher = "worse" if is_baseline else "better"
    if ceiling == "depth":
        finding = new_finding("depth-ceiling", "The clients can run no more jobs, so the storage may carry more.")
        return Caveat("depth-ceiling", finding, DECIDED - {higher})
    if ceiling == "fresh-files":
        message = "A higher rate would fill the fresh files before a trial ends, so the storage may carry more."
        finding = new_finding("depth-ceiling", message, "Raise size, or shorten the trials.")
        return Caveat("depth-ceiling", finding, DECIDED - {higher})
    message = "A client was short of CPU, and fio counts that wait as latency, so the storage may carry more."
    remedy = "Use a larger client or more clients, and run nothing else on them."
    return Caveat("lower-bound-only", new_finding("client-bound", message, remedy), DECIDED - {higher})


def clearing_answers(question: Question, side: QuestionSide) -> frozenset[Answer]:
    """Returns the answers which say that a side is no worse than the other, or than its bound."""
    return frozenset({"same", "better", "met"} if side.arm == question.arm else {"same", "worse"})
