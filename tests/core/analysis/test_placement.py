"""Two empty folders on one file system are the same storage, wherever their files happen to land."""

import ctypes
import os
import shutil
import subprocess

import pytest

from flipbench import run_study
from flipbench.core.analysis import placement
from tests.core.diagnosis.cases import codes, diagnosed, message

EBS = {"kind": "ebs", "type": "gp3"}
PUNCH_HOLE = 3
READS = [{"rw": "randread", "bs": "4k", "size": "1m"}]


@pytest.fixture
def fragmented(tmp_path):
    """A real ext4 whose free space is one area of 20 MiB, and a thousand holes of 32 KiB."""
    path = os.environ["PATH"] + ":/usr/sbin:/sbin"
    if os.geteuid() or not os.path.exists("/dev/loop-control") or not (mkfs := shutil.which("mkfs.ext4", path=path)):
        pytest.skip("needs root, loop devices and mkfs.ext4")
    image, root = tmp_path / "disk.img", tmp_path / "disk"
    root.mkdir()
    fallocate = ctypes.CDLL(None).fallocate
    subprocess.run([mkfs, "-q", "-b", "4096", "-m", "0", image, "96M"], check=True, capture_output=True)
    subprocess.run(["mount", "-o", "loop", image, root], check=True)
    try:
        for name in "ab":
            (root / name).mkdir()
        with open(root / "area", "wb") as area, open(root / "filler", "wb") as filler:
            os.posix_fallocate(area.fileno(), 0, 20 * 2**20)
            size = shutil.disk_usage(root).free - 2**20
            os.posix_fallocate(filler.fileno(), 0, size)
            for offset in range(0, size - 65536, 65536):
                assert fallocate(filler.fileno(), PUNCH_HOLE, ctypes.c_long(offset), ctypes.c_long(32768)) == 0
        (root / "area").unlink()
        subprocess.run(["sync", "-f", root], check=True)
        yield root
    finally:
        subprocess.run(["umount", root], check=True)


def compare_folders(study_file, root):
    arms = [{"name": name, "target": {"path": str(root / name)}} for name in "ab"]
    workloads = [{"rw": "read", "bs": "1m", "size": "16m"}]
    return run_study(study_file(arms=arms, workloads=workloads, stop={"rounds": 4}))


@pytest.mark.system
def test_files_that_are_cheap_to_write_get_the_same_free_space_in_every_trial(study_file, fragmented, monkeypatch):
    monkeypatch.setattr(placement, "_CHEAP_SECONDS", 600)
    written, choose = {}, placement.pools_to_rewrite

    def noting(plan, prepared):
        written.update({pool: one.extents for files in prepared.values() for pool, one in files.layouts.items()})
        return choose(plan, prepared)

    monkeypatch.setattr(placement, "pools_to_rewrite", noting)

    result = compare_folders(study_file, fragmented)

    assert max(written.values()) > 20 * min(written.values())
    assert (result.status, result.comparisons[0].rounds) == ("completed", 4)
    assert "layout-differs" not in codes(result.comparisons[0])


@pytest.mark.system
def test_files_that_are_too_slow_to_write_again_get_no_verdict(study_file, fragmented, monkeypatch):
    monkeypatch.setattr(placement, "pools_to_rewrite", lambda plan, prepared: [])

    (comparison,) = compare_folders(study_file, fragmented).comparisons

    assert (comparison.verdict, comparison.rounds_to_decide) == ("undecided", None)
    assert "They share a file system" in message(comparison, "layout-differs")


@pytest.mark.parametrize(
    ("arm", "named"),
    [
        ({"target": {"filesystem": "xfs"}}, "the same storage in"),
        ({"clients": {"instance_type": "m7i.large"}}, "the same clients in"),
        ({"fio": {"iodepth": 2}}, None),
    ],
)
def test_arms_with_volumes_or_clients_of_their_own_are_single_samples(arm, named):
    (comparison,) = diagnosed(lambda *_: 100, target=EBS, arms=["a", {"name": "b", **arm}], workloads=READS).comparisons
    assert named in message(comparison, "single-sample") if named else "single-sample" not in codes(comparison)
