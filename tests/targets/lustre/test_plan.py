"""What `plan` knows of FSx for Lustre before anything is made."""

import pytest

from flipbench.core.diagnosis.arm_setup import setup_of
from flipbench.core.diagnosis.space import check_space
from flipbench.core.errors import BadInput
from flipbench.core.formats.inventory import Inventory
from flipbench.core.planning.blocks import TimeCase
from flipbench.core.planning.extent import extent
from flipbench.core.plugins.load import Load
from flipbench.core.plugins.server_view import ServerView
from tests.doubles.lustre import EXISTING
from tests.planned import planned

NEW = {"kind": "fsx-lustre"}


def on_lustre(target=(), **keys):
    return planned(target=NEW | dict(target), **keys)


@pytest.mark.parametrize(("size", "gib"), [(None, "1,200"), ("1.2t", "1,200"), ("4800g", "4,800"), ("7.2TiB", "7,200")])
def test_a_size_may_be_written_as_aws_rounds_it(size, gib):
    (server,) = on_lustre({"size": size}).rig.new_servers
    assert server.name == f"FSx for Lustre of {gib} GiB at 125 MBps/TiB"


@pytest.mark.parametrize(
    ("target", "keys", "message"),
    [
        ({"size": "3600g"}, {}, "multiple of 2400g"),
        ({"tier": 200}, {}, "125, 250, 500, 1000"),
        ({"file_system": EXISTING, "tier": 125}, {}, "for a new file system"),
        ({}, {"clients": {"os": "windows"}}, "no client for Windows"),
        ({}, {"clients": "local"}, "reached through AWS"),
        ({}, {"settings": {"lustre.stripe_count": 3}}, "target.size: 4800g"),
        ({}, {"settings": {"lustre.stripe_size": "96k"}}, "multiple of 64k"),
        ({}, {"settings": {"nfs.nconnect": 2}}, "not mounted with"),
        ({"file_system": EXISTING}, {"settings": {"lustre.compression": "lz4"}}, "every other user"),
    ],
)
def test_what_cannot_work_is_refused_with_the_fix(target, keys, message):
    with pytest.raises(BadInput, match=message):
        on_lustre(target, **keys)


def test_each_layout_and_compression_has_files_of_its_own_on_one_file_system():
    settings = [{}, {"lustre.stripe_count": 2}, {"lustre.stripe_size": "4m"}, {"lustre.compression": "lz4"}]
    plan = on_lustre({"size": "2400g"}, arms=[{"name": f"a{n}", "settings": s} for n, s in enumerate(settings)])
    assert ([arm.file_set for arm in plan.arms], len(plan.rig.targets)) == ([0, 1, 2, 3], 1)


def test_files_must_fit():
    assert check_space(on_lustre(workloads=[{"size": "1000g"}]), Inventory()) == []
    with pytest.raises(BadInput, match=r"raise target\.size"):
        check_space(on_lustre(workloads=[{"size": "1100g"}]), Inventory())


@pytest.mark.parametrize(
    ("tier", "size", "seen", "bursts"),
    [
        (125, "100g", {}, ["server-disk-throughput"]),
        (125, "1g", {}, []),
        (250, "100g", {}, []),
        (125, "100g", {"disk_throughput_percent": 20}, []),
        (250, "1g", {"disk_throughput_percent": 150}, ["server-disk-throughput"]),
    ],
)
def test_reads_past_the_cache_are_a_burst_above_the_tiers_disk_rate(tier, size, seen, bursts):
    plan = on_lustre({"tier": tier}, workloads=[{"size": size}])
    load = Load(read_iops=300, read_bytes=300e6)
    gauges = setup_of(plan, Inventory(), plan.arms[0]).target_gauges(load, ServerView(values=seen))
    assert [gauge.name for gauge in gauges if gauge.bursting] == bursts


def test_an_arm_that_spells_out_the_defaults_is_on_the_same_target_and_its_files_count_with_the_others():
    arms = ["a", {"name": "b", "target": {"tier": 125, "size": "1200g"}, "settings": {"lustre.compression": "lz4"}}]
    plan = on_lustre(arms=arms, workloads=[{"size": "600g"}])
    with pytest.raises(BadInput, match="Too little space"):
        check_space(plan, Inventory())
    assert len(plan.rig.targets) == 1


@pytest.mark.parametrize("case", TimeCase)
def test_the_time_counts_the_waits_for_fsx_only_where_arms_differ_in_compression(case):
    def seconds(*settings):
        arms = [{"name": f"a{n}", "settings": each} for n, each in enumerate(settings)]
        return extent(on_lustre(arms=arms, stop={"rounds": 10}), case).seconds

    lz4, striped = {"lustre.compression": "lz4"}, {"lustre.stripe_count": 1}
    assert seconds({}, lz4) >= seconds({}, striped) + 10 * case.pick(10, 120)
    assert seconds(lz4, lz4 | striped) == seconds({}, striped)


@pytest.mark.parametrize(("size", "said"), [("1200g", True), ("2400g", False)])
def test_a_stripe_size_on_one_storage_target_is_said_to_change_nothing(size, said):
    plan = on_lustre({"size": size}, arms=[{"settings": {"lustre.stripe_size": ["1m", "4m"]}}])
    assert any("target.size: 2400g" in notice for notice in plan.notices) == said


@pytest.mark.parametrize("keys", [{"bs": "512"}, {"bs": "4k,6k"}, {"offset": "1k"}, {"blockalign": "2k"}])
def test_direct_io_that_is_not_in_whole_pages_is_refused_before_anything_is_made(keys):
    workload = {"rw": "randread"} | keys
    with pytest.raises(BadInput, match=f"{next(iter(keys))}.*multiple of 4,096 bytes"):
        on_lustre(workloads=[workload])
    assert on_lustre(workloads=[workload | {"direct": 0}]).workloads
