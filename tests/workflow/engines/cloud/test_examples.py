"""Examples whose every arm and workload runs through the state machine, with real fio on small files."""

import pytest

from flipbench.results.report.sentences import answer, headline
from tests.workflow.engines.cloud.direct_agent import DirectAgent
from tests.workflow.engines.cloud.simulated_agent import SimulatedAgent
from tests.workflow.engines.cloud.studies import SHORT, example

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("agent", [DirectAgent])
def test_file_systems_compares_each_stripe_with_its_own_file_system_on_one_volume(cloud):
    study = example("file-systems") | SHORT
    for workload in study["workloads"]:
        workload["size"] = "2m"
    disks = set()
    cloud.agent.on_connect = lambda _, mount: disks.add((mount["filesystem"], len(mount["volume_ids"])))
    result = cloud.run(study)

    assert (result.status, cloud.leftovers()) == ("completed", {})
    assert disks == {("ext4", 1), ("xfs", 1), ("ext4", 2), ("xfs", 2)}
    pairs = {(c.baseline, c.arm) for c in result.comparisons}
    assert pairs == {("single-ext4", "single-xfs"), ("single-ext4", "raid0-ext4"), ("single-xfs", "raid0-xfs")}
    assert [m.trials for m in result.measurements] == [1] * 16
    assert {m.arm: m.monthly_usd for m in result.measurements} == {
        "single-ext4": 8,
        "single-xfs": 8,
        "raid0-ext4": 16,
        "raid0-xfs": 16,
    }


def test_metadata_does_each_operation_on_ebs_and_on_efs(cloud):
    study = example("metadata") | SHORT
    study["workloads"][0]["nrfiles"] = 50
    result = cloud.run(study)

    assert (result.status, cloud.leftovers()) == ("completed", {})
    assert [(c.workload, c.metric, c.rounds) for c in result.comparisons] == [
        (operation, "ops", 1) for operation in ("create", "stat", "delete")
    ]


@pytest.mark.parametrize("agent", [SimulatedAgent])
def test_training_storage_ranks_by_price_those_that_reach_the_throughput(cloud):
    kinds = []
    cloud.agent.on_connect = lambda _, mount: kinds.append(mount["kind"])
    # 32 jobs read a MiB at a time. Lustre is made to fall short.
    cloud.agent.iops = lambda options, place: (300 if kinds[-1] == "lustre" else 440) / 32
    study = example("training-storage") | {"trial": {"runtime": "10s"}, "diagnose": {"rounds": 0}}
    study["stop"] |= {"max_rounds": 4}
    cloud.agent.live = lambda task, mount: {"nfs.rsize": 2**20, "nfs.wsize": 2**20}
    result = cloud.run(study)

    assert (result.status, cloud.leftovers()) == ("completed", {})
    assert [choice.arm for choice in result.ranking] == ["mountpoint", "ontap", "efs"]
    lead = "The cheapest arm that meets every expectation is 'mountpoint', at about $"
    first_screens = [headline(result)[0], cloud.index.get(result.id).answer, answer(result)[0]]
    assert [text.startswith(lead) for text in first_screens] == [True] * 3, first_screens
    assert "capped" not in " ".join(answer(result))
    # Each shard of 512 MiB takes 65 GETs, a HEAD and a LIST.
    shards = 400 / 512 * 730 * 3600
    assert result.ranking[0].monthly_usd == pytest.approx(160 * 0.023 + shards * (66 * 0.0004 + 0.005) / 1000, rel=0.01)
