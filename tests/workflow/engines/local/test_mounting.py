"""`clients: local`, with a double of the kernel's mounts. The guest's tests run such studies on real ones."""

import json
import os
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from flipbench.cli.main import cli
from flipbench.core.errors import BadInput
from flipbench.core.planning.build import make_plan
from flipbench.results.bundle.owner import bundle_of
from flipbench.results.outlook import build_outlook
from flipbench.workflow.engines.cloud.admission import plan_for_aws
from flipbench.workflow.engines.local import mounting
from flipbench.workflow.engines.local.engine import Engine
from flipbench.workflow.engines.local.preflight import preflight
from tests.doubles.kernel_mounts import KernelMounts
from tests.doubles.ontap import OntapDouble
from tests.ontap_bench import BY_ADDRESS, study_of

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux mounts")
NFS = {"kind": "nfs", "server": "127.0.0.1", "export": "/bench"}
SMB = {"kind": "smb", "server": "127.0.0.1", "share": "bench", "smb_secret": "flipbench/smb-user"}
ONTAP_NFS = BY_ADDRESS | {"server": "127.0.0.1"}
ONTAP_SMB = ONTAP_NFS | {"protocol": "smb", "smb_secret": "flipbench/smb-user"}
NCONNECT = ({"nfs.nconnect": 1}, {"nfs.nconnect": 4})
VERSIONS = ({"nfs.version": "4.1"}, {"nfs.version": "4.2"})
PASSWORD = "pass $WORD, é"


def local(target, *settings, **keys):
    return study_of(target, *(settings or [{}]), **{"clients": "local"} | keys)


def store(home, name, content):
    path = home / "secrets" / f"{name}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o600)
    path.write_text(content)
    return path


@pytest.fixture
def kernel(tmp_path, monkeypatch):
    monkeypatch.setattr("flipbench.workflow.steps.report.render_html", lambda *_: "")
    monkeypatch.setattr("flipbench.aws.sdk.client", lambda *_: pytest.fail("A local study called AWS"))
    return KernelMounts(tmp_path / "kernel", monkeypatch)


@pytest.fixture
def login(home):
    return store(home, "smb-user", json.dumps({"username": "bench", "password": PASSWORD, "server": "127.0.0.1"}))


@pytest.fixture
def ontap(kernel, home, login):
    with OntapDouble() as double:
        store(home, "ontap", double.secret())
        kernel.serve(double)
        yield double


def run(study):
    """Returns the result, and the proofs as (arm, setting, proved)."""
    engine = Engine()
    result = engine.run(engine.submit(study))
    blocks = bundle_of(engine.world(), engine.index.get(result.id)).blocks()
    return result, {(block.arm, proof.setting, proof.proved) for block in blocks for proof in block.proofs}


def check(*settings, target=NFS):
    study = local(target | {"server": "localhost"}, *settings)
    preflight(study, make_plan(study))


def codes(result):
    return {finding.code for finding in result.findings}


@pytest.mark.parametrize(
    ("target", "keys", "place", "said"),
    [
        ({"kind": "efs"}, {}, "target.kind", "reached through AWS"),
        ({"kind": "fsx-ontap", "volume": "fsvol-0123456789abcdef0"}, {}, "target.kind", "by its address"),
        (NFS | {"server": "a.test", "kerberos_secret": "flipbench/kerberos"}, {}, "target.kerberos_secret", "replace"),
        (ONTAP_NFS | {"protocol": "iscsi", "scratch": True}, {}, "target.protocol", "this machine's initiator"),
        (ONTAP_SMB, {}, "target.share", "missing"),
        (SMB | {"smb_secret": None}, {}, "target.server", "give smb_secret"),
        (NFS, {"arms": [{"clients": {"count": 2}}]}, "arms[0].clients.count", "every arm runs on this machine"),
        (NFS, {"clients": "here"}, "clients", "Write `local`"),
    ],
)
def test_what_cannot_be_done_here_is_refused_in_the_plan(target, keys, place, said):
    with pytest.raises(BadInput, match=said) as refusal:
        make_plan(local(target, **keys))
    assert refusal.value.problems[0].place == place


def test_the_machines_own_kerberos_identity_needs_no_secret():
    assert not make_plan(local(NFS, {"nfs.sec": "krb5p"})).rig.remote
    assert not make_plan(local(SMB | {"server": "files.test", "smb_secret": None})).rig.remote


