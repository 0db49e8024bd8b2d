"""linux.sh under sh, with stand-ins for the AWS CLI and dnf, and a folder in place of each mount."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from flipbench.core.formats.tasks import ClientReport, DiskMount, NfsMount, SmbMount
from flipbench_runner import needs
from tests.doubles import folder_mounts
from tests.runner.orders import PASSWORD, secret, task, trial

SCRIPT = Path(__file__).parents[2] / "runner/documents/linux.sh"
LENT = "flipbench-lent/stack/s1/0123abcd/flipbench/smb-b"
SHARE = SmbMount(server="files.test", share="bench", secret="flipbench/smb-b", server_names=["files.test"])
AWS = """
import shutil
arguments, bucket = sys.argv[1:], os.environ["BUCKET"]
assert arguments[arguments.index("--region") + 1] == "eu-west-1"
role = "agent" if "AWS_SHARED_CREDENTIALS_FILE" in os.environ else "instance"
role == os.environ.get("ALLOWED_ROLE", "instance") or sys.exit("fatal error: An error occurred (403)")
if arguments[:2] == ["s3", "cp"]:
    source, target = (path.replace("s3://bucket", bucket) for path in arguments[2:4])
    os.makedirs(os.path.dirname(target), exist_ok=True)
    os.path.exists(source) or sys.exit("fatal error: An error occurred (403)")
    shutil.copy(source, target)
else:
    assert arguments[:3] == ["secretsmanager", "get-secret-value", "--secret-id"]
    assert arguments[4:8] == ["--query", "SecretString", "--output", "json"]
    os.path.exists(f"{bucket}/{arguments[3]}") or sys.exit("ResourceNotFoundException")
    print(json.dumps(open(f"{bucket}/{arguments[3]}").read()))
