"""A bundle has one owner, and no command loses a study's trials or the record of what it changed."""

import json
import shutil
import stat
from pathlib import Path

import pytest
from click.testing import CliRunner

from flipbench.cli.main import cli
from flipbench.core.errors import BadInput, FlipbenchError
from flipbench.core.formats.findings import new_finding
from flipbench.core.state.table import Conflict
from flipbench.loading.study_file import load_study
from flipbench.workflow.deletion import StillInUse, delete_study
from flipbench.workflow.engines.local import loop
from flipbench.workflow.engines.local.engine import Engine
from flipbench.workflow.steps.registry import run_step
from flipbench.workflow.steps.takeover import ResumeOrder, request_resume
from tests.cli.test_housekeeping import IDS, bundle, listed, run
from tests.doubles.ontap import OntapDouble
from tests.ontap_bench import BY_ADDRESS, study_of


def submit(engine, path, out=None):
    with load_study(path) as study:
        return engine.submit(study, out)


def test_an_id_never_gives_the_data_of_a_later_study_in_the_same_folder(tmp_path, study_file, flipbench):
    out, failing = tmp_path / "results", [{"rw": "randread", "size": "1m", "expect": {"iops": "< 1"}}]
    monday = json.loads(flipbench("run", study_file(workloads=failing), "--out", out, "--json").stdout)["id"]
    out.rename(tmp_path / "archive")
    tuesday = json.loads(flipbench("run", study_file(), "--out", out, "--json").stdout)["id"]
    for command in (["status", "--wait", "--gate"], ["report"], ["fetch"], ["resume"], ["export"], ["reindex"]):
        done = flipbench(command[0], monday, *command[1:])
        assert (done.returncode, f"now holds study {tuesday}" in done.stderr) == (2, True), command
    assert json.loads(run("status", monday, "--json").stdout)["comparisons"] == []
    run("reindex", tmp_path / "archive")
    assert json.loads(run("report", monday, "--format", "json").stdout)["id"] == monday


def test_two_runs_cannot_share_a_folder_even_before_the_first_has_begun(tmp_path, study_file):
    first = Engine()
    study_id = submit(first, study_file(), tmp_path / "out")
    with pytest.raises(BadInput, match="already holds a bundle"):
        submit(Engine(), study_file(), tmp_path / "out")
    assert first.run(study_id).id == study_id


def test_a_study_whose_folder_was_taken_over_runs_nothing_and_writes_nothing_there(tmp_path, study_file):
    engine, out = Engine(), tmp_path / "out"
    study_id = submit(engine, study_file(), out)
    shutil.rmtree(out)
    bundle(out, IDS[0])
    before = {path: path.read_bytes() for path in out.rglob("*.json")}
    with pytest.raises(Exception, match=f"now holds study {IDS[0]}"):
        engine.run(study_id)
    assert {path: path.read_bytes() for path in out.rglob("*.json")} == before
    assert engine.index.open_ids() == []


def test_cleaning_up_an_earlier_study_puts_nothing_in_its_emptied_folder(tmp_path, study_file, flipbench):
    hooks = {"knob": {"get": "echo $PPID > pid; echo 0", "set": '[ -e once ] || { touch once; kill -9 "$(cat pid)"; }'}}
    assert flipbench("run", study_file(hooks=hooks, settings={"hook.knob": "1"}), "--out", "out").returncode == -9
    shutil.rmtree(tmp_path / "out")
    tuesday = flipbench("run", study_file(), "--out", "out", "--json")
    assert (tuesday.returncode, Engine().index.open_ids()) == (0, []), tuesday.stderr
    assert json.loads((tmp_path / "out" / "result.json").read_text())["id"] == json.loads(tuesday.stdout)["id"]


def test_of_a_delete_and_a_resume_at_one_instant_only_one_goes_ahead(study_file, monkeypatch):
    engine = Engine()
    world, earlier = engine.world(), engine.run(submit(engine, study_file(stop={"rounds": 1})))
    order = ResumeOrder(bundle=earlier.bundle, rounds=2)
    study, rows, *_ = request_resume(world, order)

    def resume_meanwhile():
        with pytest.raises(Conflict):
            engine.submit(study, also=rows)
        with pytest.raises(FlipbenchError, match="is being deleted"):
            request_resume(world, order)

    delete_study(world, earlier.id, earlier.bundle, resume_meanwhile, force=False)
    assert listed() == []

    # The other way round: the resume comes just after the deletion has looked for one.
    earlier = engine.run(submit(engine, study_file(stop={"rounds": 1})))
    study, rows, *_ = request_resume(world, ResumeOrder(bundle=earlier.bundle, rounds=2))
    waiting, write = [lambda: Engine().submit(study, also=rows)], engine.table.write
    monkeypatch.setattr(engine.table, "write", lambda *writes: (waiting and waiting.pop()(), write(*writes)))
    with pytest.raises(StillInUse, match="resumes"):
        delete_study(world, earlier.id, earlier.bundle, pytest.fail, force=False)


