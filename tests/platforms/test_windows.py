"""The packed runner under Wine, with Python and fio for Windows. Wine has no SMB client, PowerShell or CPU times."""

import json
import os
import subprocess
import time
import zipfile

import pytest

from flipbench.core.errors import BadInput
from flipbench.core.formats.tasks import ClientReport, DirectoryMount, TrialReport
from flipbench.core.measure.trial import summarize_trial
from flipbench.core.planning.blocks import Block
from flipbench.core.planning.files import preparations as preparations_of
from flipbench.core.planning.orders import command_orders
from flipbench.deployment.packaging import build_runner
from tests.cloud_template import ROOT
from tests.planned import planned
from tests.runner.orders import task, trial

TOOLS = (ROOT / ".tools/windows").resolve()
# Without the last two, Wine would offer to download Mono and Gecko.
WINE = os.environ | {"WINEPREFIX": str(TOOLS / "prefix"), "WINEDEBUG": "-all", "WINEDLLOVERRIDES": "mscoree,mshtml="}
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}


def on_z(path):
    return f"Z:{path}".replace("/", "\\")


@pytest.fixture(scope="module", autouse=True)
def wine():
    """Keeps this prefix's server up between commands, and ends it afterwards."""
    assert (TOOLS / "fio.exe").exists(), "Run scripts/install-platform-tools"
    (TOOLS / "prefix").mkdir(exist_ok=True)
    quiet = {"env": WINE, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.run(["wineserver", "--persistent"], **quiet)
    subprocess.run(["wine", "wineboot"], check=True, **quiet)
    yield
    subprocess.run(["wineserver", "--kill"], **quiet)


class Client:
    def __init__(self, folder):
        self.folder, self.data = folder, folder / "the data é"
        self.data.mkdir()
        self.mount = DirectoryMount(path=on_z(self.data))
        build_runner(folder / "runner.pyz")

    def start(self, sequence, **keys):
        (self.folder / f"{sequence}.json").write_text(json.dumps(task(self.mount, sequence, **keys)))
        runner, order, work, archive = (
            on_z(self.folder / name) for name in ("runner.pyz", f"{sequence}.json", "work", f"{sequence}.zip")
        )
        command = ["wine", TOOLS / "python/python.exe", runner, order, "i-1", work, archive]
        process = subprocess.Popen(command, env=WINE | {"WINEPATH": on_z(TOOLS)}, **PIPES)
        process.stdin.close()
        return process

    def files(self, sequence, process):
        said = process.stdout.read()
        assert process.wait() == 0, said
        with zipfile.ZipFile(self.folder / f"{sequence}.zip") as archive:
            return {name: archive.read(name) for name in archive.namelist()}

    def run(self, sequence, **keys):
        files = self.files(sequence, self.start(sequence, **keys))
        report = ClientReport.model_validate_json(files["report.json"])
        assert report.status == "finished", report.error
        return report, files


@pytest.fixture
def client(tmp_path):
    return Client(tmp_path)


ACCEPTED = [
    {"rw": "randread", "iodepth": 8, "numjobs": 2},
    {"rw": "randrw", "nrfiles": 2},
    {"rw": "write", "sync": 1},
    {"rw": "randwrite", "fsync": 1},
    {"rw": "write", "fdatasync": 4, "direct": 0},
    {"rw": "write", "files": "fresh", "fallocate": "native", "runtime": "none"},
    # fio prints a note about the depth before its JSON.
    {"rw": "randread", "ioengine": "sync", "direct": 0, "iodepth": 4},
    {"rw": "randwrite", "ioengine": "mmap", "direct": 0},
    # The second of these starts at another file, so its job lists them all.
    *[{"rw": "read", "nrfiles": 256, "openfiles": 1, "thinktime": "20ms"}] * 2,
    {"rw": "randread", "rate_iops": 200},
]


def test_a_planned_study_is_prepared_measured_and_removed(client):
    workloads = [keys | {"name": f"w{number}", "size": "1m"} for number, keys in enumerate(ACCEPTED)]
    plan = planned("windows", arms=["a"], workloads=workloads, trial={"runtime": "1s", "ramp": "0s"})
    preparations = [part for pool in plan.file_sets[0].pools for part in preparations_of(pool)]
    report, _ = client.run(1, preparations=preparations, trials=[])
    assert report.machine["os"].startswith("Windows")
    assert report.machine["fio_version"].startswith("3.")
    assert {path.stat().st_size for path in client.data.rglob("set0-read.*")} == {2**20}

    block = Block(kind="counted", phase=0, arm=0, workloads=[*range(len(workloads))])
    orders = command_orders(plan, [block], "00002", 0)
    _, files = client.run(2, preparations=preparations, trials=orders)
    assert b"\r\n" in files["trial-000.json"]
    assert any(files[f"{order.name}.json"].startswith(b"note:") for order in orders)
    for order, workload in zip(orders, plan.workloads, strict=True):
        run = (TrialReport.model_validate_json(files[f"{order.name}.run.json"]), files[f"{order.name}.json"].decode())
        cell = workload.cells[0]
        summary = summarize_trial(order.name, workload.name, "a", cell.job_count, cell.runtime_seconds, [run])
        assert summary.failure is None, workload.fio
        assert run[0].on_windows
    assert summary.readings["iops"].value == pytest.approx(200, rel=0.25)

    report, _ = client.run(3, action="remove", trials=[])
    assert (report.left, [*client.data.iterdir()]) == ([], [])


def test_a_later_task_ends_an_earlier_one_and_its_fio(client, tmp_path):
    first = client.start(1, trials=[trial(0), trial(1, runtime="600s", timeout_seconds=900)])
    while not (tmp_path / "work/task-1/trial-001.json").exists():
        assert first.poll() is None
        time.sleep(0.1)
    report, _ = client.run(2, action="remove", trials=[])
    files = client.files(1, first)
    assert ClientReport.model_validate_json(files["report.json"]).status == "stopped"
    assert "trial-000.run.json" in files
    assert (report.left, [*client.data.iterdir()]) == ([], [])


@pytest.mark.parametrize(
    "keys",
    [
        {"ioengine": "sync", "direct": 1},
        {"ioengine": "sync", "sync": 1},
        {"ioengine": "psync"},
        {"ioengine": "vsync"},
        {"ioengine": "pvsync"},
        {"sync": "dsync"},
        {"fallocate": "posix"},
        {"fallocate": "keep"},
        {"ioengine": "sync"},
        {"ioengine": "mmap"},
        {"sync": "sync"},
        {"fallocate": "native"},
    ],
    ids=str,
)
def test_plan_refuses_just_what_fio_refuses_or_does_not_really_write(keys, tmp_path):
    job = {"rw": "write", "bs": "4k", "size": "64k", "direct": 0, "refill_buffers": 1} | keys
    command = ["wine", TOOLS / "fio.exe", "--name=job", "--thread", *(f"--{k}={v}" for k, v in job.items())]
    subprocess.run(command, cwd=tmp_path, env=WINE, input=b"", capture_output=True)
    content = b"".join(path.read_bytes() for path in tmp_path.glob("job.*"))
    written = all(any(content[start : start + 4096]) for start in range(0, 65536, 4096))
    try:
        accepted = bool(planned("windows", workloads=[job]))
    except BadInput:
        accepted = False
    assert accepted == written
