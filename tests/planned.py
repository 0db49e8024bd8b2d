"""Plans and made-up blocks, for tests of the pure code."""

from benchmarks.simulation import comparisons_of
from flipbench.core.analysis.evidence import Evidence
from flipbench.core.decision.schedule import BlockSchedule
from flipbench.core.decision.tally import Tally
from flipbench.core.formats.trials import BlockSummary, Reading, TrialSummary
from flipbench.core.planning.blocks import label_trial
from flipbench.core.planning.build import make_plan
from flipbench.core.state.records import Record
from flipbench.core.study.model import Study
from flipbench.results.bundle.result import build_result

LOCAL = {"name": "t", "target": {"kind": "directory", "path": "/data"}, "arms": ["a", "b"], "workloads": [{}]}


def planned(platform="linux", **keys):
    return make_plan(Study.parse(LOCAL | {"seed": 1} | keys), platform)


def played(plan, value, change=lambda summary: None):
    """Runs a plan to its end. `value(workload, arm, round)` is a trial's every metric; `change` may edit a block."""
    schedule, blocks = BlockSchedule(tally=Tally.of(plan)), []
    while block := schedule.next_block(plan):
        arm = plan.arms[block.arm].name
        summary = BlockSummary(name=f"{len(blocks):05}", kind=block.kind, phase=block.phase, round=block.round, arm=arm)
        for workload in block.workloads:
            name = plan.workloads[workload].name
            reading = Reading(value(name, arm, block.round), 1 / 64 if plan.workloads[0].metric == "p99" else 1e-4)
            readings = dict.fromkeys(("iops", "bandwidth", "latency", "p99"), reading)
            summary.trials.append(
                TrialSummary(name="t", workload=name, arm=arm, started_at=0, ended_at=1, readings=readings)
            )
            label_trial(summary.trials[-1], block, workload)
        change(summary)
        schedule.record(plan, summary)
        blocks.append(summary)
    return comparisons_of(plan, schedule.tally), blocks, schedule.tally


def answers(plan, tally, kind):
    """Returns the judge's answer to each question of one kind."""
    tally.close_round(plan)
    return [each.judgement.answer for each in tally.judge(plan) if each.question.kind == kind]


def evidence_of(plan, blocks):
    evidence = Evidence(plan=plan)
    for block in blocks:
        # Evidence takes a block's histograms away.
        has_histograms = any(flow.histogram for trial in block.trials for flow in trial.flows.values())
        evidence.add(block.model_copy(deep=True) if has_histograms else block)
    return evidence


def result_of(plan, blocks):
    record = Record(id="s", name="s", series="s", bundle="", created_at=0, status="completed")
    return build_result(record, evidence_of(plan, blocks))
