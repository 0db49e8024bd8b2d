"""`resume` with real fio. One round cannot show its own noise, so it is always undecided."""

import json
import re
import shlex
from collections import Counter

import pytest
from click.testing import CliRunner

from benchmarks.synthetic_bundle import write_bundle
from flipbench import read_result
from flipbench.cli.main import cli
from flipbench.core.errors import BadInput, NotFound
from flipbench.core.formats.results import Regression, Result
from flipbench.results.bundle.folder import Folder
from flipbench.workflow.engines.local.engine import Engine
from flipbench.workflow.steps.takeover import AlreadyResumed, ResumeOrder, request_resume
from tests.api.serving import serving

CAPPED = [{"name": "a", "fio": {"rate_iops": 400}}, {"name": "b", "fio": {"rate_iops": 100}}]


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_resumed_study_adds_its_rounds_to_the_first_and_leaves_that_bundle_whole(
    flipbench, study_file, tmp_path, data
):
    flipbench("run", study_file(arms=CAPPED, stop={"rounds": 1}), "--out", "first")
    first, before = read_result(tmp_path / "first"), files_of(tmp_path / "first")

    done = flipbench("resume", first.id, "--rounds", 2, "--json")

    second = json.loads(done.stdout)
    assert (done.returncode, second["resumes"], second["comparisons"][0]["rounds"]) == (0, first.id, 3)
    assert (files_of(tmp_path / "first"), list(data.iterdir())) == (before, [])
    history = json.loads(flipbench("history", "test", "--json").stdout)
    assert {point["study"] for line in history["lines"] for point in line["points"]} == {first.id}
    again = flipbench("resume", "first")
    assert (again.returncode != 0, f"has been resumed as {second['id']}" in again.stderr) == (True, True)


def run(*arguments):
    return CliRunner().invoke(cli, [*map(str, arguments)], standalone_mode=False, catch_exceptions=False)


def undecided_bundle(folder, target):
    """Writes a made-up study from another machine that can go on in `target`, and returns its result."""
    keys = {
        "target": {"kind": "directory", "path": str(target)},
        "workloads": [{"rw": "randread", "size": "1m"}],
        "trial": {"runtime": "100ms", "ramp": "0s"},
        "stop": {"rounds": 4},
    }
    result = write_bundle(folder, keys, lambda workload, arm: 1, noise=0.04).result()
    assert result.comparisons[0].verdict == "undecided"
    return result


def resumed(*arguments):
    return Result.model_validate_json(run("resume", *arguments, "--rounds", 2, "--json").stdout)


def test_the_suggested_command_is_on_one_line_and_works_when_pasted_for_a_study_on_a_service(tmp_path):
    with serving(tmp_path) as served:
        first = undecided_bundle(served.home / "bundles" / "first", served.root)
        served.client.reindex()
        printed = run("status", first.id, "--wait", "--api", served.url).stdout
        (command,) = re.findall(r"flipbench (resume [^`()\n]+)", printed)

        second = Result.model_validate_json(run(*shlex.split(command), "--json").stdout)

    assert (second.status, second.resumes, f"--rounds {first.rounds_to_resume} " in command) == (
        "completed",
        first.id,
        True,
    )


def test_an_id_that_this_machine_lacks_says_where_else_to_look():
    with pytest.raises(NotFound, match=r"add --api URL\. If on another machine, give its bundle's folder"):
        run("resume", "20260101-000000-0123abcd")


def test_a_study_that_is_resumed_on_another_machine_says_that_its_figures_mix_both(tmp_path, data):
    undecided_bundle(tmp_path / "first", data)
    (finding,) = resumed(tmp_path / "first").findings
    assert (finding.code, "host: bench-07.lab.example.com → " in finding.message) == ("environment", True)


def test_resuming_does_not_pass_a_gate_that_a_regression_failed(tmp_path, data):
    first = undecided_bundle(tmp_path / "first", data)
    first.regressions = [Regression(workload="w", arm="a", metric="iops", change=-0.2, message="It fell.")]
    (tmp_path / "first" / "result.json").write_text(first.model_dump_json())

    second = resumed(tmp_path / "first")

    assert (second.gate, [(each.change, each.repeated) for each in second.regressions]) == ("fail", [(-0.2, True)])


def test_neither_a_rebuilt_index_nor_deleting_its_successor_lets_a_study_be_resumed_twice(tmp_path, data, home):
    undecided_bundle(tmp_path / "first", data)
    second = resumed(tmp_path / "first")
    for path in home.glob("state.sqlite*"):
        path.unlink()
    run("reindex")
    with pytest.raises(AlreadyResumed, match=f"resumed as {second.id}. For more rounds, resume that one"):
        resumed(tmp_path / "first")

    run("delete", second.id)

    with pytest.raises(AlreadyResumed, match="which was then deleted"):
        resumed(tmp_path / "first")


def test_a_successor_that_never_began_spends_nothing_even_once_it_is_deleted(tmp_path, data):
    first = undecided_bundle(tmp_path / "first", data)
    engine = Engine()
    study, rows, *_ = request_resume(engine.world(), ResumeOrder(bundle=first.bundle))
    queued = engine.submit(study, also=rows)
    with pytest.raises(BadInput, match="still running"):
        resumed(queued)
    (tmp_path / "first").rename(tmp_path / "moved")
    assert engine.run(queued).status == "failed"

    run("delete", queued)

    assert resumed(tmp_path / "moved").resumes == first.id


def test_each_earlier_block_is_read_once_for_the_check_and_once_for_the_takeover(tmp_path, data, monkeypatch):
    undecided_bundle(tmp_path / "first", data)
    reads, read = Counter(), Folder._read

    def counted_read(folder, name):
        reads[folder._path, name] += 1
        return read(folder, name)

    monkeypatch.setattr(Folder, "_read", counted_read)

    resumed(tmp_path / "first")

    assert reads[str(tmp_path / "first"), "summaries/00002.json"] == 2


def test_a_time_ends_a_study_as_completed_and_a_resumed_one_says_how_long_it_will_take(flipbench, study_file):
    study = study_file(arms=CAPPED, stop={"rounds": 5000, "max_time": "1h"})

    first = json.loads(flipbench("run", study, "--time", "3s", "--json").stdout)
    done = flipbench("resume", first["id"], "--time", "3s", "--json")

    second = json.loads(done.stdout)
    assert (first["status"], second["status"]) == ("completed", "completed")
    assert 0 < first["comparisons"][0]["rounds"] < second["comparisons"][0]["rounds"] < 40
    assert re.search(r"Its trials will take (about|between \d s and) 3 s", done.stderr)


@pytest.mark.parametrize(("time", "said"), [("soon", "soon"), ("0s", "No study fits in no time"), ("1ms", "one round")])
def test_a_time_that_will_not_do_is_refused(flipbench, study_file, time, said):
    done = flipbench("run", study_file(), "--time", time)
    assert (done.returncode, said in done.stderr) == (2, True)
