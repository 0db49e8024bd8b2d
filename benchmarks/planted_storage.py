"""Real fio on storage that is built to mislead: under `runtime: auto`, and with the default trials."""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.planted_study import run_planted_study
from tests.doubles.storage import KnownStorage

AUTO = {"runtime": "auto"}
# The second arm's storage, against a steady 2 ms; its change under lasting load; and the study's `trial`.
CASES: dict[str, tuple[dict[str, float], float, dict[str, str]]] = {
    "a steady 20% loss": ({"service_ms": 2.5}, -0.2, AUTO),
    "halves after 3 s": ({"slow_after_seconds": 3, "slow_factor": 2, "recover_seconds": 0.05}, -0.5, AUTO),
    "credits refill": ({"service_ms": 4, "burst_ios": 1500, "burst_speedup": 2, "refill_per_second": 600}, -0.5, AUTO),
    "slows the next trial for 2 s": ({"carry_over": 1.25, "carry_over_seconds": 2}, 0, AUTO),
    "a steady 20% loss, default trials": ({"service_ms": 2.5}, -0.2, {}),
    "halves after 45 s": ({"slow_after_seconds": 45, "slow_factor": 2, "recover_seconds": 10}, -0.5, {}),
    "+33%, and after 45 s -67%": (
        {"service_ms": 1.5, "slow_after_seconds": 45, "slow_factor": 4, "recover_seconds": 10},
        -2 / 3,
        {},
    ),
}


def run_case(case: str) -> str:
    """Returns a line on one study. The storage only sleeps, so several can run at once."""
    behaviour, change, trial = CASES[case]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        storage: Any = KnownStorage(folder / "storage")
        folders = {"a": storage.folder("a"), "b": storage.folder("b", **behaviour)}
        study = {
            "name": "planted",
            "seed": 1,
            "arms": [{"name": name, "target": storage.target(path)} for name, path in folders.items()],
            "workloads": [{"rw": "randread", "size": "4m"}],
            "trial": trial,
        }
        began = time.monotonic()
        result = run_planted_study(study, storage, folder)
    (comparison,), (workload,) = result.comparisons, result.workloads
    assert comparison.interval
    low, high = comparison.interval
    codes = [finding.code for finding in comparison.findings]
    found = f"{comparison.verdict} ({low:+.1%} to {high:+.1%}) {codes}, gate {result.gate}"
    details = f"{workload.trial}; {comparison.long_trials}"
    return f"{case} ({change:+.0%}): {found} in {time.monotonic() - began:.0f} s; {details}"


def main() -> None:
    with ThreadPoolExecutor(len(CASES)) as pool:
        for line in pool.map(run_case, CASES):
            print(line, flush=True)


if __name__ == "__main__":
    main()
