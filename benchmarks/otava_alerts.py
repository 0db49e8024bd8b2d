"""Apache Otava's answers, for `benchmarks.regressions`. It runs in Otava's environment, and imports nothing of ours.

Standard input is a JSON list of `[values, first_new, higher_is_better]`, with values oldest first. Standard output is
a list that says for each whether Otava alerts.
"""

import json
import sys
from importlib import import_module

_MAX_P, _SMALLEST_CHANGE = 0.001, 0.05
# Otava may place the change a little before the first new point.
_SLACK = 2


def alerts(values: list[float], first_new: int, higher_is_better: bool) -> bool:
    """Returns whether it finds a change for the worse at the new points, on seeing the second of them or later."""
    find = import_module("otava.analysis").compute_change_points
    for end in range(first_new + 2, len(values) + 1):
        for point in find(values[:end], max_pvalue=_MAX_P, min_magnitude=_SMALLEST_CHANGE)[0]:
            fell = point.stats.mean_2 < point.stats.mean_1
            if point.index >= first_new - _SLACK and fell == higher_is_better:
                return True
    return False


if __name__ == "__main__":
    json.dump([alerts(*case) for case in json.load(sys.stdin)], sys.stdout)
