"""What a release offered or stored must keep working. The fixtures of format 1 are never rewritten."""

import json
import shutil
import sqlite3

import pytest

import flipbench as library
from flipbench.workflow.engines.local.engine import Engine
from tests.compatibility.snapshots import HERE, SNAPSHOTS


@pytest.fixture
def bundle(tmp_path):
    return shutil.copytree(HERE / "format-1" / "bundle", tmp_path / "bundle")


def holds(now, then):
    """Whether all that was stored is still there. Later releases may add fields."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == (pytest.approx(then) if isinstance(then, float) else then)


@pytest.mark.parametrize("path", SNAPSHOTS, ids=lambda path: path.name)
def test_an_interface_is_as_its_snapshot_says(path):
    advice = "If this only adds, run `python -m tests.compatibility.snapshots`. Nothing may be taken away."
    assert json.loads(json.dumps(SNAPSHOTS[path]())) == json.loads(path.read_text()), advice


def test_a_bundle_of_format_1_opens_whole(bundle):
    stored = json.loads((bundle / "result.json").read_text()) | {"bundle": str(bundle)}
    assert holds(library.read_result(bundle).model_dump(mode="json"), stored)


def judged(result):
    return [*result["comparisons"], *(each for m in result["measurements"] for each in m["expectations"])]


def test_its_verdicts_can_be_rebuilt_from_its_blocks(bundle):
    stored = json.loads((bundle / "result.json").read_text())
    (bundle / "result.json").unlink()

    rebuilt = library.read_result(bundle).model_dump(mode="json")

    assert stored["comparisons"][0]["verdict"] == "worse"
    # Today's stopping rule gives the interval its level.
    for now, then in zip(judged(rebuilt), judged(stored), strict=True):
        assert now["interval"] == pytest.approx(then.pop("interval"), rel=0.02)
    # The other changes are now those of the measurements' own figures.
    stored["comparisons"][0].pop("changes")
    before, after = (m["read"]["latency_p99_us"] for m in stored["measurements"])
    assert rebuilt["comparisons"][0]["changes"]["p99"] == pytest.approx(after / before - 1)
    for kind in ("comparisons", "measurements"):
        figures = [{k: v for k, v in each.items() if k not in ("findings", "limit")} for each in stored[kind]]
        assert holds(rebuilt[kind], figures)


@pytest.mark.parametrize("form", ["html", "md", "csv", "json"])
def test_it_renders_in_every_format(bundle, flipbench, form):
    done = flipbench("report", bundle, "--format", form)
    assert (done.returncode, "capped" in done.stdout) == (0, True)


def test_a_newer_bundle_is_refused_with_a_message_to_upgrade(bundle, flipbench):
    (bundle / "bundle.json").write_text('{"format": 2}')
    done = flipbench("report", bundle)
    assert (done.returncode, "Upgrade flipbench" in done.stderr) == (2, True)


def test_an_index_of_format_1_opens_whole_and_its_killed_study_is_restored(home, tmp_path, flipbench):
    """It has one finished study, and one that was killed while a hook had its setting changed."""
    for folder in (home, tmp_path / "data"):
        folder.mkdir()
    (tmp_path / "value").write_text("changed")
    with sqlite3.connect(home / "state.sqlite") as database:
        database.executescript((HERE / "format-1" / "index.sql").read_text().replace("/srv/fixture", str(tmp_path)))

    assert flipbench("cleanup").returncode == 0

    killed, finished = Engine().index.page(9, label=("format", "1"))[0]
    assert ((tmp_path / "value").read_text(), killed.status, killed.closed) == ("original", "failed", True)
    assert (finished.status, finished.gate, Engine().index.study(finished.id).name) == ("completed", "fail", "fixture")
    assert finished.id in flipbench("history", "fixture", "--json").stdout
