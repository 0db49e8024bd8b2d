"""Hooks on a bad day: a killed process, a folder that has moved, a `get` that fails, and values that do not fit."""

import hashlib
import json
import os
import subprocess
import sys
import time

import pytest

from flipbench.core.errors import BadInput
from flipbench.core.state.leases import Leases
from flipbench.core.study.model import Study
from flipbench.loading.study_file import load_study
from flipbench.settings import hook, hook_process
from flipbench.workflow.engines.local import loop
from flipbench.workflow.engines.local.engine import Engine
from flipbench.workflow.steps.registry import run_step
from tests.workflow.engines.local.test_endings import alive, until

SET = 'printf %s "$FLIPBENCH_VALUE" > value'
# It hangs unless the value is the original, and counts how often it did.
HANGING_GET = "grep -qx original value || { echo >> hung; sleep 600; }; cat value"


class Killed(BaseException):
    pass


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr("flipbench.workflow.steps.report.render_html", lambda *_: "")
    monkeypatch.setattr(hook, "_SHORT_TIMEOUT_SECONDS", 1.5)


@pytest.fixture
def value(tmp_path):
    (tmp_path / "value").write_text("original")
    return tmp_path / "value"


@pytest.fixture
def hooked(study_file, value):
    """Writes a study of one round, whose one arm sets the hook to `changed`."""

    def write(get="cat value", set=SET, cwd=None, **keys):
        hooks = {"mode": {"get": get, "set": set, "cwd": cwd}}
        arms = [{"name": "a", "settings": {"hook.mode": "changed"}}]
        return study_file(**{"hooks": hooks, "arms": arms, "stop": {"rounds": 1}} | keys)

    return write


@pytest.fixture
def run(monkeypatch):
    """Runs a study, or dies before one of its steps. Returns its record."""

    def run(study, killed_before=None):
        def step(name, context, cause):
            if name == killed_before:
                raise Killed
            return run_step(name, context, cause)

        engine = Engine()
        if isinstance(study, Study):
            study_id = engine.submit(study)
        else:
            with load_study(study) as loaded:
                study_id = engine.submit(loaded)
        with monkeypatch.context() as patch:
            patch.setattr(loop, "run_step", step)
            if killed_before:
                with pytest.raises(Killed):
                    engine.run(study_id)
            else:
                engine.run(study_id)
        return engine.index.get(study_id)

    return run


@pytest.fixture
def orphan(hooked, tmp_path):
    """A `set` that waits for the file `go`, and whose study was killed meanwhile. Yields its process group."""
    slow = f'[ "$FLIPBENCH_VALUE" = original ] || {{ echo $$ > pid; until [ -e go ]; do sleep 0.05; done; }}; {SET}'
    process = subprocess.Popen([sys.executable, "-m", "flipbench", "run", hooked(set=slow)], stderr=subprocess.DEVNULL)
    try:
        group = int(until(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text()))
    finally:
        process.kill()
        process.wait()
    yield group
    (tmp_path / "go").touch()


