"""Studies of identical arms with real fio and no rate cap, under whatever noise this machine has."""

import argparse
import json
import os
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median

import flipbench


def run_studies(folder: Path, count: int, trial: dict[str, str]) -> None:
    """Runs them one after another, and prints each as it ends."""
    study = {
        "name": "identical",
        "target": {"kind": "directory", "path": "."},
        "arms": ["a", "b"],
        "workloads": [{"rw": "randread", "bs": "4k", "size": "64m"}],
        "trial": trial,
    }
    (folder / "study.json").write_text(json.dumps(study))
    verdicts: Counter[str] = Counter()
    seconds = []
    for _ in range(count):
        began = time.monotonic()
        result = flipbench.run_study(folder / "study.json")
        seconds.append(time.monotonic() - began)
        (comparison,), (workload,) = result.comparisons, result.workloads
        verdicts[comparison.verdict] += 1
        low, high = comparison.interval or (0, 0)
        found = f"{comparison.verdict} ({low:+.1%} to {high:+.1%}), {comparison.rounds} rounds, {seconds[-1]:.0f} s"
        print(f"  {found} {workload.auto_runtime or ''}", flush=True)
    if count:
        print(f"{count} real studies, runtime {trial['runtime']}: {dict(verdicts)}; median {median(seconds):.0f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--auto", type=int, default=10, help="studies under runtime: auto; each takes over a minute")
    parser.add_argument("--fixed", type=int, default=40, help="studies of at most 64 rounds of 250 ms")
    counts = parser.parse_args()
    Path("build").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir="build") as scratch:
        folder = Path(scratch).absolute()
        os.environ["FLIPBENCH_HOME"] = str(folder / "home")
        run_studies(folder, counts.auto, {"runtime": "auto"})
        run_studies(folder, counts.fixed, {"runtime": "250ms", "ramp": "0s"})


if __name__ == "__main__":
    main()