def test_a_study_that_was_resumed_is_deleted_only_with_its_successor(study_file):
    engine = Engine()
    earlier = engine.run(submit(engine, study_file(stop={"rounds": 1})))
    study, rows, *_ = request_resume(engine.world(), ResumeOrder(bundle=earlier.bundle, rounds=2))
    successor = engine.submit(study, also=rows)
    assert successor in run("delete", earlier.id).stderr
    assert engine.run(successor).status == "completed"
    assert f"flipbench delete {successor} {earlier.id}" in run("delete", earlier.id).stderr
    assert Path(earlier.bundle, "blocks").is_dir()
    assert (run("delete", earlier.id, successor).return_value, listed()) == (0, [])


@pytest.fixture(params=["killed", "not restored"])
def lost(request, tmp_path, home, study_file, flipbench):
    """The id of a study that left the file `value` changed, and whose index was then lost."""
    (tmp_path / "value").write_text("original")
    (tmp_path / "broken").touch()
    if request.param == "killed":
        command = 'printf "$FLIPBENCH_VALUE" > value; if [ -e broken ]; then kill -9 "$(cat pid)"; fi'
    else:
        command = '[ -e broken -a "$FLIPBENCH_VALUE" = original ] || printf "$FLIPBENCH_VALUE" > value'
    hooks = {"knob": {"get": "echo $PPID > pid; cat value", "set": command}}
    flipbench("run", study_file(hooks=hooks, settings={"hook.knob": "changed"}))
    for name in (tmp_path / "broken", *home.glob("state.sqlite*")):
        name.unlink()
    run("reindex")
    return listed()[0]


def test_a_setting_left_changed_outlasts_the_loss_of_the_index(lost, tmp_path):
    done = run("cleanup")
    assert (done.return_value, "hook.knob" in done.stdout, f"flipbench cleanup {lost}" in done.stdout) == (
        1,
        True,
        True,
    )
    assert (run("cleanup", lost, "--yes").return_value, (tmp_path / "value").read_text()) == (0, "original")
    run("reindex")
    assert (run("cleanup").return_value, run("delete", lost).return_value) == (0, 0)


def test_no_command_acts_on_a_reindexed_bundle_before_the_user_has_seen_what_it_does(lost, tmp_path, data):
    (tmp_path / "pid").unlink()
    files = list(data.rglob("*"))

    asked = CliRunner().invoke(cli, ["cleanup", lost])
    for command in (["list"], ["cleanup"], ["cancel", lost], ["delete", lost], ["delete", lost, "--force"]):
        CliRunner().invoke(cli, command)

    assert ((tmp_path / "pid").exists(), list(data.rglob("*"))) == (False, files)
    assert asked.exception.problems[0].place == "--yes"
    for words in ("get: echo $PPID", f"hook.knob on {data} back to original", f"flipbench-{lost} in {data}"):
        assert words in asked.stderr


@pytest.mark.parametrize("lost", ["killed"], indirect=True)
def test_agreeing_to_clean_a_bundle_up_is_not_agreeing_to_resume_it(lost):
    run("cleanup", lost, "--yes")
    assert CliRunner().invoke(cli, ["resume", lost]).exception.problems[0].place == "--yes"


class Killed(BaseException):
    pass


