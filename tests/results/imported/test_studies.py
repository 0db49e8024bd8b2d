"""`compare` of bundles, from real fio on storage whose speed is planted."""

import json
import math
import random
import shutil
from pathlib import Path

import pytest

import flipbench as library
from flipbench.core.errors import BadInput
from flipbench.core.formats.findings import new_finding
from flipbench.core.formats.trials import Reading
from flipbench.core.stats.across_time import estimate_across_time
from flipbench.core.stats.intervals import Sample
from flipbench.results.bundle.bundles import open_bundle
from flipbench.results.imported.comparing import compare_bundles, compare_paths
from tests.doubles.storage import KnownStorage
from tests.results.imported.samples import codes, normal

RELEASED = Path(__file__).parents[2] / "compatibility" / "format-1" / "bundle"


@pytest.fixture(scope="module")
def studies(tmp_path_factory, storage_shim):
    """The results of two studies and their home. From the first to the second, only arm `b` became half as fast."""
    root = tmp_path_factory.mktemp("studies")
    storage = KnownStorage(root / "storage", storage_shim)
    steady = storage.folder("steady", service_ms=2)
    folders = {"before": storage.folder("old", service_ms=2), "after": storage.folder("new", service_ms=4)}
    results = []
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (storage.env | {"FLIPBENCH_HOME": str(root / "home")}).items():
            patch.setenv(name, value)
        for name, folder in folders.items():
            study = {
                "name": name,
                "arms": [
                    {"name": "a", "target": storage.target(steady)},
                    {"name": "b", "target": storage.target(folder)},
                ],
                "workloads": [{"name": "reads", "rw": "randread", "size": "1m"}],
                "trial": {"runtime": "200ms", "ramp": "0s", "warmup_rounds": 1},
                "stop": {"rounds": 4},
            }
            (root / "study.json").write_text(json.dumps(study))
            results.append(library.run_study(root / "study.json"))
    return *results, root / "home"


def edited(bundle, copy, edits):
    """Returns a copy of a bundle as another study, with texts replaced in its documents."""
    shutil.copytree(bundle, copy)
    study_id = json.loads((copy / "result.json").read_text())["id"]
    for path in copy.rglob("*.json"):
        text = path.read_text()
        for old, new in ({study_id: f"{study_id}-{copy.name}"} | edits).items():
            text = text.replace(old, new)
        path.write_text(text)
    return copy


def compared(before, after, vary=(), **criteria):
    return compare_paths([f"before={before}", f"after={after}"], vary, None, **criteria)


def test_studies_pair_by_workload_and_arm_from_counted_trials(studies):
    before, after, _ = studies
    result = compare_bundles(
        {name: [open_bundle(Path(r.bundle))] for name, r in (("old", before), ("new", after))}, margin="25%"
    )
    assert [(c.workload, c.verdict, c.rounds) for c in result.comparisons] == [
        ("reads (a)", "same", 4),
        ("reads (b)", "worse", 4),
    ]
    assert result.comparisons[1].change == pytest.approx(-0.5, abs=0.05)
    assert "not-interleaved" in codes(result.comparisons[1])
    assert result.measurements[-1].read.latency_p50_us == pytest.approx(4000, rel=0.1)
    assert result.gate == "fail"
    (changed,) = result.findings
    assert changed.code == "environment"
    assert all(words in changed.message for words in ("target: ", "/old", "/new", "(in b)"))


def test_the_command_takes_ids_a_metric_a_margin_and_the_gate(studies, flipbench, tmp_path):
    before, after, home = studies
    sides, env = (f"before={before.id}", f"after={after.id}"), {"FLIPBENCH_HOME": str(home)}
    done = flipbench("compare", *sides, "--gate", "--metric", "p50", "--json", "--out", "both", env=env)
    assert done.returncode == 3
    assert json.loads(done.stdout)["comparisons"][1]["change"] == pytest.approx(1, abs=0.15)
    assert "reads (b)" in (tmp_path / "both" / "report.html").read_text()
    assert flipbench("compare", *sides, "--gate", "--margin", "70%", env=env).returncode == 0


def test_different_work_is_invalid_unless_it_is_declared(studies, tmp_path):
    bundle = studies[0].bundle
    deeper = edited(bundle, tmp_path / "deeper", {'"iodepth": 1': '"iodepth": 8', '"iodepth":1': '"iodepth":8'})
    found = compared(bundle, deeper).comparisons[0]
    assert (found.verdict, found.findings[0].message) == (
        "invalid",
        "The sides did different work: iodepth is 1 in before, but 8 in after.",
    )
    assert compared(bundle, deeper, ["iodepth"]).comparisons[0].change == 0


def test_trials_of_different_lengths_are_different_work(studies, tmp_path):
    bundle = studies[0].bundle
    edits = {'"runtime_seconds": 0.2': '"runtime_seconds": 60', '"runtime_seconds":0.2': '"runtime_seconds":60'}
    found = compared(bundle, edited(bundle, tmp_path / "longer", edits)).comparisons[0]
    assert (found.verdict, "runtime is 0.2s in before, but 60s" in found.findings[0].message) == ("invalid", True)


