"""Capacity with real fio on the test storage, beside a fixed ladder of rates and fio's own `latency_target`.

python -m benchmarks.capacity_fio [STUDIES]
"""

import heapq
import json
import os
import random
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from tests.doubles.storage import KnownStorage

# A busy machine blurs shorter service times, and a p99 would need trials of a minute at this rate.
SERVERS, SERVICE_MS, JOBS, BOUND_MS = 16, 32, 48, 48
RUNTIME_SECONDS, RAMP_SECONDS = 5, 1
LONG_RUN_SECONDS = 1000
PEAK_IOPS = SERVERS * 1000 / SERVICE_MS


def modelled_p90_ms(iops: float, seconds: float, chance: random.Random) -> float:
    """Returns the p90 of jobs that each have random gaps and one I/O at a time, on the planted queue."""
    per_ms, end_ms = iops / JOBS / 1000, (RAMP_SECONDS + seconds) * 1000
    # Each job's next I/O: when it is sent, and when it was due.
    jobs = sorted((due, due) for due in (chance.expovariate(per_ms) for _ in range(JOBS)))
    free_at, latencies = [0.0] * SERVERS, []
    while jobs[0][0] < end_ms:
        sent, due = jobs[0]
        done = max(sent, free_at[0]) + SERVICE_MS
        heapq.heapreplace(free_at, done)
        due += chance.expovariate(per_ms)
        heapq.heapreplace(jobs, (max(due, done), due))
        if sent > RAMP_SECONDS * 1000:
            latencies.append(done - sent)
    return sorted(latencies)[int(0.9 * len(latencies))]


def true_capacity() -> float:
    """Returns the rate at which the modelled queue's p90 is at the bound, in the long run."""
    low, high, chance = 0.75 * PEAK_IOPS, PEAK_IOPS, random.Random(1)
    for _ in range(8):
        middle = (low + high) / 2
        if modelled_p90_ms(middle, LONG_RUN_SECONDS, chance) < BOUND_MS:
            low = middle
        else:
            high = middle
    return (low + high) / 2


def planted(root: Path) -> tuple[Path, dict[str, str]]:
    """Returns a folder with the queue, and the environment that fio needs for it."""
    storage = KnownStorage(root / "storage")
    folder = storage.folder("queue", service_ms=SERVICE_MS, servers=SERVERS)
    return folder, os.environ | storage.env | {"FLIPBENCH_HOME": str(root / "home")}


def study(root: Path) -> dict[str, Any]:
    """Runs a study, and returns its capacity."""
    folder, env = planted(root)
    keys = {
        "name": "capacity",
        "target": {"kind": "directory", "path": str(folder)},
        "workloads": [{"rw": "randread", "size": "256k", "numjobs": JOBS, "capacity": {"p90": f"< {BOUND_MS}ms"}}],
        "trial": {"runtime": RUNTIME_SECONDS, "ramp": RAMP_SECONDS},
    }
    (root / "study.yaml").write_text(json.dumps(keys))
    command = [sys.executable, "-m", "flipbench", "run", str(root / "study.yaml"), "--json"]
    done = subprocess.run(command, env=env, capture_output=True, check=True)
    return dict(json.loads(done.stdout)["measurements"][0]["capacity"])


def fio(folder: Path, env: dict[str, str], *options: str) -> dict[str, Any]:
    command = ["fio", "--name=job", f"--filename={folder}/file", "--size=4m", "--rw=randread", "--direct=1", "--thread"]
    command += ["--time_based", "--group_reporting", "--clocksource=clock_gettime", "--output-format=json", *options]
    output = subprocess.run(command, env=env, capture_output=True, check=True, text=True).stdout
    return dict(json.loads(output[output.index("{") :])["jobs"][0])


def others(root: Path) -> str:
    """Returns what a ladder of ten rates and `latency_target` each find."""
    folder, env = planted(root)
    timing = (f"--numjobs={JOBS}", f"--runtime={RUNTIME_SECONDS}", f"--ramp_time={RAMP_SECONDS * 1000:.0f}ms")
    ladder = 0.0
    for tenths in range(1, 11):
        pacing = (f"--rate_iops={round(PEAK_IOPS * tenths / 10 / JOBS)}", "--rate_process=poisson", "--randrepeat=0")
        read = fio(folder, env, *timing, *pacing)["read"]
        if read["clat_ns"]["percentile"]["90.000000"] < BOUND_MS * 1e6:
            ladder = read["iops"]
    target = (f"--latency_target={BOUND_MS}ms", "--latency_percentile=90", "--latency_window=3s", "--runtime=60")
    job = fio(folder, env, "--ioengine=libaio", f"--iodepth={JOBS}", *target)
    return f"ladder {ladder:,.0f}; latency_target {job['read']['iops']:,.0f}, at depth {job['latency_depth']}"


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 8
    with tempfile.TemporaryDirectory() as temporary, ThreadPoolExecutor(9) as pool:
        compared = pool.submit(others, Path(temporary, "others"))
        studies = [pool.submit(study, Path(temporary, f"study{number}")) for number in range(count)]
        truth = true_capacity()
        print(f"True capacity: {truth:,.0f} IOPS", flush=True)
        print(compared.result(), flush=True)
        for capacity in (each.result() for each in studies):
            low, high = capacity["interval"] or (0, 0)
            verdict = "holds" if low <= truth <= high else "MISSES" if high else "no interval"
            trials = len(capacity["curve"])
            print(f"{capacity['iops']:,.0f} ({low:,.0f} to {high:,.0f}), {trials} trials: {verdict}", flush=True)


if __name__ == "__main__":
    main()
