"""Queues that are simulated one I/O at a time.

`run_block` runs the product's own job file, and gives it output like fio's. That takes ten times as long as the
simulation, so the benchmarks use `run_block_quickly`. A test checks that the two agree.
"""

import ctypes
import json
import math
import random
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.capacity_model import plan_of, run_study
from flipbench.core import units
from flipbench.core.fio.held_back import Backlog, counted_from_due
from flipbench.core.fio.pacing import has_random_gaps, offered_iops, scattered_factors
from flipbench.core.formats.flows import Direction, Flow
from flipbench.core.formats.results import Result
from flipbench.core.formats.tasks import TrialReport
from flipbench.core.formats.trials import TrialSummary, readings_of
from flipbench.core.measure.accounts import is_saturated
from flipbench.core.measure.trial import summarize_trial
from flipbench.core.planning.blocks import Block, cell_of
from flipbench.core.planning.orders import command_orders
from flipbench.core.planning.plan import Plan
from flipbench.core.planning.ramps import stagger_seconds

# The I/Os from which a true capacity is worked out, and the most that a trial can have.
_MOST_IOS = 2_000_000
_LATENCIES, _OWNERS = np.empty(_MOST_IOS), np.empty(_MOST_IOS, np.intc)
_IDLE = {"total_ios": 0, "lat_ns": {"mean": 0, "N": 0}}


class _Servers(ctypes.Structure):
    _fields_ = (*((name, ctypes.c_int) for name in ("count", "exponential", "striped")), ("service", ctypes.c_double))


@cache
def _library() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        built, source = Path(folder, "queue_model.so"), Path(__file__).with_suffix(".c")
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", "-o", built, source, "-lm"], check=True)
        library = ctypes.CDLL(str(built))
    library.run_jobs.restype = ctypes.c_long
    return library


@dataclass(frozen=True)
class Servers:
    """Servers that share one queue or, as in a stripe, have one each."""

    count: int
    service_ms: float
    exponential: bool = False
    striped: bool = False

    @property
    def peak_iops(self) -> float:
        return self.count * 1000 / self.service_ms

    def capacity(self, percentile: float | None, bound_ms: float) -> float:
        """Returns the rate of independent arrivals at which the percentile, or for None the mean, is at the bound."""
        low, high, latencies = 0.0, self.peak_iops, np.empty(_MOST_IOS)
        for _ in range(10):
            iops = (low + high) / 2
            arguments = ctypes.c_uint64(1), ctypes.c_double(iops), ctypes.c_long(_MOST_IOS), latencies.ctypes
            _library().run_arrivals(self._pointer(), *arguments)
            seconds = np.percentile(latencies, percentile) if percentile else latencies.mean()
            low, high = (iops, high) if seconds < bound_ms / 1000 else (low, iops)
        return (low + high) / 2

    def run(self, planned: Any, random_gaps: bool, chance: random.Random) -> tuple[Any, Any, Any]:
        """Returns each I/O's latency in nanoseconds and its job, and each job's time. `planned` has a row a job."""
        latencies, owners, seconds = _LATENCIES, _OWNERS, np.empty(len(planned))
        seed, room = ctypes.c_uint64(chance.getrandbits(64)), ctypes.c_long(_MOST_IOS)
        outputs = (array.ctypes for array in (latencies, owners, seconds))
        ios = _library().run_jobs(self._pointer(), seed, planned.ctypes, len(planned), random_gaps, room, *outputs)
        assert ios < _MOST_IOS
        return latencies[:ios] * 1e9, owners[:ios].copy(), seconds

    def fio_output(self, job_file: str, chance: random.Random) -> str:
        """Returns the output of jobs of depth 1, with one direction and one block size. Syncs take no time."""
        shared, own = _sections(job_file)
        jobs = [shared | options for options in own]
        block_bytes, side = units.parse_size(jobs[0]["bs"]), "read" if "read" in jobs[0]["rw"] else "write"
        planned = np.array([_planned(job, block_bytes) for job in jobs])
        latencies_ns, owners, seconds = self.run(planned, jobs[0].get("rate_process") == "poisson", chance)
        counts, totals_ns = (np.bincount(owners, weights, len(jobs)).tolist() for weights in (None, latencies_ns))
        # The product merges the histograms of jobs with about the same rate. It is quicker to give it one for them all.
        kinds = np.round(np.log2(np.maximum(planned[:, 0] * block_bytes, 1)))
        bins = {owners[alike][0]: _bins(latencies_ns[alike]) for alike in kinds[owners] == np.unique(kinds)[:, None]}
        reported = []
        for number, options in enumerate(own):
            flow = {
                "total_ios": counts[number],
                "io_bytes": counts[number] * block_bytes,
                "runtime": math.ceil(seconds[number] * 1000),
                "lat_ns": {"mean": totals_ns[number] / max(counts[number], 1)},
                "clat_ns": {"bins": bins.get(number, {})},
            }
            flows = dict.fromkeys(("read", "write", "trim", "sync"), _IDLE) | {side: flow}
            reported.append(
                flows | {"job options": options, "error": 0, "usr_cpu": 0, "sys_cpu": 0, "iodepth_level": {}}
            )
        return json.dumps({"fio version": "fio-3.33", "global options": shared, "jobs": reported})

    def _pointer(self) -> Any:
        return ctypes.byref(_Servers(self.count, self.exponential, self.striped, self.service_ms / 1000))


