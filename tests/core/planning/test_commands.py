"""Which studies of commands are refused, and how their rounds are timed."""

import pytest

from flipbench.core.decision.allowance import Allowance
from flipbench.core.decision.outstanding import Outstanding
from flipbench.core.decision.schedule import BlockSchedule
from flipbench.core.decision.tally import Tally
from flipbench.core.errors import BadInput
from flipbench.core.formats.commands import CommandFigures
from flipbench.core.formats.findings import new_finding
from flipbench.core.formats.trials import BlockSummary, Reading, TrialSummary
from flipbench.core.planning.build import make_plan
from flipbench.core.study.model import Study
from flipbench.workflow.engines.cloud.admission import plan_for_aws
from tests.planned import LOCAL, planned

TRUE = {"command": "true"}
SEPARATE = [{"name": name, "target": {"path": f"/missing/{name}"}} for name in "ab"]


@pytest.mark.parametrize(
    ("keys", "place"),
    [
        ({"workloads": [TRUE | {"bs": "4k"}]}, "workloads[0].bs"),
        ({"workloads": [TRUE | {"preset": "ingest"}]}, "workloads[0].preset"),
        ({"workloads": [TRUE | {"metric": "iops"}]}, "workloads[0].metric"),
        ({"workloads": [TRUE | {"expect": {"figure": "> 1"}}]}, "workloads[0].expect.figure"),
        ({"workloads": [TRUE | {"figure": {"pattern": r"\d+", "better": "lower"}}]}, "workloads[0].figure.pattern"),
        ({"workloads": [TRUE | {"figure": {"pattern": r"(\d+)"}}]}, "workloads[0].figure.better"),
        ({"workloads": [{"command": ["tar", "xf"]}]}, "workloads[0].command"),
        ({"workloads": [{"command": None}]}, "workloads[0].command"),
        ({"workloads": [{"prepare": "true"}]}, "workloads[0].prepare"),
        ({"workloads": [{"metric": "seconds"}]}, "workloads[0].metric"),
        ({"workloads": [TRUE], "clients": {}, "target": {"kind": "ebs"}}, "workloads[0].command"),
        ({"workloads": [TRUE], "trial": {"soak": "1m"}}, "trial.soak"),
        ({"workloads": [TRUE], "arms": [{"name": "a", "fio": {"bs": "8k"}}]}, "arms[0].fio"),
        ({"workloads": [TRUE], "arms": [{"name": "a", "env": {"A=B": 1}}]}, "arms[0].env.A=B"),
        ({"workloads": [TRUE], "arms": [{"env": {"PASSWORD": "x"}}]}, "arms[0]"),
        ({"arms": [{"name": "a", "env": {"A": 1}}]}, "arms[0].env"),
    ],
)
def test_what_would_not_act_as_it_reads_is_refused_at_its_place(keys, place):
    with pytest.raises(BadInput) as refused:
        planned(**keys)
    assert refused.value.problems[0].place == place


def test_commands_are_refused_on_aws_and_outside_linux():
    study = Study.parse(LOCAL | {"workloads": [TRUE]})
    with pytest.raises(BadInput, match="only in local studies"):
        plan_for_aws(study)
    with pytest.raises(BadInput, match="need Linux"):
        make_plan(study, "darwin")


def rounds_of(seconds, **keys):
    """Returns when each round began, where the second arm's command takes twice as long as the first's."""
    plan = planned(workloads=[TRUE], **keys)
    schedule, now, began = BlockSchedule(tally=Tally.of(plan)), 0, {}
    while block := schedule.next_block(plan, Allowance()):
        arm, trials = plan.arms[block.arm].name, []
        now += block.rest_seconds
        if block.workloads:
            began.setdefault(block.round, now)
            took = seconds * (1 + block.arm)
            figures = CommandFigures(run_seconds=took, flush_seconds=0, cpu_seconds=0, trial_seconds=took)
            times = {"started_at": now, "ended_at": now + took, "readings": {"seconds": Reading(took, 0.001)}}
            trials.append(TrialSummary(name="t", workload="command", arm=arm, command=figures, **times))
            now += took
        schedule.record(plan, BlockSummary(name="1", kind=block.kind, round=block.round, arm=arm, trials=trials))
    return list(began.values())


@pytest.mark.parametrize(
    ("seconds", "arms", "rounds", "gap_seconds"),
    [(1, ["a", "b"], 16, 3), (100, ["a", "b"], 4, 300), (1, SEPARATE, 4, 40), (100, SEPARATE, 4, 300)],
)
def test_short_commands_get_more_rounds_or_spaced_ones_and_long_ones_neither(seconds, arms, rounds, gap_seconds):
    began = rounds_of(seconds, arms=arms)
    assert began == pytest.approx([gap_seconds * number for number in range(rounds)], rel=0.03)


def judged(values, codes=(None, None), workload=TRUE, **keys):
    """Returns the judgements of a study whose trials give these values in turn, and each arm's that finding."""
    plan = planned(workloads=[workload | {"pause": "0s"}], stop={"rounds": len(values)}, **keys)
    schedule = BlockSchedule(tally=Tally.of(plan))
    while block := schedule.next_block(plan, Allowance()):
        arm, trials = plan.arms[block.arm].name, []
        if block.workloads:
            figures = CommandFigures(run_seconds=1, flush_seconds=0, cpu_seconds=0, trial_seconds=1)
            trial = TrialSummary(name="t", workload="command", arm=arm, command=figures, started_at=0, ended_at=1)
            trial.readings[plan.workloads[0].metric] = Reading(values[block.round - 1], 0.001)
            trial.findings = [new_finding(codes[block.arm], "Unused.")] if codes[block.arm] else []
            trials.append(trial)
        schedule.record(plan, BlockSummary(name="1", kind=block.kind, round=block.round, arm=arm, trials=trials))
    return [each.judgement for each in Outstanding(plan, schedule.tally).judged]


@pytest.mark.parametrize(
    ("codes", "arms", "verdict"),
    [
        (("folder-unused", "target-untouched"), SEPARATE, "undecided"),
        (("folder-unused", "folder-unused"), SEPARATE, "undecided"),
        (("folder-unused", "folder-unused"), [arm | {"env": {"AT": arm["name"]}} for arm in SEPARATE], "same"),
        ((None, None), SEPARATE, "same"),
    ],
)
def test_a_command_that_works_in_one_place_whatever_its_arm_does_not_compare_targets(codes, arms, verdict):
    assert judged([1] * 4, codes, arms=arms)[0].verdict == verdict


def test_a_bound_that_the_mean_misses_is_explained_in_the_figures_unit():
    workload = TRUE | {"figure": {"pattern": "(.+)", "better": "lower", "unit": "ms"}, "expect": {"figure": "< 10"}}
    explanations = [each.explanation for each in judged([1] * 39 + [1000], workload=workload, arms=["only"])]
    assert any(text and text.endswith("it was 26.0 ms. Give the command more work.") for text in explanations)
