"""What flipbench adds to fio on this machine: wall time, its own load, and how soon its commands answer."""

import json
import os
import resource
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import flipbench
from flipbench.core.formats.trials import Reading, readings_of
from flipbench.core.measure.outcome import read_outcome
from flipbench.core.stats import intervals
from flipbench_runner.fio import Fio

TRIALS = 40
FLIPBENCH = str(Path(sys.executable).with_name("flipbench"))
_OUR_FLAGS = [
    "--output-format=json+",
    "--eta=never",
    "--clocksource=clock_gettime",
    "--log_avg_msec=1000",
    "--write_bw_log=job",
]


def seconds_of(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def command_seconds(*command: str | Path, cwd: Path | None = None) -> float:
    return seconds_of(lambda: subprocess.run(command, cwd=cwd, check=True, capture_output=True))


def write_study(folder: Path, runtime: str, rounds: int) -> Path:
    study = {
        "name": "overhead",
        "target": {"kind": "directory", "path": str(folder)},
        "arms": ["a", "b"],
        "workloads": [{"rw": "randread", "bs": "4k", "size": "16m"}],
        "trial": {"runtime": runtime, "ramp": "0s"},
        "stop": {"rounds": rounds},
    }
    (folder / "study.json").write_text(json.dumps(study))
    return folder / "study.json"


def bare_loop_seconds(jobs: list[Path], flags: list[str], cwd: Path) -> float:
    loop = f'for job in "$@"; do fio {shlex.join(flags)} "$job" > out.json; done'
    return command_seconds("sh", "-ec", loop, "sh", *jobs, cwd=cwd)


def _added(seconds: float, bare_seconds: float) -> str:
    return f"{(seconds - bare_seconds) / TRIALS * 1000:+.0f} ms a trial"


def wall_time(folder: Path) -> list[Path]:
    ours = command_seconds(FLIPBENCH, "run", write_study(folder, "1s", TRIALS // 2), "--out", folder / "bundle")
    jobs = sorted(folder.glob("bundle/blocks/*/local/*.fio"))
    print(f"{TRIALS} one-second trials: {ours:.2f} s with start-up and report")
    for name, flags in (("with the same fio flags", _OUR_FLAGS), ("as a user would type it", _OUR_FLAGS[:1])):
        bare = bare_loop_seconds(jobs, flags, folder)
        print(f"  a shell loop, {name}: {bare:.2f} s; ratio {ours / bare:.3f}; {_added(ours, bare)}")
    return jobs


def bench_fio(folder: Path) -> None:
    """fio-plot's runner, on the same job, against a loop of that job."""
    if not (program := shutil.which("bench-fio")):
        print("  bench-fio is not on PATH; `make bench` installs it")
        return
    (folder / "target").mkdir()
    job = folder / "same.fio"
    job.write_text(
        "[j]\nrw=randread\nbs=4k\nsize=16m\nioengine=psync\ndirect=1\nruntime=1\ntime_based\ngroup_reporting\n"
        "directory=target\nwrite_bw_log=l\nwrite_lat_log=l\nwrite_iops_log=l\nlog_avg_msec=1000\n"
    )
    shape = "--type directory --size 16m --mode randread --block-size 4k --numjobs 1 --engine psync --runtime 1"
    depths = [str(depth) for depth in range(1, TRIALS + 1)]
    command = [
        program,
        "--target",
        "target",
        "--output",
        "results",
        *shape.split(),
        "--time-based",
        "--iodepth",
        *depths,
    ]
    theirs, bare = (
        command_seconds(*command, cwd=folder),
        bare_loop_seconds([job] * TRIALS, ["--output-format=json"], folder),
    )
    print(f"  bench-fio: {theirs:.2f} s against its loop's {bare:.2f} s; {_added(theirs, bare)}")


def own_load(folder: Path) -> None:
    """The whole process, loop and progress included, between two moments inside one long trial."""
    shares = []

    def sample() -> None:
        time.sleep(3)
        before = resource.getrusage(resource.RUSAGE_SELF)
        time.sleep(10)
        after = resource.getrusage(resource.RUSAGE_SELF)
        shares.append((after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) / 10)

    threading.Thread(target=sample).start()
    flipbench.run_study(write_study(folder, "14s", 1))
    print(f"Own load while fio runs: {shares[0]:.2%} of a core")


def against_bare_fio(folder: Path, job: Path, rounds: int = 16) -> None:
    """The runner and a bare fio as the two arms of a study, in mirrored pairs."""
    runner, text, ratios = Fio(folder, folder, threading.Event()), job.read_text(), intervals.Sample()

    def iops(through_runner: bool) -> float:
        if through_runner:
            runner.run("trial", text, 1, folder, 60)
        else:
            subprocess.run(["fio", "--output-format=json+", "--output=trial.json", job], cwd=folder, check=True)
        return readings_of(read_outcome((folder / "trial.json").read_text(), 0, "", 1, 1).flows)["iops"].value

    for number in range(rounds):
        pair = {side: iops(side) for side in ((True, False), (False, True))[number % 2]}
        ratios.add(Reading(pair[True] / pair[False], 0))
    found = intervals.estimate(ratios, intervals.STUDY_ALPHA)
    low, high = found.changes or (0, 0)
    print(f"IOPS through the runner over bare fio: {found.ratio - 1:+.1%} ({low:+.1%} to {high:+.1%}), {rounds} rounds")


def start_up(folder: Path) -> None:
    smb = Path(__file__).parents[1] / "examples" / "smb-encryption.yaml"
    commands: dict[str, list[str | Path]] = {
        "python, doing nothing": [sys.executable, "-c", ""],
        "flipbench --help": [FLIPBENCH, "--help"],
        "flipbench plan, local": [FLIPBENCH, "plan", write_study(folder, "1s", 4)],
        "flipbench plan, SMB example": [FLIPBENCH, "plan", smb],
        "the API function's imports": [sys.executable, "-c", "import functions.api"],
    }
    for name, command in commands.items():
        print(f"{name}: {median(command_seconds(*command) for _ in range(9)):.2f} s")


def main() -> None:
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        os.environ.pop(name, None)
    # Beside the checkout's own files, since the temporary folder may be in memory.
    Path("build").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir="build") as scratch:
        folder = Path(scratch).absolute()
        os.environ["FLIPBENCH_HOME"] = str(folder / "home")
        start_up(folder)
        jobs = wall_time(folder)
        bench_fio(folder)
        against_bare_fio(folder, jobs[-1])
        own_load(folder)


if __name__ == "__main__":
    main()