def test_the_service_refuses_it():
    with pytest.raises(BadInput, match="clients: The service cannot mount"):
        plan_for_aws(local(NFS))


@pytest.mark.parametrize(("user", "capabilities"), [(1000, "0"), (0, "00000000a80425fb")])
def test_without_root_or_the_right_to_mount_nothing_begins(tmp_path, monkeypatch, user, capabilities):
    (tmp_path / "status").write_text(f"CapPrm:\t000001ffffffffff\nCapEff:\t{capabilities}\n")
    monkeypatch.setattr(mounting, "_STATUS", tmp_path / "status")
    monkeypatch.setattr(os, "geteuid", lambda: user)
    engine = Engine()
    with pytest.raises(BadInput, match=r"Mounting 127.0.0.1:/bench needs root"):
        engine.submit(local(NFS))
    assert (engine.index.open_ids(), os.listdir(engine.home / "bundles")) == ([], [])


def test_a_missing_mount_helper_is_named_with_its_package(kernel, monkeypatch):
    monkeypatch.setattr(mounting.shutil, "which", lambda program, path=None: None)
    with pytest.raises(BadInput, match=r"lacks mount.cifs.*apt-get install cifs-utils"):
        Engine().submit(local(SMB))


def test_a_study_flips_its_own_mount_and_leaves_nothing(kernel, tmp_path):
    kernel.add_users_mount("192.0.2.9:/home", "nfs4", "vers=4.2,addr=192.0.2.9")
    result, proofs = run(local(NFS, {"nfs.nconnect": 1}, {"nfs.nconnect": 4, "mount.options": "soft"}))
    assert result.status == "completed", result.cause
    assert proofs == {("a", "nfs.nconnect", True), ("b", "nfs.nconnect", True), ("b", "mount.options", True)}
    assert (kernel.leftovers(), kernel.sources()) == ([], ["192.0.2.9:/home"])


def test_the_smb_password_goes_only_to_mounts_input(kernel, login, home):
    assert run(local(SMB))[0].status == "completed"
    assert {call.stdin for call in kernel.mount_calls} == {f"username=bench\npassword={PASSWORD}\n"}
    assert "$WORD" not in str([call.command for call in kernel.mount_calls])
    assert [path for path in home.rglob("*") if path.is_file() and b"$WORD" in path.read_bytes()] == [login]


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda path: path.unlink(), "Local studies read the secret flipbench/smb-user there"),
        (lambda path: path.chmod(0o640), "chmod 600"),
        (lambda path: path.write_text(path.read_text().replace("127.0.0.1", "other.test")), "for another server"),
    ],
)
def test_a_login_that_cannot_be_used_is_named_by_the_plan_and_nothing_is_mounted(kernel, login, spoil, said):
    spoil(login)
    assert said in " ".join(build_outlook(make_plan(local(SMB)), None).notices)
    assert (said in run(local(SMB))[0].cause, kernel.mount_calls) == (True, [])


def test_a_refused_password_is_sent_once_and_no_files_are_said_to_be_left(kernel, login):
    kernel.refusal = "mount error(13): Permission denied"
    result, _ = run(local(SMB))
    assert "refused the login" in result.cause
    assert (len(kernel.mount_calls), kernel.leftovers(), codes(result) & {"files-left"}) == (1, [], set())
    assert Engine().remove_files_left() == []


def test_a_mount_that_stays_busy_fails_the_study_and_is_still_taken_away(kernel, monkeypatch):
    monkeypatch.setattr("flipbench_runner.mounts.points._UNMOUNT_TRIES", 1)
    kernel.busy = True
    result, _ = run(local(NFS, *NCONNECT))
    assert ("target is busy" in result.cause, "files-left" in codes(result), kernel.sources()) == (True, True, [])
    kernel.busy = False
    Engine().remove_files_left()
    assert kernel.leftovers() == []


def test_a_mount_that_will_not_go_is_reported_at_once_with_a_remedy_for_this_machine(kernel, monkeypatch):
    monkeypatch.setattr("flipbench_runner.mounts.points._UNMOUNT_TRIES", 0)
    [finding] = [each for each in run(local(NFS))[0].findings if each.code == "not-restored"]
    assert ("umount --lazy" in finding.message, "`flipbench cleanup`" in finding.remedy) == (True, True)


