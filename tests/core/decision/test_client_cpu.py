"""When a trial's client counts as short of CPU."""

import pytest

from benchmarks.capacity_model import plan_of
from flipbench.core.decision.modes.client_cpu import is_short_of_cpu
from flipbench.core.formats.flows import Flow
from flipbench.core.formats.tasks import ClientLoad
from flipbench.core.formats.trials import TrialSummary

ONE_FULL = [1, 0.1, 0.1, 0.1]


@pytest.mark.parametrize(
    ("cores", "network_bytes", "remote", "short"),
    [
        ([0.5, 0.6], 10**6, True, False),
        ([0.8, 0.9], 0, False, True),
        (ONE_FULL, 0, False, False),
        (ONE_FULL, 10**6, False, True),
        (ONE_FULL, 0, True, True),
    ],
)
def test_one_full_core_counts_only_where_the_io_may_depend_on_it(cores, network_bytes, remote, short):
    load = ClientLoad(cpu_busy_shares=cores, network_received_bytes=network_bytes, seconds=1)
    flows = {"read": Flow(ios=250, bytes=10**6, seconds=1)}
    trial = TrialSummary(name="t", workload="w", arm="a", started_at=0, ended_at=1, flows=flows, loads=[load])
    assert is_short_of_cpu(trial, plan_of(1).workloads[0].cells[0], remote) == short


def test_a_client_that_a_quota_paused_is_short_of_cpu_though_its_cores_are_idle():
    load = ClientLoad(cpu_busy_shares=[0.1, 0.1], cpu_throttles=30, seconds=15)
    trial = TrialSummary(name="t", workload="w", arm="a", started_at=0, ended_at=15, loads=[load])
    assert is_short_of_cpu(trial, plan_of(1).workloads[0].cells[0], remote=False)


@pytest.mark.parametrize(("allowed", "short"), [([0], True), ([1, 2], False)])
def test_only_the_cores_that_a_client_may_use_count(allowed, short):
    load = ClientLoad.model_validate({"cpu_busy_shares": ONE_FULL, "allowed_cores": allowed, "seconds": 15})
    trial = TrialSummary(name="t", workload="w", arm="a", started_at=0, ended_at=15, loads=[load])
    assert is_short_of_cpu(trial, plan_of(1).workloads[0].cells[0], remote=False) == short
