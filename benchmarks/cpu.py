"""Real fio that burns a planted CPU time for each I/O, judged on `cpu`: alone, and beside a busy neighbour.

It reads the whole machine's load, so run it on one that is otherwise idle.
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.planted_study import run_planted_study
from flipbench.core.formats.results import Result
from tests.doubles.storage import KnownStorage

PLANTED_US = {"a": 500, "b": 750}
# Each neighbour's seconds of work and of rest, in turn.
NEIGHBOURS = {"none": (0, 3600), "a steady tenth of a core": (0.005, 0.045), "1 s in every 7": (1, 6)}
NEIGHBOUR = """
import sys, time
work, rest = map(float, sys.argv[1:])
while True:
    end = time.process_time() + work
    while time.process_time() < end:
        pass
    time.sleep(rest)
"""


def run_study(folder: Path) -> Result:
    """Runs the study of the two planted costs, and returns its result."""
    storage: Any = KnownStorage(folder / "storage")
    folders = {name: storage.folder(name, service_ms=2, cpu_us=us) for name, us in PLANTED_US.items()}
    study = {
        "name": "cpu",
        "seed": 1,
        "arms": [{"name": name, "target": storage.target(path)} for name, path in folders.items()],
        "workloads": [{"rw": "randread", "size": "4m", "metric": "cpu"}],
        "trial": {"runtime": "3s", "ramp": "0s"},
        "stop": {"rounds": 4},
    }
    return run_planted_study(study, storage, folder)


def main() -> None:
    print(f"Planted: {PLANTED_US} µs for each I/O, beside what fio needs anyway.")
    for name, (work, rest) in NEIGHBOURS.items():
        with (
            tempfile.TemporaryDirectory() as scratch,
            subprocess.Popen([sys.executable, "-c", NEIGHBOUR, str(work), str(rest)]) as neighbour,
        ):
            try:
                result = run_study(Path(scratch))
            finally:
                neighbour.kill()
        (comparison,) = result.comparisons
        print(f"Neighbour {name}: {comparison.verdict}, change {comparison.change}, {comparison.interval}")
        for measurement in result.measurements:
            print(f"  {measurement.arm}: {measurement.cpu}")
        for finding in comparison.findings:
            print(f"  {finding.code}: {finding.message}", flush=True)


if __name__ == "__main__":
    main()
