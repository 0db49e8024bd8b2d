import contextlib
import re
from pathlib import Path
from unittest import mock

import pytest

from flipbench.core.errors import BadInput, FlipbenchError, Transient
from flipbench.core.planning.build import make_plan
from flipbench.loading.study_file import load_study
from tests.doubles.fsx import FILE_SYSTEM, SVM, VOLUME
from tests.ontap_bench import BY_ADDRESS, CLIENT, NFS, SMB, study_of

pytest_plugins = ["tests.ontap_bench"]
ENCRYPTION = ({"ontap.smb_encryption": False}, {"ontap.smb_encryption": True})
# Only ever looked up, which connects nowhere.
ADDRESS = f"management.{FILE_SYSTEM}.fsx.us-east-1.example.invalid"
SCRATCH = {"scratch": True, "protocol": "smb", "smb_secret": "flipbench/smb-user"}


def test_all_is_found_from_the_volume_id_without_a_login(bench):
    access = bench.discovered(NFS)
    facts, mount = access.facts, access.target.mount(access.facts, CLIENT)
    assert (facts.leases, facts.zone) == ([f"fsx:{FILE_SYSTEM}"], "us-east-1b")
    assert facts.capacities == {
        "throughput_mbps": 128,
        "ha_pairs": 1,
        "ssd_iops": 3072,
        "ssd_gib": 1024,
        "volume_pairs": 1,
    }
    assert facts.resources.items() >= {"volume": VOLUME, "svm": SVM, "region": "us-east-1"}.items()
    assert (mount.server, mount.export) == (f"{SVM}.fsx.invalid", "/vol1")
    assert bench.ontap.exchanges == []


def test_smb_goes_by_address_with_a_secret_and_by_name_with_kerberos(bench):
    mounts = [(a := bench.opened(keys)).target.mount(a.facts, CLIENT) for keys in (SMB, SMB | {"smb_secret": None})]
    assert [mount.server for mount in mounts] == ["127.0.0.1", "svm1.corp.example.invalid"]
    assert FILE_SYSTEM in mounts[0].server_names


def test_two_svms_of_one_file_system_are_one_target_however_it_is_named(bench):
    bench.ontap.add_svm("svm2")
    bench.ontap.add_volume("vol2", "svm2")
    ways = (NFS, NFS | {"volume": bench.fsx.id_of("vol2")}, BY_ADDRESS | {"address": ADDRESS})
    assert [bench.discovered(keys).facts.leases for keys in ways] == [[f"fsx:{FILE_SYSTEM}"]] * 3


def test_a_file_system_without_the_tag_is_refused_also_if_it_lost_it_in_the_queue(bench):
    queued, bench.fsx.tags = bench.discovered(NFS), {"flipbench": "no"}
    by_address = BY_ADDRESS | {"address": ADDRESS}
    for attempt in (
        lambda: bench.discovered(NFS),
        lambda: bench.discovered(by_address),
        lambda: queued.target.open(queued),
    ):
        with pytest.raises(FlipbenchError, match=r"not tagged flipbench=allowed.*aws fsx tag-resource"):
            attempt()
    assert bench.ontap.exchanges == []


@pytest.mark.parametrize(
    ("keys", "volume", "message"),
    [
        (NFS | {"volume": "fsvol-0aaaaaaaaaaaaaaaa"}, {}, "no FSx for ONTAP volume"),
        (NFS, {"is_svm_root": True}, "root volume"),
        (NFS, {"type": "dp"}, "read-only"),
        (NFS | {"admin_secret": "flipbench/absent"}, {}, "no secret flipbench/absent"),
        (SMB | {"share": "bnech"}, {}, "Did you mean 'bench'"),
        (SMB | {"share": "ELSEWHERE"}, {}, "leads to /vol2, which is not in the volume vol1"),
    ],
)
def test_a_target_that_cannot_be_measured_is_refused_with_why(bench, keys, volume, message):
    bench.ontap.add_share("elsewhere", bench.ontap.add_volume("vol2"))
    bench.ontap.volumes["vol1"].update(volume)
    with pytest.raises(FlipbenchError, match=message):
        bench.opened(keys)


