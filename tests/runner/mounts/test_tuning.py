"""Read-ahead, attribute caching and the mount's record, with stand-ins for mount, /proc and /sys."""

import os

import pytest

from flipbench.core.formats.tasks import DirectoryMount, NfsMount
from flipbench_runner import RunnerError, mounts
from flipbench_runner.mounts import devices, mount_table, nfs, points

EXPORT = NfsMount(server="10.0.0.1", export="/").model_dump()
EFS = EXPORT | {"read_ahead_bytes": 15 * 2**20}
OPTIONS = "rw,vers=4.1,port=20111,sec=sys,clientaddr=10.0.0.5,addr=10.0.0.1"


@pytest.fixture
def kernel(tmp_path, monkeypatch, programs):
    """The table of mounts, in which `mount` lists an NFS mount with OPTIONS."""
    table = tmp_path / "mounts"
    table.touch()
    monkeypatch.setattr(mount_table, "PROC_MOUNTS", table)
    monkeypatch.setattr(devices, "SYS", tmp_path / "sys")
    programs.add("mount", f"open({str(table)!r}, 'a').write(f's:/ {{sys.argv[-1]}} nfs4 {OPTIONS} 0 0\\n')")
    programs.add("umount", f"open({str(table)!r}, 'w')")
    programs.add("udevadm")
    return table


@pytest.fixture
def read_ahead_kb(kernel, tmp_path):
    path = devices.SYS / "class/bdi" / devices.device_number(tmp_path) / "read_ahead_kb"
    path.parent.mkdir(parents=True)
    path.write_text("128\n")
    return path


def add_device(name, members=(), **attributes):
    folder = devices.SYS / "class/block" / name
    for path, text in attributes.items():
        (folder / path.replace("__", "/")).parent.mkdir(parents=True, exist_ok=True)
        (folder / path.replace("__", "/")).write_text(f"{text}\n")
    for member in members:
        (folder / "slaves").mkdir(exist_ok=True)
        (folder / "slaves" / member).symlink_to(folder.with_name(member))


@pytest.mark.parametrize(
    ("mount", "settings", "kib"),
    [(EXPORT, {}, 128), (EFS, {}, 15_360), (EFS, {"nfs.read_ahead": 0}, 0), (EXPORT, {"nfs.read_ahead": 2**20}, 1024)],
)
def test_read_ahead_is_the_settings_or_else_the_targets_or_else_the_kernels(
    workspace, read_ahead_kb, mount, settings, kib
):
    facts = mounts.connect(mount, settings, workspace).describe()
    assert (int(read_ahead_kb.read_text()), facts["nfs.read_ahead"]) == (kib, kib * 1024)


def test_read_ahead_is_set_after_udevs_rule_has_had_its_turn(workspace, read_ahead_kb, programs):
    programs.add("udevadm", f"open({str(read_ahead_kb)!r}, 'w').write('128')")
    assert mounts.connect(EFS, {}, workspace).describe()["read_ahead_bytes"] == 15 * 2**20
    assert programs.calls("udevadm") == [["settle"]]


def test_a_block_fails_if_the_targets_read_ahead_does_not_last(workspace, read_ahead_kb):
    connection = mounts.connect(EFS, {}, workspace)
    read_ahead_kb.write_text("128\n")
    with pytest.raises(RunnerError, match="arms would differ in it"):
        connection.describe()


@pytest.mark.parametrize(
    ("listed", "actimeo", "cto"),
    [
        ("", "3/60/30/60", True),
        (",acregmin=0,acregmax=0,acdirmin=0,acdirmax=0,nocto", 0, False),
        (",acregmin=60,acdirmin=60", 60, True),
    ],
)
def test_attribute_caching_is_asked_for_and_read_from_the_live_mount(workspace, kernel, programs, listed, actimeo, cto):
    connection = mounts.connect(EXPORT, {"nfs.actimeo": 0, "nfs.cto": False}, workspace)
    assert {"actimeo=0", "nocto"} <= set(programs.calls("mount")[0][3].split(","))
    kernel.write_text(f"s:/ {connection.root} nfs4 rw,vers=4.1{listed} 0 0\n")
    assert connection.describe().items() >= {"nfs.actimeo": actimeo, "nfs.cto": cto}.items()


def test_layouts_are_counted_for_the_studys_own_mount(workspace, kernel, tmp_path, monkeypatch):
    def section(point, layouts):
        return (
            f"device s:/ mounted on {point} with fstype nfs4 statvers=1.1\n\t   LAYOUTGET: {layouts} 9 0 2 1 0 0 0 0\n"
        )

    monkeypatch.setattr(nfs, "_MOUNT_STATISTICS", tmp_path / "mountstats")
    point = points.point_of(workspace)
    (tmp_path / "mountstats").write_text(section("/home", 70) + section(point, 3) + section(f"{point}2", 80))
    assert mounts.connect(EXPORT, {}, workspace).describe()["pnfs_layouts"] == 3


def test_the_record_leaves_out_what_differs_with_every_client(workspace, kernel):
    assert mounts.connect(EXPORT, {}, workspace).describe()["mount_options"] == "rw,vers=4.1,sec=sys"


def test_a_local_folder_on_an_array_records_its_disks_by_model_and_their_scheduler(workspace, kernel, data):
    for name in ("nvme8n1", "nvme9n1"):
        add_device(name, device__model="Fast Disk   ", queue__scheduler="none [mq-deadline] kyber")
    add_device("md99", ["nvme8n1", "nvme9n1"], md__level="raid0", queue__scheduler="none", queue__read_ahead_kb=2048)
    kernel.write_text(f"/dev/md99 {os.path.realpath(data)} xfs rw,noatime 0 0\n")
    assert mounts.connect(DirectoryMount(path=str(data)).model_dump(), {}, workspace).describe() == {
        "filesystem": "xfs",
        "mount_options": "rw,noatime",
        "device": "raid0 of 2 × Fast Disk",
        "disk.scheduler": "mq-deadline",
        "read_ahead_bytes": 2**21,
    }


def test_a_damaged_record_of_schedulers_does_not_keep_the_target_mounted_at_the_end(workspace, kernel):
    mounts.connect(EXPORT, {}, workspace)
    (workspace.work / "schedulers.json").touch()
    assert (mounts.disconnect_all(workspace), kernel.read_text()) == ([], "")
