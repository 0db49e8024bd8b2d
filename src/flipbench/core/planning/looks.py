"""When a study looks at its intervals, and for how many rounds it may go on."""

import math

from flipbench.core.formats.trials import Timing
from flipbench.core.planning.plan import Plan, Workload
from flipbench.core.study.model import FULL_RUNTIME_SECONDS

FIRST_LOOK = 4
# Short trials that follow each other closely share their noise, so fewer of them say too little of it.
FIRST_CLOSE_LOOK = 16
# The rounds that a study is planned around. Later ones run only if they fit its time, cost and size.
USUAL_ROUNDS = 16
# Noise that does not cancel between the arms lasts about this long. `benchmarks.time_to_answer` shows the false
# claims from closer rounds.
ROUND_SPACING_SECONDS = 40


def max_rounds(plan: Plan, workload: Workload, timing: Timing | None) -> int:
    """Returns a workload's budget of rounds, in short trials of that timing or, for None, in full-length ones."""
    return next((trial.max_rounds for trial in workload.short_trials if trial.timing == timing), plan.max_rounds)


def first_look(plan: Plan, workload: Workload, timing: Timing | None, command_seconds: float | None = None) -> int:
    """Returns the fewest rounds that give a verdict.

    A command counts as a short trial until its `command_seconds` are known. Then it needs only as many rounds as last
    as long as the first look of full-length trials.
    """
    rounds = FIRST_CLOSE_LOOK if (timing or workload.is_command) and not workload.spaced else FIRST_LOOK
    if command_seconds:
        pairs = math.ceil(FIRST_LOOK * FULL_RUNTIME_SECONDS / command_seconds / 2)
        rounds = min(rounds, max(2 * pairs, FIRST_LOOK))
    return min(rounds, max_rounds(plan, workload, timing))


def next_shared_look(rounds: int) -> int:
    """Returns the next look where several rounds share a command. A command costs more than a few rounds do."""
    return rounds - rounds % 2 + 2 * max(rounds // 4, 1)
