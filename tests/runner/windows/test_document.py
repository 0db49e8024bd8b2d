"""runner/documents/windows.ps1, with a few lines of Python in place of the runner."""

import hashlib
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from flipbench.deployment.downloads import PLACEHOLDERS, WINDOWS_TOOLS
from tests.doubles.windows import pwsh

pytestmark = pytest.mark.system
DOCUMENT = Path(__file__).parents[3] / "runner" / "documents" / "windows.ps1"
PYTHON = f'echo "$*" >> "$OUTBOX/arguments"; exec "{sys.executable}" -S "$@"'
ECHO = """
import json, sys
json.dump({"client": sys.argv[2], "work": sys.argv[3], "secrets": json.load(sys.stdin)}, open(sys.argv[4], "w"))
"""


class Command:
    def __init__(self, folder):
        self.folder, self.outbox, self.drive = folder, folder / "outbox", folder / "C"
        self.programs = self.drive / "Program Files"
        self.put("bucket/assets/runner.pyz", ECHO)
        self.put("bucket/tasks/s1/00001.json", '{"action":"run"}')
        self.put("bucket/assets/windows/fio.msi", "an installer")
        tools = folder / "mirror" / "bucket" / "assets" / "windows"
        with zipfile.ZipFile(tools / "python.zip", "w") as packed:
            packed.writestr("python.exe", f"#!/bin/sh\n{PYTHON}\n")
        own = {tool.sha256: hashlib.sha256((tools / tool.name).read_bytes()).hexdigest() for tool in WINDOWS_TOOLS}
        self.hashes = {placeholder: own[pinned] for placeholder, pinned in PLACEHOLDERS.items()}
        self.outbox.mkdir()

    def put(self, name, text):
        (self.folder / "mirror" / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / "mirror" / name).write_text(text)

    def run(self, install=True, secrets="none", task="00001", **variables):
        text = DOCUMENT.read_text()
        parameters = {"Study": "s1", "Task": task, "Secrets": secrets, "Install": str(install).lower()}
        places = {f"{{{{ {name} }}}}": value for name, value in parameters.items()}
        for place, value in (places | self.hashes | {"@BUCKET@": "bucket", "@REGION@": "us-east-1"}).items():
            assert place in text
            text = text.replace(place, value)
        assert "{{" not in text
        (self.folder / "script.ps1").write_text(text)
        folders = {"MIRROR": str(self.folder / "mirror"), "OUTBOX": str(self.outbox)}
        env = {"PATH": os.defpath, "AWS_SSM_INSTANCE_ID": "i-1"} | folders | variables
        command = ["sh", "-c", pwsh.document_command(self.folder / "script.ps1", self.drive)]
        return subprocess.run(command, env=env, capture_output=True, text=True)

    def lines(self, name):
        return (self.outbox / name).read_text().splitlines()

    @property
    def changes(self):
        return [line for line in self.lines("changes") if not line.startswith("icacls")]

    def handed_in(self, task="00001"):
        return json.loads((self.outbox / "bucket" / "incoming" / "s1" / task / "i-1.zip").read_text())


@pytest.fixture
def command(tmp_path):
    return Command(tmp_path)


def test_a_new_client_installs_its_tools_once_and_never_passes_on_a_request_to_restart(command):
    command.put("bucket/tasks/s1/00002.json", '{"action":"run"}')
    runs = [command.run(task=task, MSIEXEC_CODES="1618 3010") for task in ("00001", "00002")]
    assert [(done.returncode, done.stderr) for done in runs] == [(0, "")] * 2
    assert command.changes == ["msiexec 1618", "msiexec 3010", "exclude fio.exe python.exe"]
    work = command.drive / "ProgramData" / "flipbench" / "s1"
    assert command.handed_in("00002") == {"client": "i-1", "work": str(work), "secrets": {}}
    assert command.lines("changes")[0].startswith(f"icacls {work} /Q /inheritance:r")
    assert list(work.iterdir()) == []


def test_a_new_client_that_fails_prints_its_system_log_and_an_existing_node_does_not(command):
    assert command.run(task="missing").stdout == "today System 153 An I/O was retried.\n"
    assert command.run(task="missing", install=False).stdout == ""