def _sections(job_file: str) -> tuple[dict[str, str], list[dict[str, str]]]:
    """Returns the options that the jobs share, and each measured job's own. `configparser` is too slow."""
    sections = {}
    for section in job_file.split("\n\n"):
        heading, *lines = section.splitlines()
        sections[heading] = dict(line.split("=", 1) for line in lines)
    return sections["[global]"], [options for heading, options in sections.items() if heading.startswith("[job")]


def _planned(job: dict[str, str], block_bytes: int) -> tuple[float, ...]:
    """Returns the fields of a `Job` in queue_model.c."""
    most_ios = math.inf if "time_based" in job else units.parse_size(job["size"]) // block_bytes
    ramp, runtime = (units.parse_seconds(job.get(key, 0)) for key in ("ramp_time", "runtime"))
    return sum(offered_iops(job)), ramp, runtime, most_ios


def _bins(latencies_ns: Any) -> dict[int, int]:
    """Returns a histogram with fio's bins, which keep the 7 highest bits of a time."""
    fractions, exponents = np.frexp(latencies_ns)
    middles, counts = np.unique(np.ldexp(np.floor(fractions * 128) + 0.5, exponents - 7), return_counts=True)
    return dict(zip(middles.astype(int).tolist(), counts.tolist(), strict=True))


def run_block(plan: Plan, block: Block, servers: Servers, chance: random.Random, number: int = 0) -> TrialSummary:
    """Returns the trial of a block of the plan's one workload. `number` is how many trials came before."""
    (order,), cell = command_orders(plan, [block], "simulated", 0), cell_of(plan, block, 0)
    report = TrialReport(exit_code=0, started_at=20 * number, ended_at=20 * (number + 1))
    names = (order.name, plan.workloads[0].name, plan.arms[block.arm].name)
    runs = [(report, servers.fio_output(order.job, chance))]
    return summarize_trial(*names, cell.job_count, cell.runtime_seconds, runs)


def run_block_quickly(
    plan: Plan, block: Block, servers: Servers, chance: random.Random, number: int = 0
) -> TrialSummary:
    """Returns what `run_block` would for prepared files, with the product's rules applied to all the jobs at once."""
    cell, iops = cell_of(plan, block, 0), block.rates.get(0, 0)
    jobs, random_gaps, runtime = cell.job_count, has_random_gaps(cell.jobs[0]), cell.runtime_seconds or 0
    rates = iops / jobs * np.array([1] * jobs if random_gaps else scattered_factors(jobs, chance.getrandbits(64)))
    stagger = stagger_seconds(cell, cell.ramp_seconds) if iops else 0
    early = np.arange(jobs) * stagger / jobs
    planned = np.column_stack([rates, cell.ramp_seconds - early, runtime + early, np.full(jobs, math.inf)])
    latencies_ns, owners, seconds = servers.run(planned, random_gaps, chance)
    ios, total_us = len(owners), latencies_ns.sum() / 1000
    flow_seconds = seconds.mean() * (ios / max(ios - jobs, ios / 2) if stagger else 1)
    flow = Flow(
        ios=ios, bytes=ios * 4096, seconds=flow_seconds, latency_total_us=total_us, histogram=_bins(latencies_ns)
    )
    flows: dict[Direction, Flow] = {"read": flow}
    if iops:
        counts, busy_seconds = (np.bincount(owners, weights, jobs) for weights in (None, latencies_ns / 1e9))
        behind = zip(seconds.tolist(), busy_seconds.tolist(), counts.tolist(), rates.tolist(), strict=True)
        growing = [
            Backlog(ran - done / rate, done) for ran, busy, done, rate in behind if is_saturated(ran, busy, 0, 1)
        ]
        options = {"rate_process": "poisson" if random_gaps else "linear"}
        flows = counted_from_due(flows, seconds.sum() / ios, 1, growing, options)
    return TrialSummary(
        name="trial",
        workload=plan.workloads[0].name,
        arm=plan.arms[block.arm].name,
        started_at=20 * (number + 1) - flow_seconds,
        ended_at=20 * (number + 1),
        flows=flows,
        readings=readings_of(flows, None),
    )


def plan_for(arms: int, study_keys: dict[str, Any] | None = None, **workload_keys: Any) -> Plan:
    """Returns a plan whose jobs `Servers` can run, with no long trials."""
    return plan_of(
        arms, {"trial": {"runtime": "15s"}} | (study_keys or {}), **{"iodepth": 1, "ioengine": "psync"} | workload_keys
    )


def study(arms: list[Servers], seed: int, study_keys: dict[str, Any] | None = None, **workload_keys: Any) -> Result:
    """Returns the result of a study that has an arm on each of these."""
    chance = random.Random(seed)

    def run_trial(plan: Plan, block: Block, _: int, number: int) -> TrialSummary:
        return run_block(plan, block, arms[block.arm], chance, number)

    return run_study(plan_for(len(arms), study_keys, **workload_keys), seed, run_trial)[0]
