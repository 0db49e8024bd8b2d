"""What a resumed study adds to the plan that it took over."""

from flipbench.core.formats.results import Regression
from flipbench.core.models import StoredModel


class MoreLooks(StoredModel):
    """One question's further looks, as round numbers, and each look's chance of a wrong interval."""

    workload: int
    looks: list[int]
    alpha: float
    # Whether `runtime: auto` has given up short trials for its workload.
    full_length: bool = False


class Resumption(StoredModel):
    # The study that was resumed, and the number of its last block. Blocks up to that one are copies of its own.
    study: str
    last_block: int
    # By phase: the rounds that had been run, rounded up to a whole mirrored pair.
    rounds_done: dict[int, int]
    # By its place in the tally, each question that goes on. All others keep their answers.
    questions: dict[int, MoreLooks]
    # The most rounds that are added to any phase.
    more_rounds: int
    # Whether the trials that were taken over already have a point in the series' history.
    in_history: bool
    # What that point showed. The resumed study has no point of its own, and must not pass a gate that this failed.
    regressions: list[Regression] = []
    suspected: list[Regression] = []
