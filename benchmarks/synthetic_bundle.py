"""A bundle of made-up trials, ordered by the product's own schedule and judged by its own analysis."""

import math
import random
from collections.abc import Callable, Mapping
from pathlib import Path

from flipbench.core import units
from flipbench.core.decision.schedule import BlockSchedule
from flipbench.core.decision.tally import Tally
from flipbench.core.fio.jobs import render
from flipbench.core.formats.flows import Direction, Flow
from flipbench.core.formats.results import Status
from flipbench.core.formats.tasks import ClientReport
from flipbench.core.formats.trials import BlockSummary, Proof, TrialSummary, readings_of
from flipbench.core.planning.blocks import Block, cell_of, label_trial
from flipbench.core.planning.build import make_plan
from flipbench.core.planning.plan import Plan
from flipbench.core.state.records import Record
from flipbench.core.study.model import Study
from flipbench.results.bundle import layout
from flipbench.results.bundle.folder import Folder
from flipbench.results.bundle.layout import Bundle
from flipbench.results.bundle.result import build_result

BEGAN_AT = 1_790_000_040
_CLIENT = ClientReport(
    status="finished",
    machine={"host": "bench-07.lab.example.com", "os": "Linux 6.1.0", "cpus": 8, "fio_version": "3.33"},
    after={"filesystem": "xfs"},
)


def write_bundle(
    folder: Path,
    keys: Mapping[str, object],
    speed: Callable[[int, int], float] = lambda workload, arm: 1 - 0.1 * arm,
    *,
    noise: float = 0.01,
    bins: int = 20,
    edit: Callable[[BlockSummary], object] = lambda block: None,
    most_blocks: int = 10**9,
    status: Status = "completed",
    cause: str | None = None,
) -> Bundle:
    """`keys` replace those of a small study. `speed` scales a workload under an arm, each by its number.

    `bins` is the size of a trial's histogram: fio's own have several hundred. `edit` may change each block.
    """
    small = {
        "name": "synthetic",
        "seed": 1,
        "target": {"kind": "directory", "path": "/mnt/projects/atlas"},
        "arms": [{"name": "a"}, {"name": "b"}],
        "workloads": [{"rw": "randread", "bs": "4k", "size": "1g"}],
    }
    study = Study.parse(small | dict(keys))
    plan, chance, now = make_plan(study), random.Random(1), float(BEGAN_AT)
    bundle = Bundle(Folder(folder), str(folder))
    bundle.begin({layout.STUDY: study.as_json(), layout.PLAN: plan.model_dump_json()})
    schedule, number = BlockSchedule(tally=Tally.of(plan)), 0
    jobs_written = set()
    while number < most_blocks and (block := schedule.next_block(plan)):
        number += 1
        summary, raw = _empty_summary(plan, block, number), {}
        for workload in block.workloads:
            factor = speed(workload, block.arm) * math.exp(chance.gauss(0, noise))
            trial = _trial(plan, block, workload, factor, now, bins, chance)
            trial.name, now = f"trial-{len(summary.trials):03}", trial.ended_at + 5
            label_trial(trial, block, workload)
            summary.trials.append(trial)
            if block.kind == "counted" and (workload, block.arm) not in jobs_written:
                jobs_written.add((workload, block.arm))
                raw[f"local/{trial.name}.fio"] = render(plan.workloads[workload].cells[block.arm].jobs).encode()
        edit(summary)
        bundle.write_block(summary, raw)
        schedule.record(plan, summary)
    record = Record(
        id="20260921-141400-0123abcd",
        name=plan.name,
        series=plan.series,
        labels=plan.labels,
        description=study.description,
        bundle=str(folder),
        status=status,
        cause=cause,
        created_at=BEGAN_AT,
        started_at=BEGAN_AT,
        finished_at=now,
    )
    bundle.write(layout.RECORD, record)
    bundle.write(layout.RESULT, build_result(record, bundle.evidence()))
    return bundle


def _empty_summary(plan: Plan, block: Block, number: int) -> BlockSummary:
    arm = plan.arms[block.arm]
    return BlockSummary(
        name=f"{number:05}",
        kind=block.kind,
        phase=block.phase,
        round=block.round,
        arm=arm.name,
        clients={"local": _CLIENT},
        proofs=[
            Proof(setting=name, wanted=v, proved=True, evidence=f"it read {v}") for name, v in arm.settings.items()
        ],
    )


def _trial(
    plan: Plan, block: Block, workload: int, factor: float, now: float, bins: int, chance: random.Random
) -> TrialSummary:
    cell = cell_of(plan, block, workload)
    job, seconds = cell.jobs[0], cell.runtime_seconds or 30
    block_bytes, depth = units.parse_size(job.get("bs", "4k")), int(job.get("iodepth", 1)) * cell.job_count
    latency_us = (300 + 4 * depth + block_bytes / 200) / factor
    ios = max(round(seconds * depth * 1e6 / latency_us), 1)
    steps = (4 * n / bins - 1 for n in range(bins))
    histogram = {_bin(latency_us * 1000 * 2**step): 1 + int(ios / bins * math.exp(-3 * step**2)) for step in steps}
    flow = Flow(
        ios=ios, bytes=ios * block_bytes, seconds=seconds, latency_total_us=ios * latency_us, histogram=histogram
    )
    flows: dict[Direction, Flow] = {"write" if "write" in str(job.get("rw")) else "read": flow}
    return TrialSummary(
        name="",
        workload=plan.workloads[workload].name,
        arm=plan.arms[block.arm].name,
        started_at=now,
        ended_at=now + seconds,
        flows=flows,
        readings=readings_of(flows),
        bytes_per_second=[round(flow.bytes_per_second * chance.gauss(1, 0.02)) for _ in range(int(seconds))],
    )


def _bin(latency_ns: float) -> int:
    width = 1 << max(int(latency_ns).bit_length() - 8, 0)
    return int(latency_ns) // width * width
