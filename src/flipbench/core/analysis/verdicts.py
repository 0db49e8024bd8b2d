"""Writes a tally's judgements down as the comparisons and expectations of a result, or of a live status."""

from flipbench.core.decision.outstanding import Outstanding
from flipbench.core.decision.tally import Judged, Tally
from flipbench.core.formats.results import AutoRuntime, Comparison, Expectation, TrialLength
from flipbench.core.planning.plan import Plan


def comparisons(plan: Plan, left: Outstanding) -> list[Comparison]:
    unchecked = left.is_unchecked()
    return [_comparison(plan, each, left.change(each), unchecked) for each in left.judged if each.question.compares]


def expectation(plan: Plan, judged: Judged, bound: int, unchecked: bool) -> Expectation:
    question, judgement, long_trials = judged
    return Expectation(
        metric=question.metric,
        bound=plan.workloads[question.workload].bounds[bound].text,
        job=question.job,
        figure=plan.workloads[question.workload].figure,
        value=judgement.estimate.ratio if judgement.estimate else None,
        interval=judgement.estimate.ratios if judgement.estimate and not judgement.is_open_ended else None,
        verdict=judgement.expectation_verdict,
        reason=judgement.reason,
        explanation=judgement.explanation,
        provisional=unchecked,
        long_trials=long_trials,
    )


def trial_length(plan: Plan, tally: Tally, number: int) -> TrialLength:
    """Returns the length of a workload's counted trials: the longest, if its arms differ."""
    if timing := tally.workloads[number].mode.timing:
        return TrialLength(**timing._asdict())
    cell = max(plan.workloads[number].cells, key=lambda cell: (cell.runtime_seconds or 0, cell.ramp_seconds))
    return TrialLength(ramp_seconds=cell.ramp_seconds, runtime_seconds=cell.runtime_seconds)


def auto_runtime(plan: Plan, tally: Tally, number: int) -> AutoRuntime | None:
    """Returns the length that flipbench gave a workload's trials, and why. None if the study gave it."""
    length = trial_length(plan, tally, number)
    reason = tally.workloads[number].mode.reason or plan.workloads[number].length_reason
    if reason is None:
        return None
    return AutoRuntime(runtime_seconds=length.runtime_seconds or 0, ramp_seconds=length.ramp_seconds, reason=reason)


def _comparison(plan: Plan, judged: Judged, change: float | None, unchecked: bool) -> Comparison:
    question, judgement, long_trials = judged
    return Comparison(
        workload=plan.workloads[question.workload].name,
        baseline=plan.arms[question.arms[1]].name,
        arm=plan.arms[question.arm].name,
        metric=question.metric,
        change=change,
        interval=judgement.estimate.changes if judgement.estimate and not judgement.is_open_ended else None,
        rounds=question.rounds,
        verdict=judgement.verdict,
        reason=judgement.reason,
        explanation=judgement.explanation,
        rounds_to_decide=judgement.rounds_needed if question.rounds > 1 else None,
        provisional=unchecked,
        long_trials=long_trials,
        figure=plan.workloads[question.workload].figure,
        findings=list(judgement.findings),
    )
