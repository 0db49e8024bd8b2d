"""Where a line moved to a new level, up or down, and stayed there."""

import math
from collections.abc import Sequence
from statistics import median

from flipbench.results.history.levels import LONGEST_RUN, MIN_WINDOW, WINDOW, run_limit, step_noise

# The default margin: a smaller shift is not worth a mark, however sure it is.
_SMALLEST_SHIFT = math.log(1.05)


def find_shifts(values: Sequence[float]) -> dict[int, float]:
    """Returns, by the place of the first point of each new level, its change. `values` are oldest first.

    A level is new when five points running all lie to one side of the level before, beyond its noise.
    """
    logs = [math.log(value) for value in values]
    shifts: dict[int, float] = {}
    level_start = 0
    for place in range(MIN_WINDOW, len(logs) - LONGEST_RUN + 1):
        before = logs[max(level_start, place - WINDOW) : place]
        if len(before) < MIN_WINDOW:
            continue
        old = median(before)
        moves = [each - old for each in logs[place : place + LONGEST_RUN]]
        noise = step_noise(logs[max(0, place - WINDOW) : place + WINDOW])
        limit = max(run_limit(noise, LONGEST_RUN, len(before)), _SMALLEST_SHIFT)
        shift = median(moves)
        # A first point that is nearer to the old level than to the new one still belongs to the old.
        if (min(moves) > limit or max(moves) < -limit) and abs(moves[0]) > abs(shift) / 2:
            shifts[place], level_start = math.expm1(shift), place
    return shifts
