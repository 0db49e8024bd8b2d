from types import SimpleNamespace

import pytest

from flipbench.core.diagnosis.space import check_space
from flipbench.core.errors import BadInput
from flipbench.core.formats.inventory import Inventory
from flipbench.core.planning.build import make_plan
from flipbench.core.plugins.target import TargetContext
from flipbench.core.plugins.target_registry import parse_target
from flipbench.core.units import GIB, TIB
from flipbench.results.outlook import build_outlook
from tests.doubles.aws import Refusal
from tests.doubles.fsx import FILE_SYSTEM, VOLUME, windows_at
from tests.doubles.fsx_gauges import FsxGauges
from tests.doubles.openzfs import OPENZFS, ZFS_VOLUME, add_openzfs
from tests.ontap_bench import BY_ADDRESS, NFS, study_of

pytest_plugins = ["tests.ontap_bench"]
SCRATCH, ACCEPTED = NFS | {"scratch": True}, {"accept_full_ssd": True}


def show_ssd(bench, size_bytes, used_bytes):
    gauges = bench.aws.add(FsxGauges())
    for metric, value in (("StorageCapacity", size_bytes), ("StorageUsed", used_bytes)):
        gauges.set(metric, value, FileSystemId=FILE_SYSTEM, StorageTier="SSD", DataType="All")
    return gauges


def fill_aggregate(bench, share):
    bench.ontap.aggregate["space"]["block_storage"]["used"] = round(share * TIB)


class NoPrices:
    service = "pricing"

    def GetProducts(self, request):
        raise Refusal("AccessDeniedException")


def sized(target, size, *settings, rw="read", **keys):
    workloads = [{"rw": rw, "bs": "64k", "size": size, "ioengine": "psync", "direct": 0}]
    stop = {"rounds": 1, "max_cost_usd": 10_000}
    return study_of(target, *(settings or [{}]), workloads=workloads, stop=stop, **keys)


def warnings_of(bench, study):
    bench.aws.add(NoPrices())
    findings = build_outlook(make_plan(study), bench.aws.client).findings
    return [finding.message for finding in findings if finding.code == "storage-filling"]


def test_plan_refuses_more_than_a_scratch_volume_holds_counting_every_client(bench):
    bench.fsx.ssd_gib = 65_536
    assert warnings_of(bench, sized(SCRATCH, "1t", clients={"count": 4})) == []
    with pytest.raises(BadInput, match=r"need 32(\.0*)? TiB, and a scratch volume holds 4(\.0*)? TiB"):
        warnings_of(bench, sized(SCRATCH, "1t", clients={"count": 32}))


def test_past_80_percent_of_the_ssd_must_be_accepted_and_past_90_is_always_refused(bench):
    show_ssd(bench, 1000 * GIB, 600 * GIB)
    assert warnings_of(bench, sized(NFS, "190g")) == []
    with pytest.raises(BadInput, match=r"SSD tier of fs-\w+ \(aggr1\) 85% full.*target\.accept_full_ssd: true"):
        warnings_of(bench, sized(NFS, "250g"))
    [warning] = warnings_of(bench, sized(NFS | ACCEPTED, "250g"))
    assert "85% full" in warning
    for target in (NFS, NFS | ACCEPTED):
        with pytest.raises(BadInput, match="past 90%") as refusal:
            warnings_of(bench, sized(target, "301g"))
        assert "accept_full_ssd" not in str(refusal.value)


def test_without_metrics_the_provisioned_size_of_the_volumes_own_ha_pair_counts(bench):
    bench.fsx.ha_pairs, bench.fsx.ssd_gib, bench.fsx.deployment_type = 2, 2048, "SINGLE_AZ_2"
    assert "at least 88% full" in warnings_of(bench, sized(NFS | ACCEPTED, "900g"))[0]


def test_a_lun_counts_at_its_full_size(bench):
    show_ssd(bench, 1000 * GIB, 520 * GIB)
    assert warnings_of(bench, sized(SCRATCH, "250g")) == []
    with pytest.raises(BadInput, match="315 GiB"):
        warnings_of(bench, sized(SCRATCH | {"protocol": "iscsi"}, "250g"))


