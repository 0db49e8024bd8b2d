"""How often the regression rule alerts on simulated nights: steady ones, and those after a drop of 15%."""

import math
import random
from typing import NamedTuple

from flipbench.results.history.regressions import WINDOW, usual_if_regressed

_MARGIN, _DROPPED_LEVEL = 0.05, 0.85


class Rates(NamedTuple):
    false: float
    caught_second_night: float
    caught_by_third_night: float


def rates(noise: float, steady_nights: int, drops: int) -> Rates:
    """`noise` is the standard deviation of a night's logarithm."""
    generator = random.Random(1)

    def nights(count: int, level: float) -> list[float]:
        return [level * math.exp(generator.gauss(0, noise)) for _ in range(count)]

    def alerts(newest_first: list[float]) -> bool:
        return usual_if_regressed(newest_first, "iops", _MARGIN) is not None

    steady = nights(steady_nights + WINDOW + 2, 1)
    false = sum(alerts(steady[night : night + WINDOW + 2]) for night in range(steady_nights))
    second = by_third = 0
    for _ in range(drops):
        values = nights(3, _DROPPED_LEVEL) + nights(WINDOW, 1)
        second += (caught := alerts(values[1:]))
        by_third += caught or alerts(values)
    return Rates(false / steady_nights, second / drops, by_third / drops)


def main() -> None:
    for noise in (0.02, 0.03, 0.05):
        found = rates(noise, 300_000, 50_000)
        caught = f"{found.caught_second_night:.1%} on the second night, {found.caught_by_third_night:.1%} by the third"
        print(f"noise {noise:.0%}: false alerts on {found.false:.3%} of nights; drops caught: {caught}")


if __name__ == "__main__":
    main()
