"""What a real kernel cannot be made to do on demand, with stand-ins for mount, umount and /proc/mounts."""

import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from flipbench.core.formats.tasks import DirectoryMount, NfsMount, SmbMount
from flipbench_runner import RunnerError, mounts
from flipbench_runner.mounts import directory, efs_tunnel, mount_table, points
from flipbench_runner.mounts import programs as runner_programs
from tests.runner.orders import PASSWORD, secret

EXPORT = NfsMount(server="10.0.0.1", export="/").model_dump()


@pytest.fixture
def kernel(tmp_path, monkeypatch, programs):
    """The table of mounts. `mount` lists an NFS mount there, and `umount` empties it."""
    path = tmp_path / "mounts"
    path.touch()
    monkeypatch.setattr(mount_table, "PROC_MOUNTS", path)
    programs.add("mount", f"open({str(path)!r}, 'a').write(f's:/ {{sys.argv[-1]}} nfs4 rw,vers=4.1 0 0\\n')")
    programs.add("umount", f"open({str(path)!r}, 'w')")
    return path


def test_a_mount_that_says_it_worked_but_is_not_listed_is_not_believed(workspace, kernel, programs):
    programs.add("mount")
    with pytest.raises(RunnerError, match="fio would not reach the target"):
        mounts.connect(EXPORT, {}, workspace)


@pytest.mark.parametrize("end", [points.unmount, points.release])
def test_only_its_owner_can_reach_a_mount_and_nothing_of_it_stays(workspace, kernel, tmp_path, end):
    folder = mounts.connect(EXPORT, {}, workspace).root.parent
    assert (folder, folder.stat().st_mode & 0o777) == (tmp_path / "flipbench-s1", 0o700)
    end(workspace)
    assert not folder.exists()


def test_a_mount_that_is_gone_after_the_trials_fails_the_block(workspace, kernel):
    connection = mounts.connect(EXPORT, {}, workspace)
    kernel.write_text(f"tmpfs {connection.root} tmpfs rw 0 0\n")
    with pytest.raises(RunnerError, match="No nfs file system is mounted"):
        connection.describe()


def test_a_mount_that_stays_busy_is_never_reused_and_is_reported_at_the_end(workspace, kernel, programs, monkeypatch):
    monkeypatch.setattr(points, "_UNMOUNT_TRIES", 2)
    mounts.connect(EXPORT, {}, workspace)
    programs.add("umount", "sys.exit('target is busy')")
    with pytest.raises(RunnerError, match="target is busy"):
        mounts.connect(EXPORT, {"nfs.nconnect": 4}, workspace)
    assert len(programs.calls("mount")) == 1
    [words] = mounts.disconnect_all(workspace)
    assert words.endswith(f"umount {points.point_of(workspace)}")


def test_a_task_that_is_stopped_ends_its_mount_and_starts_no_other(workspace, kernel, programs):
    programs.add("mount", "import time; time.sleep(600)")
    threading.Timer(0.2, workspace.stop.set).start()
    with pytest.raises(RunnerError, match="was stopped"):
        mounts.connect(EXPORT, {}, workspace)
    with pytest.raises(RunnerError, match="the task was stopped"):
        mounts.connect(EXPORT, {}, workspace)


def test_releasing_ends_a_mount_that_a_killed_runner_left_at_work_and_no_other(workspace, kernel, programs):
    programs.add("mount.nfs", "print(flush=True); sys.stdin.read()")
    point, pipes = points.point_of(workspace), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    point.mkdir(parents=True)
    with (
        subprocess.Popen(["mount.nfs", "s:/", point], **pipes) as own,
        subprocess.Popen(["mount.nfs", "s:/", f"{point}2"], **pipes) as other,
    ):
        assert own.stdout.readline() and other.stdout.readline()
        points.release(workspace)
    assert (own.returncode, other.returncode, point.exists()) == (-9, 0, False)


def test_a_program_that_hangs_is_ended(programs):
    programs.add("mount", "import time; time.sleep(600)")
    with pytest.raises(runner_programs.ProgramFailed, match="mount gave no answer"):
        runner_programs.run("mount", timeout_seconds=0.1)


@pytest.mark.parametrize(("tls", "flags"), [(True, ["tls"]), (False, [])])
def test_efs_goes_through_its_helper_to_the_mount_target_and_settings_win(workspace, kernel, programs, tls, flags):
    mount = EXPORT | {"efs": "fs-1", "tls": tls, "options": {"vers": "4.1", "rsize": 1048576, "noresvport": True}}
    mounts.connect(mount, {"nfs.version": "4.0", "nfs.rsize": 65536}, workspace)
    options = ["nosuid", "nodev", "nfsvers=4.0", "rsize=65536", "noresvport", *flags, "mounttargetip=10.0.0.1"]
    assert programs.calls("mount") == [
        ["-t", "efs", "-o", ",".join(options), "--", "fs-1:/", str(points.point_of(workspace))]
    ]


CONFIGURATION = "/var/run/efs/stunnel-config.fs-1.run.flipbench-s1"


