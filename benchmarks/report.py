"""How long `flipbench report` takes, in a new process, and how large it grows. It needs Linux."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.synthetic_bundle import write_bundle

# Workloads, rounds and the target in seconds. There are two arms.
_CASES = ((1, 20, None), (10, 10, 3), (55, 6, None), (275, 12, 15))
_REPEATS = 3
# The command's peak and that of its chart process, which can only overstate their sum.
_COMMAND = """
import resource, sys
from flipbench.cli.main import cli
from flipbench.results.report.charts import drawing
cli(["report", sys.argv[1], "--output", sys.argv[2]], standalone_mode=False)
status = open(f"/proc/{drawing._painter._process.pid}/status").read()
drawing._painter.stop()
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss + int(status.partition("VmHWM:")[2].split()[0]))
"""
# The parent's memory would count as the child's if it forked the command itself.
_MEASURED = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {_COMMAND!r}, *sys.argv[1:]], check=True)"


def main() -> None:
    print(f"{'trials':>7} {'seconds':>8} {'CPU s':>6} {'target':>7} {'memory MB':>10} {'HTML MB':>8}")
    times = {}
    for workloads, rounds, target in _CASES:
        with tempfile.TemporaryDirectory() as folder:
            sizes = [f"{4 * n}k" for n in range(1, workloads + 1)]
            study = {"workloads": [{"rw": "randread", "bs": sizes, "size": "1g"}], "stop": {"rounds": rounds}}
            write_bundle(Path(folder), study, lambda workload, arm: 1 - arm * (workload % 4) * 0.08, bins=500)
            seconds, cpu_seconds, memory_bytes = min(_report(folder) for _ in range(_REPEATS))
            size_bytes = (Path(folder) / "report.html").stat().st_size
        trials = workloads * rounds * 2
        times[trials] = seconds
        sizes_mb = f"{memory_bytes / 1e6:10.0f} {size_bytes / 1e6:8.2f}"
        print(f"{trials:7,} {seconds:8.2f} {cpu_seconds:6.2f} {target or '':>7} {sizes_mb}")
    print("Targets at 6,600 trials: 500 MB of memory, 10 MB of HTML.")
    print(f"Ten times the trials take {times[6600] / times[660]:.1f} times as long (target: at most 12).")


def _report(folder: str) -> tuple[float, float, int]:
    began, before = time.perf_counter(), os.times()
    peak = subprocess.check_output([sys.executable, "-c", _MEASURED, folder, f"{folder}/report.html"])
    cpu_seconds = sum(os.times()[2:4]) - sum(before[2:4])
    return time.perf_counter() - began, cpu_seconds, int(peak) * 1024


if __name__ == "__main__":
    main()
