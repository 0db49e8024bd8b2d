"""Short trials, pooled by totals."""

import math
import random
from statistics import fmean

import pytest

from flipbench.core.formats.trials import Reading
from flipbench.core.stats import intervals
from flipbench.core.stats.pooling import ShortLevel, Totals, Weighted


def rate(iops):
    return Weighted(Reading(iops, 0), 1)


def level_of(metric, trials):
    level = ShortLevel()
    for trial in trials:
        level.add({name: Reading(value, 0) for name, value in trial.items()}, metric)
    return math.exp(level.sample().mean)


def test_a_stall_counts_for_the_ios_that_it_cost():
    assert level_of("iops", [{"iops": 1000}] * 9 + [{"iops": 10}]) == pytest.approx(901)


def test_a_mean_latency_is_that_of_all_the_ios():
    steady, stalled = {"read.iops": 1000, "read.latency": 1000}, {"read.iops": 10, "read.latency": 100_000}
    assert level_of("read.latency", [steady] * 9 + [stalled]) == pytest.approx(10_000_000 / 9010)


def test_percentiles_keep_their_geometric_mean():
    assert level_of("p99", [{"p99": 100}, {"p99": 400}]) == pytest.approx(200)


def test_the_order_term_takes_steady_drift_out_of_pooled_rounds():
    totals = Totals()
    for number in range(8):
        first, second = 1000 * 0.99 ** (2 * number), 1000 * 0.99 ** (2 * number + 1)
        if number % 4 in (0, 3):
            totals.add(rate(0.9 * first), rate(second), lag=-1)
        else:
            totals.add(rate(0.9 * second), rate(first), lag=1)
    with_order = intervals.estimate_with_order(totals.sample(), totals.order(), 0.05)
    assert with_order.ratio == pytest.approx(0.9, rel=1e-3)
    assert with_order.half_width < intervals.estimate(totals.sample(), 0.05).half_width / 10


@pytest.mark.parametrize("rounds", [8, 48])
def test_the_interval_holds_the_ratio_of_means_as_often_as_it_should(rounds):
    chance, held = random.Random(1), []
    for _ in range(1000):
        totals = Totals()
        for _ in range(rounds):
            shared = chance.lognormvariate(0, 0.3)
            totals.add(rate(800 * shared * chance.gauss(1, 0.2)), rate(1000 * shared * chance.gauss(1, 0.1)))
        low, high = intervals.estimate(totals.sample(), 0.05).ratios
        held.append(low <= 0.8 <= high)
    assert 0.93 <= fmean(held) <= 0.97
