"""Whether the number of jobs sets a capacity, on queues that are simulated one I/O at a time.

python -m benchmarks.capacity_jobs [STUDIES]

The true capacity is that of independent arrivals.
"""

import random
import sys
from statistics import fmean, median
from typing import Any

from benchmarks.capacity_model import run_study
from benchmarks.queue_model import Servers, plan_for, run_block_quickly
from flipbench.core.formats.capacity import Capacity
from flipbench.core.planning.plan import Plan

_SYNCED = {"rw": "randwrite", "fsync": 1}
# By name: the storage, the percentile and its bound in milliseconds, and the workload's other keys.
CASES: dict[str, tuple[Servers, int, int, dict[str, Any]]] = {
    "4 servers of 4 ms on average, p99 under 25 ms; 8 jobs": (Servers(4, 4, exponential=True), 99, 25, {"numjobs": 8}),
    "4 servers of 8 ms on average, p99 under 50 ms; 1 job": (Servers(4, 8, exponential=True), 99, 50, {"numjobs": 1}),
    "a stripe of 16 channels of 8 ms, p99 under 100 ms; 16 jobs": (Servers(16, 8, striped=True), 99, 100, {}),
    "4 servers of 3 ms, p99 under 100 ms; 16 jobs": (Servers(4, 3), 99, 100, {}),
    "1 server of 8 ms, p99 under 40 ms; 16 jobs": (Servers(1, 8), 99, 40, {}),
    "32 servers of 16 ms, p90 under 20 ms; 1 job": (Servers(32, 16), 90, 20, {"numjobs": 1}),
    "1 server of 1 ms, p99 under 10 ms; 16 jobs with `fsync`": (Servers(1, 1), 99, 10, _SYNCED),
}


def capacity_found(plan: Plan, servers: Servers, seed: int) -> Capacity:
    chance = random.Random(seed)
    result, _ = run_study(
        plan, seed, lambda _, block, __, number: run_block_quickly(plan, block, servers, chance, number)
    )
    assert result.measurements[0].capacity
    return result.measurements[0].capacity


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    print(
        "| Queue, bound and `numjobs` | True IOPS | Intervals that contained it | Half-width | Error | Jobs | Trials |"
    )
    for name, (servers, percentile, bound_ms, keys) in CASES.items():
        truth, bound = servers.capacity(percentile, bound_ms), {f"p{percentile}": f"< {bound_ms}ms"}
        plan = plan_for(1, capacity=bound, **keys)
        found = [capacity_found(plan, servers, seed) for seed in range(count)]
        judged = [(each.iops, *each.interval) for each in found if each.iops and each.interval]
        cells = [
            f"{truth:,.0f}",
            f"{sum(low <= truth <= high for _, low, high in judged)} of {len(judged)}",
            f"{median((high - low) / 2 / iops for iops, low, high in judged):.1%}",
            f"{fmean(iops / truth - 1 for iops, _, _ in judged):+.1%}",
            f"{median(each.jobs or 0 for each in found):.0f}",
            f"{fmean(len(each.curve) for each in found):.0f}",
        ]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