def test_the_scratch_volumes_of_all_arms_share_the_ssd(bench):
    arms = ({"ontap.tiering_policy": policy} for policy in ("none", "auto"))
    with pytest.raises(BadInput, match="SSD tier"):
        warnings_of(bench, sized(SCRATCH, "600g", *arms))


def test_only_cloud_write_over_nfs_keeps_files_off_the_ssd(bench):
    assert warnings_of(bench, sized(SCRATCH, "3t", {"ontap.cloud_write": True})) == []
    over_smb = SCRATCH | {"protocol": "smb", "smb_secret": "flipbench/smb-user"}
    for target, settings in ((SCRATCH, {"ontap.tiering_policy": "all"}), (over_smb, {"ontap.cloud_write": True})):
        with pytest.raises(BadInput, match="SSD tier"):
            warnings_of(bench, sized(target, "3t", settings))


def test_each_snapshot_that_may_be_taken_keeps_one_more_copy_of_what_is_overwritten(bench):
    assert warnings_of(bench, sized(NFS, "300g", rw="randwrite")) == []
    bench.ontap.volumes["vol1"]["snapshot_policy"]["name"] = "default"
    assert len(warnings_of(bench, sized(NFS, "300g"))) == 1
    with pytest.raises(BadInput, match="what snapshots could keep"):
        warnings_of(bench, sized(NFS, "300g", rw="randwrite"))
    assert warnings_of(bench, sized(SCRATCH, "300g", rw="randwrite")) == []


def test_a_backup_during_the_study_takes_a_snapshot_of_a_scratch_volume_too(bench):
    bench.fsx.windows = windows_at(bench.now() + 600, 0)
    with pytest.raises(BadInput, match="what snapshots could keep"):
        warnings_of(bench, sized(SCRATCH, "500g", rw="randwrite"))
    bench.fsx.windows["AutomaticBackupRetentionDays"] = 0
    assert warnings_of(bench, sized(SCRATCH, "500g", rw="randwrite")) == []


def test_the_volumes_own_snapshot_policy_is_read_from_ontap(bench):
    bench.put_secret()
    bench.ontap.add_snapshot_policy("often", **{"5min": 12})
    bench.ontap.volumes["vol1"]["snapshot_policy"]["name"] = "often"
    assert "1.27 TiB" in bench.run(sized(BY_ADDRESS, "100g", rw="randwrite")).record.cause


@pytest.mark.parametrize(("mode", "status"), [("off", "failed"), ("grow", "completed")])
def test_an_existing_volume_must_have_room_for_the_files_of_all_clients_unless_it_can_grow(bench, mode, status):
    volume = bench.ontap.volumes["vol1"]
    volume["space"] |= {"size": 2**20, "used": 2**19, "snapshot": {"reserve_percent": 20}}
    volume["autosize"]["mode"] = mode
    record = bench.run(sized(NFS, "256k")).record
    assert (record.status, "the volume vol1" in (record.cause or "")) == (status, status == "failed")


def test_plan_judges_an_existing_volume_itself_only_if_the_study_cannot_ask_ontap(bench):
    gauges = show_ssd(bench, 1000 * GIB, 0)
    for metric, value in (("StorageCapacity", 100 * GIB), ("StorageUsed", 50 * GIB)):
        gauges.set(metric, value, FileSystemId=FILE_SYSTEM, VolumeId=VOLUME)
    keys = {"clients": {"count": 4}}
    with pytest.raises(BadInput, match=f"the volume {VOLUME} 98% full"):
        warnings_of(bench, sized(NFS | {"admin_secret": None}, "12g", **keys))
    assert "98% full" in warnings_of(bench, sized(NFS, "12g", **keys))[0]