def test_an_ontap_setting_is_put_back_from_the_bundle_alone(home, data, monkeypatch):
    def kill_before_measuring(name, *rest):
        if name == "measure" and ontap.changes:
            raise Killed
        return run_step(name, *rest)

    (home / "secrets").mkdir(parents=True)
    (home / "secrets" / "ontap.json").touch(0o600)
    with OntapDouble() as ontap:
        ontap.folders["vol1"], before = data, ontap.configuration()
        (home / "secrets" / "ontap.json").write_text(ontap.secret())
        monkeypatch.setattr(loop, "run_step", kill_before_measuring)
        engine = Engine()
        study_id = engine.submit(study_of(BY_ADDRESS | {"path": str(data)}, {"ontap.read_ahead": "file_prefetch"}))
        with pytest.raises(Killed):
            engine.run(study_id)
        for path in home.glob("state.sqlite*"):
            path.unlink()
        run("reindex")
        assert ("ontap.read_ahead" in run("cleanup").stdout, ontap.configuration() == before) == (True, False)
        done = run("cleanup", study_id, "--yes")
        assert (done.return_value, ontap.configuration(), list(data.iterdir())) == (0, before, [])


def test_a_bundle_cannot_send_a_login_elsewhere_than_the_server_that_it_shows(home, data):
    (home / "secrets").mkdir(parents=True)
    (home / "secrets" / "ontap.json").touch(0o600)
    with OntapDouble() as ontap:
        ontap.folders["vol1"], engine = data, Engine()
        (home / "secrets" / "ontap.json").write_text(ontap.secret())
        study = study_of(BY_ADDRESS | {"path": str(data)}, {"ontap.read_ahead": "file_prefetch"})
        result = engine.run(engine.submit(study))
        path = Path(result.bundle, "inventory.json")
        inventory = json.loads(path.read_text())
        inventory["not_restored"] = {"0/ontap.read_ahead": new_finding("not-restored", "No.").model_dump()}
        inventory["targets"][0]["ontap"]["hosts"] = {"localhost": "127.0.0.1"}
        path.write_text(json.dumps(inventory))
        for path in home.glob("state.sqlite*"):
            path.unlink()
        run("reindex")

        refused = CliRunner().invoke(cli, ["cleanup", result.id, "--yes"])

    assert "other servers or secrets" in str(refused.exception)


def test_reindex_sees_that_a_bundle_has_since_completed(tmp_path):
    folder = bundle(tmp_path / "out", IDS[0])
    (folder / "result.json").rename(tmp_path / "result.json")
    run("reindex", folder)
    assert listed("--status", "failed") == [IDS[0]]
    (tmp_path / "result.json").rename(folder / "result.json")
    run("reindex", folder)
    assert (listed("--status", "failed"), listed("--status", "completed")) == ([], [IDS[0]])


def replace_with_folder(path):
    path.unlink()
    path.mkdir()


def drop_workloads(path):
    path.write_text(json.dumps(json.loads(path.read_text()) | {"workloads": [], "arms": []}))


@pytest.mark.parametrize("damage", [replace_with_folder, drop_workloads, lambda path: path.write_text("{")])
def test_a_damaged_bundle_stops_neither_reindex_nor_export(tmp_path, damage):
    folders = [bundle(tmp_path / "all" / study_id, study_id) for study_id in IDS]
    run("reindex", tmp_path / "all")
    damage(folders[1] / "result.json")
    for arguments in (folders, []):
        done = run("export", *arguments, "--format", "jsonl")
        assert (done.return_value, IDS[1] in done.stderr) == (1, True)
        assert {json.loads(line)["id"] for line in done.stdout.splitlines()} == {IDS[0], IDS[2]}
    damage(folders[1] / "plan.json")
    done = run("reindex", tmp_path / "all")
    assert (done.return_value, done.stdout) == (1, "Indexed 2 studies.\n")


def test_a_study_that_left_files_is_deleted_once_its_target_is_gone_or_by_force(study_file, data):
    engine = Engine()
    ids = [engine.run(submit(engine, study_file())).id for _ in range(2)]
    for study_id in ids:
        engine.index.note_files_left(study_id, True)
    assert (run("delete", ids[0]).return_value, run("delete", ids[0], "--force").return_value) == (1, 0)
    data.rmdir()
    assert (run("delete", ids[1]).return_value, engine.index.files_left_ids()) == (0, [])


def test_other_users_can_read_neither_the_home_nor_a_bundle(tmp_path, home, study_file, flipbench):
    (home / "bundles").mkdir(0o755, parents=True)
    (tmp_path / "out").mkdir(0o755)
    study_id = json.loads(flipbench("run", study_file(), "--out", "out", "--json", umask=0o022).stdout)["id"]
    flipbench("fetch", study_id, "--out", "copy", umask=0o022)
    paths = [home, home / "bundles", home / "state.sqlite", tmp_path / "copy", *(tmp_path / "out").rglob("*")]
    assert [path for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077] == []
