"""Turns a tally's questions into the comparisons and expectations of a result."""

import math

from flipbench.core import units
from flipbench.core.analysis import intervals
from flipbench.core.analysis.agreement import is_gross
from flipbench.core.analysis.gate import gate_failures
from flipbench.core.analysis.question import Carried, Question
from flipbench.core.analysis.tally import Tally
from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.results import AutoRuntime, Comparison, Expectation, Result
from flipbench.core.planning.plan import Plan, Timing
from flipbench.core.planning.short_trials import full_length_reason

# For a trial that ends when its bytes are done.
_ASSUMED_TRIAL_SECONDS = 60


def comparisons(plan: Plan, tally: Tally) -> list[Comparison]:
    return [_comparison(plan, tally, q, q.baseline) for q in tally.questions if q.baseline is not None]


def expectation(plan: Plan, tally: Tally, question: Question, bound: int) -> Expectation:
    found = tally.estimate(question)
    return Expectation(
        metric=question.metric,
        bound=plan.workloads[question.workload].bounds[bound].text,
        job=question.job,
        value=found.ratio if found else None,
        interval=found.ratios if found else None,
        verdict=tally.expectation(plan, question),
    )


def auto_runtime(plan: Plan, tally: Tally, number: int) -> AutoRuntime | None:
    """Returns the length that a workload's trials were given, and why. None unless `auto` has chosen one."""
    workload, length = plan.workloads[number], tally.lengths.get(number)
    if not workload.auto:
        return None
    timing = Timing(workload.cells[0].ramp_seconds, workload.cells[0].runtime_seconds or 0)
    if length is None:
        reason = full_length_reason(plan, workload) or "short trials would pass the limits on a study's size"
    elif length.full_length:
        reason = length.reason
    elif length.short is None:
        return None
    else:
        timing, reason = length.short.timing, _reason_for_short_trials(plan, tally, number)
    return AutoRuntime(runtime_seconds=timing.runtime_seconds, ramp_seconds=timing.ramp_seconds, reason=reason)


def _reason_for_short_trials(plan: Plan, tally: Tally, workload: int) -> str:
    """Returns how a workload's short trials compared with its pilots, and how large a gap noise could hide."""
    questions = [question for question in tally.questions if question.workload == workload]
    if all(tally.trusts_length(plan, question) for question in questions):
        reason, joint = "they read as full-length pilot trials did", "but"
    else:
        reason, joint = "the study ended before a doubt about them was settled", "and"
    gap = max(tally.possible_gap(question) for question in questions)
    if gap > math.log1p(plan.margin):
        hidden = "a factor of two" if is_gross(gap) else f"a difference of {math.expm1(gap):.0%}"
        reason += f", {joint} noise could hide {hidden}, so state a runtime if a cache or credits may matter"
    if not_shortest := tally.lengths[workload].reason:
        reason += f"; {not_shortest}"
    return reason


def fails_gate(result: Result) -> bool:
    return bool(gate_failures(result))


def _comparison(plan: Plan, tally: Tally, question: Question, baseline: int) -> Comparison:
    found, verdict = tally.estimate(question), tally.verdict(plan, question)
    rounds = min(sample.count for sample in (question.sample, question.baseline_sample) if sample)
    findings = list(question.findings)
    if question.kind == "unpaired":
        findings.append(new_finding("not-interleaved", "A slow setting kept these arms from taking turns."))
    if found and rounds == 1:
        findings.append(new_finding("single-run", "One round cannot show its own noise.", "Run more rounds."))
    if not rounds and question.failures:
        verdict = "invalid"
    more = None
    if carried := question.spoiling_carry_over(plan.margin):
        findings.append(_carry_over(plan, question, carried))
    elif found and verdict == "undecided" and not question.failures:
        more = intervals.rounds_to_decide(found, rounds, tally.alpha_of(question), plan.margin)
    if found and found.half_width is not None and verdict == "undecided":
        # Its interval would otherwise seem to rule out what only full-length trials could.
        found = found._replace(half_width=max(found.half_width, tally.possible_gap(question)))
    return Comparison(
        workload=plan.workloads[question.workload].name,
        baseline=plan.arms[baseline].name,
        arm=plan.arms[question.arm].name,
        metric=question.metric,
        change=found.ratio - 1 if found else None,
        interval=found.changes if found else None,
        rounds=rounds,
        verdict=verdict,
        rounds_to_decide=more,
        findings=findings,
    )


def _carry_over(plan: Plan, question: Question, carried: Carried) -> Finding:
    """Returns the finding. A backlog seldom takes longer to clear than it took to build, hence the pause to try."""
    cell = plan.workloads[question.workload].cells[carried.arm]
    load_seconds = cell.ramp_seconds + (cell.runtime_seconds or _ASSUMED_TRIAL_SECONDS)
    pause = units.fio_duration(math.ceil(2 * cell.pause_seconds + load_seconds))
    effect = f"{carried.metric} was {abs(math.expm1(carried.effect)):.0%} {'higher' if carried.effect > 0 else 'lower'}"
    trial = "a trial"
    if carried.workload != question.workload:
        trial = f"a trial of '{plan.workloads[carried.workload].name}'"
    return new_finding(
        "carry-over",
        f"In {trial} that followed one under '{plan.arms[carried.arm].name}', {effect}, so no verdict is given.",
        f"Try trial.pause: {pause}, so that the effect of a trial is over before the next.",
    )
