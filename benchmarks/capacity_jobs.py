"""Whether the number of jobs sets a capacity, on queues that are simulated one I/O at a time.

python -m benchmarks.capacity_jobs [STUDIES]

The product writes each job file, and reads output like fio's. The true capacity is that of independent arrivals.
"""

import configparser
import heapq
import json
import random
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean, median
from typing import Any

from benchmarks.capacity_model import plan_of, run_study
from flipbench.core import units
from flipbench.core.fio.pacing import offered_iops
from flipbench.core.formats.flows import bin_of
from flipbench.core.formats.results import Result
from flipbench.core.formats.tasks import TrialReport
from flipbench.core.formats.trials import TrialSummary
from flipbench.core.measure.trial import summarize_trial
from flipbench.core.planning.blocks import Block, cell_of
from flipbench.core.planning.orders import command_orders
from flipbench.core.planning.plan import Plan

_MODELLED_IOS = 1_000_000


@dataclass(frozen=True)
class Servers:
    """Servers that share one queue or, as in a stripe, have one each."""

    count: int
    service_ms: float
    exponential: bool = False
    striped: bool = False

    def start(self, chance: random.Random) -> Callable[[float], float]:
        """Returns a function from the time at which an I/O is sent to that at which it ends. Call it in time order."""
        free_at, mean_seconds = [0.0] * self.count, self.service_ms / 1000

        def serve(sent: float) -> float:
            seconds = chance.expovariate(1 / mean_seconds) if self.exponential else mean_seconds
            server = int(chance.random() * self.count) if self.striped else 0
            done = max(sent, free_at[server]) + seconds
            if self.striped:
                free_at[server] = done
            else:
                heapq.heapreplace(free_at, done)
            return done

        return serve

    def capacity(self, percentile: float, bound_ms: float) -> float:
        """Returns the rate of independent arrivals at which the percentile is at the bound, in the long run."""
        low, high = 0.0, self.count * 1000 / self.service_ms
        for _ in range(10):
            iops, chance, sent, over = (low + high) / 2, random.Random(1), 0.0, 0
            serve = self.start(chance)
            for _ in range(_MODELLED_IOS):
                sent += chance.expovariate(iops)
                over += serve(sent) - sent > bound_ms / 1000
            low, high = (iops, high) if over / _MODELLED_IOS < 1 - percentile / 100 else (low, iops)
        return (low + high) / 2


def fio_output(job_file: str, servers: Servers, chance: random.Random) -> str:
    """Returns the output of reading jobs of depth 1. Like fio's, each sends an I/O at once when its ramp is over."""
    parser = configparser.ConfigParser(default_section="global", interpolation=None)
    parser.read_string(job_file)
    jobs = [dict(parser[name]) for name in parser.sections() if name.startswith("job")]
    rates = [offered_iops(job)[0] for job in jobs]
    ramps, runtimes = ([units.parse_seconds(job.get(key, 0)) for job in jobs] for key in ("ramp_time", "runtime"))
    ends = [None if ramp else runtime for ramp, runtime in zip(ramps, runtimes, strict=True)]
    latencies: list[list[float]] = [[] for _ in jobs]
    # Each job's next I/O: when it is sent, when it was due, and the job's number.
    waiting, serve = [(0.0, 0.0, number) for number in range(len(jobs))], servers.start(chance)
    while waiting:
        sent, due, number = waiting[0]
        done, end = serve(sent), ends[number]
        due += chance.expovariate(rates[number]) if rates[number] else 0
        if end:
            latencies[number].append(done - sent)
        elif done >= ramps[number]:
            due, ends[number] = done, done + runtimes[number]
        if end and max(done, due) > end:
            heapq.heappop(waiting)
        else:
            heapq.heapreplace(waiting, (max(done, due), due, number))
    return json.dumps({"fio version": "fio-3.33", "jobs": list(map(_reported, jobs, latencies, runtimes))})


def _reported(options: dict[str, str], latencies: list[float], seconds: float) -> dict[str, Any]:
    read = {
        "total_ios": len(latencies),
        "io_bytes": len(latencies) * units.parse_size(options["bs"]),
        "runtime": round(seconds * 1000),
        "lat_ns": {"mean": fmean(latencies or [0]) * 1e9},
        "clat_ns": {"bins": Counter(bin_of(round(latency * 1e9)) for latency in latencies)},
    }
    idle = {"total_ios": 0, "lat_ns": {"mean": 0, "N": 0}}
    usage = {"error": 0, "usr_cpu": 0, "sys_cpu": 0, "iodepth_level": {}}
    return {"job options": options, "read": read, "write": idle, "trim": idle, "sync": idle} | usage


def study(arms: list[Servers], seed: int, study_keys: dict[str, Any] | None = None, **workload_keys: Any) -> Result:
    """Returns the result of a study that has an arm on each of these."""
    plan = plan_of(len(arms), {"trial": {"runtime": "15s"}} | (study_keys or {}), **{"iodepth": 1} | workload_keys)
    chance = random.Random(seed)

    def run_trial(plan: Plan, block: Block, workload: int, number: int) -> TrialSummary:
        (order,), cell = command_orders(plan, [block], "simulated", 0), cell_of(plan, block, workload)
        report = TrialReport(exit_code=0, started_at=20 * number, ended_at=20 * (number + 1))
        runs = [(report, fio_output(order.job, arms[block.arm], chance))]
        names = (order.name, plan.workloads[workload].name, plan.arms[block.arm].name)
        return summarize_trial(*names, cell.job_count, cell.runtime_seconds, runs)

    return run_study(plan, seed, run_trial)[0]


# By name: the storage, the percentile and its bound in milliseconds, and the study's `numjobs`.
CASES = {
    "4 servers of 4 ms on average, p99 under 25 ms; 8 jobs": (Servers(4, 4, exponential=True), 99, 25, 8),
    "4 servers of 8 ms on average, p99 under 50 ms; 1 job": (Servers(4, 8, exponential=True), 99, 50, 1),
    "a stripe of 16 channels of 8 ms, p99 under 100 ms; 16 jobs": (Servers(16, 8, striped=True), 99, 100, 16),
    "4 servers of 3 ms, p99 under 100 ms; 16 jobs": (Servers(4, 3), 99, 100, 16),
    "1 server of 8 ms, p99 under 40 ms; 16 jobs": (Servers(1, 8), 99, 40, 16),
    "32 servers of 16 ms, p90 under 20 ms; 1 job": (Servers(32, 16), 90, 20, 1),
}


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 40
    print(
        "| Queue, bound and `numjobs` | True IOPS | Intervals that contained it | Half-width | Error | Jobs | Trials |"
    )
    for name, (servers, percentile, bound_ms, jobs) in CASES.items():
        truth, bound = servers.capacity(percentile, bound_ms), {f"p{percentile}": f"< {bound_ms}ms"}
        results = (study([servers], seed, numjobs=jobs, capacity=bound) for seed in range(count))
        found = [each for result in results if (each := result.measurements[0].capacity)]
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
