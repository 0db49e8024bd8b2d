"""Disks that are found by their model, on loop devices. The guest tests how they are divided."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from flipbench.core.formats.tasks import DiskMount, LocalDisks
from flipbench_runner import RunnerError, mounts
from flipbench_runner.mounts import devices, instance_store

MODEL = "Amazon EC2 NVMe Instance Storage"


def sh(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def share(number, shares, count=1):
    disks = LocalDisks(model=MODEL, count=count, share=number, shares=shares)
    return DiskMount(volume_ids=[f"instance-store-{number}"], filesystem="ext4", instance_store=disks).model_dump()


@pytest.fixture
def disk(workspace, tmp_path, monkeypatch):
    """A blank loop device, which has no model and so is handed to the runner."""
    monkeypatch.setenv("PATH", os.environ["PATH"] + ":/usr/sbin:/sbin")
    if os.geteuid() or not os.path.exists("/dev/loop-control") or not shutil.which("mkfs.xfs"):
        pytest.skip("needs root, loop devices and xfsprogs")
    image = tmp_path / "disk.img"
    image.touch()
    os.truncate(image, 320 * 2**20)
    device = Path(sh("losetup", "--find", "--show", image))
    monkeypatch.setattr(instance_store, "_disks", lambda model: [device])
    yield device
    mounts.disconnect_all(workspace)
    sh("losetup", "--detach", device)
    image.unlink()


@pytest.mark.system
@pytest.mark.parametrize("shares", [1, 2])
@pytest.mark.parametrize("program", ["mkfs.xfs", "mkswap"])
def test_a_disk_that_the_image_has_put_to_use_is_left_as_it_is(disk, workspace, shares, program):
    sh(program, disk)
    before = sh("blkid", "-p", disk)
    with pytest.raises(RunnerError, match="that this study did not make"):
        mounts.connect(share(0, shares), {}, workspace)
    assert sh("blkid", "-p", disk) == before


@pytest.mark.system
def test_an_arm_gets_its_scheduler_and_one_that_sets_none_gets_the_disks_own(disk, workspace):
    def scheduler(settings):
        return mounts.connect(share(0, 1), settings, workspace).describe()["disk.scheduler"]

    own = scheduler({})
    other = "none" if own != "none" else "mq-deadline"
    assert [scheduler({"disk.scheduler": other}), scheduler({}), scheduler({"disk.scheduler": other})] == [
        other,
        own,
        other,
    ]
    with pytest.raises(RunnerError, match=r"offers this value of disk\.scheduler"):
        scheduler({"disk.scheduler": "cfq"})
    scheduler({"disk.scheduler": other})
    assert mounts.disconnect_all(workspace) == []
    assert f"[{own}]" in Path("/sys/block", disk.name, "queue/scheduler").read_text()


def test_only_disks_of_the_model_are_taken_and_only_if_all_are_there(workspace, tmp_path, monkeypatch):
    monkeypatch.setattr(devices, "SYS", tmp_path)
    for name, model in {"null": MODEL, "zero": "Amazon Elastic Block Store", "nvme99c99n1": MODEL}.items():
        (tmp_path / "block" / name / "device").mkdir(parents=True)
        (tmp_path / "block" / name / "device/model").write_text(f"{model}        \n")
    assert instance_store.members(share(0, 1)["instance_store"], workspace) == [Path("/dev/null")]
    with pytest.raises(RunnerError, match="should have 2"):
        instance_store.members(share(0, 1, count=2)["instance_store"], workspace)