"""


@pytest.fixture
def node(tmp_path, programs, runner_pyz):
    """A node whose PATH has fio and the few programs that the script may use. Printing is not among them."""

    class Node:
        bucket = tmp_path / "bucket"

        def put(self, key, content):
            (self.bucket / key).parent.mkdir(parents=True, exist_ok=True)
            (self.bucket / key).write_bytes(content)

        def run(self, order, secrets="none", install="false", shell="sh", **variables):
            self.put("tasks/s1/t.json", json.dumps(order).encode())
            text = SCRIPT.read_text().replace("@BUCKET@", "bucket").replace("@REGION@", "eu-west-1")
            for name, value in {"Study": "s1", "Task": "t", "Secrets": secrets, "Install": install}.items():
                text = text.replace(f"{{{{ {name} }}}}", value)
            assert "{{" not in text
            # The host's own programs must not stand in for those that a test leaves out.
            text = text.replace(":/usr/local/bin:/usr/sbin:/sbin", "")
            env = {"PATH": programs.folder, "BUCKET": self.bucket, "AWS_SSM_INSTANCE_ID": "i-1"}
            env |= {"FLIPBENCH_WORK": tmp_path / "work", "FLIPBENCH_TEST_STORAGE": tmp_path / "storage"} | variables
            return subprocess.run([shutil.which(shell), "-c", text], env=env, capture_output=True, text=True)

        def report(self):
            with zipfile.ZipFile(self.bucket / "incoming/s1/t/i-1.zip") as archive:
                return ClientReport.model_validate_json(archive.read("report.json"))

    for name in ("fio", "mkdir", "chmod", "mktemp", "rm", "tr", "tail"):
        (programs.folder / name).symlink_to(shutil.which(name))
    programs.add("aws", AWS)
    programs.add("dnf")
    programs.add("sleep")
    programs.add(
        "python3", f"os.execv(sys.executable, [sys.executable, '-S', {folder_mounts.__file__!r}, *sys.argv[1:]])"
    )
    Node().put("assets/runner.pyz", runner_pyz.read_bytes())
    return Node()


def test_a_new_client_prints_its_kernel_log_however_it_ends_and_an_existing_node_does_not(node, programs):
    programs.add("dmesg", "print('nfs: server not responding')")
    (node.bucket / "assets/runner.pyz").unlink()
    done = node.run(task(SHARE), install="true")
    assert (done.returncode, done.stdout) == (1, "nfs: server not responding\n")
    assert node.run(task(SHARE), install="false").stdout == ""


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_a_task_is_run_and_handed_in_and_its_password_is_nowhere(node, programs, tmp_path, shell):
    node.put("flipbench/smb-a", b"not JSON")
    node.put("flipbench/smb-b", secret().encode())
    done = node.run(task(SHARE), "flipbench/smb-a,flipbench/smb-b", "true", shell)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert node.report().status == "finished"
    assert programs.calls("dnf") == []
    shutil.rmtree(node.bucket / "flipbench")
    # Every program's arguments are among these files.
    written = [path for path in tmp_path.rglob("*") if path.is_file() and not path.is_symlink()]
    assert "$HOME" in PASSWORD
    assert [path for path in written if b"$HOME" in path.read_bytes()] == []
    assert not list((tmp_path / "work/s1").glob("command.*"))
    assert (tmp_path / "work/s1").stat().st_mode & 0o077 == 0


def test_a_secret_reaches_the_runner_unchanged(node, programs, data, tmp_path):
    node.put(LENT, secret().encode())
    programs.add("python3", f"len(sys.argv) == 6 and open({str(tmp_path / 'stdin')!r}, 'w').write(sys.stdin.read())")
    node.run(task(data), LENT)
    assert json.loads((tmp_path / "stdin").read_text()) == {"flipbench/smb-b": secret()}


def test_a_secret_that_cannot_be_read_is_named_in_the_report(node):
    assert node.run(task(SHARE), "flipbench/smb-b").returncode == 0
    assert "The secret flipbench/smb-b could not be read" in node.report().error


def test_a_new_client_installs_what_is_missing_and_tries_again_while_dnf_is_busy(node, programs, data):
    fio = os.path.realpath(programs.folder / "fio")
    (programs.folder / "fio").unlink()
    second_try = "len(open(sys.argv[0] + '.calls').readlines()) == 2 or sys.exit(1)"
    programs.add("dnf", f"{second_try}\nos.symlink({fio!r}, {str(programs.folder / 'fio')!r})")
    assert node.run(task(data), install="true").returncode == 0
    assert programs.calls("dnf") == [["install", "-y", "-q", "fio", "fio-engine-libaio"]] * 2
    assert node.report().status == "finished"


def test_a_failed_installation_says_what_dnf_said(node, programs, data):
    (programs.folder / "fio").unlink()
    programs.add("dnf", "sys.exit('Failed to download metadata')")
    done = node.run(task(data), install="true")
    assert done.returncode == 1
    assert "Failed to download metadata\ndnf could not install fio" in done.stderr


@pytest.mark.parametrize("supplementary", [True, False])
def test_a_package_that_is_not_in_the_core_repository_is_looked_for_in_the_supplementary_one(
    node, programs, data, supplementary
):
    fio = os.path.realpath(programs.folder / "fio")
    (programs.folder / "fio").unlink()
    found = f"{supplementary} and 'spal-release' in open(sys.argv[0] + '.calls').read()"
    install = f"os.symlink({fio!r}, {str(programs.folder / 'fio')!r})"
    programs.add("dnf", f"if 'fio' in sys.argv: {install} if {found} else sys.exit('Error: Unable to find a match')")
    done = node.run(task(data), install="true")
    assert (done.returncode == 0, "Amazon Linux lacks" not in done.stderr) == (supplementary, supplementary)


def test_an_existing_node_is_only_told_what_it_lacks_and_can_still_clean_up(node, programs, data):
    (programs.folder / "fio").unlink()
    done = node.run(task(data))
    assert (done.returncode, programs.calls("dnf")) == (1, [])
    assert "This node lacks fio" in done.stderr
    assert node.run(task(data, 2, action="remove")).returncode == 0
    assert node.report().status == "finished"


@pytest.mark.parametrize(
    ("missing", "said"),
    [("bin/aws", "no AWS CLI"), ("bin/python3", "no Python 3.9"), ("bucket/assets/runner.pyz", "fetch the runner")],
)
def test_a_failure_before_the_runner_says_why(node, data, tmp_path, missing, said):
    (tmp_path / missing).unlink()
    done = node.run(task(data))
    assert done.returncode == 1
    assert said in done.stderr


def test_a_python_that_is_too_old_gives_way_to_a_newer_one(node, programs, data):
    programs.add("python3", "sys.exit(1)")
    (programs.folder / "python3.11").symlink_to(sys.executable)
    assert node.run(task(data, trials=[])).returncode == 0


@pytest.mark.parametrize(
    ("mount", "packages"),
    [
        (NfsMount(server="s", export="/"), ["nfs-utils"]),
        (NfsMount(server="s", export="/", efs="fs-1", tls=True), ["amazon-efs-utils", "nfs-utils"]),
        (SHARE, ["cifs-utils"]),
        (SmbMount(server="s", share="b"), ["cifs-utils", "keyutils"]),
        (DiskMount(volume_ids=["vol-1"], filesystem="default"), ["e2fsprogs"]),
        (DiskMount(volume_ids=["vol-1", "vol-2"], filesystem="btrfs", raid=0), ["btrfs-progs", "mdadm"]),
    ],
)
def test_a_task_needs_only_the_packages_of_its_mounts(node, programs, monkeypatch, mount, packages):
    monkeypatch.setenv("PATH", str(programs.folder))
    assert needs.packages(task(mount)) == packages


def test_an_fio_without_libaio_is_noticed_only_by_a_task_that_uses_it(programs, data):
    programs.add("fio", "sys.exit('IO engine libaio not found')")
    assert needs.packages(task(data)) == []
    assert needs.packages(task(data, trials=[trial(job="ioengine=libaio\n")])) == ["fio-engine-libaio"]


@pytest.mark.parametrize("allowed", ["instance", "agent"])
def test_under_default_host_management_either_role_may_be_the_one_with_access(node, allowed):
    node.put("flipbench/smb-b", secret().encode())
    variables = {"AWS_SHARED_CREDENTIALS_FILE": "/the/agents", "AWS_PROFILE": "default", "ALLOWED_ROLE": allowed}
    done = node.run(task(SHARE), "flipbench/smb-b", "true", **variables)
    assert (done.returncode, node.report().status) == (0, "finished"), done.stderr
