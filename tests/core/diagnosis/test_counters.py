"""Readings of a volume's counters that would mislead, and the figures that are then left out."""

import pytest

from flipbench.core.formats.counters import CounterSample, OperationTotals
from tests.core.diagnosis.cases import Ran, codes, evidence_of, result_of

ONTAP = {"kind": "ontap", "address": "filer", "svm": "a", "volume": "b", "admin_secret": "flipbench/ontap"}
NOTHING = OperationTotals(0, 0, 0)
SPLIT = {"latency_in_server_us", "latency_elsewhere_us"}


def steady(seconds, iops=1000, size=65536, latency_us=400):
    return OperationTotals(round(seconds * iops), round(seconds * iops * size), round(seconds * iops * latency_us))


def measured(read_at, seconds=(1, 5, 9), counted_at=lambda at: int(at), target=ONTAP, settings=None, **workload):
    """fio does 1,000 reads of 64 KiB a second, at 1 ms each, for 10 s. `read_at(s)` is the totals s into a trial."""
    keys = {"arms": [{"name": "a", "settings": settings or {}}], "trial": {"runtime": "10s"}, "target": target}
    evidence = evidence_of(lambda *_: Ran(1000, 1000), workloads=[{"rw": "randread", "bs": "64k"} | workload], **keys)
    for block in evidence.blocks:
        block.counters = [
            CounterSample(trial.started_at + s, counted_at(trial.started_at + s), read_at(s), NOTHING, NOTHING)
            for trial in block.trials
            for s in seconds
        ]
    measurement = result_of(evidence).measurements[0]
    return measurement, {figure.name: figure.value for figure in measurement.server}


def test_only_readings_within_a_trial_count_whatever_the_servers_clock_says():
    def with_a_busy_ramp(seconds):
        return steady(seconds + 100 if seconds > 0 else 0)

    measurement, figures = measured(with_a_busy_ramp, (-3, 1, 9), lambda at: int(at) - 3600)
    assert [figures[name] for name in ("volume_read_iops", *sorted(SPLIT))] == pytest.approx([1000, 600, 400])
    assert "other-traffic" not in codes(measurement)


@pytest.mark.parametrize(
    "keys",
    [
        {"read_at": steady, "seconds": (-2, 5, 12)},
        {"read_at": lambda seconds: steady(7)},
        {"read_at": lambda seconds: steady(100 if seconds < 5 else seconds)},
        {"read_at": steady, "counted_at": lambda at: at - at % 15},
    ],
    ids=["one reading", "standing still", "started again", "counted every 15 s"],
)
def test_readings_that_cannot_be_of_the_trial_give_no_figures(keys):
    assert measured(**keys)[1] == {}


@pytest.mark.parametrize(
    "keys",
    [
        {"read_at": lambda seconds: steady(seconds, iops=16_000, size=4096)},
        {"read_at": lambda seconds: steady(seconds, latency_us=1500)},
        {"read_at": steady, "direct": 0},
    ],
    ids=["split into smaller operations", "slower than at the client", "buffered"],
)
def test_latency_is_not_split_where_the_two_sides_time_different_things(keys):
    figures = measured(**keys)[1]
    assert ("volume_read_latency_us" in figures, SPLIT & figures.keys()) == (True, set())


@pytest.mark.parametrize(("scratch", "crowded"), [(False, True), (True, False)])
def test_more_traffic_than_the_clients_made_is_someone_elses_unless_the_volume_is_the_studys(scratch, crowded):
    measurement, _ = measured(lambda seconds: steady(seconds, iops=1500), target=ONTAP | {"scratch": scratch})
    assert ("other-traffic" in codes(measurement)) == crowded


def test_a_qos_ceiling_is_met_as_the_volume_counts_operations():
    measurement, _ = measured(lambda seconds: steady(seconds, 2000, 32768), settings={"ontap.qos_max_iops": 2000})
    assert measurement.limit.name == "qos-limit"
