"""An SSM agent that runs the Linux document's script, and so the real runner and real fio, on this machine.

The script's `aws` is a few lines of shell over a folder. What it reads is put there from moto, and what it
writes goes to moto, each under the client's role. Mounts are folders (tests/doubles/folder_mounts.py).
"""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

_AWS = """#!/bin/sh
echo "$*" >> "$OUTBOX/calls"
case "$1 $2 $3" in
    "s3 cp s3://"*) exec cp "$MIRROR/${3#s3://}" "$4" ;;
    "s3 cp "*) mkdir -p "$(dirname "$OUTBOX/${4#s3://}")" && exec cp "$3" "$OUTBOX/${4#s3://}" ;;
    "secretsmanager get-secret-value --secret-id") exec cat "$MIRROR/secrets/$4" ;;
esac
exit 252
"""
# The runner shares the test's clock, which skips the workflow's waits.
_PYTHON = """#!/bin/sh
echo "$*" >> "$OUTBOX/arguments"
case "$1" in *.pyz) ;; *) exec "{python}" -S "$@" ;; esac
exec "{python}" -S -c '
import os, runpy, sys, time
real = time.time
time.time = lambda: real() + float(os.environ["CLOCK_OFFSET"])
sys.argv.pop(0)
runpy.run_path(sys.argv[0], run_name="__main__")' "{launcher}" "$@"
"""
_DMESG = '#!/bin/sh\necho "The kernel of $AWS_SSM_INSTANCE_ID"\n'
_START_UP_SECONDS = 2


class ShellAgent:
    def __init__(self, cloud, folder):
        self.cloud, self.folder = cloud, folder
        self.storage = folder / "storage"
        # Called with (node, mount) for each mount of each task that starts.
        self.on_connect = lambda node, mount: None
        # While true of a running invocation, time passes without waiting for it.
        self.outlasts_waits = lambda invocation: False
        self._running = []
        self._count = 0
        launcher = Path(__file__).parents[3] / "doubles" / "folder_mounts.py"
        for name in ("bin", "storage"):
            (folder / name).mkdir(parents=True)
        python = _PYTHON.format(python=sys.executable, launcher=launcher)
        for name, text in {"aws": _AWS, "python3": python, "dmesg": _DMESG}.items():
            (folder / "bin" / name).write_text(text)
            (folder / "bin" / name).chmod(0o755)

    def start(self, invocation):
        assert invocation.system == "linux", "this agent runs the Linux document"
        self._count += 1
        outbox = self.folder / f"command-{self._count}"
        task = self._fill_mirror(outbox / "mirror", invocation.parameters)
        for mount in task["mounts"][invocation.node]:
            self.on_connect(invocation.node, mount)
        if task["trials"] and task["trials"][0]["start_at"] and invocation.node == next(iter(task["mounts"])):
            self.cloud.clock.advance_to(task["trials"][0]["start_at"] - _START_UP_SECONDS * len(task["mounts"]))
        variables = {
            "PATH": f"{self.folder / 'bin'}:{os.environ['PATH']}",
            "AWS_SSM_INSTANCE_ID": invocation.node,
            "FLIPBENCH_WORK": str(self.folder / "nodes" / invocation.node),
            "FLIPBENCH_TEST_STORAGE": str(self.storage),
            "CLOCK_OFFSET": str(self.cloud.clock.offset),
            "MIRROR": str(outbox / "mirror"),
            "OUTBOX": str(outbox),
        }
        with open(outbox / "stdout", "wb") as stdout, open(outbox / "output", "wb") as output:
            command = ["sh", "-c", invocation.script]
            process = subprocess.Popen(command, env=variables, stdout=stdout, stderr=output, start_new_session=True)
        self._running.append((invocation, process, outbox))

    def finish(self):
        for entry in sorted(self._running, key=lambda entry: self.outlasts_waits(entry[0])):
            invocation, process, outbox = entry
            if self.outlasts_waits(invocation) and process.poll() is None:
                continue
            process.wait()
            self._running.remove(entry)
            self._replay(outbox)
            invocation.stdout = (outbox / "stdout").read_text()
            invocation.end("Failed" if process.returncode else "Success", (outbox / "output").read_text())

    def close(self):
        for _, process, _ in self._running:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def data_files(self):
        return sorted(self.storage.rglob("flipbench-*"))

    def traces(self):
        """All that a node's other users could have seen: argument lists, output, and files left on it."""
        files = [*self.folder.glob("command-*/*"), *(self.folder / "nodes").rglob("*")]
        return "\n".join(path.read_text(errors="replace") for path in files if path.is_file())

    def _fill_mirror(self, mirror, parameters):
        bucket, aws = self.cloud.bucket, self.cloud.aws
        keys = ["assets/runner.pyz", f"tasks/{parameters['Study']}/{parameters['Task']}.json"]
        files = {
            f"{bucket}/{k}": aws.moto("s3", "GetObject", {"Bucket": bucket, "Key": k})["Body"].read() for k in keys
        }
        for name in set(parameters["Secrets"].split(",")) - {"none"}:
            secret = aws.moto("secretsmanager", "GetSecretValue", {"SecretId": name})["SecretString"]
            files[f"secrets/{name}"] = json.dumps(secret).encode()
        for name, content in files.items():
            (mirror / name).parent.mkdir(parents=True, exist_ok=True)
            (mirror / name).write_bytes(content)
        return json.loads(files[f"{bucket}/{keys[1]}"])

    def _replay(self, outbox):
        aws = self.cloud.aws
        calls = (outbox / "calls").read_text().splitlines() if (outbox / "calls").exists() else []
        with aws.acting_as("client"):
            for service, _, first, second, *_ in map(str.split, calls):
                bucket, _, key = (first if first.startswith("s3:") else second).removeprefix("s3://").partition("/")
                if service == "secretsmanager":
                    aws.client(service).get_secret_value(SecretId=second)
                elif first.startswith("s3:"):
                    aws.client("s3").get_object(Bucket=bucket, Key=key)
                elif (outbox / bucket / key).exists():
                    aws.client("s3").put_object(Bucket=bucket, Key=key, Body=(outbox / bucket / key).read_bytes())
