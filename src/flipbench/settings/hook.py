"""`hook.NAME`: a setting that the user defines with two shell commands. Local studies only."""

import contextlib
import hashlib
import os
import shlex
import signal
import subprocess
import tempfile

from flipbench.core.errors import FlipbenchError
from flipbench.core.models import Value, text_of
from flipbench.core.plugins.setting import Setting
from flipbench.core.plugins.target import Target, TargetContext
from flipbench.core.study.clients import Clients
from flipbench.core.study.model import Hook

_TIMEOUT_SECONDS = 600
_KILL_SECONDS = 5


class HookSetting(Setting):
    order = 100

    def __init__(self, name: str, hook: Hook) -> None:
        self.name = f"hook.{name}"
        self._hook = hook

    def parse(self, value: Value) -> str:
        return text_of(value).strip()

    def applies_to(self, target: Target) -> bool:
        return True

    def check(self, target: Target, clients: Clients | None, value: Value) -> None:
        if clients:
            raise ValueError("Hooks run only in local studies. Remove the hook, or `clients`.")

    def leases(self) -> list[str]:
        """Two studies that flip one thing would record each other's values as originals."""
        return [f"hook:{hashlib.sha256(self._hook.set.encode()).hexdigest()[:16]}"]

    def read(self, access: TargetContext) -> str:
        return self._run("get", self._hook.get, {})

    def apply(self, access: TargetContext, value: Value) -> float:
        self._run("set", self._hook.set, {"FLIPBENCH_VALUE": text_of(value)})
        return 0

    def manual_fix(self, access: TargetContext, value: Value) -> str:
        command = f"FLIPBENCH_VALUE={shlex.quote(text_of(value))} sh -c {shlex.quote(self._hook.set)}"
        return f"cd {shlex.quote(self._hook.cwd)} && {command}" if self._hook.cwd else command

    def _run(self, which: str, command: str, variables: dict[str, str]) -> str:
        # Files, not pipes: a hook may start a server that keeps its output open.
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            cwd = self._hook.cwd if self._hook.cwd and os.path.isdir(self._hook.cwd) else None
            process = subprocess.Popen(
                command,
                shell=True,
                cwd=cwd,
                env=os.environ | variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                # In its own session, Ctrl-C cannot cut a change in half.
                start_new_session=True,
            )
            try:
                code = _wait(process)
            except TimeoutError:
                message = f"The `{which}` command of {self.name} ran for over 10 minutes. Make it finish."
                raise FlipbenchError(message) from None
            output.seek(0)
            errors.seek(0)
            if code:
                said = errors.read()[-500:].decode(errors="replace").strip()
                raise FlipbenchError(
                    f"The `{which}` command of {self.name} exited with code {code}"
                    f"{f' ({said})' if said else ''}. Run it by hand, and fix it."
                )
            return output.read().decode(errors="replace").strip()


def _wait(process: subprocess.Popen[bytes]) -> int:
    try:
        return process.wait(_TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        # A command that is stuck on a hung mount may outlast even that.
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_KILL_SECONDS)
        raise TimeoutError from None