def test_percentiles_that_were_stored_without_their_syncs_give_no_verdict(studies, tmp_path):
    syncing = {'"randread"': '"randwrite"', '"iodepth":': '"fsync": 1, "iodepth":'}
    old, new = (edited(studies[0].bundle, tmp_path / name, syncing) for name in ("old", "new"))
    assert {c.verdict for c in compared(old, new, metric="p99").comparisons} == {"invalid"}
    assert {c.change for c in compared(old, new, metric="iops").comparisons} == {0}


@pytest.mark.parametrize(
    ("code", "metric", "reason"),
    [
        ("fits-in-cache", "iops", "fits-in-cache"),
        ("mix-differs", "iops", "mix-differs"),
        ("untimed-wait", "p50", "lower-bound-only"),
    ],
)
def test_what_withholds_a_verdict_in_a_study_withholds_it_between_studies(studies, tmp_path, code, metric, reason):
    quick = open_bundle(edited(studies[0].bundle, tmp_path / "quick", {}))
    for block in list(quick.blocks()):
        for trial in block.trials:
            trial.findings.append(new_finding(code, "Planted."))
        quick.write_block(block)
    found = compared(studies[1].bundle, quick.location, metric=metric).comparisons[1]
    assert (found.verdict, found.reason) == ("undecided", reason)


def test_a_latency_that_0_1_0_measured_in_another_way_is_not_compared(studies, tmp_path):
    paced = {'"iodepth":': '"rate_iops": 100, "iodepth":'}
    old = edited(studies[0].bundle, tmp_path / "old", paced | {"counts_untimed_waits": "unknown"})
    new = edited(studies[0].bundle, tmp_path / "new", paced)
    assert {c.verdict for c in compared(old, new, metric="p50").comparisons} == {"invalid"}
    assert {c.change for c in compared(old, new, metric="iops").comparisons} == {0}


def test_studies_with_nothing_in_common_fail_the_gate(studies, tmp_path):
    result = compared(studies[0].bundle, edited(studies[0].bundle, tmp_path / "other", {'"reads"': '"others"'}))
    assert (result.gate, result.comparisons, codes(result)[0]) == ("fail", [], "unpaired")


def test_a_folder_of_bundles_is_a_side_and_a_released_bundle_opens(tmp_path):
    for side in ("before", "after"):
        for day in "12":
            edited(RELEASED, tmp_path / side / f"{side}{day}", {})
    result = compared(tmp_path / "before", tmp_path / "after")
    assert {(c.verdict, c.change) for c in result.comparisons} == {("same", 0)}
    assert "spread between each side's studies" in result.comparisons[0].findings[-1].message


def test_a_study_is_compared_neither_with_itself_nor_with_fio_output(tmp_path):
    (tmp_path / "out.txt").write_text(normal())
    with pytest.raises(BadInput, match="is given twice"):
        compared(RELEASED, RELEASED / "result.json")
    with pytest.raises(BadInput, match=r"out\.txt: This is not a study"):
        compared(RELEASED, tmp_path / "out.txt")


@pytest.mark.parametrize(("counts", "drift"), [((1, 1), 0.02), ((3, 3), 0.2), ((3, 1), 0.2)])
def test_the_interval_holds_although_each_study_has_a_level_of_its_own(counts, drift):
    draw = random.Random(1)

    def study():
        sample, level = Sample(), draw.gauss(0, drift)
        for _ in range(16):
            sample.add(Reading(math.exp(level + draw.gauss(0, 0.02)), 1e-6))
        return sample

    estimates = [estimate_across_time(*([study() for _ in range(n)] for n in counts), 0.05) for _ in range(600)]
    assert sum(abs(each.mean) <= each.half_width for each in estimates) / 600 >= 0.92


def test_a_change_that_turns_off_the_cache_of_stats_fails_the_gate(storage, tmp_path, monkeypatch):
    for name, value in (storage.env | {"FLIPBENCH_HOME": str(tmp_path / "home")}).items():
        monkeypatch.setenv(name, value)

    def bundle_of(folder):
        study = {"name": "stats", "target": storage.target(folder)}
        study |= {"workloads": [{"ioengine": "filestat", "nrfiles": 20}], "trial": {"runtime": "100ms"}}
        (tmp_path / "study.json").write_text(json.dumps(study | {"stop": {"rounds": 4}}))
        return library.run_study(tmp_path / "study.json").bundle

    data, elsewhere = storage.folder("data", stat_ms=0), storage.folder("elsewhere", stat_ms=2)
    before = bundle_of(data)
    storage.change(data, stat_ms=2)
    result = compared(before, bundle_of(data))
    assert (result.comparisons[0].verdict, result.gate) == ("worse", "fail")
    assert compared(before, bundle_of(elsewhere)).comparisons[0].reason == "fits-in-cache"