def test_secrets_arrive_whole_and_show_nowhere_and_one_that_is_missing_is_left_out(command):
    secret = json.dumps({"password": "a\"b 'c', $(ni ran) `n \\ {0} 鍵🔑 hunter2"}, ensure_ascii=False)
    command.put("secrets/flipbench-lent/stack/s1/0123abcd/flipbench/smb-user", json.dumps(secret))
    done = command.run(secrets="flipbench/smb-gone,flipbench-lent/stack/s1/0123abcd/flipbench/smb-user")
    assert command.handed_in()["secrets"] == {"flipbench/smb-user": secret}
    assert "flipbench/smb-gone could not be read" in done.stderr
    on_disk = [path.read_text(errors="replace") for path in command.drive.rglob("*") if path.is_file()]
    assert "hunter2" not in f"{done.stdout}{done.stderr}{command.lines('arguments')}{on_disk}"


@pytest.mark.parametrize(
    ("node", "allowed", "asks_metadata"), [("i-1", "instance", True), ("i-1", "agent", True), ("mi-1", "agent", False)]
)
def test_the_role_that_has_access_is_used_and_a_busy_service_is_tried_again(command, node, allowed, asks_metadata):
    keys = "aws_access_key_id = {0}\r\naws_secret_access_key = {0}/secret+\r\naws_session_token = {0}-token==\r\n"
    (command.folder / "keys").write_text(f"[default]\r\n{keys.format('other')}[ssm]\r\n{keys.format('agent')}")
    agents = {"AWS_SHARED_CREDENTIALS_FILE": str(command.folder / "keys"), "AWS_PROFILE": "ssm"}
    done = command.run(AWS_SSM_INSTANCE_ID=node, ALLOWED_ROLE=allowed, BUSY_CALLS="2", **agents)
    assert (done.returncode, done.stderr) == (0, "")
    assert (command.outbox / f"bucket/incoming/s1/00001/{node}.zip").exists()
    assert (command.outbox / "metadata").exists() == asks_metadata


@pytest.mark.parametrize("tool", ["fio.msi", "python.zip"])
def test_a_tool_without_its_published_hash_is_not_run(command, tool):
    command.put(f"bucket/assets/windows/{tool}", "something else")
    done = command.run()
    assert done.returncode == 1
    assert f"{tool} in the bucket does not have its published hash" in done.stderr
    assert ("msiexec 0" in command.changes, (command.programs / "flipbench").exists()) == (tool != "fio.msi", False)


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"MSIEXEC_CODES": "1603"}, "msiexec ended with 1603"),
        ({"task": "00009"}, "Could not fetch tasks/s1/00009.json (The remote server returned an error: (403)"),
        ({"DENY_UPLOAD": "yes"}, "Could not hand in the results"),
        ({"AWS_SSM_INSTANCE_ID": ""}, "Update the agent"),
        ({"install": False}, "This node lacks fio"),
    ],
)
def test_a_failure_says_why_and_exits_with_1(command, options, why):
    done = command.run(**options)
    assert (done.returncode, why in done.stderr) == (1, True), done.stderr


def test_an_existing_node_is_not_changed_and_cleans_up_without_fio(command):
    command.put("bucket/tasks/s1/00001.json", '{"action":"remove"}')
    pwsh.program(command.programs / "Python38" / "python.exe", "exit 1")
    assert "no Python 3.9 or later" in command.run(install=False).stderr
    pwsh.program(command.programs / "Python39" / "python.exe", PYTHON)
    assert command.run(install=False).returncode == 0
    assert (command.handed_in()["client"], command.changes) == ("i-1", [])


def test_a_runner_that_dies_takes_its_own_fio_with_it_and_no_other(command):
    dying = """
import os
open(os.environ["OUTBOX"] + "/processes", "w").write(f"11 {os.getpid()} fio.exe\\n12 1 fio.exe\\n")
os._exit(194)
"""
    command.put("bucket/assets/runner.pyz", dying)
    done = command.run()
    assert (done.returncode, "ended without results" in done.stderr) == (1, True)
    assert [line for line in command.changes if line.startswith("stop")] == ["stop 11"]