@pytest.mark.parametrize(
    ("peer", "proxy", "has_tls"),
    [
        ("port=20111,addr=127.0.0.1", f"/sbin/efs-proxy {CONFIGURATION}.20111 --tls", True),
        ("port=20111,addr=127.0.0.1", f"/usr/bin/stunnel5 {CONFIGURATION}.20111", True),
        ("port=20111,addr=127.0.0.1", f"/sbin/efs-proxy {CONFIGURATION}.20111", False),
        ("port=20111,addr=127.0.0.1", f"/sbin/efs-proxy {CONFIGURATION}.20112 --tls", False),
        ("port=20111,addr=127.0.0.1", f"less {CONFIGURATION}.20111 --tls", False),
        ("addr=10.0.0.1", f"/sbin/efs-proxy {CONFIGURATION}.20111 --tls", False),
    ],
)
def test_tls_is_on_or_off_only_as_the_mounts_own_proxy_shows(
    workspace, kernel, programs, tmp_path, monkeypatch, peer, proxy, has_tls
):
    monkeypatch.setattr(efs_tunnel, "_PROCESSES", tmp_path)
    (tmp_path / "42").mkdir()
    (tmp_path / "42/cmdline").write_text(proxy.replace(" ", "\0") + "\0")
    connection = mounts.connect(EXPORT | {"efs": "fs-1", "tls": has_tls}, {}, workspace)
    kernel.write_text(f"s:/ {connection.root} nfs4 rw,vers=4.1,{peer} 0 0\n")
    assert connection.describe()["tls"] is has_tls

    connection = mounts.connect(EXPORT | {"efs": "fs-1", "tls": not has_tls}, {}, workspace)
    kernel.write_text(f"s:/ {connection.root} nfs4 rw,vers=4.1,{peer} 0 0\n")
    with pytest.raises(RunnerError, match="through a TLS proxy"):
        connection.describe()


@pytest.mark.parametrize("keys", [{"options": {"rsize": "1,bind"}}, {"tls": True}])
def test_a_mount_that_cannot_be_made_as_ordered_is_not_tried(workspace, kernel, programs, keys):
    with pytest.raises(RunnerError, match=r"not a mount option|Only EFS"):
        mounts.connect(EXPORT | keys, {}, workspace)
    assert programs.calls("mount") == []


def test_the_password_reaches_mount_only_through_its_standard_input(workspace, kernel, programs, tmp_path):
    programs.add("mount", f"json.dump([sys.stdin.read(), dict(os.environ)], open({str(tmp_path / 'got')!r}, 'w'))")
    workspace.secrets["flipbench/smb"] = secret(domain="CORP")
    mount = SmbMount(server="files.test", share="b", secret="flipbench/smb", server_names=["files.test"])
    with pytest.raises(RunnerError, match="No cifs file system"):
        mounts.connect(mount.model_dump(), {}, workspace)
    stdin, environment = json.loads((tmp_path / "got").read_text())
    assert stdin == f"username=bench\npassword={PASSWORD}\ndomain=CORP\n"
    assert "$HOME" not in str([environment, programs.calls("mount")])


@pytest.mark.parametrize(
    ("path", "filesystem"),
    [("/mnt/a b/x", "nfs4"), ("/mnt/a bc", "xfs"), ("/mnt/日本", "cifs"), ("/hidden/below", "tmpfs")],
)
def test_a_path_is_on_the_last_mount_above_it(kernel, path, filesystem):
    rows = [r"/mnt/a\040b autofs", r"/mnt/a\040b nfs4", "/mnt/日本 cifs", "/hidden/below nfs", "/hidden tmpfs", "/ xfs"]
    kernel.write_text("".join(f"source {row} rw 0 0\n" for row in rows))
    assert mount_table.holding(Path(path)).filesystem == filesystem


def test_a_folder_that_is_on_nfs_already_reports_its_options_until_it_is_unmounted(workspace, kernel, data):
    kernel.write_text(f"root / xfs rw 0 0\ns:/ {os.path.realpath(data)} nfs rw,vers=3,rsize=65536,nconnect=4 0 0\n")
    connection = mounts.connect(DirectoryMount(path=str(data), filesystems=["nfs"]).model_dump(), {}, workspace)
    assert connection.describe().items() >= {"nfs.version": "3", "nfs.rsize": 65536, "nfs.nconnect": 4}.items()
    kernel.write_text("root / xfs rw 0 0\n")
    with pytest.raises(RunnerError, match="is on xfs, not nfs"):
        connection.describe()


def test_on_macos_the_file_system_comes_from_mounts_listing(workspace, kernel, programs, data, monkeypatch):
    listing = f"/dev/disk3 on / (apfs, sealed)\n//me@nas/bench on {os.path.realpath(data)} (smbfs, nodev)"
    programs.add("mount", f"print({listing!r})")
    monkeypatch.setattr(sys, "platform", "darwin")
    assert directory.connect({"path": str(data), "filesystems": []}, {}, workspace).describe() == {
        "filesystem": "smbfs"
    }
