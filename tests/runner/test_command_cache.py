"""Which files count as a trial's own, and so may be evicted."""

import sys

import pytest

from flipbench_runner.mounts import mount_table


@pytest.mark.skipif(sys.platform != "linux", reason="Commands need Linux")
def test_a_bind_mount_from_the_same_device_is_not_the_trials_own(tmp_path, monkeypatch):
    from flipbench_runner.commands import cache

    folder = tmp_path / "command"
    (folder / "bound").mkdir(parents=True)
    for name in ("own", "bound/theirs", "bound-file"):
        (folder / name).touch()
    (tmp_path / "mounts").write_text("".join(f"/dev/a {folder / name} ext4 rw\n" for name in ("bound", "bound-file")))
    monkeypatch.setattr(mount_table, "PROC_MOUNTS", tmp_path / "mounts")

    assert {path for path, _ in cache.entries(str(folder))} == {str(folder), str(folder / "own")}
