"""Calls a function in one of this package's scripts. What users wrote reaches it as data, never as script."""

from __future__ import annotations

import base64
import json
import os
import pkgutil
import subprocess
from pathlib import Path

from flipbench_runner import Json, RunnerError

_TIMEOUT_SECONDS = 600
_REPLY = b"reply:"


class ScriptFailed(RunnerError):
    """Raised when a PowerShell script fails. `code` is the Windows error number, or 0."""

    def __init__(self, message: str, code: int = 0) -> None:
        super().__init__(message)
        self.code = code


def call(work: Path, script: str, function: str, request: Json, password: str = "") -> Json:
    """Calls a function of one of the runner's PowerShell scripts, and returns its result.

    The password has a line of its own, so that it passes through no cmdlet, whose arguments may be logged.
    """
    # PowerShell cannot read inside the zip that the runner is in.
    file = work / f"{script}.ps1"
    file.write_bytes(_source(script) + _source("serve"))
    system = Path(os.environ.get("SYSTEMROOT", r"C:\Windows"), "System32")
    program = system / "WindowsPowerShell" / "v1.0" / "powershell.exe"
    options = ["-NoProfile", "-NonInteractive", "-InputFormat", "None", "-ExecutionPolicy", "Bypass"]
    lines = [
        json.dumps({"function": function, "arguments": request}).encode(),
        base64.b64encode(password.encode("utf-16-le", "surrogatepass")),
    ]
    try:
        done = subprocess.run(
            [str(program), *options, "-File", str(file)],
            input=b"".join(line + b"\n" for line in lines),
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise ScriptFailed(f"{function} took over {_TIMEOUT_SECONDS} s") from None
    except OSError as error:
        raise ScriptFailed(f"{program} would not start: {error.strerror}") from None
    replies = [line[len(_REPLY) :] for line in done.stdout.splitlines() if line.startswith(_REPLY)]
    if not replies:
        said = " ".join(done.stderr.decode(errors="replace").split())[:300]
        raise ScriptFailed(f"PowerShell ended with {done.returncode}: {said}")
    reply = json.loads(base64.b64decode(replies[-1]))
    if "error" in reply:
        raise ScriptFailed(" ".join(reply["error"].split()).rstrip("."), reply["code"])
    result: Json = reply["result"] or {}
    return result


def _source(script: str) -> bytes:
    return pkgutil.get_data("flipbench_runner.windows", f"{script}.ps1") or b""
