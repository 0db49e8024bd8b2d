import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from flipbench.deployment.packaging import build_runner
from flipbench_runner.windows import powershell
from tests.doubles.windows import pwsh

RUNNER = Path(__file__).parents[3] / "runner"
SCRIPTS = sorted(RUNNER.rglob("*.ps1"))
_FIND_NEWER_SYNTAX = """
$tokens, $faults = $null, $null
$newerTokens = 'AndAnd', 'OrOr', 'QuestionMark', 'QuestionQuestion', 'QuestionQuestionEquals', 'QuestionDot',
    'QuestionLBracket', 'Clean'
$newerParameters = 'AsHashtable', 'AsArray', 'AsByteStream', 'AdditionalChildPath', 'EscapeHandling', 'LeafBase',
    'NoEnumerate', 'Parallel', 'Stable', 'Top'
$newerVariables = 'IsWindows', 'IsLinux', 'IsMacOS', 'PSStyle'
$found = @{}
foreach ($file in $args) {
    $tree = [Management.Automation.Language.Parser]::ParseFile($file, [ref]$tokens, [ref]$faults)
    $newer = $tokens | Where-Object {
        "$($_.Kind)" -in $newerTokens -or $_.ParameterName -in $newerParameters -or $_.Name -in $newerVariables -or
        ($_.Kind -eq 'StringExpandable' -and $_.Text -cmatch '`[eu]')
    }
    $longJoin = { $args[0].CommandElements.Count -gt 3 -and $args[0].GetCommandName() -eq 'Join-Path' }
    $joins = $tree.FindAll($longJoin, $true)
    $found[(Split-Path $file -Leaf)] = @(@($faults) + @($newer) + @($joins) | ForEach-Object { $_.Extent.Text })
}
ConvertTo-Json $found
"""


def install_powershell(folder, monkeypatch, shell_text):
    pwsh.program(folder / "System32" / "WindowsPowerShell" / "v1.0" / "powershell.exe", shell_text)
    monkeypatch.setenv("SYSTEMROOT", str(folder))


@pytest.mark.system
def test_every_script_holds_to_the_syntax_of_windows_powershell(tmp_path):
    (tmp_path / "check.ps1").write_text(_FIND_NEWER_SYNTAX)
    (tmp_path / "newer.ps1").write_text("a && b; $c ?? 1; $d ? 1 : 2; ConvertFrom-Json -AsHashtable; Join-Path a b c")
    command = pwsh.command(tmp_path / "check.ps1", tmp_path / "newer.ps1", *SCRIPTS)
    found = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert found.pop("newer.ps1") == ["&&", "??", "?", "-AsHashtable", "Join-Path a b c"]
    assert found == {"windows.ps1": [], "serve.ps1": [], "smb.ps1": [], "disk.ps1": [], "kerberos.ps1": []}


def test_every_script_is_ascii_since_windows_powershell_reads_it_in_the_local_code_page():
    assert {path.read_bytes().isascii() for path in SCRIPTS} == {True}


@pytest.mark.system
def test_a_script_in_the_packed_runner_gets_its_request_through_a_real_process(tmp_path, monkeypatch):
    build_runner(tmp_path / "runner.pyz")
    install_powershell(tmp_path, monkeypatch, f'exec {shlex.join(pwsh.command("")[:-4])} "$@"')
    code = """
import json, pathlib, sys
sys.path.insert(0, "runner.pyz")
from flipbench_runner.windows import powershell
assert "runner.pyz" in powershell.__file__
print(json.dumps(powershell.call(pathlib.Path.cwd(), "smb", "Write-Output", {"name": "\\u5171 $(x)"}, "abc")))
"""
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, check=True)
    assert json.loads(done.stdout) == [{"name": "共 $(x)"}, {"Length": 3}]


def test_a_powershell_that_is_missing_or_refuses_the_script_is_reported(tmp_path, monkeypatch):
    monkeypatch.setenv("SYSTEMROOT", str(tmp_path))
    with pytest.raises(powershell.ScriptFailed, match="would not start"):
        powershell.call(tmp_path, "smb", "Read-Node", {})
    install_powershell(tmp_path, monkeypatch, "echo 'running scripts is disabled' >&2; exit 1")
    with pytest.raises(powershell.ScriptFailed, match="ended with 1: running scripts is disabled"):
        powershell.call(tmp_path, "smb", "Read-Node", {})
