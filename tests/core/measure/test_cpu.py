"""CPU time per I/O, from the readings of made-up clients whose neighbours are meant to mislead it."""

import math
import random

import pytest

from flipbench.core.formats.tasks import TrialReport
from flipbench.core.formats.trials import Reading, TrialSummary
from flipbench.core.measure.cpu import client_load, cpu_figures, cpu_reading, total_load, withheld_finding
from tests.planned import planned, played

IOPS, SECONDS, RAMP = 10_000, 15, 5


def client(own, kernel=0.0, neighbour=lambda at: 0.0, cores=4, rest=2.0, seconds=SECONDS, chance=None):
    """Returns one client's load. Loads are in cores, and `neighbour` is by seconds from the end of fio."""
    start = -seconds - RAMP - 0.3
    # fio keeps a core busy as it starts, and as it writes its output.
    edges = [(start, start + 0.2), (-0.1, 0)]
    at, busy, busy_by = start - rest, (chance or random.Random(0)).random(), {}
    while at < 0.01:
        busy_by[round(at, 2)] = math.floor(busy * 100) / 100
        working = 1 if any(low <= at < high for low, high in edges) else (own + kernel) * (at >= start)
        busy += 0.01 * min(working + neighbour(at), cores)
        at += 0.01
    idle = [start - rest, start - rest / 2, start] if rest else []
    running = [start + 0.2 * step for step in range(1, int(-start / 0.2))]
    readings = {"idle": idle, "running": running}
    cpu = {name: [(at, busy_by[round(at, 2)]) for at in times] for name, times in readings.items()}
    report = TrialReport(exit_code=0, started_at=start, ended_at=0, cpu=cpu, load={"cpu_busy_shares": [0] * cores})
    return client_load(report, own, seconds)


def trial(*loads):
    made = TrialSummary(name="t", workload="w", arm="a", started_at=0, ended_at=1, cpu=total_load(list(loads)))
    made.readings["iops"] = Reading(IOPS * len(loads), 0)
    if reading := cpu_reading(made):
        made.readings["cpu"] = reading
    return made


@pytest.mark.parametrize("idle", [0, 0.02, 0.4])
def test_the_kernels_work_counts_and_a_steady_idle_load_does_not(idle):
    found = trial(client(0.2, kernel=0.3, neighbour=lambda at: idle))
    assert found.readings["cpu"].value == pytest.approx(50, rel=0.02)


def test_several_clients_give_the_time_of_one_io_and_not_their_sum():
    assert trial(client(0.2), client(0.4), client(0.3)).readings["cpu"].value == pytest.approx(30, rel=0.03)


@pytest.mark.parametrize(
    ("load", "reason"),
    [
        ({"own": 0.5, "neighbour": lambda at: 4}, "Other programs used about 4.00 cores"),
        ({"own": 2, "kernel": 1.9, "neighbour": lambda at: 0.6}, "Other programs used about 0.60 cores"),
        ({"own": 0.1, "neighbour": lambda at: 1}, "Other programs used about 1.00 cores"),
        ({"own": 0.5, "neighbour": lambda at: 0.3 * (at < -SECONDS - RAMP)}, "did more before the trial"),
        ({"own": 0.5, "kernel": 0.5, "neighbour": lambda at: 1.0 * (at < -21.3)}, "only known to within"),
        ({"own": 0.004}, "only known to within"),
        ({"own": 0.5, "neighbour": lambda at: 1, "rest": 0}, "Other programs used about"),
        ({"own": 0.5, "seconds": 1}, "too few readings"),
    ],
    ids=["full", "displaced", "dwarfed", "stops", "unsteady", "ticks", "no-rest", "short"],
)
def test_a_figure_that_may_be_wrong_is_withheld_with_the_reason(load, reason):
    trials = [trial(client(**load)), trial(client(0.5))]
    assert "cpu" not in trials[0].readings
    assert "withheld for 1 of 2 trials" in withheld_finding(trials).message
    assert reason in withheld_finding(trials).message


def test_one_unreadable_client_withholds_the_whole_trial():
    assert "cpu" not in trial(client(0.5), client(0.5, seconds=1)).readings


def test_brief_rests_give_a_figure_over_several_trials_and_fios_own_is_always_given():
    chance = random.Random(1)
    quiet = [trial(client(0.1, 0.15, lambda at: 0.02, rest=0.16, chance=chance)) for _ in range(16)]
    assert cpu_figures(quiet).us_per_io == pytest.approx(25, rel=0.15)
    busy = cpu_figures([trial(client(0.1, neighbour=lambda at: 4, rest=0.16))] * 16)
    assert (busy.us_per_io, busy.fio_us_per_io) == (None, pytest.approx(10))


def test_a_saturated_core_is_seen_though_it_is_another_in_each_trial():
    trials = [trial(client(0.1)) for _ in range(2)]
    for each, shares in zip(trials, ([1, 0, 0.2], [0, 0.2, 1]), strict=True):
        each.loads = TrialSummary.model_validate(dict(each) | {"loads": [{"cpu_busy_shares": shares}]}).loads
    assert cpu_figures(trials).core_shares == [1, 0.2, 0]


def verdict_beside(neighbour_of, dearer, seed):
    """Returns the comparison of a study in which arm b's kernel work makes it `dearer` times as costly."""
    chance = random.Random(seed)

    def measure(block):
        for each in block.trials:
            kernel = 0.4 * (dearer if each.arm == "b" else 1) - 0.2
            each.readings = trial(client(0.2, kernel, neighbour_of(chance), chance=chance)).readings

    return played(planned(workloads=[{"metric": "cpu"}], seed=seed), lambda *_: 1, measure)[0][0]


def bursts(period, cores):
    """Returns a neighbour that takes so many cores for one second in every `period`."""

    def neighbour_of(chance):
        phase = chance.uniform(0, period)
        return lambda at: cores * ((at + phase) % period < 1)

    return neighbour_of


@pytest.mark.parametrize(("dearer", "verdict"), [(1, "same"), (1.2, "worse")])
def test_on_a_quiet_client_the_verdict_is_the_true_one(dearer, verdict):
    found = verdict_beside(lambda chance: lambda at: 0.02, dearer, seed=1)
    assert (found.verdict, found.change) == (verdict, pytest.approx(dearer - 1, abs=0.02))


@pytest.mark.parametrize("neighbour_of", [bursts(7, 2), bursts(30, 1), bursts(3, 0.2), lambda chance: lambda at: 4])
def test_no_neighbour_makes_a_real_cost_pass_for_the_same(neighbour_of):
    assert {verdict_beside(neighbour_of, 1.1, seed).verdict for seed in range(4)} <= {"worse", "undecided", "invalid"}


def test_only_a_workload_that_is_judged_on_cpu_waits_for_the_idle_load():
    plan = planned(workloads=[{"name": "a"}, {"name": "b", "metric": "cpu"}, {"name": "c", "expect": {"cpu": "< 9us"}}])
    assert [workload.cells[0].pause_seconds for workload in plan.workloads] == [0, 2.5, 2.5]
