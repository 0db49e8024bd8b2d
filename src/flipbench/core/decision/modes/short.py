"""Short trials: the shortest that have enough I/Os, until something shows that they mislead."""

from dataclasses import dataclass
from typing import Literal

from flipbench.core.decision.modes.fixed import Mode, NextTiming
from flipbench.core.decision.question import Question
from flipbench.core.formats.metrics import ios_needed
from flipbench.core.formats.results import Reason
from flipbench.core.formats.trials import Timing
from flipbench.core.planning.plan import Plan

# With fewer I/Os in a trial, a reading moves in coarse steps.
_FEWEST_IOS = 200
# A percentile from barely enough I/Os is mostly noise.
_TIMES_THE_IOS_NEEDED = 10
# The reasons for no verdict that full-length trials may cure.
_MISLEADING: dict[Reason | None, str] = {
    "carry-over": "an arm slowed the short trial after it",
    "rounds-too-close": "short trials lay too close together for separate storage",
    "not-sustained": "the answer from short trials did not last under longer load",
}


@dataclass
class ShortTrials(Mode):
    kind: Literal["short"] = "short"

    def next_timing(self, plan: Plan, questions: list[Question], reasons: list[Reason | None]) -> NextTiming:
        workload = plan.workloads[self.workload]
        if self.timing is None:
            return NextTiming(None)
        # Only the first pair of rounds decides the length, so that a count near the limit cannot start it again late.
        if max(question.rounds for question in questions) in (2, 3):
            fitting = (trial.timing for trial in workload.short_trials if self._has_enough_ios(questions, trial.timing))
            if not self._has_enough_ios(questions, self.timing):
                # Full-length trials may not fit in `stop.time`, as all of its short ones do.
                longest = workload.short_trials[-1].timing if plan.time_seconds else None
                return NextTiming(next(fitting, longest), f"a shorter trial has too few I/Os for {workload.metric}")
        # Under `stop.time`, full-length rounds might not fit, and what the short ones showed would be lost.
        if workload.auto and not plan.time_seconds:
            for reason in reasons:
                if reason in _MISLEADING:
                    return NextTiming(None, _MISLEADING[reason])
        return NextTiming(self.timing)

    def _has_enough_ios(self, questions: list[Question], timing: Timing) -> bool:
        """Returns whether trials of that timing would give each metric enough I/Os, at the rates so far."""
        assert self.timing
        scale = timing.runtime_seconds / self.timing.runtime_seconds
        tails = (side.tail for question in questions for side in question.sides if side.tail.ios)
        return all(
            tail.ios_per_trial * scale >= max(_FEWEST_IOS, _TIMES_THE_IOS_NEEDED * ios_needed(tail.metric))
            for tail in tails
        )
