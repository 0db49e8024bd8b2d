"""Why a study's gate passed or failed, in one sentence."""

from collections.abc import Iterator
from typing import assert_never

from flipbench.core.decision.gate import GateFailure, gate_failures
from flipbench.core.formats.results import Result
from flipbench.results.report.wording import number, share


def has_expectations(result: Result) -> bool:
    """Returns whether the study has an `expect`. Without one, the gate is shown only to a user who asks for it."""
    return bool(_expectation_verdicts(result))


def gate_sentence(result: Result) -> str:
    """Returns the gate's outcome, as the result records it, with every reason for it."""
    if result.gate == "pass":
        return f"The gate passed: {'; '.join(_reasons_to_pass(result))}."
    reasons = [_failure_clause(reason, count, result.margin) for reason, count in gate_failures(result).items()]
    if not reasons and not result.comparisons:
        reasons = ["nothing could be compared"]
    return f"The gate failed: {'; '.join(reasons)}." if reasons else "The gate failed."


def _failure_clause(reason: GateFailure, count: int, margin: float) -> str:
    match reason:
        case "incomplete":
            return "the study did not complete"
        case "worse":
            return f"{_count_are(count, 'comparison')} worse by more than the {share(margin)} margin"
        case "invalid":
            return f"{_count_are(count, 'comparison')} invalid"
        case "missed":
            return f"{_count_are(count, 'expectation')} missed"
        case "lasting-loss":
            return f"{_count_are(count, 'answer')} contradicted by a loss under lasting load"
        case "needs-burst":
            return f"{_count_are(count, 'expected load')} only carried on burst credits"
        case "regressed":
            return f"{_count_are(count, 'figure')} worse than usual for the series"
        case "all-trials-failed":
            return f"every trial with some arm failed, for {number(count)} workload{'' if count == 1 else 's'}"
        case "not-proved":
            return "a setting was not proved"
        case _:
            assert_never(reason)


def _reasons_to_pass(result: Result) -> Iterator[str]:
    """Yields what was checked, and what passed only for lack of evidence."""
    expectations = _expectation_verdicts(result)
    if result.comparisons:
        if any(c.verdict == "worse" for c in result.comparisons):
            yield f"what is worse is estimated to be within the {share(result.margin)} margin"
        else:
            yield "nothing was shown to be worse"
    if expectations:
        yield "no expectation was missed"
    if not result.comparisons and not expectations:
        yield "the study completed, and had no comparison or expectation to fail"
    if undecided := [*expectations, *(c.verdict for c in result.comparisons)].count("undecided"):
        yield f"{_count_are(undecided, 'verdict')} undecided, which only --strict fails"
    if result.suspected:
        yield f"{_count_are(len(result.suspected), 'figure')} worse than usual, but not shown to have regressed"


def _expectation_verdicts(result: Result) -> list[str]:
    return [expectation.verdict for m in result.measurements for expectation in m.expectations]


def _count_are(count: int, noun: str) -> str:
    return f"one {noun} is" if count == 1 else f"{number(count)} {noun}s are"
