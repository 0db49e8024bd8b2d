"""Real fio on real files. Each effect is planted with a rate cap, or is as large as fsync's."""

import json

import pytest

pytestmark = pytest.mark.alone
HALF_SECOND = {"runtime": "500ms", "ramp": "0s"}


def capped(*rates):
    """The reads come from the page cache, so that a cap is reached, and a delay made up, however slow the disk is."""
    cached = {"direct": 0, "invalidate": 0}
    return [{"name": f"arm{number}", "fio": cached | {"rate_iops": rate}} for number, rate in enumerate(rates)]


def test_a_planted_loss_is_worse_stops_early_and_fails_the_gate(flipbench, study_file):
    done = flipbench("run", study_file(arms=capped(1000, 800), trial=HALF_SECOND, stop={}), "--json", "--gate")

    (comparison,) = json.loads(done.stdout)["comparisons"]
    assert (done.returncode, comparison["verdict"]) == (3, "worse")
    assert comparison["change"] == pytest.approx(-0.2, abs=0.01)
    assert comparison["rounds"] < 16


def test_two_equal_caps_are_the_same_and_pass_the_gate(flipbench, study_file):
    done = flipbench("run", study_file(arms=capped(1000, 1000), trial=HALF_SECOND, stop={}), "--json", "--gate")

    result = json.loads(done.stdout)
    assert (done.returncode, result["comparisons"][0]["verdict"]) == (0, "same")
    assert result["measurements"][0]["read"]["iops"] == pytest.approx(1000, rel=0.02)


def test_fsync_counts_towards_latency(flipbench, study_file):
    # Buffered writes take microseconds on any disk, so the wait for fsync is nearly all of the latency.
    workload = {"rw": "randwrite", "size": "4m", "metric": "latency", "direct": 0}
    arms = ["plain", {"name": "synced", "fio": {"fsync": 1}}]
    done = flipbench("run", study_file(arms=arms, workloads=[workload], trial=HALF_SECOND, stop={}), "--json")

    (comparison,) = json.loads(done.stdout)["comparisons"]
    assert (comparison["verdict"], comparison["metric"]) == ("worse", "latency")
    assert comparison["change"] > 1
