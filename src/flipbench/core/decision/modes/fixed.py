"""The interface of a mode, and the plainest one: every trial has the workload's own length and load."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from flipbench.core.decision import caveats
from flipbench.core.decision.judge import Caveat
from flipbench.core.decision.question import Question
from flipbench.core.formats.metrics import Metric
from flipbench.core.formats.results import Reason
from flipbench.core.formats.trials import Reading, Timing, TrialSummary
from flipbench.core.planning.plan import Plan
from flipbench.core.stats.intervals import Estimate


class Taken(NamedTuple):
    """What a mode makes of a trial that worked."""

    # None if the trial is not to be used.
    readings: dict[Metric, Reading] | None
    # The arms whose earlier rounds are dropped.
    restarted: frozenset[int] = frozenset()


class NextTiming(NamedTuple):
    # None is full length.
    timing: Timing | None
    # Why, if it is not that of the trials so far.
    reason: str = ""


@dataclass
class Mode:
    workload: int
    # The timing of the trials that count, if they are short; the round after which they began; and why.
    timing: Timing | None = None
    started_after: int = 0
    reason: str = ""

    def next_timing(self, plan: Plan, questions: list[Question], reasons: list[Reason | None]) -> NextTiming:
        """Returns the timing of the next rounds, given the `reasons` why its questions ended with no verdict."""
        return NextTiming(self.timing)

    def can_run(self, arm: int) -> bool:
        """Returns whether more trials of an arm could show anything."""
        return True

    def carries_nothing(self, arm: int) -> bool:
        """Returns whether an arm's figure is known to be zero, which no ratio can say."""
        return False

    def is_searching(self, arm: int) -> bool:
        """Returns whether an arm needs a search trial before it can be counted."""
        return False

    def has_searched_again(self) -> bool:
        """Returns whether some arm's rounds were dropped for a new search."""
        return False

    def rate(self, arm: int, round_number: int) -> float | None:
        """Returns the rate to offer in a counted round or, for round 0, in any other trial."""
        return None

    def job_count(self, arm: int, rate: float | None) -> int | None:
        """Returns the jobs, over all clients, of a trial with that rate. None is those of the plan."""
        return None

    def counted_metric(self, plan: Plan, metric: Metric) -> Metric:
        """Returns the metric that a trial must have, with enough I/Os, for a question on `metric`."""
        return metric

    def add_search(self, plan: Plan, arm: int, trial: TrialSummary) -> bool:
        """Takes in a search trial, and returns whether it could be used."""
        return False

    def add_counted(self, plan: Plan, arm: int, trial: TrialSummary, round_number: int) -> Taken:
        return Taken(trial.readings)

    def long_readings(self, plan: Plan, arm: int, trial: TrialSummary) -> dict[Metric, Reading]:
        return trial.readings

    def blind_share(self, question: Question) -> float:
        """Returns the largest fall that a long trial would not show, even with no noise."""
        return 0

    def estimate(self, question: Question, alpha: float) -> Estimate | None:
        return question.estimate(alpha)

    def forecast(self, question: Question, alpha: float) -> Estimate | None:
        """Returns the estimate from which to forecast the rounds needed, if that is not the estimate itself."""
        return None

    def caveats(self, plan: Plan, question: Question, alpha: float) -> Iterator[Caveat]:
        return caveats.too_few_ios([side.tail for side in question.sides], question.goal(plan))


@dataclass
class FixedTrials(Mode):
    kind: Literal["fixed"] = "fixed"
