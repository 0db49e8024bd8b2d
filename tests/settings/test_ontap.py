import pytest

from flipbench.core.errors import BadInput, FlipbenchError
from flipbench.core.planning.build import make_plan
from flipbench.core.units import GIB
from flipbench.settings.ontap import SETTINGS
from tests.ontap_bench import BY_ADDRESS, CHANGED, CLIENT, NFS, SMB, STUDY_ID, named, study_of

pytest_plugins = ["tests.ontap_bench"]
SESSION_SETTINGS = [name for name in CHANGED if "smb" in name or "share" in name]


def test_every_setting_that_a_study_may_choose_is_tried_here():
    assert {setting.name for setting in SETTINGS if setting.choosable} == CHANGED.keys()


@pytest.mark.parametrize("name", CHANGED)
def test_a_setting_is_applied_proved_and_restored_with_all_that_it_resets(bench, name):
    setting, value, before = named(name), CHANGED[name], bench.ontap.configuration()
    access = bench.opened(SMB if name in SESSION_SETTINGS else NFS)
    wanted = {name: value} | setting.needs(value)
    originals = {touched: named(touched).read(access) for own in wanted for touched in (own, *named(own).resets)}

    bench.flip(access, originals | wanted)
    mount = {"nfs.rsize": 262144, "nfs.wsize": 262144, "nfs.version": "4.1", "pnfs_layouts": 3}
    evidence = bench.evidence(wanted, **mount)
    bench.ontap.connect(CLIENT.address)
    assert bench.ontap.configuration() != before
    assert all(named(each).prove(access, held, evidence).proved for each, held in (originals | wanted).items())
    assert not setting.prove(access, originals[name], evidence).proved

    bench.flip(access, originals)
    assert bench.ontap.configuration() == before
    assert {each: named(each).read(access) for each in originals} == originals
    assert all("`" in named(each).manual_fix(access, held) for each, held in originals.items())


@pytest.mark.parametrize("name", [name for name in SESSION_SETTINGS if name != "ontap.smb_credits"])
def test_a_session_from_before_the_change_proves_nothing(bench, name):
    access, value = bench.opened(SMB), CHANGED[name]
    evidence = bench.evidence()
    bench.ontap.connect(CLIENT.address)
    bench.flip(access, {name: value})
    proof = named(name).prove(access, value, evidence)
    assert not proof.proved
    assert "but the session from 10.0.0.5 is" in proof.evidence


def test_only_a_new_session_from_that_client_to_that_volume_is_proof(bench):
    access, setting = bench.opened(SMB), named("ontap.smb_encryption")
    bench.ontap.add_share("other", bench.ontap.add_volume("vol2"))
    evidence = bench.evidence()
    bench.ontap.connect("10.0.9.9")
    bench.ontap.connect(CLIENT.address, "other")
    assert setting.prove(access, False, evidence).evidence.endswith("ONTAP shows no session from 10.0.0.5")
    bench.ontap.connect(CLIENT.address)
    bench.wait(3700)
    assert "only a session from before the block" in setting.prove(access, False, bench.evidence()).evidence


@pytest.mark.parametrize(("idle_seconds", "proved"), [(None, False), (10, True)])
def test_an_old_session_beside_the_new_one_spoils_the_proof_if_it_was_in_use(bench, idle_seconds, proved):
    access = bench.opened(SMB)
    bench.ontap.connect(CLIENT.address, idle_seconds=idle_seconds)
    bench.flip(access, {"ontap.smb_encryption": True})
    bench.wait(60)
    evidence = bench.evidence()
    bench.ontap.connect(CLIENT.address, keep_old=True)
    bench.wait(60)
    assert named("ontap.smb_encryption").prove(access, True, evidence).proved is proved


@pytest.mark.parametrize(
    ("name", "value", "shown", "excuse"),
    [
        ("ontap.smb_signing", False, {"smb_signing": True}, {"smb.signing": True}),
        ("ontap.smb_signing", False, {"smb_encryption": "encrypted"}, {"ontap.smb_encryption": True}),
        ("ontap.smb_encryption", False, {"smb_encryption": "partially_encrypted"}, {"ontap.share_encryption": True}),
        ("ontap.share_encryption", False, {"smb_encryption": "encrypted"}, {"smb.encryption": True}),
        ("ontap.smb_multichannel", True, {"connection_count": 1}, {"smb.connections": 1}),
    ],
)
def test_a_session_that_differs_from_the_setting_counts_only_if_the_arm_asked_for_that(
    bench, name, value, shown, excuse
):
    access = bench.opened(SMB)
    bench.flip(access, {name: value})
    unasked, asked = bench.evidence(), bench.evidence(excuse)
    bench.ontap.connect(CLIENT.address, **shown)
    assert [named(name).prove(access, value, evidence).proved for evidence in (unasked, asked)] == [False, True]


def test_a_mount_that_kept_the_old_transfer_size_is_not_proof(bench):
    access, setting = bench.opened(NFS), named("ontap.nfs_transfer_size")
    bench.flip(access, {setting.name: 262144})
    old = {"nfs.rsize": 65536, "nfs.wsize": 65536}
    assert "has nfs.rsize 65536" in setting.prove(access, 262144, bench.evidence(**old)).evidence
    assert setting.prove(access, 262144, bench.evidence(old, **old)).proved


