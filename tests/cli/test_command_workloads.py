"""Studies of real shell commands, from the study file to the report."""

import csv
import io
import json
import os
import shutil
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import pytest
from click.testing import CliRunner

from flipbench.cli.main import cli
from flipbench.core.formats.results import Result
from flipbench.library import run_study
from flipbench.results.bundle.bundles import open_bundle
from flipbench.results.history.conditions import describe_command
from flipbench.results.history.entries import entry_of
from flipbench.results.history.lines import History
from flipbench.results.history.trend import trend_card
from flipbench.results.report.sentences import headline
from flipbench.results.report.spreadsheet import summary_csv
from flipbench.results.report.tidy import tidy_rows

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Commands need Linux")
ARMS = [{"name": "a", "env": {"N": 100}}, {"name": "b", "env": {"N": 200}}]


def workload(command, **keys):
    return [{"name": "w", "command": command, "pause": "0s"} | keys]


def is_running(pid_file):
    try:
        return Path(f"/proc/{pid_file.read_text().strip()}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def wait_for(condition):
    until = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < until
        time.sleep(0.02)


@pytest.mark.parametrize(("better", "verdict"), [("higher", "better"), ("lower", "worse")])
def test_a_figure_is_judged_in_its_own_direction_and_unit(study_file, data, better, verdict):
    figure = {"pattern": r"rate = (\S+)", "better": better, "unit": "tps"}
    command = 'touch used; echo "rate = 1.0"; echo "rate = $N.00" >&2'
    expect = {"figure": ">= 150"}

    result = run_study(study_file(arms=ARMS, workloads=workload(command, figure=figure, expect=expect)))

    (comparison,) = result.comparisons
    assert (comparison.metric, comparison.verdict, comparison.change) == ("figure", verdict, pytest.approx(1))
    assert [m.expectations[0].verdict for m in result.measurements] == ["missed", "met"]
    assert "200 tps against 100 tps" in " ".join(headline(result))
    assert {(row["unit"], round(row["value"])) for row in tidy_rows(result) if row["metric"] == "figure"} == {
        ("tps", 100),
        ("tps", 200),
    }
    bundle = open_bundle(Path(result.bundle))
    evidence = bundle.evidence()
    rows = csv.DictReader(io.StringIO(summary_csv(result, evidence)))
    assert {row["metric"] for row in rows} == {"figure", "command_seconds"}
    assert {level.higher_is_better for level in entry_of(result, evidence.plan).levels} == {better == "higher"}
    assert os.listdir(data) == []
    chart = CliRunner().invoke(cli, ["history", "test", "--json"]).stdout
    card = trend_card("w", History.model_validate_json(chart).lines[0])
    assert "100 tps" in str(card.chart.ticks)
    page = Path(result.bundle, "report.html").read_text(encoding="utf-8")
    assert [words for words in ("Change in the other metrics", "when their work is done") if words in page] == []


def test_compare_names_every_side_that_has_a_finding(study_file):
    bundles = [run_study(study_file(arms=["only"], workloads=workload("touch used"))).bundle for _ in "ab"]

    done = CliRunner().invoke(cli, ["compare", f"a={bundles[0]}", f"b={bundles[1]}", "--json"])

    (comparison,) = Result.model_validate_json(done.stdout).comparisons
    assert next(f.message for f in comparison.findings if f.code == "short-run").startswith("In 'a' and 'b': ")


def test_prepare_is_not_timed_and_each_trial_has_a_new_folder(study_file, tmp_path):
    prepare = 'test -z "$(ls -A)"; cp "$FLIPBENCH_STUDY_DIR/input" .; mkdir locked; touch locked/x; chmod 500 locked'
    (tmp_path / "input").write_text("x")
    keys = workload("cp input output", prepare=f"{prepare}; sleep 0.4")

    result = run_study(study_file(arms=["only"], workloads=keys))

    (measurement,) = result.measurements
    assert (measurement.trials, measurement.failed_trials) == (2, 0)
    assert measurement.command.run_seconds < measurement.command.trial_seconds - 0.4
    assert measurement.value >= measurement.command.run_seconds / 2
    assert headline(result)[0].startswith("'w' took ")


def test_the_time_includes_write_back_unless_flush_is_false(study_file):
    command = "head -c 4M /dev/zero > file"
    workloads = [*workload(command), *workload(command, name="unflushed", flush=False)]

    result = run_study(study_file(arms=["only"], workloads=workloads, stop={"rounds": 1}))

    flushed, unflushed = result.measurements
    assert flushed.value == pytest.approx(flushed.command.run_seconds + flushed.command.flush_seconds)
    assert unflushed.value == pytest.approx(unflushed.command.run_seconds)
    assert flushed.command.written_bytes is None or flushed.command.written_bytes >= 4 * 2**20


def test_prepared_files_start_out_of_the_cache_and_no_other_file_is_evicted(study_file, tmp_path):
    (tmp_path / "mine").write_bytes(bytes(2**20))
    cached = "$(($(fincore -nbo RES {}) + 1))"
    workloads = [
        {
            "name": name,
            "prepare": 'head -c 16M /dev/zero > own; ln "$FLIPBENCH_STUDY_DIR/mine" linked; cat linked > /dev/null',
            "command": f"echo {cached.format(name)}",
            "figure": {"pattern": r"(\d+)", "better": "lower"},
        }
        for name in ("own", "linked")
    ]

    result = run_study(study_file(arms=["only"], workloads=workloads, stop={"rounds": 1}))

    if result.arms[0].environment["filesystem"] == "tmpfs":
        pytest.skip("The temporary folder is in memory")
    assert [round(m.value) - 1 for m in result.measurements] == [0, 2**20]


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"command": "echo one; echo 'no such table' >&2; exit 3"}, "code 3. Its output ends: “one no such table”"),
        ({"command": "false\ntrue"}, "The command exited with code 1."),
        ({"command": "true", "prepare": "kill -9 $$"}, "`prepare` was ended by signal 9."),
        ({"command": "sleep 60", "time_limit": "100ms"}, "time limit of 100ms"),
        ({"command": "sleep 60 &"}, "not all its work was timed"),
        ({"command": "echo done", "figure": {"pattern": r"(\d+)", "better": "lower"}}, "matches nothing"),
    ],
)
def test_a_failed_command_is_a_failed_trial(study_file, data, keys, said):
    result = run_study(study_file(arms=["only"], workloads=workload(**keys), stop={"rounds": 1}))

    (measurement,) = result.measurements
    assert (measurement.trials, measurement.failed_trials, result.gate) == (0, 1, "fail")
    assert said in next(finding.message for finding in measurement.findings if finding.code == "command-failed")
    assert os.listdir(data) == []