@pytest.mark.parametrize(
    ("keys", "clients", "place"),
    [
        (NFS, {"os": "windows"}, "target.protocol"),
        (NFS | {"share": "bench"}, {}, "target.share"),
        (SMB | {"share": None}, {}, "target.share"),
        (SMB | {"share": "a/b"}, {}, "target.share"),
        (SMB | {"scratch": True}, {}, "target.share"),
        (SMB | {"smb_secret": None}, {}, "target.smb_secret"),
        (SMB | {"smb_secret": "flipbench/ontap"}, {}, "target.smb_secret"),
        (NFS | {"admin_secret": "flipbench/smb-admin"}, {}, "target.admin_secret"),
        (NFS | {"admin_secret": "hunter2"}, {}, "target.admin_secret"),
        (NFS | {"admin_secret": "flipbench/../hunter2"}, {}, "target.admin_secret"),
        (NFS | {"volume": FILE_SYSTEM}, {}, "target.volume"),
    ],
)
def test_plan_names_the_key_that_is_wrong(keys, clients, place):
    with pytest.raises(BadInput) as caught:
        make_plan(study_of(keys, {}, clients=clients))
    assert [problem.place for problem in caught.value.problems] == [place]
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("keys", "last"),
    [
        (NFS, "CreateVolume"),
        (NFS, "shares"),
        (NFS, None),
        (BY_ADDRESS, "volumes"),
        (BY_ADDRESS, "shares"),
        (BY_ADDRESS, None),
    ],
)
def test_a_scratch_volume_and_its_share_go_even_if_the_step_died_as_it_made_them(bench, keys, last):
    bench.put_secret()
    before, access, saved = bench.ontap.configuration(), bench.discovered(keys | SCRATCH), []
    access.save = lambda: saved.append(access.facts.model_copy(deep=True))
    bench.ontap.job_looks = 3

    def dying(call):
        def once_made(request):
            reply, made = (
                call(request),
                [re.split("[/?]", change.path)[-2] for change in bench.ontap.changes],
            )
            if last in made or (last == "CreateVolume" and bench.fsx.created):
                raise SystemExit
            return reply

        return once_made

    with (
        mock.patch.object(bench.relay, "Invoke", dying(bench.relay.Invoke)),
        mock.patch.object(bench.fsx, "CreateVolume", dying(bench.fsx.CreateVolume)),
        pytest.raises(SystemExit) if last else contextlib.nullcontext(),
    ):
        for _ in range(2):
            bench.until_done(lambda: access.target.open(access))
    access.facts = saved[-1]
    for _ in range(2):
        bench.until_done(lambda: access.target.destroy(access))
    assert all(job["record"]["state"] == "success" for job in bench.ontap.jobs.values())
    assert bench.ontap.configuration() == before


def test_a_scratch_volume_is_tagged_measured_and_deleted_even_while_ontap_is_down(bench):
    access = bench.opened(NFS | SCRATCH)
    [(volume_id, made)] = bench.fsx.created.items()
    assert {"Key": "flipbench:study", "Value": access.study} in made["request"]["Tags"]
    assert access.facts.resources["volume"] == volume_id
    assert access.target.mount(access.facts, CLIENT).share == made["request"]["Name"]
    bench.ontap.go_down()
    with pytest.raises(Transient):
        access.target.destroy(access)
    assert made["lifecycle"] == "DELETING"


@pytest.mark.parametrize(
    ("style", "layout", "wanted", "size_gib"),
    [
        ("FLEXVOL", {"Aggregates": ["aggr2"]}, {}, 4096),
        (
            "FLEXGROUP",
            {"Aggregates": ["aggr1", "aggr2"], "TotalConstituents": 48},
            {"ConstituentsPerAggregate": 24},
            4800,
        ),
    ],
)
def test_a_scratch_volume_is_on_the_same_ha_pairs_as_its_model(bench, style, layout, wanted, size_gib):
    bench.fsx.ha_pairs, bench.fsx.layout = 2, {"VolumeStyle": style, "AggregateConfiguration": layout}
    bench.opened(NFS | {"scratch": True})
    [made] = (made["request"]["OntapConfiguration"] for made in bench.fsx.created.values())
    assert (made["VolumeStyle"], made["SizeInBytes"]) == (style, size_gib * 2**30)
    assert made["AggregateConfiguration"] == {"Aggregates": layout["Aggregates"]} | wanted


def test_a_study_logs_in_before_it_changes_anything_and_proves_every_block(bench):
    before = bench.ontap.configuration()
    context = bench.run(study_of(SMB, *ENCRYPTION))
    assert (context.record.status, context.record.closed) == ("completed", True)
    assert bench.ontap.exchanges[0][:2] == ("GET", "/api/cluster?fields=version")
    shown = {block.arm: block.proofs[0].evidence for block in context.bundle.evidence().blocks if block.proved}
    assert "is unencrypted" in shown["a"]
    assert "is encrypted" in shown["b"]
    assert bench.ontap.configuration() == before


def test_a_client_that_keeps_its_old_session_yields_no_verdict(bench):
    bench.ontap.connect(CLIENT.address)
    bench.clients.connect = lambda mount: bench.folder_of("vol1")
    [comparison] = bench.run(study_of(SMB | {"disturb_others": True}, *ENCRYPTION)).bundle.result().comparisons
    assert (comparison.verdict, comparison.change) == ("invalid", None)


def test_a_stranger_or_a_stale_password_ends_a_study_before_any_client_or_change(bench):
    bench.ontap.connect("10.0.9.9")
    assert "other clients are connected: 10.0.9.9" in bench.run(study_of(SMB, *ENCRYPTION)).record.cause
    bench.ontap.reset_password("rotated")
    for _ in range(2):
        record = bench.run(study_of(NFS | SCRATCH, *ENCRYPTION)).record
        assert (record.status, record.closed, "(401)" in record.cause) == ("failed", True, True)
    assert (bench.ontap.failed_logins, bench.ontap.changes, bench.clients.launched) == (1, [], False)


def test_the_cloud_write_example_compares_off_with_on_at_each_level():
    with load_study(Path(__file__).parents[3] / "examples" / "cloud-write.yaml") as study:
        plan = make_plan(study)
    baselines = {arm.name: arm.baseline for arm in plan.arms}
    assert baselines == {"off-128": None, "off-512": "off-128", "on-128": "off-128", "on-512": "off-512"}
    assert {arm.settings["ontap.tiering_policy"] for arm in plan.arms} == {"all"}
    assert (plan.phases, plan.settle, len(plan.rig.targets)) == (1, True, 2)
    assert {(c.files, c.runtime_seconds) for w in plan.workloads for c in w.cells} == {("fresh", None)}
