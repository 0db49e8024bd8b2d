"""Two empty folders on one file system are the same storage, wherever their files happen to land."""

import ctypes
import os
import shutil
import subprocess
from itertools import product
from pathlib import Path

import pytest

from flipbench import run_study
from flipbench.core.analysis.evidence import Evidence
from flipbench.core.formats.tasks import ClientReport, FileLayout
from flipbench.core.formats.trials import BlockSummary, Reading, TrialSummary
from flipbench.core.measure import layouts
from flipbench.core.planning.resumption import Resumption
from flipbench.results.bundle.bundles import open_bundle
from tests.core.diagnosis.cases import FSX, codes, diagnosed, message, result_of
from tests.planned import planned

EBS = {"kind": "ebs", "type": "gp3"}
PUNCH_HOLE = 3
SEEDS_OF_EACH_ORDER = [1, 2]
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


def compare_folders(study_file, root, seed=1):
    arms = [{"name": name, "target": {"path": str(root / name)}} for name in "ab"]
    workloads = [{"rw": "read", "bs": "1m", "size": "16m"}]
    return run_study(study_file(arms=arms, workloads=workloads, stop={"rounds": 2}, seed=seed))


@pytest.mark.system
@pytest.mark.parametrize("seed", SEEDS_OF_EACH_ORDER)
def test_files_that_are_cheap_to_write_get_the_same_free_space_in_every_trial(
    study_file, fragmented, monkeypatch, seed
):
    monkeypatch.setattr(layouts, "_CHEAP_SECONDS", 600)
    written, choose = {}, layouts.pools_to_rewrite

    def noting(plan, prepared):
        written.update({pool: one.extents for files in prepared.values() for pool, one in files.layouts.items()})
        return choose(plan, prepared)

    monkeypatch.setattr(layouts, "pools_to_rewrite", noting)

    result = compare_folders(study_file, fragmented, seed)

    assert max(written.values()) > 20 * min(written.values())
    assert (result.status, result.comparisons[0].rounds) == ("completed", 2)
    good = open_bundle(Path(result.bundle)).evidence().good
    assert max(trial.layout.extents for trials in good.values() for trial in trials) < max(written.values()) / 20
    assert "layout-differs" not in codes(result.comparisons[0])


@pytest.mark.system
def test_files_that_are_too_slow_to_write_again_get_no_verdict(study_file, fragmented, monkeypatch):
    monkeypatch.setattr(layouts, "pools_to_rewrite", lambda plan, prepared: [])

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


def qualified(plan, *studies):
    """Returns a halving as it is judged. Each study is the extents of each arm's file, and the arms that ran."""
    evidence, workload = Evidence(plan=plan), plan.workloads[0].name

    def add(arm, **facts):
        evidence.add(BlockSummary(name=f"{len(evidence.blocks) + 1:05}", arm=arm.name, phase=arm.phase, **facts))

    for study, (extents, ran) in enumerate(studies):
        if last := len(evidence.blocks):
            more = Resumption(study="s", last_block=last, rounds_done={}, in_history=False)
            plan.resumptions.append(more)
        for arm, count in zip(plan.arms, extents, strict=True):
            layout = FileLayout(files=1, bytes=2**24, extents=count, device=1)
            layouts = {pool.name: layout for pool in plan.file_sets[arm.file_set].pools}
            add(arm, kind="prepare", clients={"c": ClientReport(status="finished", layouts=layouts)})
        for round_number, number in product(range(4 * study + 1, 4 * study + 5), ran):
            arm, readings = plan.arms[number], {"iops": Reading(500 if number else 1000, 1e-4)}
            trial = TrialSummary(name="t", workload=workload, arm=arm.name, started_at=0, ended_at=1, readings=readings)
            add(arm, kind="counted", round=round_number, trials=[trial])
    return result_of(evidence).comparisons[0]


@pytest.mark.parametrize(
    ("first", "second", "verdict"),
    [
        (((1, 500), (0, 1)), ((1, 1), ()), "undecided"),
        (((1, 500), (0, 1)), ((1, 1), (0, 1)), "undecided"),
        (((1, 1), (0, 1)), ((1, 500), (0, 1)), "undecided"),
        (((1, 1), (0, 1)), ((1, 500), ()), "worse"),
    ],
)
def test_a_resumed_comparison_is_judged_by_the_files_that_its_own_rounds_used(first, second, verdict):
    plan = planned(arms=[{"name": name, "target": {"path": f"/data/{name}"}} for name in "ab"], workloads=READS)
    assert qualified(plan, first, second).verdict == verdict


def test_arms_that_a_resumption_put_on_different_clients_are_single_samples():
    arms = [{"name": "size", "settings": {"fsx.throughput_capacity": [128, 256]}}]
    plan = planned(arms=arms, target=FSX | {"accept_slow_changes": True}, workloads=READS)
    comparison = qualified(plan, ((1, 1), (0,)), ((1, 1), (1,)))
    assert "ran on different clients" in message(comparison, "single-sample")
