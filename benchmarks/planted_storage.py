"""Real fio on storage that is built to mislead short trials: `runtime: auto` beside fixed one-second trials."""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.planted_study import run_planted_study
from tests.doubles.storage import KnownStorage

# The second arm's storage, against a steady 2 ms, and the change that full-length trials would show.
CASES: dict[str, tuple[dict[str, float], float]] = {
    "a steady 20% loss": ({"service_ms": 2.5}, -0.2),
    "halves after 3 s": ({"slow_after_seconds": 3, "slow_factor": 2, "recover_seconds": 0.05}, -0.5),
    "credits refill": ({"service_ms": 4, "burst_ios": 1500, "burst_speedup": 2, "refill_per_second": 600}, -0.5),
    "slows the next trial for 2 s": ({"carry_over": 1.25, "carry_over_seconds": 2}, 0),
}
TRIALS = {"1 s": {"runtime": "1s", "ramp": "250ms"}, "auto": {"runtime": "auto"}}


def run_case(case: str, trial: str) -> str:
    """Returns a line on one study. The storage only sleeps, so several can run at once."""
    behaviour, change = CASES[case]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        storage: Any = KnownStorage(folder / "storage")
        folders = {"a": storage.folder("a"), "b": storage.folder("b", **behaviour)}
        study = {
            "name": "planted",
            "seed": 1,
            "arms": [{"name": name, "target": storage.target(path)} for name, path in folders.items()],
            "workloads": [{"rw": "randread", "size": "4m"}],
            "trial": TRIALS[trial],
        }
        began = time.monotonic()
        result = run_planted_study(study, storage, folder)
    (comparison,), (workload,) = result.comparisons, result.workloads
    assert comparison.interval
    low, high = comparison.interval
    codes = [finding.code for finding in comparison.findings]
    found = f"{comparison.verdict} ({low:+.1%} to {high:+.1%}) {codes}"
    return f"{case} ({change:+.0%}), {trial}: {found} in {time.monotonic() - began:.0f} s; {workload.auto_runtime}"


def main() -> None:
    with ThreadPoolExecutor(len(CASES)) as pool:
        for trial in TRIALS:
            for line in pool.map(run_case, CASES, [trial] * len(CASES)):
                print(line, flush=True)


if __name__ == "__main__":
    main()
