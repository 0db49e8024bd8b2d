"""`compare` of studies that sought a capacity, on simulated queues."""

from types import SimpleNamespace

import pytest

from benchmarks.capacity_model import Queue, one_server, plan_of, simulate
from flipbench.results.imported.comparing import compare_bundles
from flipbench.results.report.charts.capacity import capacity_charts
from flipbench.results.report.sentences import headline

USUAL, HALVED = (Queue(one_server(500), peak, speed_noise=0.005) for peak in (40_000, 20_000))


def study(queue, seed, **workload_keys):
    """Returns what `compare` reads of a bundle."""
    result, evidence = simulate(plan_of(1, **workload_keys), seed, [queue])
    result.id = f"study-{seed}"
    return SimpleNamespace(evidence=lambda: evidence, result=lambda _: result, location=result.id)


def compared(before, after, **criteria):
    return compare_bundles({"before": before, "after": after}, **criteria)


@pytest.mark.parametrize("days", [1, 3])
def test_a_capacity_that_halved_between_studies_is_worse(days):
    result = compared([study(USUAL, day) for day in range(days)], [study(HALVED, 10 + day) for day in range(days)])
    (comparison,) = result.comparisons
    assert (comparison.metric, comparison.verdict, result.gate) == ("capacity", "worse", "fail")
    assert comparison.interval[0] < -0.5 < comparison.interval[1]
    assert [m.value for m in result.measurements] == pytest.approx([30_000, 15_000], rel=0.03)
    assert headline(result)[0].startswith("Within a p99 of 2 ms, 'after' carries 1")
    assert capacity_charts(result)


def test_the_latency_of_trials_that_were_steered_to_one_bound_is_not_called_the_same():
    (comparison,) = compared([study(USUAL, 1)], [study(HALVED, 2)], metric="p99", margin="50%").comparisons
    assert comparison.verdict == "invalid"
    assert "rates near its own capacity" in comparison.findings[0].message


def test_capacities_within_different_bounds_are_different_work():
    (comparison,) = compared([study(USUAL, 1)], [study(USUAL, 2, capacity={"p99": "< 5ms"})]).comparisons
    assert "capacity is p99 of 2 ms in before, but p99 of 5 ms in after" in comparison.findings[0].message


def test_a_side_that_met_no_rate_fails_the_gate_and_says_so():
    result = compared([study(USUAL, 1)], [study(Queue(one_server(2500)), 2)])
    assert (result.gate, headline(result)[0][:45]) == ("fail", "No rate meets a p99 of 2 ms for 'after': its ")


def test_a_capacity_that_the_client_may_have_held_down_can_be_better_but_not_worse():
    crowded = [study(Queue(one_server(500), 30_000, speed_noise=0.005, cpu_share=1), 2)]
    less, more = (compared([study(queue, 1)], crowded).comparisons[0] for queue in (USUAL, HALVED))
    assert (less.verdict, more.verdict, more.interval) == ("undecided", "better", None)
    assert (less.change, more.change) == (None, pytest.approx(0.5, abs=0.1))
