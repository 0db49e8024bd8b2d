"""What a resumed study adds to the plan that it took over."""

from flipbench.core.formats.results import Regression
from flipbench.core.formats.trials import Timing
from flipbench.core.models import StoredModel


class Course(StoredModel):
    """The counted rounds that one workload has ahead of it."""

    arms: set[int]
    # None is full-length trials.
    timing: Timing | None
    # Until its next look, and at the most.
    least_rounds: int
    most_rounds: int
    # How long its trials have been taking, if it is a shell command that has run.
    command_seconds: float | None = None

    def after(self, rounds: int) -> "Course":
        """Returns what is left once so many rounds have begun."""
        least, most = (max(count - rounds, 0) for count in (self.least_rounds, self.most_rounds))
        return self.model_copy(update={"least_rounds": least, "most_rounds": most})

    def at_most(self, rounds: int) -> "Course":
        least, most = (min(count, rounds) for count in (self.least_rounds, self.most_rounds))
        return self.model_copy(update={"least_rounds": least, "most_rounds": most})


class Resumption(StoredModel):
    # The study that was resumed, and the number of its last block. Blocks up to that one are copies of its own.
    study: str
    last_block: int
    # By phase: the rounds that had been run, rounded up to a whole mirrored pair.
    rounds_done: dict[int, int]
    # By workload, for those that go on.
    courses: dict[int, Course] = {}
    # Whether it only finishes the plan. Otherwise its rounds were asked for, and it does not give up early.
    finishes_plan: bool = False
    # Whether the trials that were taken over already have a point in the series' history.
    in_history: bool
    # What that point showed. The resumed study has no point of its own, and must not pass a gate that this failed.
    regressions: list[Regression] = []
    suspected: list[Regression] = []