def test_openzfs_is_held_to_the_same_rule_for_its_ssd_and_its_volume(bench):
    zfs = add_openzfs(bench.aws, bench.now, "subnet-0123456789abcdef0", bench.fsx)
    zfs.show_space(1000 * GIB, 700 * GIB)
    assert warnings_of(bench, sized(OPENZFS, "20g", clients={"count": 4})) == []
    with pytest.raises(BadInput, match="accept_full_ssd"):
        warnings_of(bench, sized(OPENZFS, "40g", clients={"count": 4}))
    assert "86% full" in warnings_of(bench, sized(OPENZFS | ACCEPTED, "40g", clients={"count": 4}))[0]
    zfs.configuration["StorageCapacityQuotaGiB"] = 50
    with pytest.raises(BadInput, match=f"the volume {ZFS_VOLUME}"):
        warnings_of(bench, sized(OPENZFS, "20g", clients={"count": 4}))
    zfs.show_space(GIB, GIB - 2**20, VolumeId=ZFS_VOLUME)
    assert (bench.run(sized(OPENZFS, "256k")).record.status, bench.clients.launched) == ("failed", False)


@pytest.mark.parametrize(("whose", "status"), [("others'", "failed"), ("its own", "completed")])
def test_before_each_block_others_data_counts_and_the_studys_own_counts_once(bench, whose, status):
    ssd, before = bench.ontap.aggregate["space"]["block_storage"], bench.ontap.configuration()
    ssd["size"], connect = 400 * 1024, bench.clients.connect

    def write_the_files(mount):
        ssd["used"] = 256 * 1024
        if whose == "its own":
            bench.ontap.volumes["vol1"]["space"]["used"] = ssd["used"]
        return connect(mount)

    bench.clients.connect = write_the_files
    context = bench.run(sized(NFS, "256k", {"ontap.atime": False}))
    counted = [block for block in context.bundle.evidence().blocks if block.counts]
    assert (context.record.status, bool(counted)) == (status, status == "completed")
    assert bench.ontap.configuration() == before


def test_plan_warns_that_snapshots_keep_the_files_unless_the_volume_is_scratch(bench):
    bench.ontap.volumes["vol1"]["snapshot_policy"]["name"] = "default"
    assert "snapshot policy `default`" in warnings_of(bench, sized(NFS, "1g"))[0]
    assert warnings_of(bench, sized(SCRATCH, "1g")) == []


@pytest.mark.parametrize("target", [NFS, SCRATCH, BY_ADDRESS, NFS | {"admin_secret": None}])
def test_a_study_that_finds_the_ssd_full_launches_no_client(bench, target):
    bench.put_secret()
    if target["admin_secret"]:
        fill_aggregate(bench, 0.91)
    else:
        show_ssd(bench, TIB, 0.91 * TIB)
    record = bench.run(sized(target, "256k")).record
    assert (record.status, bench.clients.launched, list(bench.ontap.volumes)) == ("failed", False, ["vol1"])
    assert "Too little space" in record.cause


def test_the_result_says_that_the_ssd_was_nearly_full_and_that_snapshots_keep_the_files(bench):
    bench.put_secret()
    fill_aggregate(bench, 0.85)
    bench.ontap.volumes["vol1"]["snapshot_policy"]["name"] = "default"
    result = bench.run(sized(BY_ADDRESS | ACCEPTED, "256k")).bundle.result()
    snapshots, ssd = (finding.message for finding in result.findings if finding.code == "storage-filling")
    assert (result.status, "snapshot" in snapshots, "85% full" in ssd) == ("completed", True, True)


def test_an_fsx_volume_that_is_named_by_its_address_is_held_to_the_same_rule(bench):
    zfs = add_openzfs(bench.aws, bench.now, "subnet-0123456789abcdef0", bench.fsx)
    facts = parse_target(OPENZFS).look_up(bench.world.aws)
    facts.resources["kind"] = "fsx-openzfs"
    zfs.show_space(1000 * GIB, 850 * GIB)

    def check(target):
        plan = make_plan(sized(target, "1g"))
        [named] = plan.rig.targets
        named.open(TargetContext(bench.world, "s", 0, named, facts, [], [], lambda: None))
        return check_space(plan, Inventory(targets=[facts]))

    by_address = {"kind": "nfs", "server": "10.0.0.9", "export": "/fsx/bench"}
    with pytest.raises(BadInput, match="accept_full_ssd"):
        check(by_address)
    assert [finding.code for finding in check(by_address | ACCEPTED)] == ["storage-filling"]


