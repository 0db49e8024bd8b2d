"""A command that fills the target sooner than its free space is watched."""

import os
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Commands need Linux")


@pytest.mark.parametrize("command", ["touch full", "touch full; exit 1"])
def test_a_full_target_is_the_cause_however_the_command_ended(tmp_path, monkeypatch, command):
    from flipbench_runner.commands import shell

    def space(path):
        free = 0 if os.path.exists("full") else 1000
        return os.statvfs_result((4096, 4096, 1000, free, free, 0, 0, 0, 0, 255))

    def wait(self, is_done, limit_seconds):
        self._exit_codes[pids[0]] = os.waitstatus_to_exitcode(os.waitpid(pids[0], 0)[1])
        return is_done()

    pids, spawn = [], os.posix_spawn
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "statvfs", space)
    monkeypatch.setattr(os, "posix_spawn", lambda *given, **keys: pids.append(spawn(*given, **keys)) or pids[0])
    # The real wait takes over this process's signals and standard input.
    monkeypatch.setattr(shell.Shell, "wait", wait)
    monkeypatch.setattr(shell.signal, "signal", lambda *_: None)
    monkeypatch.setattr(shell.signal, "set_wakeup_fd", lambda *_, **__: None)

    with pytest.raises(shell.TrialFailed, match="no-space"):
        shell.Shell(dict(os.environ)).run(command, 60)