def test_the_next_command_takes_away_the_mount_of_a_study_that_was_killed(kernel, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr("flipbench.workflow.steps.collect._prove", lambda *_: sys.exit())
        patch.setattr("flipbench.workflow.engines.local.fleets.ThisMachine.close", lambda _: None)
        run(local(NFS))
    assert kernel.sources() == ["127.0.0.1:/bench"]
    [record] = Engine().recover()
    assert (record.closed, kernel.sources(), kernel.leftovers()) == (True, [], [])


def test_nconnect_is_refused_beside_a_mount_that_would_share_its_connection(kernel):
    kernel.add_users_mount("127.0.0.1:/home", "nfs4", "vers=4.2,addr=127.0.0.1")
    with pytest.raises(BadInput, match=r"/mnt/theirs is a mount of localhost too.*nfs.nconnect would not take effect"):
        check(*NCONNECT)
    check({"nfs.rsize": "64k"})
    check(*(settings | {"nfs.version": "4.1"} for settings in NCONNECT))


def test_another_mounts_nconnect_is_refused_only_if_some_arms_would_get_it_unasked(kernel):
    kernel.add_users_mount("127.0.0.1:/home", "nfs4", "vers=4.2,nconnect=8,addr=127.0.0.1")
    with pytest.raises(BadInput, match=r"nconnect=8.*nfs.nconnect would not"):
        check(*VERSIONS)
    check(*(settings | {"nfs.nconnect": 8} for settings in VERSIONS))
    check({"nfs.rsize": "64k"}, {"nfs.rsize": "1m"})
    kernel.add_users_mount("127.0.0.1:/home", "nfs4", "vers=4.2,addr=127.0.0.1")
    check(*VERSIONS)


def test_versions_have_no_verdict_if_one_gets_the_nconnect_of_a_mount_out_of_sight(kernel):
    kernel.add_hidden_mount(nconnect=8)
    result, proofs = run(local(NFS, *VERSIONS))
    assert [proof for proof in proofs if not proof[2]] == [("a", "nfs.nconnect", False)]
    assert result.comparisons[0].verdict == "invalid"


def test_a_source_port_or_an_svms_nfs_setting_is_refused_beside_a_mount_that_would_share_its_connection(kernel):
    kernel.add_users_mount("127.0.0.1:/home", "nfs4", "vers=4.2,addr=127.0.0.1")
    with pytest.raises(BadInput, match=r"mount.options would not take effect"):
        check({}, {"mount.options": "noresvport"})
    with pytest.raises(BadInput, match=r"ontap.nfs_session_slots would not take effect"):
        check({}, {"ontap.nfs_session_slots": 16}, target=ONTAP_NFS)
    check({}, {"mount.options": "soft"})


def test_a_command_never_runs_with_locks_that_stay_on_the_client(kernel):
    study = local(NFS, {"nfs.version": 3}, workloads=[{"name": "w", "command": "true"}], fio={})
    assert "rpc.statd is not running" in (run(study)[0].cause or "")
    assert all("nolock" in call.command[4] for call in kernel.mount_calls)
    kernel.start_statd()
    assert (run(study)[0].status, "nolock" in kernel.mount_calls[-1].command[4]) == ("completed", False)


def test_an_arm_that_gets_the_nconnect_of_a_mount_out_of_sight_has_no_verdict(kernel):
    kernel.add_hidden_mount(nconnect=4)
    result, proofs = run(local(NFS, {}, {"nfs.nconnect": 4}))
    assert (proofs, result.comparisons[0].verdict) == (
        {("a", "nfs.nconnect", False), ("b", "nfs.nconnect", True)},
        "invalid",
    )


@pytest.mark.parametrize(
    ("target", "name", "values"),
    [
        (ONTAP_SMB | {"share": "bench"}, "ontap.smb_encryption", (False, True)),
        (ONTAP_SMB | {"scratch": True}, "ontap.share_encryption", (False, True)),
        (ONTAP_NFS | {"scratch": True}, "ontap.nfs_transfer_size", ("64k", "256k")),
    ],
)
def test_ontaps_settings_are_flipped_proved_and_put_back(kernel, ontap, target, name, values):
    before = ontap.configuration()
    result, proofs = run(local(target, *({name: value} for value in values)))
    assert (result.status, proofs) == ("completed", {("a", name, True), ("b", name, True)}), result.cause
    assert (ontap.configuration(), kernel.leftovers()) == (before, [])


def test_session_slots_are_not_proved_in_another_mounts_session(kernel, ontap):
    kernel.add_hidden_mount(nconnect=1)
    assert run(local(ONTAP_NFS, {"ontap.nfs_session_slots": 16}))[1] == {("a", "ontap.nfs_session_slots", False)}


@pytest.mark.parametrize(
    ("source", "filesystem", "settings", "refused"),
    [
        ("//127.0.0.1/other", "cifs", {"ontap.smb_signing": True}, True),
        ("//127.0.0.1/BENCH", "cifs", {"ontap.atime": False}, True),
        ("127.0.0.1:/vol1/deep", "nfs4", {"ontap.atime": False}, True),
        ("127.0.0.1:/vol10", "nfs4", {"ontap.atime": False, "ontap.smb_signing": True}, False),
    ],
)
def test_a_change_that_reaches_the_users_own_mount_is_refused(kernel, ontap, source, filesystem, settings, refused):
    kernel.add_users_mount(source, filesystem, "addr=127.0.0.1")
    result, _ = run(local(ONTAP_SMB | {"share": "bench"}, settings))
    assert ("this machine's mount on /mnt/theirs" in (result.cause or ""), not ontap.changes) == (refused, refused)


def test_the_users_own_mount_is_seen_under_any_address_of_the_svm(kernel, ontap):
    kernel.add_users_mount("//other-node/home", "cifs", "addr=10.0.7.2")
    result, _ = run(local(ONTAP_SMB | {"share": "bench"}, {"ontap.smb_signing": True}))
    assert ("this machine's mount on /mnt/theirs" in (result.cause or ""), ontap.changes) == (True, [])


def undecided_bundle(target):
    """Runs one round, which cannot show its own noise."""
    engine = Engine()
    study = local(target, {}, {"mount.options": "soft"}, stop={"rounds": 1})
    return Path(engine.run(engine.submit(study)).bundle)


def resume(bundle, *flags, home=None):
    environment = {"FLIPBENCH_HOME": str(home)} if home else None
    return CliRunner().invoke(cli, ["resume", str(bundle), "--rounds", "1", *flags], env=environment)


def test_resuming_shows_the_servers_secrets_and_settings_of_a_bundle_from_elsewhere_and_asks(kernel, login, tmp_path):
    bundle = undecided_bundle(SMB)
    kernel.mount_calls.clear()
    asked = resume(bundle, home=tmp_path / "other-home")
    assert all(text in asked.stderr for text in ("127.0.0.1", "smb_secret: flipbench/smb-user", "mount.options: soft"))
    assert (asked.exception.problems[0].place, kernel.mount_calls) == ("--yes", [])
    assert (resume(bundle).exception, bool(kernel.mount_calls)) == (None, True)


def test_a_plan_that_was_edited_to_mount_something_else_is_not_resumed(kernel):
    bundle = undecided_bundle(NFS)
    kernel.mount_calls.clear()
    plan = json.dumps(json.loads((bundle / "plan.json").read_text()))
    for old, new, said in (
        ('"soft"', '"suid"', "'suid' is not among the options"),
        ('"/bench"', '"/home"', "other targets or clients"),
        ('"fleets": [null]', '"fleets": [{}]', "other targets or clients"),
    ):
        (bundle / "plan.json").write_text(plan.replace(old, new))
        assert (said in str(resume(bundle, "--yes").exception), kernel.mount_calls) == (True, []), new


def test_options_outside_the_allow_list_never_reach_mount_whatever_the_plan_says(kernel, monkeypatch):
    def edited_plan(*arguments):
        plan = make_plan(*arguments)
        plan.arms[0].settings["mount.options"] = "suid"
        return plan

    monkeypatch.setattr("flipbench.workflow.steps.accept.make_plan", edited_plan)
    result, _ = run(local(NFS, {"mount.options": "soft"}))
    assert ("'suid' is not among" in (result.cause or ""), kernel.mount_calls) == (True, [])
