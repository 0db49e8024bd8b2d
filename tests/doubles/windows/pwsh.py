"""PowerShell 7, which stands in for Windows PowerShell."""

import shlex
import shutil
import sys
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent
_OWN = FOLDER.parents[2] / ".tools" / "powershell" / "bin"
_QUIET = {
    "POWERSHELL_TELEMETRY_OPTOUT": "1",
    "POWERSHELL_UPDATECHECK": "Off",
    "DOTNET_EnableDiagnostics": "0",
    # A bare system has no ICU library.
    "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
}


def command(script, *arguments):
    """Skips the test if there is no PowerShell."""
    found = shutil.which("pwsh", path=_OWN) or shutil.which("pwsh")
    if found is None:
        pytest.skip("PowerShell is not installed; scripts/system-tools/powershell installs it")
    variables = [f"{name}={value}" for name, value in _QUIET.items()]
    return ["env", *variables, found, "-NoProfile", "-NonInteractive", "-File", str(script), *map(str, arguments)]


def document_command(script, drive):
    """A shell command that runs the document's text in `script` on a machine whose C: is the folder `drive`."""
    program(drive / "Windows" / "System32" / "icacls.exe", 'echo "icacls $*" >> "$OUTBOX/changes"')
    (drive / "Program Files").mkdir(exist_ok=True)
    folders = {"SystemRoot": "Windows", "ProgramFiles": "Program Files", "ProgramData": "ProgramData", "HOME": "home"}
    variables = [f"{name}={drive / folder}" for name, folder in folders.items()]
    variables += [sys.executable, str(FOLDER / "aws_endpoint.py")]
    return shlex.join(["exec", "env", *variables, *command(FOLDER / "document_cmdlets.ps1", script)])


def program(path, shell_text):
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{shell_text}\n")
        path.chmod(0o755)
