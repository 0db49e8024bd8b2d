import pytest
from scipy import stats

from flipbench.core.units import MIB
from tests.core.diagnosis.cases import (
    FSX,
    HUGE,
    Ran,
    codes,
    diagnosed,
    evidence_of,
    fsx_facts,
    message,
    result_of,
    series_of,
)

KEYS = {"target": FSX, "facts": fsx_facts(), "client": HUGE, "workloads": [{"rw": "randwrite", "numjobs": 4}]}


def seen(iops=5000, **server):
    usual = {"cpu_percent": 20, "ssd_iops_percent": 30, "write_iops": iops, "write_bytes_per_second": iops * 4096}
    return Ran(iops, server=usual | server)


def figures(measurement):
    return {figure.name: figure for figure in measurement.server}


def test_minutes_that_a_trial_only_touched_are_not_its_own():
    evidence = evidence_of(lambda *_: seen(), arms=["a"], **KEYS)
    cpu = next(series for series in evidence.server.series if series.name == "cpu_percent")
    (minute,) = cpu.points
    cpu.points |= {minute - 60: 99, minute + 60: 99}
    assert figures(result_of(evidence).measurements[0])["cpu_percent"].value == 20


def test_a_long_counted_trial_needs_no_diagnosis():
    evidence = evidence_of(lambda *_: seen(), arms=["a"], trial={"runtime": "3m"}, **KEYS)
    assert not any(block.kind == "diagnose" for block in evidence.blocks)
    assert figures(result_of(evidence).measurements[0])["cpu_percent"].interval == (20, 20)


def test_cpu_per_operation_shows_a_cost_that_throughput_hides():
    cpu = {"a": [20, 21, 22], "b": [30, 31, 32]}
    result = diagnosed(
        lambda _, arm, block: seen(cpu_percent=cpu[arm][block.round % 3]), diagnose={"rounds": 3}, **KEYS
    )
    plain, dear = (figures(m)["cpu_per_operation_us"] for m in result.measurements)
    assert result.comparisons[0].verdict == "same"
    assert (plain.value, dear.value) == pytest.approx((42, 62))
    assert plain.interval == pytest.approx(stats.t.interval(0.95, 2, 42, stats.sem([40, 42, 44])))


def test_an_arm_that_was_the_same_is_explained_by_its_baseline_but_is_not_given_its_figures():
    baseline, arm = diagnosed(lambda *_: seen(cpu_percent=97), **KEYS).measurements
    assert (baseline.limit.name, arm.limit.name, arm.server, arm.findings) == ("server-cpu", "server-cpu", [], [])
    assert "those of 'a', which was the same" in arm.limit.evidence


@pytest.mark.parametrize(("iops", "explains"), [(2500, False), (4600, True)])
def test_a_diagnosis_that_disagrees_with_the_counted_trials_explains_nothing(iops, explains):
    result = diagnosed(lambda _, __, block: seen(iops if block.kind == "diagnose" else 5000, cpu_percent=97), **KEYS)
    for measurement in result.measurements:
        assert measurement.limit.name == ("server-cpu" if explains else "unknown")
        assert ("explain nothing" in measurement.limit.evidence) != explains
    assert bool(result.measurements[0].server) == explains


def test_missing_points_are_said_to_be_missing_and_are_never_zero():
    evidence = evidence_of(lambda *_: Ran(5000, server={"write_iops": 5000}), arms=["a"], **KEYS)
    result = result_of(evidence)
    assert [*figures(result.measurements[0])] == ["write_iops"]
    assert "no server CPU" in message(result.measurements[0], "metrics-missing")
    assert (result.measurements[0].limit.name, result.gate) == ("unknown", "pass")
    evidence.server.series, evidence.server.errors = [], {0: "AccessDenied"}
    assert "could not be read: AccessDenied" in message(result_of(evidence), "metrics-missing")


def test_a_study_that_asked_for_no_diagnosis_misses_nothing():
    assert not diagnosed(lambda *_: 5000, diagnose={"rounds": 0}, **KEYS).findings


def test_a_diagnosis_in_an_abandoned_block_is_not_used():
    evidence = evidence_of(lambda *_: seen(), arms=["a"], **KEYS)
    evidence.blocks[-1].abandoned = "A client was lost."
    measurement = result_of(evidence).measurements[0]
    assert (measurement.server, codes(measurement)) == ([], {"metrics-missing"})


@pytest.mark.parametrize(("others_mibps", "found"), [(40, {"other-traffic"}), (3, set())])
def test_traffic_that_was_not_the_studys_is_noted(others_mibps, found):
    ran = seen(read_bytes_per_second=others_mibps * MIB)
    assert codes(diagnosed(lambda *_: ran, **KEYS).measurements[0]) == found


def test_a_falling_balance_says_when_the_burst_will_end():
    evidence = evidence_of(lambda *_: seen(disk_throughput_percent=300), arms=["a"], **KEYS)
    (minute,) = evidence.server.series[0].points
    points = {minute - minute % 300 - 300: 70, minute - minute % 300: 60}
    evidence.server.series.append(series_of("disk_throughput_balance_percent", points, period_seconds=300))
    measurement = result_of(evidence).measurements[0]
    assert "about 30 min more" in message(measurement, "bursting")
    assert measurement.limit.name == "latency-bound"


@pytest.mark.parametrize(("balance", "limit"), [(0, "server-disk-throughput"), (90, "latency-bound")])
def test_a_load_at_the_baseline_is_held_by_it_only_once_the_credits_are_gone(balance, limit):
    ran = seen(disk_throughput_percent=100, disk_throughput_balance_percent=balance)
    assert diagnosed(lambda *_: ran, **KEYS).measurements[0].limit.name == limit