def test_a_link_in_place_of_the_folder_leaves_what_it_points_to_alone(study_file, data, tmp_path):
    (mine := tmp_path / "mine").mkdir()
    (mine / "file").touch()
    before = mine.stat().st_mtime_ns
    keys = workload("true", prepare='cd ..; rm -r command; ln -s "$FLIPBENCH_STUDY_DIR/mine" command')

    run_study(study_file(arms=["only"], workloads=keys, stop={"rounds": 1}))

    assert (os.listdir(mine), mine.stat().st_mtime_ns, os.listdir(data)) == (["file"], before, [])


def test_background_work_is_timed_and_a_server_from_prepare_lasts_for_the_trial(study_file, tmp_path):
    prepare = 'setsid env -i sleep 600 & echo $! > "$FLIPBENCH_STUDY_DIR/pid"'
    command = 'kill -0 "$(cat "$FLIPBENCH_STUDY_DIR/pid")"; (sleep 0.3; touch late) &'

    result = run_study(study_file(arms=["only"], workloads=workload(command, prepare=prepare), stop={"rounds": 1}))

    assert result.measurements[0].value >= 0.3
    assert not is_running(tmp_path / "pid")


def test_a_command_that_never_touches_the_target_does_not_compare_storage(study_file):
    # Linux counts no I/O for memory, so no other program's can be taken for the command's.
    folders = [f"/dev/shm/flipbench-test-{os.getpid()}-{name}" for name in "ab"]
    try:
        for folder in folders:
            os.mkdir(folder)
        arms = [{"name": folder[-1], "target": {"path": folder}} for folder in folders]
        figure = {"pattern": r"(\S+)", "better": "higher"}
        result = run_study(study_file(arms=arms, workloads=workload("echo 100.000", figure=figure)))
    finally:
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)

    assert (result.comparisons[0].verdict, result.comparisons[0].reason) == ("undecided", "target-untouched")
    assert "never touched the target" in " ".join(headline(result))


