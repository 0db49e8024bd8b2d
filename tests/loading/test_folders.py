"""Folders in place of a study file: their facts, their study, and the study that goes further."""

import errno
import os
import resource
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from benchmarks.folders import default_plan
from benchmarks.replay import Trace, replay, steady
from flipbench.core.errors import BadInput
from flipbench.core.planning.blocks import TimeCase
from flipbench.core.planning.build import make_plan
from flipbench.core.planning.extent import extent
from flipbench.core.units import GIB, MIB
from flipbench.loading import folders
from flipbench.loading.devices import Backing
from flipbench.loading.folder_study import further_study_text, quick_study
from flipbench.loading.folders import LocalFolder, are_folders, describe_folder, sharing_sentences
from flipbench.loading.study_file import load_study
from flipbench_runner.mounts.mount_table import Mounted

NAMES = [
    "a b",
    'say "it\'s"',
    "c: #d, {e}",
    "日本語 \u3000é😀",
    "-x",
    "~",
    "$HOME\\n",
    "end ",
    "end",
    "\u202e\x85",
    "x" * 250,
]


def made(path, free_bytes=1000 * GIB, has_direct_io=True, mount=None):
    path.mkdir(parents=True, exist_ok=True)
    return LocalFolder(str(path), mount, Backing(), free_bytes, has_direct_io)


def further_plan(tmp_path, described):
    (tmp_path / "further.yaml").write_text(further_study_text(described), encoding="utf-8")
    with load_study(tmp_path / "further.yaml") as study:
        return make_plan(study)


def jobs_of(plan, arm=0):
    return [workload.cells[arm].jobs[0] for workload in plan.workloads]


def refuse_opening(monkeypatch, number, flag):
    real = os.open

    def refusing(path, flags, *rest, **named):
        if flags & flag:
            raise OSError(number, os.strerror(number))
        return real(path, flags, *rest, **named)

    monkeypatch.setattr(os, "open", refusing)


def test_describing_a_folder_leaves_it_as_it_was(data):
    (data / "mine").write_text("kept")
    folder = describe_folder(data)
    assert folder.mount.filesystem and folder.free_bytes > 0
    assert {path.name: path.read_text() for path in data.iterdir()} == {"mine": "kept"}


def test_a_path_through_a_link_and_back_names_the_folder_that_the_system_would_open(tmp_path):
    (tmp_path / "far" / "inner").mkdir(parents=True)
    (tmp_path / "link").symlink_to(tmp_path / "far" / "inner")
    assert describe_folder(tmp_path / "link" / "..").path == str(tmp_path / "far")
    assert describe_folder(tmp_path / "far" / ".." / "link").path == str(tmp_path / "link")


@pytest.mark.parametrize(
    ("number", "said"),
    [(errno.EROFS, "read-only"), (errno.EACCES, "cannot write"), (errno.ENOSPC, "full"), (errno.EIO, "Input/output")],
)
def test_a_folder_that_takes_no_file_is_refused_with_the_cause(data, monkeypatch, number, said):
    refuse_opening(monkeypatch, number, os.O_RDWR)
    with pytest.raises(BadInput, match=f"{data}: .*{said}"):
        describe_folder(data)


@pytest.mark.parametrize("name", ["two\nlines", os.fsdecode(b"\xff")], ids=ascii)
def test_a_name_that_no_study_can_hold_is_refused_and_a_link_to_it_works(tmp_path, name):
    (tmp_path / name).mkdir()
    with pytest.raises(BadInput, match="Give a link"):
        describe_folder(tmp_path / name)
    (tmp_path / "link").symlink_to(tmp_path / name)
    assert make_plan(quick_study([describe_folder(tmp_path / "link")], None)).name == str(tmp_path / "link")


def test_arguments_are_one_file_or_only_folders(data, study_file):
    assert are_folders([data]) and are_folders([data, data])
    assert not are_folders([study_file()]) and not are_folders([Path("-")]) and not are_folders([data / "new.yaml"])
    for paths, said in (
        ([data, study_file()], "study.json: This is not a folder"),
        ([data, data / "gone"], "gone: There is no such folder"),
        ([data / "gone"], "gone: No such file or folder"),
        ([data] * 17, "at most 16"),
    ):
        with pytest.raises(BadInput, match=said):
            are_folders(paths)


def test_refused_direct_io_is_noticed(data, monkeypatch):
    refuse_opening(monkeypatch, errno.EINVAL, os.O_DIRECT)
    assert not describe_folder(data).has_direct_io
    assert not list(data.iterdir())


