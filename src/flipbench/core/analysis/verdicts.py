"""A tally's questions as the comparisons and expectations of a result."""

from flipbench.core.analysis import intervals
from flipbench.core.analysis.question import Question
from flipbench.core.analysis.tally import Tally
from flipbench.core.formats.findings import new_finding
from flipbench.core.formats.results import Comparison, Expectation, Result
from flipbench.core.planning.plan import Plan


def comparisons(plan: Plan, tally: Tally) -> list[Comparison]:
    return [_comparison(plan, tally, q, q.baseline) for q in tally.questions if q.baseline is not None]


def expectation(plan: Plan, tally: Tally, question: Question, bound: int) -> Expectation:
    found = tally.estimate(question)
    return Expectation(
        metric=question.metric,
        bound=plan.workloads[question.workload].bounds[bound].text,
        value=found.ratio if found else None,
        interval=found.ratios if found else None,
        verdict=tally.expectation(plan, question),
    )


def fails_gate(result: Result) -> bool:
    return bool(
        result.status != "completed"
        or result.regressions
        or any(c.verdict == "invalid" for c in result.comparisons)
        or any(c.verdict == "worse" and abs(c.change or 0) > result.margin for c in result.comparisons)
        or any(e.verdict == "missed" for m in result.measurements for e in m.expectations)
        # With one arm there is no comparison to be invalid.
        or any(not m.trials and m.failed_trials for m in result.measurements)
        or any(finding.code == "setting-not-proved" for m in result.measurements for finding in m.findings)
    )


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
    if found and verdict == "undecided" and not question.failures:
        more = intervals.rounds_to_decide(found, rounds, tally.alpha_of(question), plan.margin)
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
