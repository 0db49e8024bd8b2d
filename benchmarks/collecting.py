"""The memory and CPU time in which `collect` takes in the largest blocks that `plan` allows on AWS.

A new process reads real fio output through botocore, from a loopback server that stands in for S3.
"""

import dataclasses
import io
import json
import os
import resource
import subprocess
import sys
import tempfile
import threading
import time
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import import_module

from flipbench.core.formats.inventory import Command
from flipbench.core.formats.trials import BlockSummary
from flipbench.core.planning.plan import Cell
from flipbench.core.planning.size_limits import MAX_OUTPUT_UNITS
from flipbench.core.world import Stack
from flipbench.results.bundle.layout import Bundle
from flipbench.workflow.engines.cloud.fleets import Ec2Fleets
from flipbench.workflow.engines.cloud.s3 import S3Files
from flipbench.workflow.steps.client_output import ClientOutput

# Clients, and jobs on each. Each block has as many trials as the limit lets it.
_CASES = ((100, 16), (100, 1), (19, 1024))
# The step function's timeout. At 512 MB, Lambda gives this share of a core.
_TIMEOUT_SECONDS = 300
_CORE_SHARE = 512 / 1769


class _Bucket(BaseHTTPRequestHandler):
    """Gives the same archive for every client, and drops what is written."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    archive = b""

    def do_GET(self) -> None:
        self._answer(self.archive)

    def do_PUT(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self._answer(b"")

    def do_POST(self) -> None:
        """Answers the one read of the table, for the suffix of the study's task names."""
        self.rfile.read(int(self.headers["Content-Length"]))
        self._answer(b'{"Item": {"v": {"S": ".0"}}}')

    def log_message(self, format: str, *args: object) -> None:
        """Thousands of requests would bury the figures."""

    def _answer(self, body: bytes) -> None:
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def main() -> None:
    output = _real_output()
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Bucket)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    variables = {"AWS_ACCESS_KEY_ID": "testing", "AWS_SECRET_ACCESS_KEY": "testing", "AWS_REGION": "us-east-1"}
    variables["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{server.server_port}"
    print(f"{'clients':>7} {'jobs':>5} {'trials':>6} {'output MB':>9} {'memory MB':>9} {'CPU s':>6} {'at 512 MB':>9}")
    for clients, jobs in _CASES:
        trials = MAX_OUTPUT_UNITS // (clients * (jobs + 4))
        text = _with_jobs(output, jobs)
        _Bucket.archive = _archive(text, trials)
        command = [sys.executable, "-m", "benchmarks.collecting", str(clients), str(jobs), str(trials)]
        memory_mb, cpu_seconds = json.loads(subprocess.check_output(command, env=os.environ | variables))
        figures = f"{clients * trials * len(text) / 1e6:9.0f} {memory_mb:9.0f} {cpu_seconds:6.1f}"
        print(f"{clients:7} {jobs:5} {trials:6} {figures} {cpu_seconds / _CORE_SHARE:7.0f} s", flush=True)
    print(f"Targets: 512 MB, and {_TIMEOUT_SECONDS} s.")


def _real_output() -> str:
    """Returns fio's output for 16 jobs that read and write, which has two histograms for each."""
    options = ["--name=job", "--numjobs=16", "--thread", "--rw=randrw", "--size=1m", "--time_based", "--runtime=2"]
    with tempfile.TemporaryDirectory() as folder:
        return subprocess.check_output(["fio", "--output-format=json+", *options], cwd=folder, text=True)


def _with_jobs(output: str, count: int) -> str:
    document = json.loads(output)
    jobs = [document["jobs"][number % len(document["jobs"])] for number in range(count)]
    return json.dumps(document | {"jobs": jobs}, indent=2, separators=(",", " : "))


def _archive(output: str, trials: int) -> bytes:
    with zipfile.ZipFile(archive := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr("report.json", '{"status": "finished"}')
        for number in range(trials):
            packed.writestr(f"trial-{number:03}.fio", "[global]")
            packed.writestr(f"trial-{number:03}.json", output)
            packed.writestr(f"trial-{number:03}.run.json", '{"exit_code": 0, "started_at": 0, "ended_at": 2}')
    return archive.getvalue()


def _collect(clients: int, jobs: int, trials: int) -> None:
    """Does what the step does with a block's files, with all that its function has loaded, and prints the cost."""
    import_module("functions.step")
    stack = Stack(**{field.name: "flipbench" for field in dataclasses.fields(Stack)})
    names = [f"i-{number}" for number in range(clients)]
    command = Command(task="00002", fleet=0, clients=names, handles=[], sent_at=0, due_at=0, timeout_at=0)
    client_output = ClientOutput(Ec2Fleets(stack, time.time), "study", command)
    summary = BlockSummary(name=command.task, kind="counted", arm="a", clients=client_output.reports())
    cell = Cell(jobs=[{"numjobs": jobs}], files="prepared", runtime_seconds=2, ramp_seconds=0, pause_seconds=0)
    for number in range(trials):
        trial = client_output.trial(f"trial-{number:03}", "w", "a", cell)
        assert trial, client_output.damage
        assert trial.failure is None, trial.failure
        summary.trials.append(trial)
    bundle = Bundle(S3Files("s3://flipbench/bundles/study"), "")
    client_output.copy_to(bundle)
    bundle.write_block(summary)
    used = resource.getrusage(resource.RUSAGE_SELF)
    print(json.dumps([_peak_mb(), used.ru_utime + used.ru_stime]))


def _peak_mb() -> float:
    """Returns this program's own peak. `ru_maxrss` would begin at that of the process that started it."""
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) / 1024 for line in status if line.startswith("VmHWM"))


if __name__ == "__main__":
    if sys.argv[1:]:
        _collect(*map(int, sys.argv[1:]))
    else:
        main()
