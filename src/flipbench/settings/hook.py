"""`hook.NAME`: a setting that the user defines with two shell commands. Local studies only."""

import hashlib
import logging
import os
import re
import shlex
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

from flipbench.core.errors import FlipbenchError, Unresponsive
from flipbench.core.models import Value, text_of
from flipbench.core.plugins.setting import Setting
from flipbench.core.plugins.target import Target, TargetContext
from flipbench.core.state.leases import ANY_HOOK, HOOK_SET_PREFIX, HOOK_WORDS_PREFIX
from flipbench.core.study.clients import Clients
from flipbench.core.study.model import Hook
from flipbench.settings import hook_process

# Linux allows one variable 128 KiB, with its name and a closing NUL.
_MAX_VALUE_BYTES = 128 * 1024 - len("FLIPBENCH_VALUE=") - 1
_ORPHAN_POLL_SECONDS = 0.25
# While someone is waiting, `get` has five times what it took before the study, but at least this long.
_SHORT_TIMEOUT_SECONDS = 5
_SHORT_TIMEOUT_FACTOR = 5
_QUOTING = re.compile(r"""['"\\{}\s]""")


class HookSetting(Setting):
    order = 100

    def __init__(self, name: str, hook: Hook) -> None:
        self.name = f"hook.{name}"
        self.changes_storage = bool(hook.changes_storage)
        self._hook = hook

    def parse(self, value: Value) -> str:
        text = text_of(value).strip()
        if fault := _why_not_passable(text.encode(errors="surrogatepass")):
            raise ValueError(f"This {fault}, so `set` cannot be given it. Use a short name, and let `set` look it up.")
        return text

    def applies_to(self, target: Target) -> bool:
        return True

    def check(self, target: Target, clients: Clients | None, value: Value) -> None:
        if clients:
            raise ValueError("Hooks run only in local studies. Remove the hook, or `clients`.")

    def leases(self) -> list[str]:
        """Returns a lease on all hooks, and the narrower ones that a study keeps if it cannot be restored.

        Two studies that flip one thing would record each other's values as originals, and nothing in two commands
        shows that they flip different things.
        """
        words = [_QUOTING.sub("", command) for command in (self._hook.get, self._hook.set)]
        return [ANY_HOOK, HOOK_SET_PREFIX + _digest(self._hook.set), *(HOOK_WORDS_PREFIX + _digest(w) for w in words)]

    def busy(self, access: TargetContext) -> float:
        """Waits for a `set` that a killed process left running, which would otherwise undo the restore."""
        lock_path = _lock_path(access)
        if not hook_process.is_running(lock_path):
            lock_path.unlink(missing_ok=True)
            return 0
        try:
            hook_process.end_if_overdue(lock_path)
        except TimeoutError:
            raise Unresponsive(_still_running(lock_path)) from None
        _say_waiting(access.study)
        return _ORPHAN_POLL_SECONDS

    def read(self, access: TargetContext) -> str:
        return _as_value(self._get(access, access.world.services.in_a_hurry))

    def read_original(self, access: TargetContext) -> str:
        started = time.monotonic()
        output = self._get(access, access.world.services.in_a_hurry).strip()
        if fault := _why_not_passable(output):
            raise FlipbenchError(
                f"What the `get` command of {self.name} prints {fault}, so it could not be put back exactly. "
                "Nothing was changed. Have `get` print a short name or an encoded form that `set` understands."
            )
        access.facts.read_seconds[self.name] = time.monotonic() - started
        access.save()
        return _as_value(output)

    def is_restored(self, access: TargetContext, original: Value) -> bool:
        """Whether `get` shows the original value. A `get` that fails counts as not restored.

        A `get` may fail or hang because of the very value that `set` is about to replace.
        """
        try:
            return _as_value(self._get(access, lambda: True)) == original
        except FlipbenchError:
            return False

    def apply(self, access: TargetContext, value: Value) -> float:
        # The same bytes that `get` printed, whatever the locale.
        variables = {"FLIPBENCH_VALUE": os.fsdecode(text_of(value).encode())}
        try:
            finished = hook_process.run(self._hook.set, self._folder(), variables, lock_path=_lock_path(access))
        except TimeoutError:
            raise Unresponsive(f"The `set` command of {self.name} ran for over 10 minutes. Make it finish.") from None
        self._check_exit("set", finished)
        return 0

    def manual_fix(self, access: TargetContext, value: Value) -> str:
        command = f"FLIPBENCH_VALUE={shlex.quote(text_of(value))} sh -c {shlex.quote(self._hook.set)}"
        return f"cd {shlex.quote(self._hook.cwd)} && {command}" if self._hook.cwd else command

    def _get(self, access: TargetContext, in_a_hurry: Callable[[], bool]) -> bytes:
        """Returns what `get` prints. It changes nothing, so it can be cut short."""
        if hook_process.is_running(lock_path := _lock_path(access)):
            raise Unresponsive(_still_running(lock_path))
        usual_seconds = access.facts.read_seconds.get(self.name, 0)
        short_seconds = max(_SHORT_TIMEOUT_SECONDS, _SHORT_TIMEOUT_FACTOR * usual_seconds)
        started = time.monotonic()
        try:
            finished = hook_process.run(
                self._hook.get, self._folder(), {}, give_up=lambda seconds: seconds > short_seconds and in_a_hurry()
            )
        except TimeoutError:
            seconds = time.monotonic() - started
            if seconds > hook_process.TIMEOUT_SECONDS:
                raise Unresponsive(
                    f"The `get` command of {self.name} ran for over 10 minutes. Make it finish."
                ) from None
            message = f"The `get` command of {self.name} had not finished after {seconds:.0f} s."
            raise Unresponsive(f"{message} Make it finish, or run `flipbench cleanup`, which waits longer.") from None
        self._check_exit("get", finished)
        return finished.output

    def _folder(self) -> str | None:
        """Returns where the commands run. Anywhere else, their relative paths would name other files."""
        if self._hook.cwd and not os.path.isdir(self._hook.cwd):
            raise FlipbenchError(
                f"The commands of {self.name} run in {self._hook.cwd}, which has gone, so they were not run. "
                "Give the folder its name back, or link that path to where it is; if they use nothing in it, "
                "create it empty."
            )
        return self._hook.cwd

    def _check_exit(self, which: str, finished: hook_process.Finished) -> None:
        if finished.code:
            said = finished.errors[-500:].decode(errors="replace").strip()
            raise FlipbenchError(
                f"The `{which}` command of {self.name} exited with code {finished.code}"
                f"{f' ({said})' if said else ''}. Run it by hand, and fix it."
            )


def _as_value(output: bytes) -> str:
    return output.decode(errors="replace").strip()


def _why_not_passable(value: bytes) -> str | None:
    """Returns why a value cannot be stored as text and handed to `set` in a variable, or None if it can."""
    if len(value) > _MAX_VALUE_BYTES:
        return f"has {len(value):,} bytes, and a variable holds {_MAX_VALUE_BYTES:,}"
    if b"\0" in value:
        return "has a NUL byte"
    try:
        value.decode()
    except UnicodeDecodeError:
        return "is not UTF-8 text"
    return None


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _lock_path(access: TargetContext) -> Path:
    """Returns the lock file that makes a study run one `set` command at a time."""
    folder = access.world.services.lock_folder
    assert folder, "hooks run only in local studies"
    return Path(folder, f"{access.study}.hook")


def _still_running(lock_path: Path) -> str:
    return f"An earlier `set` command is still running, in process group {lock_path.read_text()}. End it."


@cache
def _say_waiting(study: str) -> None:
    """Says so once, since a command that was not about this study would otherwise seem to hang."""
    logging.getLogger("flipbench").warning("Waiting for a `set` command of study %s that is still running.", study)