def test_cleanup_waits_for_a_set_that_outlived_its_study_and_then_restores(orphan, value, tmp_path, home):
    command = [sys.executable, "-m", "flipbench", "cleanup"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as cleanup:
        said = cleanup.stderr.readline()
        (tmp_path / "go").touch()
        assert "is cleaned up" in cleanup.communicate()[0]
    until(lambda: not alive(orphan))
    assert (value.read_text(), "Waiting for a `set`" in said, list(home.glob("locks/*"))) == ("original", True, [])


def test_a_set_that_outlived_its_study_is_ended_after_its_ten_minutes(orphan, value, home):
    (lock,) = home.glob("locks/*.hook")
    os.utime(lock, (0, time.time() - 601))
    (record,) = Engine().recover()
    assert (record.closed, alive(orphan), value.read_text()) == (True, False, "original")


def test_a_server_that_set_leaves_running_is_not_waited_for(hooked, run, value, tmp_path):
    record = run(hooked(set=f"{SET}; (until [ -e go ]; do sleep 0.05; done) &"))
    (tmp_path / "go").touch()
    assert (record.status, value.read_text()) == ("completed", "original")


def test_hooks_do_not_run_elsewhere_when_their_folder_is_renamed(hooked, run, value, tmp_path, flipbench):
    folder, moved = tmp_path / "project", tmp_path / "renamed"
    folder.mkdir()
    value.rename(folder / "value")
    value.write_text("unrelated")
    run(hooked(cwd=str(folder)), killed_before="measure")
    folder.rename(moved)

    done = flipbench("cleanup")

    assert (done.returncode, value.read_text(), f"{folder}, which has gone" in done.stdout) == (1, "unrelated", True)
    folder.symlink_to(moved)
    assert (flipbench("cleanup").returncode, (moved / "value").read_text()) == (0, "original")


def test_hooks_of_a_study_without_a_file_are_put_back_where_they_began(hooked, run, value, tmp_path, monkeypatch):
    study = Study.parse(json.loads(hooked().read_text()))
    monkeypatch.chdir(tmp_path)
    run(study, killed_before="measure")
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    Engine().recover()
    assert (value.read_text(), os.listdir()) == ("original", [])


def test_set_is_run_although_get_fails_under_the_changed_value(hooked, run, value):
    record = run(hooked(get="grep -x original value"))
    assert (value.read_text(), record.closed, "exited with code 1" in record.cause) == ("original", True, True)


def test_ctrl_c_ends_a_get_that_hangs_and_restores(hooked, run, value):
    get = f"grep -qx original value || kill -INT {os.getpid()}; {HANGING_GET}"
    record = run(hooked(get=get))
    assert (record.status, record.closed, value.read_text()) == ("cancelled", True, "original")


def test_another_command_restores_past_a_get_that_hangs(hooked, run, value, tmp_path):
    run(hooked(get=HANGING_GET), killed_before="measure")
    (record,) = Engine().recover()
    assert (record.closed, value.read_text(), (tmp_path / "hung").read_text()) == (True, "original", "\n")


def test_a_get_that_is_slow_for_good_is_cut_short_by_list_and_waited_for_by_cleanup(hooked, run, value, tmp_path):
    run(hooked(get="[ ! -e slow ] || { echo >> slow; sleep $(cat seconds); }; cat value"), killed_before="measure")
    (tmp_path / "slow").touch()
    (tmp_path / "seconds").write_text("600")

    (record,) = Engine().recover()

    assert (record.stuck, value.read_text(), (tmp_path / "slow").read_text()) == (True, "original", "\n\n")
    (tmp_path / "seconds").write_text("2")
    assert Engine().recover(patient=True)[0].closed


def test_a_command_that_never_ends_is_killed_with_its_children(tmp_path, monkeypatch):
    monkeypatch.setattr(hook_process, "TIMEOUT_SECONDS", 1)
    with pytest.raises(TimeoutError):
        hook_process.run("sleep 600 & echo $! > pid; wait", str(tmp_path), {}, lock_path=tmp_path / "lock")
    until(lambda: not alive(int((tmp_path / "pid").read_text())))


@pytest.mark.parametrize(
    ("original", "said"),
    [(b"x" * 168_000, "168,000 bytes"), (b"a\0b", "NUL"), ("café".encode("latin-1"), "not UTF-8")],
    ids=["long", "nul", "latin-1"],
)
def test_an_original_that_could_not_be_put_back_is_refused_before_any_change(hooked, run, value, original, said):
    value.write_bytes(original)
    record = run(hooked())
    assert (value.read_bytes(), record.closed, said in record.cause) == (original, True, True)


@pytest.mark.parametrize("original", [b"x" * 131_055, "café\n'$x' \\ 日本".encode()], ids=["longest", "awkward"])
def test_any_other_original_is_put_back_exactly(hooked, run, value, original):
    value.write_bytes(original)
    assert (run(hooked()).status, value.read_bytes()) == ("completed", original)


def test_a_value_that_set_could_not_be_given_is_refused_with_its_place(hooked, run):
    with pytest.raises(BadInput, match=r"hook\.mode.*NUL"):
        run(hooked(arms=[{"name": "a", "settings": {"hook.mode": "a\0b"}}]))


@pytest.fixture
def blocker_of(hooked, tmp_path):
    """Returns the study that another, with these commands and a folder of its own, would queue behind."""

    def blocker_of(get, set):
        keys = hook.HookSetting("other", hook.Hook(get=get, set=set)).leases()
        leases = Leases(Engine().table)
        blocker = leases.take("second", [*keys, f"directory:{tmp_path}/other"])
        leases.release("second")
        return blocker

    return blocker_of


def test_a_study_with_hooks_waits_for_any_other_however_their_commands_are_written(hooked, run, blocker_of):
    first = run(hooked(), killed_before="measure")
    assert blocker_of("head ./value", 'echo "${FLIPBENCH_VALUE}" | tee ./value') == first.id


def test_a_study_that_cannot_be_restored_shuts_out_only_the_same_commands(hooked, run, blocker_of, tmp_path):
    setting = f"test ! -e broken && {SET} && touch broken"
    stuck = run(hooked(set=setting))
    assert stuck.stuck
    assert (
        blocker_of("true", setting.replace("> value", ">'value'").replace('"$FLIPBENCH_VALUE"', "${FLIPBENCH_VALUE}"))
        == stuck.id
    )
    assert blocker_of('cat "value"', "another way to set it") == stuck.id
    assert blocker_of("cat other", "touch other") is None


def test_a_lease_that_names_a_hook_only_by_its_exact_command_is_honoured(blocker_of):
    Leases(Engine().table).take("earlier", [f"hook:{hashlib.sha256(SET.encode()).hexdigest()[:16]}"])
    assert blocker_of("cat value", SET) == blocker_of("cat value", SET.replace("value", "'value'")) == "earlier"