@pytest.mark.parametrize(
    ("name", "value", "mount", "said"),
    [
        ("ontap.pnfs", True, {"pnfs_layouts": 0}, "asked for no layout"),
        ("ontap.pnfs", False, {"pnfs_layouts": 4}, "asked for 4 layouts"),
        ("ontap.pnfs", False, {}, "did not show whether"),
        ("ontap.nfs_session_slots", 16, {"nfs.version": "3"}, "only 4.1 and 4.2 have sessions"),
    ],
)
def test_a_mount_that_the_setting_did_not_reach_is_not_proof(bench, name, value, mount, said):
    access = bench.opened(NFS)
    bench.flip(access, {name: value})
    proof = named(name).prove(access, value, bench.evidence(**mount))
    assert (proof.proved, said in proof.evidence) == (False, True)


def test_cloud_write_over_smb_is_planned_with_a_warning():
    def warned(target):
        return any(
            "expect no effect" in notice for notice in make_plan(study_of(target, {"ontap.cloud_write": True})).notices
        )

    assert (warned(SMB), warned(NFS)) == (True, False)


def test_files_that_another_arm_tiered_spoil_an_arm_without_tiering(bench):
    access, setting = bench.opened(NFS), named("ontap.tiering_policy")
    bench.flip(access, {setting.name: "all"})
    bench.ontap.volumes["vol1"]["space"]["capacity_tier_footprint"] = GIB
    assert setting.prove(access, "all", bench.evidence()).proved
    bench.flip(access, {setting.name: "none"})
    proof = setting.prove(access, "none", bench.evidence())
    assert (proof.proved, "left 1 GiB in the capacity pool" in proof.evidence) == (False, True)


def test_a_tiering_change_is_refused_on_a_volume_that_holds_other_data(bench):
    access, root = bench.opened(NFS), bench.folder_of("vol1")
    (root / f"flipbench-{STUDY_ID}").mkdir()
    (root / f"flipbench-{STUDY_ID}" / "ours").touch()
    (root / "qtree" / "v1.0").mkdir(parents=True)
    named("ontap.tiering_policy").guard(access, "all")
    (root / "qtree" / "v1.0" / "payroll.db").touch()
    with pytest.raises(FlipbenchError, match=r"such as /qtree/v1\.0/payroll\.db.*target\.scratch"):
        named("ontap.tiering_policy").guard(access, "all")


def test_what_could_not_be_put_back_is_not_changed(bench):
    access = bench.opened(NFS)
    bench.ontap.volumes["vol1"]["efficiency"]["compression"] = "mixed"
    bench.ontap.nodes[0]["is_enabled"] = False
    for name in ("ontap.compression", "ontap.deduplication", "ontap.nvme_cache"):
        with pytest.raises(FlipbenchError, match="could not be put back"):
            named(name).guard(access, CHANGED[name])


def test_compression_that_goes_off_with_deduplication_is_noticed_and_put_back(bench):
    efficiency, before = bench.ontap.volumes["vol1"]["efficiency"], bench.ontap.configuration()
    bench.ontap.watchers.append(lambda _: efficiency["dedupe"] == "none" and efficiency.update(compression="none"))
    context = bench.run(study_of(NFS, {}, {"ontap.deduplication": "none"}))
    assert context.record.cause.startswith("ontap.compression did not hold")
    assert bench.ontap.configuration() == before


def test_a_feature_that_the_server_lacks_is_named(bench):
    access, bench.ontap.version, bench.ontap.nodes = bench.opened(NFS), (9, 12, 1), []
    with pytest.raises(FlipbenchError, match=r"needs ONTAP 9\.13\.1 or later"):
        named("ontap.cloud_write").read(access)
    with pytest.raises(FlipbenchError, match="no NVMe read cache"):
        named("ontap.nvme_cache").read(access)


@pytest.mark.parametrize(
    ("target", "settings", "message"),
    [
        (SMB, {"ontap.pnfs": True}, "only over NFS"),
        (SMB, {"ontap.smb_credits": 1}, "from 2 to 8"),
        (NFS, {"ontap.qos_max_iops": "plenty"}, "or `none`"),
        (NFS, {"ontap.smb_signing": True}, "only over SMB"),
        (NFS, {"ontap.cloud_write": True, "ontap.tiering_policy": "auto"}, "needs this to be all"),
        (NFS, {"ontap.tiering_policy": "cold"}, "Use one of: none, snapshot_only, auto, all"),
        (NFS, {"ontap.nfs_transfer_size": "100k"}, "Use one of: 8k, 16k"),
        (NFS, {"ontap.cooling_days": 2}, "only put back"),
        (NFS | {"admin_secret": None}, {"ontap.read_ahead": "none"}, "Add target.admin_secret"),
        ({"kind": "directory", "path": "/mnt"}, {"ontap.read_ahead": "none"}, "needs a target of kind"),
        (BY_ADDRESS | {"path": "/mnt"}, {"ontap.nfs_transfer_size": "1m"}, "only new connections"),
        (BY_ADDRESS | {"path": "/mnt", "protocol": "smb"}, {"ontap.smb_encryption": True}, "only new connections"),
    ],
)
def test_plan_refuses_what_cannot_work_and_says_why(target, settings, message):
    with pytest.raises(BadInput, match=message):
        make_plan(study_of(target, settings))


def test_arms_that_tier_differently_get_a_scratch_volume_each_and_cloud_write_arms_share_one():
    def targets(name, *values):
        plan = make_plan(study_of(NFS | {"scratch": True}, *({name: value} for value in values)))
        return [arm.target for arm in plan.arms]

    assert targets("ontap.tiering_policy", "SNAPSHOT-ONLY", "all") == [0, 1]
    assert targets("ontap.cloud_write", False, True) == [0, 0]
