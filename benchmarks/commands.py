"""Command workloads beside hyperfine: false claims between identical arms, and the time added to a run.

`python -m benchmarks.commands [STUDIES]`. Both tools run with their defaults.
"""

import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from flipbench.core.formats.results import Result
from flipbench.library import run_study
from tests.doubles.storage import Behaviour, KnownStorage, build_shim

# 100 writes. The test storage slows only programs named fio, and fio's own start would hide much of its effect.
_PROGRAM = """
#define _GNU_SOURCE
#include <fcntl.h>
#include <unistd.h>
int main(void) {
    static char block[4096];
    int file = open64("file", O_WRONLY | O_CREAT, 0600);
    for (int count = 0; count < 100; count++) if (pwrite64(file, block, sizeof block, 0) < 0) return 1;
}
"""
_STORAGE = {
    "steady": Behaviour(2, trial_noise=0.02),
    # A quarter slower for half of every 12 s.
    "drifting": Behaviour(2, trial_noise=0.02, spell_seconds=6, spell_factor=1.25, period_seconds=12),
}
_AT_ONCE = 6
_MARGIN = 0.05
_RUNS = 40


def main(studies: int = 40) -> None:
    with tempfile.TemporaryDirectory(prefix="commands-") as name:
        folder = Path(name)
        _print_added_time(folder / "added")
        subprocess.run(["cc", "-x", "c", "-o", folder / "fio", "-"], input=_PROGRAM, text=True, check=True)
        shim = build_shim(folder)
        for kind in _STORAGE:
            with ProcessPoolExecutor(_AT_ONCE, multiprocessing.get_context("spawn")) as pool:
                runs = [pool.submit(_compare, folder / f"{kind}-{n}", kind, shim) for n in range(studies)]
                said = Counter(claim for run in runs for claim in run.result())
            print(f"{studies} comparisons of identical arms on {kind} storage: {dict(sorted(said.items()))}")


def _compare(folder: Path, kind: str, shim: Path) -> list[str]:
    """Returns what each tool says of one command against itself."""
    storage = KnownStorage(folder / "storage", shim)
    data, program = storage.folder("data", _STORAGE[kind]), str(folder.parent / "fio")
    os.environ.update(storage.env)
    result = _study(folder, data, {"arms": ["a", "b"], "workloads": [{"command": program}]})
    claims = [f"flipbench: {result.comparisons[0].verdict}"]
    fast, slow = sorted(_hyperfine(folder, data, program, program), key=lambda each: each["mean"])
    # Its summary is "RATIO ± SPREAD times faster", and always names a winner.
    ratio = slow["mean"] / fast["mean"]
    spread = ratio * sum((each["stddev"] / each["mean"]) ** 2 for each in (fast, slow)) ** 0.5
    claims += ["hyperfine: faster by more than its ±"] if ratio - spread > 1 else []
    return [*claims, f"hyperfine: faster by over {_MARGIN:.0%}"] if ratio > 1 + _MARGIN else claims


def _print_added_time(folder: Path) -> None:
    """Prints what each tool reports for a command of a second, and how long each takes for a run."""
    (data := folder / "data").mkdir(parents=True)
    command = "touch file; sleep 1"
    began = time.perf_counter()
    (found,) = _hyperfine(folder, data, "--runs", str(_RUNS), command)
    print(f"hyperfine reports {found['mean']:.4f} s, and takes {(time.perf_counter() - began) / _RUNS:.4f} s a run")
    keys = {"workloads": [{"command": command, "pause": "0s"}], "stop": {"rounds": _RUNS}}
    began = time.perf_counter()
    (measurement,) = _study(folder, data, keys).measurements
    seconds = (time.perf_counter() - began) / _RUNS
    assert measurement.command
    print(
        f"flipbench reports {measurement.value:.4f} s, or {measurement.command.run_seconds:.4f} s without write-back, "
        f"and takes {seconds:.4f} s a run, with its report"
    )


def _study(folder: Path, data: Path, keys: dict[str, Any]) -> Result:
    os.environ["FLIPBENCH_HOME"] = str(folder / "home")
    study = {"name": "commands", "target": {"kind": "directory", "path": str(data)}} | keys
    (folder / "study.json").write_text(json.dumps(study))
    return run_study(folder / "study.json")


def _hyperfine(folder: Path, data: Path, *arguments: str) -> list[dict[str, float]]:
    output = folder / "hyperfine.json"
    subprocess.run(["hyperfine", "--export-json", output, *arguments], cwd=data, capture_output=True, check=True)
    results: list[dict[str, float]] = json.loads(output.read_text())["results"]
    return results


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
