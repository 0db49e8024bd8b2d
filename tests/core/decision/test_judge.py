"""A verdict is made once, so the live status and the result agree after every block of any study."""

import ast
import random
from pathlib import Path

import pytest

import flipbench
from benchmarks.simulation import comparisons_of
from flipbench.core.decision.goals import DECIDED, ChangeGoal
from flipbench.core.decision.judge import Caveat, judge
from flipbench.core.decision.schedule import BlockSchedule
from flipbench.core.decision.tally import Tally
from flipbench.core.formats.findings import new_finding
from flipbench.core.formats.flows import Flow
from flipbench.core.formats.trials import BlockSummary, Proof, TrialSummary, readings_of
from flipbench.core.planning.blocks import cell_of, label_trial
from tests.planned import planned, result_of

JUDGED = {"verdict", "reason", "explanation", "interval", "rounds", "rounds_to_decide", "provisional", "long_trials"}
WORKLOADS = [
    {"metric": "iops"},
    {"metric": "p99.9"},
    {"metric": "latency", "expect": {"p99": "< 3ms", "iops": ">= 900"}},
    {"rate_iops": 1000, "expect": {"latency": "< 5ms"}},
    {"numjobs": 8, "capacity": {"p90": "< 2ms"}, "expect": {"capacity": ">= 300"}},
]


def drawn_plan(chance):
    workloads = [{"name": f"w{n}", "rw": "randread"} | keys for n, keys in enumerate(chance.sample(WORKLOADS, 2))]
    arms = [{"name": name, "target": {"path": chance.choice(["/data", "/data", "/other"])}} for name in "abc"]
    return planned(
        workloads=workloads[: chance.randint(1, 2)],
        arms=arms[: chance.randint(2, 3)],
        trial=chance.choice([{}, {"runtime": "auto"}, {"runtime": "2s"}, {"warmup_rounds": 1}]),
        stop=chance.choice([{"max_rounds": 8}, {"max_rounds": 18}, {"rounds": 3}]),
    )


def drawn_study(seed):
    """Yields a plan, its schedule as it is saved after each block, and the blocks so far."""
    chance = random.Random(seed)
    plan, noise, failures = drawn_plan(chance), chance.choice([0.002, 0.03, 0.2]), chance.choice([0, 0, 0.04])
    speeds = [(chance.choice([1, 1, 0.8, 0.1]), chance.choice([1, 1, 0.4])) for _ in plan.arms]
    schedule, blocks, now = BlockSchedule(tally=Tally.of(plan)), [], 0
    while block := schedule.next_block(plan):
        arm, (speed, lasting) = plan.arms[block.arm].name, speeds[block.arm]
        summary = BlockSummary(name=f"{len(blocks) + 1:05}", kind=block.kind, round=block.round, arm=arm)
        summary.proofs = [Proof(setting="hook.x", wanted="on", proved=chance.random() >= failures / 8, evidence="off")]
        for workload in block.workloads:
            cell, peak = cell_of(plan, block, workload), 1000 * speed * chance.lognormvariate(0, noise)
            peak *= lasting if block.long else 1
            iops = min(block.rates.get(workload, peak), peak)
            ios = round(iops * cell.runtime_seconds)
            latency_us = 1e6 / max(3 * (peak - iops), 100) if workload in block.rates else 1e6 / peak
            totals = {"latency_total_us": ios * latency_us, "histogram": {round(latency_us * 1000): ios}}
            flows = {"read": Flow(ios=ios, bytes=4096 * ios, seconds=cell.runtime_seconds, **totals)}
            began, now = now, now + cell.pause_seconds + cell.ramp_seconds + cell.runtime_seconds
            names = {"name": "t", "workload": plan.workloads[workload].name, "arm": arm}
            trial = TrialSummary(**names, started_at=began, ended_at=now, flows=flows, readings=readings_of(flows))
            trial.failure = new_finding("io-error", "It failed.") if chance.random() < failures else None
            label_trial(trial, block, workload)
            summary.trials.append(trial)
        schedule.record(plan, summary)
        blocks.append(summary)
        schedule = BlockSchedule.model_validate_json(schedule.model_dump_json())
        yield plan, schedule, blocks


@pytest.mark.parametrize("seed", range(24))
def test_the_live_verdict_is_the_results_after_every_block(seed):
    for plan, schedule, blocks in drawn_study(seed):
        live = comparisons_of(plan, schedule.tally.model_copy(deep=True))
        result = result_of(plan, blocks)
        assert [c.model_dump(include=JUDGED) for c in live] == [
            c.model_dump(include=JUDGED) for c in result.comparisons
        ]


@pytest.mark.parametrize("seed", range(100, 160))
def test_every_undecided_has_a_reason_and_either_rounds_or_another_cure(seed):
    *_, (plan, _, blocks) = drawn_study(seed)
    result = result_of(plan, blocks)
    for each in (*result.comparisons, *(e for m in result.measurements for e in m.expectations)):
        if each.verdict in ("undecided", "invalid"):
            assert each.reason
            assert each.explanation or result.rounds_to_resume


def test_no_code_assigns_a_verdict():
    assigned = [
        f"{path.name}:{node.lineno}"
        for path in Path(flipbench.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store) and node.attr in ("verdict", "reason")
        if path.name != "tally.py" or node.attr == "verdict"
    ]
    assert assigned == []


@pytest.mark.parametrize(
    ("other", "answer"),
    [
        (Caveat("too-few-rounds", forbids=DECIDED, rounds_needed=4), "better"),
        (Caveat("fits-in-cache", forbids=DECIDED), "undecided"),
    ],
)
def test_an_arm_does_not_beat_one_with_no_capacity_by_a_figure_that_cannot_be_trusted(other, answer):
    no_capacity = Caveat("bound-not-met", forbids=DECIDED, forces="better")
    assert judge(None, [other, no_capacity], ChangeGoal("capacity", 0.05), 0, 0.01).answer == answer
