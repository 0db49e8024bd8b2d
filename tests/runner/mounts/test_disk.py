"""The runner's formatting on this machine's loop devices, which stand in for NVMe disks with serials."""

import json
import os
import random
import re
import shutil
import subprocess
from pathlib import Path
from unittest import mock

import pytest

from flipbench.core.formats.tasks import DiskMount
from flipbench_runner import RunnerError, mounts
from flipbench_runner.mounts import disk, volumes


def sh(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def volume(workspace, tmp_path, monkeypatch):
    """Attaches a new volume, and gives its mount and the site of a client of its own."""
    monkeypatch.setenv("PATH", os.environ["PATH"] + ":/usr/sbin:/sbin")
    if os.geteuid() or not os.path.exists("/dev/loop-control") or not shutil.which("mkfs.xfs"):
        pytest.skip("needs root, loop devices and xfsprogs")
    monkeypatch.setattr(volumes, "_DISKS", tmp_path / "block")
    attached = []

    def attach(filesystem, size_bytes=320 * 2**20):
        number, image = len(attached), tmp_path / f"{len(attached)}.img"
        # A new encrypted volume reads as random bytes.
        image.write_bytes(random.Random(number).randbytes(2**20))
        os.truncate(image, size_bytes)
        device = sh("losetup", "--find", "--show", image).strip()
        attached.append((mounts.Workspace(f"s{number}", workspace.work, {}), device, image))
        (tmp_path / "block" / Path(device).name / "device").mkdir(parents=True)
        (tmp_path / "block" / Path(device).name / "device/serial").write_text(f"vol{number}    \n")
        return DiskMount(volume_ids=[f"vol-{number}"], filesystem=filesystem).model_dump(), attached[-1][0]

    yield attach
    for client, device, image in attached:
        mounts.disconnect_all(client)
        sh("losetup", "--detach", device)
        image.unlink()


@pytest.mark.system
def test_a_study_compares_ext4_with_xfs(volume, study_file, flipbench):
    roots = {}
    for name in ("ext4", "xfs"):
        mount, client = volume(name)
        roots[name] = mounts.connect(mount, {}, client).root
    # The cap is the planted effect: the two file systems themselves may be level.
    caps = {"ext4": 40, "xfs": 20}
    arms = [{"name": n, "target": {"path": str(root)}, "fio": {"rate_iops": caps[n]}} for n, root in roots.items()]
    study = study_file(arms=arms, workloads=[{"rw": "randwrite", "size": "1m"}], trial={"runtime": "1s", "ramp": "0s"})
    result = json.loads(flipbench("run", study, "--json").stdout)
    assert result["status"] == "completed"
    assert result["comparisons"][0]["change"] == pytest.approx(-0.5, abs=0.15)
    reports = [json.loads(path.read_text()) for path in Path(result["bundle"]).rglob("report.json")]
    assert {report["after"]["filesystem"] for report in reports} == {"ext4", "xfs"}
    assert [os.listdir(root) for root in roots.values()] == [["lost+found"], []]


@pytest.mark.system
def test_ext4_has_nothing_left_to_initialise_and_no_more_inodes_than_the_cap(volume, monkeypatch):
    monkeypatch.setattr(disk, "_MAX_INODES", 2048)
    monkeypatch.setattr(disk.points, "mount", lambda *arguments: None)
    mount, client = volume("ext4", 1024 * 2**20)
    # Left unmounted, so that the kernel cannot finish what mkfs left.
    with pytest.raises(RunnerError, match="No ext4 file system is mounted"):
        mounts.connect(mount, {}, client)
    layout = sh("dumpe2fs", volumes.device_of("vol-0"))
    assert ["ITABLE_ZEROED" in group for group in re.findall(r"^Group \d+:.*", layout, re.MULTILINE)] == [True] * 8
    assert re.search(r"Inode count: +2048\n", layout)


@pytest.mark.system
@pytest.mark.parametrize("filesystem", ["ext4", "xfs"])
def test_a_file_system_that_the_study_did_not_make_is_left_as_it_is(volume, filesystem):
    mount, client = volume("btrfs")
    sh(f"mkfs.{filesystem}", "-q", volumes.device_of("vol-0"))
    with pytest.raises(RunnerError, match="that this study did not make"):
        mounts.connect(mount, {}, client)
    assert sh("blkid", "-p", "-s", "TYPE", "-o", "value", volumes.device_of("vol-0")).strip() == filesystem


@pytest.mark.system
def test_formatting_that_failed_is_done_again(volume, programs):
    mount, client = volume("xfs")
    programs.add("mkfs.xfs", "open(sys.argv[-1], 'r+b').write(b'XFSB'); sys.exit('Input/output error')")
    with pytest.raises(RunnerError, match=r"Could not set up xfs on vol-0 \(Input/output error"):
        mounts.connect(mount, {}, client)
    (programs.folder / "mkfs.xfs").unlink()
    assert mounts.connect(mount, {}, client).describe()["filesystem"] == "xfs"


def test_a_path_that_multipath_lists_beside_a_disk_is_not_taken_for_it(tmp_path, monkeypatch):
    for name in ("nvme99c99n1", "null"):
        (tmp_path / name / "device").mkdir(parents=True)
        (tmp_path / name / "device/serial").write_text("vol1\n")
    monkeypatch.setattr(volumes, "_DISKS", mock.Mock(iterdir=lambda: [tmp_path / "nvme99c99n1", tmp_path / "null"]))
    assert volumes.find("vol-1") == Path("/dev/null")


def test_no_disk_is_touched_when_none_has_the_volumes_serial(workspace, programs, tmp_path, monkeypatch):
    (tmp_path / "block/null/device").mkdir(parents=True)
    (tmp_path / "block/null/device/serial").write_text("vol12\n")
    monkeypatch.setattr(volumes, "_DISKS", tmp_path / "block")
    monkeypatch.setattr(volumes, "_APPEAR_SECONDS", 0)
    programs.add("mkfs.xfs")
    with pytest.raises(RunnerError, match="No NVMe disk here has the serial of vol-1"):
        mounts.connect(DiskMount(volume_ids=["vol-1"], filesystem="xfs").model_dump(), {}, workspace)
    assert programs.calls("mkfs.xfs") == []
