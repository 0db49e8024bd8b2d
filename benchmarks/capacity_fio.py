"""Capacity with real fio on the test storage, beside a fixed ladder of rates and fio's own `latency_target`.

The true capacity comes from a model of the planted queue. Several studies run at once, each on storage of its own.
"""

import argparse
import json
import os
import subprocess
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median
from typing import Any

from benchmarks.planted_study import run_planted_study
from benchmarks.queue_model import Servers
from flipbench.core.formats.capacity import Capacity
from tests.doubles.storage import KnownStorage

# The standard deviation of the logarithm of each trial's speed.
TRIAL_NOISE = 0.03
RAMP_SECONDS = 1
# With the search, about the 30 trials in which an interval should be within ±5%.
MAX_ROUNDS = 24


@dataclass(frozen=True)
class Case:
    """A planted queue, and the workload that looks for its capacity."""

    servers: int
    service_ms: float
    exponential: bool
    jobs: int
    percentile: int
    bound_ms: float
    runtime_seconds: int
    # How many studies two cores can run at once. On full cores, a study gives only a lower bound.
    at_once: int

    @property
    def peak_iops(self) -> float:
        return self.servers * 1000 / self.service_ms


CASES = {
    "4 servers of 2 ms, p90 < 4 ms": Case(4, 2, False, 16, 90, 4, runtime_seconds=2, at_once=3),
    "2 servers of 2 ms on average, p90 < 10 ms": Case(2, 2, True, 16, 90, 10, runtime_seconds=4, at_once=4),
    "8 servers of 2 ms, p99 < 4 ms": Case(8, 2, False, 24, 99, 4, runtime_seconds=6, at_once=1),
}


def true_capacity(case: Case) -> float:
    """Returns the rate of independent arrivals at which the modelled queue is at the bound, with no noise."""
    return Servers(case.servers, case.service_ms, case.exponential).capacity(case.percentile, case.bound_ms)


def planted(case: Case, root: Path) -> tuple[Path, KnownStorage]:
    """Returns a folder with the queue, and the storage that it is on."""
    storage = KnownStorage(root / "storage")
    folder = storage.folder(
        "queue", service_ms=case.service_ms, servers=case.servers, exponential=case.exponential, trial_noise=TRIAL_NOISE
    )
    return folder, storage


def study(case: Case, root: Path) -> Capacity:
    """Runs a study, and returns its capacity."""
    folder, storage = planted(case, root)
    bound = {f"p{case.percentile}": f"< {case.bound_ms}ms"}
    keys = {
        "name": "capacity",
        "target": {"kind": "directory", "path": str(folder)},
        "workloads": [{"rw": "randread", "size": "4m", "numjobs": case.jobs, "capacity": bound}],
        "trial": {"runtime": case.runtime_seconds, "ramp": RAMP_SECONDS},
        "stop": {"max_rounds": MAX_ROUNDS},
    }
    capacity = run_planted_study(keys, storage, root).measurements[0].capacity
    assert capacity is not None
    return capacity


def fio(folder: Path, storage: KnownStorage, *options: str) -> dict[str, Any]:
    """Runs plain fio on the folder, and returns its figures."""
    command = ["fio", "--name=job", f"--filename={folder}/file", "--size=4m", "--rw=randread", "--direct=1", "--thread"]
    command += ["--time_based", "--group_reporting", "--clocksource=clock_gettime", "--output-format=json", *options]
    output = subprocess.run(command, env=os.environ | storage.env, capture_output=True, check=True, text=True).stdout
    return dict(json.loads(output[output.index("{") :])["jobs"][0])


def ladder(case: Case, root: Path) -> float:
    """Returns what was reached at the highest of ten evenly spaced rates that was within the bound."""
    folder, storage = planted(case, root)
    timing = (f"--numjobs={case.jobs}", f"--runtime={case.runtime_seconds}", f"--ramp_time={RAMP_SECONDS * 1000:.0f}ms")
    found = 0.0
    for tenths in range(1, 11):
        job_iops = round(case.peak_iops * tenths / 10 / case.jobs)
        read = fio(folder, storage, *timing, f"--rate_iops={job_iops}", "--rate_process=poisson", "--randrepeat=0")[
            "read"
        ]
        if read["clat_ns"]["percentile"][f"{case.percentile:.6f}"] < case.bound_ms * 1e6:
            found = read["iops"]
    return found


def latency_target(case: Case, root: Path) -> float:
    """Returns the IOPS at the depth that fio's own search settles on."""
    folder, storage = planted(case, root)
    target = (f"--latency_target={case.bound_ms}ms", f"--latency_percentile={case.percentile}", "--latency_window=2s")
    job = fio(folder, storage, "--ioengine=libaio", f"--iodepth={case.jobs}", "--runtime=40", *target)
    return float(job["read"]["iops"])


def summary(capacities: list[Capacity], truth: float) -> str:
    """Returns how often the intervals held the truth, how narrow they were, and how far off the estimates."""
    widths, errors, held, narrow = [], [], 0, 0
    for capacity in capacities:
        if capacity.interval and capacity.iops:
            low, high = capacity.interval
            widths.append((high - low) / 2 / capacity.iops)
            errors.append(capacity.iops / truth - 1)
            held += low <= truth <= high
            narrow += widths[-1] <= 0.05 and len(capacity.curve) <= 30
    bounds = [capacity.iops or 0 for capacity in capacities if capacity.is_lower_bound]
    bounded = f"{len(bounds)} gave a lower bound, of which {sum(bound <= truth for bound in bounds)} were true"
    if not widths:
        return f"none of {len(capacities)} studies gave an interval; {bounded}"
    trials = fmean(len(capacity.curve) for capacity in capacities)
    return (
        f"of {len(capacities)} studies, {len(widths)} gave an interval, {held} held the truth, and {narrow} were "
        f"within ±5% in 30 trials; half-width {median(widths):.1%}; {trials:.0f} trials; "
        f"error {fmean(errors):+.1%} ({min(errors):+.1%} to {max(errors):+.1%}); {bounded}"
    )


def measure(case: Case, count: int) -> None:
    truth = true_capacity(case)
    with tempfile.TemporaryDirectory() as temporary, ThreadPoolExecutor(case.at_once) as pool:
        studies = [pool.submit(study, case, Path(temporary, f"study{number}")) for number in range(count)]
        print(f"  true capacity {truth:,.0f} IOPS; {summary([each.result() for each in studies], truth)}", flush=True)


def measure_others(method: Callable[[Case, Path], float]) -> None:
    """Prints the error of another method in every case. They run side by side."""
    with tempfile.TemporaryDirectory() as temporary, ThreadPoolExecutor() as pool:
        found = list(pool.map(method, CASES.values(), (Path(temporary, str(number)) for number in range(len(CASES)))))
    errors = (f"{iops / true_capacity(case) - 1:+.1%}" for iops, case in zip(found, CASES.values(), strict=True))
    print(f"Errors of {method.__name__}: {', '.join(errors)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batches", type=int, default=1, help="how many times each case fills the machine")
    batches = parser.parse_args().batches
    for name, case in CASES.items():
        print(name, flush=True)
        measure(case, batches * case.at_once)
    for method in (ladder, latency_target):
        measure_others(method)


if __name__ == "__main__":
    main()
