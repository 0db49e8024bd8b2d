"""How far the number of jobs moves a capacity, beside the range that `JobCount.error` allows for it.

python -m benchmarks.job_error [TRIALS]

For each queue, kind of trial and number of jobs, it finds the rate at which half of the trials are within the bound.
Each cell has that rate's error, and the allowed range in brackets. A cell with no range gets no interval in a study.
"""

import math
import random
import sys
from statistics import fmean
from typing import Any

from benchmarks.queue_model import Servers, plan_for, run_block_quickly
from flipbench.core.decision.modes.probe import Probe
from flipbench.core.planning.blocks import Block
from flipbench.core.planning.job_count import JobCount
from flipbench.core.planning.plan import Plan

# By name: the storage, the percentile (None is the mean) and its bound in milliseconds.
QUEUES = {
    "1 server of 1 ms, p99 under 10 ms": (Servers(1, 1), 99, 10),
    "4 servers of 4 ms on average, p99 under 25 ms": (Servers(4, 4, exponential=True), 99, 25),
    "a stripe of 16 channels of 8 ms, p99 under 100 ms": (Servers(16, 8, striped=True), 99, 100),
    "32 servers of 16 ms, p99 under 24 ms": (Servers(32, 16), 99, 24),
    "16 servers of 10 ms on average, mean under 13 ms": (Servers(16, 10, exponential=True), None, 13),
    "1 server of 8 ms, p99 under 40 ms": (Servers(1, 8), 99, 40),
}
_SYNCED = {"rw": "randwrite", "fsync": 1}
TRIALS: dict[str, dict[str, Any]] = {
    "usual": {},
    "no ramp": {"ramp_time": "0s"},
    "even gaps": _SYNCED,
    "even gaps, no ramp": _SYNCED | {"ramp_time": "0s"},
}
JOBS = (8, 24, 64, 256, 512)


def crossing(plan: Plan, servers: Servers, jobs: int, first_iops: float, trials: int) -> float:
    """Returns the rate at which half of the trials are within the bound, by a staircase whose steps shrink."""
    bound, chance, load, reached = plan.workloads[0].latency_bound, random.Random(jobs), math.log(first_iops), []
    assert bound
    for number in range(trials):
        iops = max(math.exp(load), jobs)
        block = Block(kind="search", phase=0, arm=0, workloads=[0], rates={0: iops}, job_counts={0: jobs})
        trial = run_block_quickly(plan, block, servers, chance)
        trial.offered_iops = iops
        probe = Probe.of(trial, bound.metric, 0, jobs, short_of_cpu=False)
        reached.append(probe.iops)
        step = max(0.08 / (1 + number / 2), 0.005)
        load += step if probe.reached and probe.latency_us <= bound.limit else -step
    return fmean(reached[trials // 3 :])


def main() -> None:
    trials = int(sys.argv[1]) if len(sys.argv) > 1 else 90
    print(f"| Queue | Trials | {' | '.join(f'{jobs} jobs' for jobs in JOBS)} |")
    for name, (servers, percentile, bound_ms) in QUEUES.items():
        truth, idle_seconds = servers.capacity(percentile, bound_ms), servers.service_ms / 1000
        bound = {f"p{percentile}" if percentile else "latency": f"< {bound_ms}ms"}
        for kind, keys in TRIALS.items():
            plan, cells = plan_for(1, numjobs=1, capacity=bound, **keys), []
            rule = JobCount.of(plan, plan.workloads[0], 0)
            for jobs in JOBS:
                if jobs > truth:
                    # fio cannot offer less than one I/O a second.
                    cells.append("")
                    continue
                iops = crossing(plan, servers, jobs, truth, trials)
                high, low = rule.error(jobs, iops, idle_seconds)
                allowed = f" ({-low:+.1%} to {high:+.1%})" if rule.can_judge(jobs, iops, idle_seconds) else ""
                cells.append(f"{math.log(iops / truth):+.1%}{allowed}")
            print(f"| {name} | {kind} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