def test_two_protocols_on_one_cluster_share_its_ssd_whatever_their_addresses(bench):
    bench.put_secret()
    bench.clients.connect = lambda mount: pytest.fail("It would have written the files.")
    arms = [{"name": name, "target": {"protocol": name}} for name in ("nfs", "iscsi")]
    record = bench.run(sized(BY_ADDRESS | {"scratch": True}, "450g", arms=arms)).record
    assert ("Too little space" in record.cause and "SSD tier" in record.cause, bench.clients.launched) == (True, False)


@pytest.mark.parametrize(
    "keys", [{"kind": "smb", "share": "bench", "smb_secret": "flipbench/smb-user"}, {"kind": "nfs", "export": "/x"}]
)
def test_an_fsx_named_by_address_is_not_filled_where_its_volume_is_unknown(bench, keys):
    gauges = show_ssd(bench, 1000 * GIB, 700 * GIB)
    target = keys | {"server": "127.0.0.1"}
    assert warnings_of(bench, sized(target, "50g")) == []
    with pytest.raises(BadInput, match=f"the SSD tier of {FILE_SYSTEM} 85% full"):
        warnings_of(bench, sized(target, "150g"))
    assert len(warnings_of(bench, sized(target | ACCEPTED, "150g"))) == 1
    with pytest.raises(BadInput, match="what snapshots could keep"):
        warnings_of(bench, sized(target, "50g", rw="write"))

    parsed = parse_target(target)
    facts = parsed.look_up(bench.world.aws)
    gauges.set("StorageUsed", 950 * GIB, FileSystemId=FILE_SYSTEM, StorageTier="SSD", DataType="All")
    parsed.measure_space(SimpleNamespace(world=bench.world, facts=facts))
    assert facts.space.ssd_used_bytes == 950 * GIB


def test_a_flexgroup_counts_against_each_ha_pair_that_it_shares_with_a_flexvol(bench):
    bench.fsx.ha_pairs, bench.fsx.ssd_gib, bench.fsx.deployment_type = 2, 2000, "SINGLE_AZ_2"
    arms = [{"target": {"style": ["flexvol", "flexgroup"]}}]
    assert warnings_of(bench, sized(SCRATCH, "500g", arms=arms)) == []
    with pytest.raises(BadInput, match=r"\(aggr1\) at least 105% full"):
        warnings_of(bench, sized(SCRATCH, "700g", arms=arms))


def test_arms_that_name_one_file_system_by_volume_and_by_address_share_its_ssd(bench):
    show_ssd(bench, 1000 * GIB, 0)
    by_address = {"kind": "nfs", "server": "127.0.0.1", "export": "/x"}
    arms = [{"name": "volume"}, {"name": "address", "target": by_address}]
    assert warnings_of(bench, sized(NFS, "350g", arms=arms)) == []
    with pytest.raises(BadInput, match="100% full"):
        warnings_of(bench, sized(NFS, "500g", arms=arms))


@pytest.mark.parametrize(
    ("target", "way_on"),
    [(NFS, "target.scratch: true"), ({"kind": "nfs", "server": "127.0.0.1", "export": "/x"}, "kind: fsx-ontap")],
)
def test_a_refusal_that_snapshots_cause_says_how_to_avoid_them(bench, target, way_on):
    show_ssd(bench, 1000 * GIB, 0)
    bench.ontap.volumes["vol1"]["snapshot_policy"]["name"] = "default"
    with pytest.raises(BadInput, match=f"{way_on}.*stop.max_time"):
        warnings_of(bench, sized(target, "300g", rw="randwrite"))
    with pytest.raises(BadInput) as refusal:
        warnings_of(bench, sized(target, "950g"))
    assert "snapshot" not in str(refusal.value)