@pytest.mark.parametrize(("blocks_read", "is_direct"), [(8, True), (0, False)])
def test_direct_io_whose_reads_never_reach_the_disk_is_noticed(data, monkeypatch, blocks_read, is_direct):
    counts = iter([(0, 0), (0, 8), (blocks_read, 8)])
    monkeypatch.setattr(os, "O_DIRECT", 0)
    monkeypatch.setattr(folders, "backing_of", lambda path: Backing(frozenset({"sda"})))
    monkeypatch.setattr(resource, "getrusage", lambda who: resource.struct_rusage((0,) * 9 + next(counts) + (0,) * 5))
    assert describe_folder(data).has_direct_io == is_direct


def test_zfs_is_never_trusted_to_pass_its_cache(data, monkeypatch):
    monkeypatch.setattr(folders, "backing_of", lambda path: Backing(pool="tank"))
    assert not describe_folder(data).has_direct_io


def test_without_direct_io_in_one_folder_all_get_only_synced_writes(tmp_path):
    described = [made(tmp_path / "a"), made(tmp_path / "b", has_direct_io=False)]
    study = quick_study(described, None)
    assert f"in {tmp_path / 'b'}. So reads are left out" in study.description
    for plan in (make_plan(study), further_plan(tmp_path, described)):
        assert jobs_of(plan, 0) == jobs_of(plan, 1)
        assert all("write" in job["rw"] and job["fsync"] and not job["direct"] for job in jobs_of(plan))


def test_memory_without_direct_io_does_not_take_it_from_the_other_folder(tmp_path):
    tmpfs = Mounted("tmpfs", tmp_path, "tmpfs", {})
    plan = make_plan(quick_study([made(tmp_path / "a"), made(tmp_path / "b", GIB, False, tmpfs)], None))
    assert [[job["direct"] for job in jobs_of(plan, arm)] for arm in (0, 1)] == [[1] * 5, [0] * 5]


def test_the_same_storage_is_noticed(tmp_path):
    one, other = made(tmp_path / "a"), made(tmp_path / "b")
    (tmp_path / "link").symlink_to(one.path)
    link, apart = one._replace(path=str(tmp_path / "link")), one._replace(path="/dev")
    assert sharing_sentences([one, link]) == [f"{one.path} and {link.path} are the same folder."]
    assert sharing_sentences([one, apart, other]) == [f"{one.path} and {other.path} are on the same file system."]
    partitions = [each._replace(backing=Backing(frozenset({"sda"}))) for each in (one, apart)]
    assert f"{one.path} and /dev are on the same disk (sda)." in quick_study(partitions, None).description


@pytest.mark.parametrize("free_bytes", [64 * MIB, 1000 * MIB, 10 * GIB])
def test_the_files_take_at_most_a_quarter_of_the_free_space(tmp_path, free_bytes):
    described = [made(tmp_path / name, free_bytes) for name in "ab"]
    for plan, most in ((make_plan(quick_study(described, None)), GIB), (further_plan(tmp_path, described), 16 * GIB)):
        assert min(free_bytes / 8, most) <= plan.space_bytes(0, 0) + plan.space_bytes(1, 0) <= free_bytes / 4


def test_a_file_system_that_reports_no_size_is_not_called_full(data, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(total=0, free=0))
    with pytest.raises(BadInput, match="reports no size"):
        describe_folder(data)


def test_a_nearly_full_folder_is_refused(data):
    with pytest.raises(BadInput, match="too full to measure: it has 31 MiB free, and needs 32 MiB"):
        quick_study([made(data, 31 * MIB)], None)


def test_both_studies_name_the_very_folders_whatever_they_are_called(tmp_path):
    paths = [tmp_path / name for name in NAMES] + [tmp_path / name / "data" for name in ("old", "new")]
    for described in ([made(path) for path in paths], *([made(path)] for path in paths)):
        for plan in (make_plan(quick_study(described, None)), further_plan(tmp_path, described)):
            assert [plan.target_of(arm).path for arm in plan.arms] == [folder.path for folder in described]


@pytest.mark.parametrize("paths", [("/",), ("/", "/"), ("/", "/dev"), ("/", "/dev", "/proc"), ("/",) * 4])
def test_the_default_is_under_three_minutes_a_folder_and_finds_a_twofold_loss(paths):
    plan = default_plan(*paths)
    study = replay(plan, 1, Trace.white(0.05), steady(-0.5)(), separate=len(set(paths)) > 1)
    # Four rounds that are 40 s apart are the least that a verdict can rest on.
    assert 3 * 40 < study.seconds < 180 * len(paths)
    assert [(c.verdict, c.provisional) for c in study.comparisons] == [("worse", False)] * 5 * (len(paths) - 1)
    assert extent(plan, TimeCase.BEST).trials <= extent(plan, TimeCase.WORST).trials