@pytest.mark.slow
@pytest.mark.parametrize("how", ["cancel", "kill", "kill with its supervisor"])
def test_no_process_or_file_outlasts_a_study_that_is_ended(flipbench, study_file, data, tmp_path, how):
    prepare = 'setsid env -i sleep 600 & echo $! > "$FLIPBENCH_STUDY_DIR/server"'
    command = 'touch file; cd "$FLIPBENCH_STUDY_DIR"; echo $PPID > supervisor; (setsid sleep 600 & echo $! > child); '
    study = study_file(workloads=workload(f"{command} touch started; sleep 600", prepare=prepare))
    running = subprocess.Popen([sys.executable, "-m", "flipbench", "run", study], stderr=subprocess.DEVNULL)
    wait_for((tmp_path / "started").exists)

    if how == "kill with its supervisor":
        os.kill(running.pid, signal.SIGSTOP)
        os.kill(int((tmp_path / "supervisor").read_text()), signal.SIGKILL)
    running.send_signal(signal.SIGINT if how == "cancel" else signal.SIGKILL)
    running.wait()
    if how == "kill":
        wait_for(lambda: not is_running(tmp_path / "supervisor"))
        assert not is_running(tmp_path / "server")
    if how != "cancel":
        flipbench("list")

    assert [name for name in ("server", "child", "supervisor") if is_running(tmp_path / name)] == []
    assert os.listdir(data) == []


def test_redacted_reports_hide_commands_their_output_and_variables(study_file):
    arms = [{"name": name, "env": {"TOKEN": f"hunter2{name}"}} for name in "ab"]
    figure = {"pattern": r"hunter2(\d)", "better": "lower"}
    keys = workload('echo "$TOKEN" hunter2; exit 1', prepare="true hunter2", figure=figure)
    result = run_study(study_file(arms=arms, workloads=keys, stop={"rounds": 1}))

    def report(*flags):
        return CliRunner().invoke(cli, ["report", result.id, "--output", "-", *flags]).stdout

    assert "hunter2" in report("--format", "json")
    for name in ("html", "json", "csv", "junit"):
        assert "failed" in (text := report("--format", name, "--redact"))
        assert "hunter2" not in text, name


def test_a_support_archive_hides_commands_their_output_and_variables(study_file, tmp_path):
    arms = [{"name": name, "env": {"TOKEN": f"hunter2{name}"}} for name in "ab"]
    figure = {"pattern": r"hunter2(\d)", "better": "lower"}
    keys = workload("""echo '{"key": "hunter2"}'""", prepare="true hunter2", figure=figure)
    result = run_study(study_file(arms=arms, workloads=keys, stop={"rounds": 1}))

    CliRunner().invoke(cli, ["support", result.id, "--output", str(tmp_path / "support.zip")])

    with zipfile.ZipFile(tmp_path / "support.zip") as archive:
        assert [name for name in archive.namelist() if b"hunter2" in archive.read(name)] == []


