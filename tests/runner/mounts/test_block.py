"""The guards before formatting, on a made-up sysfs. The guest tests show them on real devices."""

import pytest

from flipbench.core.formats.tasks import BlockMount
from flipbench_runner import RunnerError
from flipbench_runner.mounts import block
from flipbench_runner.mounts.paths import DiskPath, describe_use, require_id

OURS = "naa.600a0980aa"


def disk(folder, wwid):
    (folder / "device").mkdir(parents=True)
    if wwid:
        (folder / "device/wwid").write_text(f"{wwid}\n")
    return folder


def test_a_multipath_device_is_refused_if_any_disk_beneath_it_is_another(tmp_path):
    disk(tmp_path / "dm-0/slaves/sda", OURS.upper())
    require_id(tmp_path / "dm-0", OURS)
    disk(tmp_path / "dm-0/slaves/sdb", "naa.600a0980bb")
    with pytest.raises(RunnerError, match=r"/dev/sdb has the id naa\.600a0980bb"):
        require_id(tmp_path / "dm-0", OURS)


@pytest.mark.parametrize("wanted", [OURS, ""])
def test_a_disk_without_an_id_is_never_the_studys(tmp_path, wanted):
    with pytest.raises(RunnerError, match="has the id none"):
        require_id(disk(tmp_path / "sda", None), wanted)


def test_a_mount_that_leads_nowhere_connects_to_nothing(workspace):
    mount = BlockMount(kind="nvme", portals=[], target="", initiator="nqn.x", device_id="")
    with pytest.raises(RunnerError, match="No LUN or namespace was made"):
        block.connect(mount.model_dump(), {}, workspace)
    assert list(workspace.work.iterdir()) == []


@pytest.mark.parametrize(
    ("requests", "words"),
    [
        ((5000, 4000, 23), "2 of 3, to 10.0.0.1"),
        ((0, 0, 9000), "1 of 3, to 10.0.0.2 (not optimized)"),
        ((0, 0, 0), "0 of 3"),
    ],
)
def test_a_few_stray_reads_do_not_count_as_carrying_io(tmp_path, requests, words):
    paths = []
    for number, count in enumerate(requests):
        (disk(tmp_path / str(number), OURS) / "stat").write_text(f"{count} 0 0 0 700 0 0 0 0 0 0")
        paths.append(DiskPath("10.0.0.1" if number < 2 else "10.0.0.2", tmp_path / str(number), number < 2))
    assert describe_use(paths, {path.disk: 700 for path in paths})["paths_used"] == words
