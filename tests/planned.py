"""Plans and made-up blocks, for tests of the pure code."""

from flipbench.core.analysis import verdicts
from flipbench.core.analysis.schedule import BlockSchedule
from flipbench.core.analysis.tally import Tally
from flipbench.core.formats.trials import BlockSummary, Reading, TrialSummary
from flipbench.core.planning.build import make_plan
from flipbench.core.study.model import Study

LOCAL = {"name": "t", "target": {"kind": "directory", "path": "/data"}, "arms": ["a", "b"], "workloads": [{}]}


def planned(platform="linux", **keys):
    return make_plan(Study.parse(LOCAL | {"seed": 1} | keys), platform)


def played(plan, value, change=lambda summary: None):
    """Runs a plan to its end. `value(workload, arm, round)` is a trial's every metric; `change` may edit a block."""
    schedule, blocks = BlockSchedule(tally=Tally.of(plan)), []
    while block := schedule.next_block(plan):
        arm = plan.arms[block.arm].name
        summary = BlockSummary(name=f"{len(blocks):05}", kind=block.kind, phase=block.phase, round=block.round, arm=arm)
        for name in (plan.workloads[workload].name for workload in block.workloads):
            reading = Reading(value(name, arm, block.round), 1 / 64 if plan.workloads[0].metric == "p99" else 1e-4)
            readings = dict.fromkeys(("iops", "bandwidth", "latency", "p99"), reading)
            summary.trials.append(
                TrialSummary(name="t", workload=name, arm=arm, started_at=0, ended_at=1, readings=readings)
            )
        change(summary)
        schedule.record(plan, summary)
        blocks.append(summary)
    return verdicts.comparisons(plan, schedule.tally), blocks, schedule.tally
