"""Capacity studies on simulated queues, run through the product's own schedule, stopping rule and result."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from flipbench.core.analysis.evidence import Evidence
from flipbench.core.decision.schedule import BlockSchedule
from flipbench.core.decision.tally import Tally
from flipbench.core.formats.flows import Flow
from flipbench.core.formats.metrics import Metric
from flipbench.core.formats.results import Result
from flipbench.core.formats.tasks import ClientLoad
from flipbench.core.formats.trials import BlockSummary, Reading, TrialSummary
from flipbench.core.planning.blocks import Block, cell_of, label_trial
from flipbench.core.planning.build import make_plan
from flipbench.core.planning.plan import Plan
from flipbench.core.state.records import Record
from flipbench.core.study.model import Study
from flipbench.results.bundle.result import build_result

SECONDS = 15
DEPTH = 256
BOUND_US = 2000
_P99_OVER_MEAN = math.log(100)


@dataclass(frozen=True)
class Queue:
    """Storage whose p99 is a known function of the share of its peak that is in use."""

    p99_us: Callable[[float], float]
    peak_iops: float = 40_000
    # The standard deviations of the logarithms of each trial's speed, and of its latency alone.
    speed_noise: float = 0.03
    latency_noise: float = 0
    # What it does when offered more than its peak, as a share of that.
    overloaded: float = 1
    # What it does with no rate, as a share of what it does under too high a one.
    unthrottled: float = 1
    # The share of trials in which it stops for a fifth of the time, whatever the load.
    stalls: float = 0
    # Its speed at each trial of the study, as a multiple.
    speed_at: Callable[[int], float] = lambda _: 1
    # Its speed in the second half of a long trial, as a multiple.
    lasting_speed: float = 1
    # Whether its p99 is then that of stalls, whatever the load, while it still reaches its rate.
    lasting_stalls: bool = False
    # How busy the cores of its client are.
    cpu_share: float = 0.2

    def trial(
        self,
        offered_iops: float | None,
        number: int,
        chance: random.Random,
        long: bool = False,
        in_flight: float = math.inf,
    ) -> tuple[float, float]:
        """Returns the IOPS and the p99 of one trial. Arrivals are random, so their count varies too."""
        speed = self.speed_at(number) * (self.lasting_speed if long else 1) * chance.lognormvariate(0, self.speed_noise)
        arrived = chance.gauss(offered_iops, math.sqrt(offered_iops / SECONDS)) if offered_iops else math.inf
        arrived = min(arrived, in_flight * speed * 1e6 * _P99_OVER_MEAN / self.p99_us(0))
        used = arrived / (self.peak_iops * speed)
        iops = arrived if used < 1 else self.peak_iops * speed * self.overloaded
        if not offered_iops:
            iops *= self.unthrottled
        if self.stalls and chance.random() < self.stalls:
            return 0.8 * iops, 50 * BOUND_US
        return iops, self.p99_us(min(used, 1)) / speed * chance.lognormvariate(0, self.latency_noise)

    def capacity(self, bound_us: float = BOUND_US) -> float:
        """Returns the highest rate within the bound, with no noise."""
        shares = (step / 5000 for step in range(5000, 0, -1))
        return self.peak_iops * next((share for share in shares if self.p99_us(share) <= bound_us), 0)


def one_server(idle_us: float) -> Callable[[float], float]:
    """M/M/1, up to the workload's depth."""
    return lambda used: idle_us / max(1 - used, 1 / DEPTH)


def many_servers(idle_us: float, servers: int = 32) -> Callable[[float], float]:
    """Sakasegawa's approximation of M/M/c: flat, and then steep."""
    power = math.sqrt(2 * (servers + 1)) - 1
    return lambda used: idle_us * (1 + used**power / (servers * max(1 - used, 1 / DEPTH)))


def step(at: float, below_us: float = 700, above_us: float = 20_000) -> Callable[[float], float]:
    """A throttle, or a tail that passes 1% of the I/Os."""
    return lambda used: below_us if used <= at else above_us


def with_hump(curve: Callable[[float], float]) -> Callable[[float], float]:
    """Over the bound when nearly idle, and again in the middle."""
    return lambda used: 3000 if used < 0.1 or 0.4 < used < 0.55 else curve(used)


def plan_of(arms: int, study_keys: dict[str, Any] | None = None, **workload_keys: Any) -> Plan:
    workload = {"name": "oltp", "rw": "randread", "numjobs": 16, "iodepth": 16, "capacity": {"p99": "< 2ms"}}
    study = {
        "name": "simulated",
        "target": {"kind": "directory", "path": "/data"},
        "arms": ["ext4", "xfs", "btrfs"][:arms],
        "workloads": [workload | workload_keys],
    }
    return make_plan(Study.parse(study | (study_keys or {})))


def simulate(plan: Plan, seed: int, queues: list[Queue]) -> tuple[Result, Evidence]:
    """Returns one study's result and trials. `queues` has each arm's storage."""
    chance = random.Random(seed)

    def run_trial(plan: Plan, block: Block, workload: int, number: int) -> TrialSummary:
        queue, cell = queues[block.arm], cell_of(plan, block, workload)
        in_flight = cell.job_count * int(cell.jobs[0]["iodepth"])
        iops, p99_us = queue.trial(block.rates.get(workload), number, chance, block.long, in_flight)
        ios, mean_us = round(iops * SECONDS), p99_us / _P99_OVER_MEAN
        values: dict[Metric, float] = {"iops": iops, "bandwidth": iops * 4096, "p99": p99_us, "latency": mean_us}
        values["p50"] = mean_us * math.log(2)
        if block.long and queue.lasting_stalls:
            values["p99"] = 50 * BOUND_US
        return TrialSummary(
            name="trial",
            workload=plan.workloads[workload].name,
            arm=plan.arms[block.arm].name,
            started_at=number * SECONDS,
            ended_at=(number + 1) * SECONDS,
            flows={"read": Flow(ios=ios, bytes=ios * 4096, seconds=SECONDS, latency_total_us=ios * mean_us)},
            readings={metric: Reading(value, 0) for metric, value in values.items()},
            loads=[ClientLoad(cpu_busy_shares=[queue.cpu_share] * 2)],
        )

    return run_study(plan, seed, run_trial)


def run_study(
    plan: Plan, seed: int, run_trial: Callable[[Plan, Block, int, int], TrialSummary]
) -> tuple[Result, Evidence]:
    """Returns a study's result and trials. `run_trial` is also given the workload, and how many trials came before."""
    plan.seed = seed
    schedule, evidence = BlockSchedule(tally=Tally.of(plan)), Evidence(plan)
    while block := schedule.next_block(plan):
        arm = plan.arms[block.arm].name
        summary = BlockSummary(name=f"{len(evidence.blocks):05}", kind=block.kind, round=block.round, arm=arm)
        for workload in block.workloads:
            trial = run_trial(plan, block, workload, schedule.trials_done)
            label_trial(trial, block, workload)
            summary.trials.append(trial)
        schedule.record(plan, summary)
        evidence.add(summary)
    record = Record(id="simulated", name=plan.name, series=plan.name, status="completed", bundle="", created_at=0)
    return build_result(record, evidence), evidence
