"""The one function that makes a verdict. Stopping, `resume`, the live status, the result and `compare` all call it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast, get_args

from flipbench.core.decision.goals import Answer, Goal
from flipbench.core.formats.findings import Finding
from flipbench.core.formats.results import ExpectationVerdict, Reason, Verdict
from flipbench.core.stats import intervals
from flipbench.core.stats.intervals import Estimate


@dataclass(frozen=True)
class Caveat:
    """What one rule has against taking an interval at its word."""

    reason: Reason | None
    finding: Finding | None = None
    forbids: frozenset[Answer] = frozenset()
    forces: Answer | None = None
    # After how many rounds in all it will be gone. None if more rounds do not help.
    rounds_needed: int | None = None
    # The cause and the cure, where its finding does not say them.
    explanation: str | None = None
    # The answer that it gives where there is no interval. Unlike a forced one, other caveats can forbid it.
    shows: Answer | None = None

    @classmethod
    def note(cls, finding: Finding) -> "Caveat":
        """Returns a caveat that leaves the verdict alone."""
        return cls(None, finding)

    def explain(self) -> str | None:
        return self.explanation or (f"{self.finding.message} {self.finding.remedy}" if self.finding else None)


@dataclass(frozen=True)
class Judgement:
    answer: Answer
    estimate: Estimate | None
    findings: tuple[Finding, ...]
    # Why the answer is not that of the interval alone, or why there is none; as a code and in words.
    reason: Reason | None = None
    explanation: str | None = None
    # For `undecided`: about how many rounds in all would decide it. None if more rounds do not help.
    rounds_needed: int | None = None

    @property
    def is_open_ended(self) -> bool:
        """Whether the clients may have held a capacity down, so that only one end of its interval is true."""
        return any(finding.code in ("depth-ceiling", "client-bound") for finding in self.findings)

    @property
    def verdict(self) -> Verdict:
        """The answer of a comparison."""
        assert self.answer in get_args(Verdict)
        return cast(Verdict, self.answer)

    @property
    def expectation_verdict(self) -> ExpectationVerdict:
        """The answer of a bound."""
        assert self.answer in get_args(ExpectationVerdict)
        return cast(ExpectationVerdict, self.answer)


def judge(
    estimate: Estimate | None,
    caveats: Sequence[Caveat],
    goal: Goal,
    rounds: int,
    alpha: float,
    forecast: Estimate | None = None,
) -> Judgement:
    """Returns the verdict that an estimate and its caveats support.

    Its interval is from `rounds`, at level `alpha`. A `forecast` stands in for it in working out the rounds needed.
    """
    findings = _first_of_each([caveat.finding for caveat in caveats if caveat.finding])
    for caveat in caveats:
        if caveat.forces in ("better", "worse"):
            # It rests on one arm's own figure, so a lasting doubt about that figure withholds it.
            for doubt in caveats:
                if doubt is not caveat and caveat.forces in doubt.forbids and doubt.rounds_needed is None:
                    return Judgement("undecided", estimate, findings, doubt.reason, doubt.explain())
        if caveat.forces:
            return Judgement(caveat.forces, estimate, findings, caveat.reason, caveat.explain())
    answer = goal.answer(estimate) if estimate else "undecided"
    shown = next((caveat for caveat in caveats if caveat.shows), None)
    if shown and shown.shows:
        answer = shown.shows
    # An interval that is still too wide is judged on the answer that it is heading for.
    likely = goal.prospect(estimate.mean).answer if estimate and answer == "undecided" else answer
    obstacles = [caveat for caveat in caveats if likely in caveat.forbids or (caveat.forbids and not estimate)]
    for caveat in obstacles:
        if caveat.rounds_needed is None:
            return Judgement("undecided", estimate, findings, caveat.reason, caveat.explain())
    needs = [caveat.rounds_needed for caveat in obstacles if caveat.rounds_needed]
    if estimate and answer == "undecided" and estimate.half_width is not None:
        half_width = goal.prospect(estimate.mean).half_width
        needs.append(intervals.rounds_to_narrow(forecast or estimate, rounds, alpha, half_width))
    if obstacles:
        return Judgement("undecided", estimate, findings, obstacles[0].reason, obstacles[0].explain(), max(needs))
    if answer == "undecided":
        return Judgement(answer, estimate, findings, "noise", None, max(needs, default=None))
    if shown:
        return Judgement(answer, estimate, findings, shown.reason, shown.explain())
    return Judgement(answer, estimate, findings)


def _first_of_each(findings: list[Finding]) -> tuple[Finding, ...]:
    firsts: dict[str, Finding] = {}
    for finding in findings:
        firsts.setdefault(finding.code, finding)
    return tuple(firsts.values())