def test_no_output_has_a_hash_against_which_a_password_could_be_guessed(study_file, tmp_path):
    def run(*arguments):
        return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False).stdout

    keys, results, hashes = workload("touch used"), [], set()
    for pin in ("1234", "1234", "9999"):
        results.append(run_study(study_file(arms=[{"name": "a", "env": {"PIN": pin}}], workloads=keys)))
        plan = open_bundle(Path(results[-1].bundle)).evidence().plan
        described, entry = describe_command(plan, "w", "a"), entry_of(results[-1], plan)
        hashes |= {described["command"], described["env.PIN"], entry.levels[0].key.work, entry.conditions.whole}
    sides = [f"{name}={result.bundle}" for name, result in zip("abc", results, strict=True)]
    run("support", results[0].id, "--output", tmp_path / "support.zip")
    with zipfile.ZipFile(tmp_path / "support.zip") as archive:
        shared = {name: archive.read(name).decode() for name in archive.namelist()}
    shared["history"] = run("history", "test", "--json", "--chart", tmp_path / "chart.html")
    shared["chart"] = (tmp_path / "chart.html").read_text()
    shared["compare"] = run("compare", *sides, "--json")
    shared["report"] = run("report", results[0].id, "--redact")

    assert [name for name, text in shared.items() if any(each in text for each in hashes)] == []
    new, old = History.model_validate_json(shared["history"]).lines
    assert (len(new.points), len(old.points), old.changed, new.work != old.work) == (1, 2, ["env.PIN edited"], True)
    assert run("history", "test", "--json") == shared["history"]
    comparisons = Result.model_validate_json(shared["compare"]).comparisons
    assert [each.reason == "options-differ" for each in comparisons] == [False, True]


@pytest.mark.parametrize("option", [{"exec_prerun": "touch ran"}, {"bs": "4k\nexec_prerun=touch ran"}])
def test_a_bundle_whose_jobs_were_given_a_command_is_not_resumed(study_file, tmp_path, option):
    run_study(study_file(stop={"rounds": 1}), out=tmp_path / "bundle")
    plan = json.loads((tmp_path / "bundle/plan.json").read_text())
    plan["workloads"][0]["cells"][0]["jobs"][0] |= option
    (tmp_path / "bundle/plan.json").write_text(json.dumps(plan))

    refused = CliRunner().invoke(cli, ["resume", str(tmp_path / "bundle"), "--rounds", "1"])

    assert f"{next(iter(option))!r}, that no study file could have" in str(refused.exception)


@pytest.mark.parametrize("keys", [{"data": {"exec_prerun": "touch ran"}}, {"name": "../../outside"}])
def test_a_bundle_whose_files_were_given_a_command_or_a_path_is_not_resumed(study_file, tmp_path, keys):
    run_study(study_file(stop={"rounds": 1}), out=tmp_path / "bundle")
    plan = json.loads((tmp_path / "bundle/plan.json").read_text())
    plan["file_sets"][0]["pools"][0] |= keys
    (tmp_path / "bundle/plan.json").write_text(json.dumps(plan))

    refused = CliRunner().invoke(cli, ["resume", str(tmp_path / "bundle"), "--rounds", "1"])

    assert "that no study file could have" in str(refused.exception)


def test_resuming_a_bundle_from_elsewhere_shows_its_commands_and_asks(study_file, tmp_path):
    keys = workload('touch used "$FLIPBENCH_STUDY_DIR/ran"')
    result = run_study(study_file(arms=ARMS, workloads=keys, stop={"rounds": 1}), out=tmp_path / "bundle")
    (tmp_path / "ran").unlink()
    elsewhere = {"FLIPBENCH_HOME": str(tmp_path / "other-home")}
    edited = shutil.copytree(tmp_path / "bundle", tmp_path / "edited")
    (edited / "plan.json").write_text((edited / "plan.json").read_text().replace("touch used", "touch other"))

    for bundle, env in ((result.bundle, elsewhere), (edited, None)):
        asked = CliRunner().invoke(cli, ["resume", str(bundle), "--rounds", "1"], env=env)
        assert "command: touch" in asked.stderr
        assert "N=200" in asked.stderr
        assert asked.exception.problems[0].place == "--yes"
        assert not (tmp_path / "ran").exists()

    for flags, env in ((["--yes"], elsewhere), ([], None)):
        done = CliRunner().invoke(cli, ["resume", result.bundle, "--rounds", "1", "--json", *flags], env=env)
        assert Result.model_validate(json.loads(done.stdout)).comparisons[0].rounds > 1
