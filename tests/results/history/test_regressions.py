import pytest

from benchmarks.regressions import rates
from flipbench.results.history.regressions import usual_if_regressed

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
    assert usual_if_regressed(values, metric, 0.05) == (usual and pytest.approx(usual))
