"""Set-ups of real systems that a new SVM's first study meets."""

import pytest

from flipbench.core.errors import FlipbenchError
from flipbench.core.plugins.storage import StorageUse
from flipbench.core.state.leases import Leases
from tests.doubles import ontap_qos
from tests.doubles.fsx import FILE_SYSTEM
from tests.ontap_bench import BY_ADDRESS, CLIENT, NFS, SMB, named, study_of

pytest_plugins = ["tests.ontap_bench"]
SCRATCH = {"scratch": True}
IOPS, MBPS = "ontap.qos_max_iops", "ontap.qos_max_mbps"


def refused_before_anything_is_made(bench, study):
    record = bench.run(study).record
    assert (record.status, bench.ontap.changes, bench.clients.launched) == ("failed", [], False)
    assert not any(call.operation == "CreateVolume" for call in bench.aws.calls)
    return record.cause


@pytest.mark.parametrize(("name", "lease"), [("cluster1", None), (FILE_SYSTEM.replace("fs-", "FsxId"), FILE_SYSTEM)])
def test_a_cluster_is_leased_by_its_identity_however_its_address_is_spelled(bench, name, lease):
    bench.put_secret()
    bench.ontap.identity["name"] = name
    key, held = f"fsx:{lease}" if lease else f"ontap:{bench.ontap.identity['uuid']}", []
    bench.ontap.watchers.append(lambda _: held.append(Leases(bench.world.table).in_use([key])))
    assert bench.run(study_of(BY_ADDRESS, {"ontap.atime": False})).record.status == "completed"
    assert held == [True, True]


def test_an_fsx_that_is_named_by_another_address_still_needs_its_tag(bench):
    bench.put_secret()
    bench.ontap.identity["name"], bench.fsx.tags = FILE_SYSTEM.replace("fs-", "FsxId"), {}
    assert "not tagged" in refused_before_anything_is_made(bench, study_of(BY_ADDRESS, {}))


@pytest.mark.parametrize("keys", [NFS, BY_ADDRESS], ids=["fsx", "rest"])
def test_nfs_gets_a_unix_copy_of_an_ntfs_volume_and_needs_a_mapping_for_the_volume_itself(bench, keys):
    bench.put_secret()
    bench.ontap.volumes["vol1"]["nas"]["security_style"] = "ntfs"
    assert "NTFS" in refused_before_anything_is_made(bench, study_of(keys, {}))
    assert bench.run(study_of(keys | SCRATCH, {})).record.status == "completed"
    bench.ontap.name_mappings.append({"svm": bench.ontap.svms["svm1"], "direction": "unix_win", "pattern": "root"})
    assert bench.run(study_of(keys, {})).record.status == "completed"


def test_an_svm_without_an_smb_server_is_refused(bench):
    del bench.ontap.cifs["svm1"]
    assert "no SMB server" in refused_before_anything_is_made(bench, study_of(SMB | SCRATCH | {"share": None}, {}))


@pytest.mark.parametrize(
    ("settings", "said"),
    [({"fsx.throughput_capacity": 384}, "Use one of: 128"), ({"fsx.ssd_iops": 60_000}, "at most 51,200 IOPS")],
)
def test_a_capacity_that_the_file_system_cannot_have_is_refused(bench, settings, said):
    study = study_of(NFS | SCRATCH | {"accept_slow_changes": True}, settings, stop={"rounds": 1, "max_cost_usd": 200})
    assert said in refused_before_anything_is_made(bench, study)


@pytest.mark.parametrize("job_looks", [1, 6])
def test_a_study_runs_with_an_account_that_cannot_see_its_jobs(bench, job_looks):
    bench.put_secret()
    bench.ontap.shows_jobs, bench.ontap.job_looks, before = False, job_looks, bench.ontap.configuration()
    context = bench.run(study_of(BY_ADDRESS | SCRATCH, {"ontap.atime": False, IOPS: 1000}))
    assert (context.record.status, context.record.cause) == ("completed", None)
    assert bench.ontap.configuration() == before


def test_an_unseen_job_that_fails_still_gives_its_reason(bench):
    bench.ontap.shows_jobs = False
    with pytest.raises(FlipbenchError, match="Cloud write needs"):
        named("ontap.cloud_write").apply(bench.opened(NFS), True)


def test_a_purge_that_is_still_running_is_waited_for(bench, monkeypatch):
    monkeypatch.setattr("flipbench.targets.ontap.rest._PATIENCE_SECONDS", 0)
    access = bench.opened(NFS | SCRATCH)
    bench.ontap.job_looks = 4
    bench.until_done(lambda: access.target.destroy(access))
    assert (bench.ontap.recovery_queue, access.facts.findings) == ([], [])


@pytest.mark.parametrize(("version", "queues"), [((9, 17, 1), 4), ((9, 13, 1), 2)])
def test_an_nvme_host_gets_all_the_queues_that_ontap_offers(bench, version, queues):
    bench.put_secret()
    bench.ontap.version = version
    access = bench.opened(BY_ADDRESS | SCRATCH | {"protocol": "nvme"})
    bench.until_done(lambda: access.target.attach(access))
    mount = access.target.mount(access.facts, CLIENT).model_dump()
    assert bench.ontap.san.log_in(mount, {"nvme.queues": 4})["nvme.queues"] == queues


def test_an_address_on_the_partner_node_is_refused(bench):
    bench.put_secret()
    access = bench.opened(BY_ADDRESS | SCRATCH | {"protocol": "iscsi", "server": "10.0.7.1"})
    with pytest.raises(FlipbenchError, match="partner"):
        bench.until_done(lambda: access.target.attach(access))


def test_two_pairs_of_qos_ceilings_take_turns_without_an_impossible_pair_between_them(bench):
    access = bench.opened(NFS)
    for iops, mbps in ((100, 1), (100_000, 1000), (100, 1)):
        bench.flip(access, {IOPS: iops, MBPS: mbps})
        assert (named(IOPS).read(access), named(MBPS).read(access)) == (iops, mbps)


def test_qos_ceilings_that_ontap_would_refuse_together_are_refused_first(bench):
    assert "ratio" in refused_before_anything_is_made(bench, study_of(NFS | SCRATCH, {IOPS: 100_000, MBPS: 1}))


def test_a_ceiling_from_a_policy_of_the_cluster_is_known(bench):
    ontap_qos.add_policy(bench.ontap, "gold", svm=None, max_throughput_iops=700)
    ontap_qos.assign(bench.ontap, bench.ontap.volumes["vol1"], "gold")
    access = bench.opened(NFS)
    assert access.target.throttle(access.facts, StorageUse()).iops == 700
