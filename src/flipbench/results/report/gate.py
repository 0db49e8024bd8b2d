"""Why a study's gate passed or failed, in one sentence."""

from collections.abc import Iterator

from flipbench.core.formats.results import Result
from flipbench.results.report.wording import number, share


def gate_sentence(result: Result) -> str:
    """Returns the gate's outcome, as the result records it, with every reason for it."""
    if result.gate == "pass":
        return f"The gate passed: {'; '.join(_reasons_to_pass(result))}."
    reasons = list(_reasons_to_fail(result))
    if not reasons and not result.comparisons:
        reasons = ["nothing could be compared"]
    return f"The gate failed: {'; '.join(reasons)}." if reasons else "The gate failed."


def _reasons_to_fail(result: Result) -> Iterator[str]:
    """Yields a clause for each condition of `fails_gate` that holds."""
    if result.status != "completed":
        yield "the study did not complete"
    if worse := sum(c.verdict == "worse" and abs(c.change or 0) > result.margin for c in result.comparisons):
        yield f"{_count_are(worse, 'comparison')} worse by more than the {share(result.margin)} margin"
    if invalid := sum(c.verdict == "invalid" for c in result.comparisons):
        yield f"{_count_are(invalid, 'comparison')} invalid"
    if missed := _expectation_verdicts(result).count("missed"):
        yield f"{_count_are(missed, 'expectation')} missed"
    if result.regressions:
        yield f"{_count_are(len(result.regressions), 'figure')} worse than usual for the series"
    if failed := len({m.workload for m in result.measurements if m.failed_trials and not m.trials}):
        yield f"every trial with some arm failed, for {number(failed)} workload{'' if failed == 1 else 's'}"
    if any(finding.code == "setting-not-proved" for m in result.measurements for finding in m.findings):
        yield "a setting was not proved"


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


def _expectation_verdicts(result: Result) -> list[str]:
    return [expectation.verdict for m in result.measurements for expectation in m.expectations]


def _count_are(count: int, noun: str) -> str:
    return f"one {noun} is" if count == 1 else f"{number(count)} {noun}s are"
