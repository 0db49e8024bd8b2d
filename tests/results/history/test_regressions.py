import pytest

from benchmarks.regressions import level_windows, made_worse, rates, read_lines, share_alerted
from flipbench.core.formats.metrics import higher_is_better
from flipbench.results.history.levels import usual_if_regressed, usual_if_suspected
from flipbench.results.history.shifts import find_shifts

STEADY = [100, 101, 99, 100.5, 99.5] * 4


def test_at_three_percent_noise_few_alerts_are_false_and_most_drops_of_fifteen_percent_are_caught():
    found = rates(0.03, steady_nights=100_000, drops=5000)
    assert found.false <= 0.0005
    # Three standard errors of 5,000 draws.
    assert found.caught_second_night == pytest.approx(0.95, abs=0.01)
    assert found.caught_by_third_night >= 0.95


@pytest.mark.parametrize(
    ("values", "metric", "usual"),
    [
        ([80, 80, *STEADY], "iops", 100),
        ([120, 120, *STEADY], "p99", 100),
        ([80, 80, *STEADY[:5]], "iops", 100),
        ([80, 80, *STEADY, *[10] * 40], "iops", 100),
        pytest.param([80, 100, *STEADY], "iops", None, id="one bad night"),
        pytest.param([100, 80, *STEADY], "iops", None, id="recovered"),
        pytest.param([120, 120, *STEADY], "iops", None, id="better"),
        pytest.param([80, 80, *STEADY], "latency", None, id="better latency"),
        pytest.param([96, 96, *[100] * 20], "iops", None, id="within the margin"),
        pytest.param([80, 80, *[90, 110] * 10], "iops", None, id="within the noise"),
        pytest.param([50, 50, *STEADY[:4]], "iops", None, id="too little history"),
    ],
)
def test_a_regression_is_beyond_both_the_noise_and_the_margin_twice_running(values, metric, usual):
    assert usual_if_regressed(values, higher_is_better(metric), 0.05) == (usual and pytest.approx(usual))


@pytest.mark.parametrize(
    ("values", "metric", "suspected"),
    [
        ([88, 88, *STEADY], "iops", True),
        ([112, 112, *STEADY], "p99", True),
        pytest.param([112, 112, *STEADY], "iops", False, id="better"),
        pytest.param([50, 100, *STEADY], "iops", False, id="one bad night"),
        pytest.param([100, 80, 80, 80, *STEADY], "iops", False, id="recovered"),
        pytest.param([94] * 5 + STEADY, "iops", False, id="about the margin"),
        pytest.param([88, 88, *[95, 105] * 10], "iops", False, id="a short run in noise"),
        pytest.param([84] * 5 + [95, 105] * 10, "iops", True, id="a long run in the same noise"),
        pytest.param([50, 50, *STEADY[:4]], "iops", False, id="too little history"),
    ],
)
def test_a_suspicion_is_a_run_of_bad_nights(values, metric, suspected):
    assert (usual_if_suspected(values, higher_is_better(metric), 0.05) is not None) == suspected


def test_a_shift_is_marked_at_its_first_point_up_or_down_and_a_spike_is_not():
    values = [*STEADY[:10], 60, *STEADY[:9], *(0.8 * value for value in STEADY), *(1.2 * value for value in STEADY)]
    assert find_shifts(values) == pytest.approx({20: -0.2, 40: 0.5}, abs=0.01)
    assert find_shifts([100.0] * 30) == {}


def test_on_real_series_the_two_levels_together_catch_most_drops_with_few_false_alerts(shared):
    steady = list(level_windows([line for path in (shared / "series").glob("*.csv") for line in read_lines(path)]))
    both = (usual_if_regressed, usual_if_suspected)
    assert share_alerted(steady, usual_if_regressed) < 0.0075
    assert share_alerted(steady, *both) <= 0.025
    assert share_alerted([made_worse(window) for window in steady], *both) >= 0.82
