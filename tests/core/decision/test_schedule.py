import pytest

from benchmarks.replay import Trace, replay, steady
from flipbench.core.planning.blocks import Block, TimeCase
from flipbench.core.planning.extent import extent
from flipbench.core.planning.orders import command_orders
from tests.planned import planned, played

EBS = {"kind": "ebs", "size": "100g"}


def flipped(names):
    """Arms that each need a flip."""
    arms = [{"name": name, "settings": {"hook.mode": name}} for name in names]
    return {"hooks": {"mode": {"get": "cat mode", "set": "echo $FLIPBENCH_VALUE > mode"}}, "arms": arms}


def rounds_of(plan):
    rounds = {}
    for block in played(plan, lambda *_: 100)[1]:
        if block.kind == "counted":
            rounds.setdefault(block.round, []).append(block)
    return list(rounds.values())


def test_each_even_round_mirrors_the_one_before_and_arms_share_their_order_of_workloads():
    rounds = rounds_of(planned(**flipped("abcd"), workloads=[{"bs": ["4k", "8k", "16k"]}], stop={"rounds": 12}))
    orders = [[block.arm for block in blocks] for blocks in rounds]
    assert all(even == odd[::-1] for odd, even in zip(orders[::2], orders[1::2], strict=True))
    assert len({tuple(order) for order in orders[::2]}) > 2
    workload_orders = [{tuple(trial.workload for trial in block.trials) for block in blocks} for blocks in rounds]
    assert all(len(shared) == 1 for shared in workload_orders)
    assert len(set.union(*workload_orders)) > 2


def test_the_seed_fixes_the_order():
    def order(seed):
        return [block.arm for blocks in rounds_of(planned(arms=list("abcd"), seed=seed)) for block in blocks]

    assert order(1) == order(1) != order(2)


def test_a_block_of_over_an_hour_is_split():
    plan = planned(
        **flipped("ab"), workloads=[{"bs": ["4k", "8k", "16k"]}], trial={"runtime": "20m"}, stop={"rounds": 1}
    )
    assert [len(block.trials) for block in rounds_of(plan)[0]] == [2, 1, 2, 1]


def test_a_soak_comes_after_the_files_and_before_the_first_round():
    _, blocks, _ = played(planned(trial={"soak": "10m"}), lambda *_: 100)
    assert [block.kind for block in blocks[:3]] == ["prepare", "soak", "counted"]


def test_diagnosis_follows_the_verdicts_and_leaves_out_an_arm_that_was_the_same():
    def diagnosed(**keys):
        plan = planned(target=EBS, workloads=[{"name": "level"}, {"name": "slower"}], trial={"sustain": "0s"}, **keys)
        _, blocks, _ = played(plan, lambda w, arm, round: 50 if (w, arm) == ("slower", "b") else 100)
        assert sum(len(block.trials) for block in blocks) >= extent(plan, TimeCase.BEST).trials
        return sorted((t.workload, t.arm) for block in blocks if block.kind == "diagnose" for t in block.trials)

    assert diagnosed() == [("level", "a"), ("slower", "a"), ("slower", "b")]
    assert len(diagnosed(diagnose={"rounds": 2})) == 8
    assert diagnosed(diagnose={"rounds": 0}) == []


def test_a_long_trial_covers_a_clock_minute_and_so_stands_in_for_its_diagnosis():
    plan = planned(target=EBS, workloads=[{"name": "first"}, {"name": "second"}])
    _, blocks, _ = played(plan, lambda w, arm, round: 50 if arm == "b" else 100)
    trials = [trial for block in blocks if block.kind == "diagnose" for trial in block.trials]
    assert {(t.workload, t.length, t.runtime_seconds) for t in trials} == {
        ("first", "long", 72),
        ("second", "full", None),
    }
    assert len(trials) == 4


def test_each_diagnosis_trial_covers_a_whole_clock_minute_of_its_own():
    plan = planned(target=EBS, workloads=[{"bs": ["4k", "8k"]}])
    block = Block(kind="diagnose", phase=0, arm=0, workloads=[0, 1], runtime_seconds=72, on_the_minute=True)
    first, second = command_orders(plan, [block], "00009", earliest=1000)
    assert [(order.start_at + order.ramp_seconds + 6) % 60 for order in (first, second)] == [0, 0]
    assert (first.start_at >= 1000, second.start_at - first.start_at) == (True, 120)


def test_slow_settings_are_set_once_each_and_fast_ones_take_turns_within():
    from flipbench.core.planning.build import make_plan
    from flipbench.core.study.model import Study
    from tests.workflow.engines.cloud.studies import on_existing_volume

    plan = make_plan(Study.parse(on_existing_volume("cloud-write")))
    comparisons, blocks, _ = played(plan, lambda w, arm, round: 100 + round % 2)
    phases = [block.phase for block in blocks]
    assert phases == sorted(phases)
    assert [len({block.arm for block in blocks if block.phase == phase}) for phase in (0, 1)] == [2, 2]
    for comparison in comparisons:
        apart = len({plan.arms[plan.arm_numbers[arm]].phase for arm in (comparison.arm, comparison.baseline)}) > 1
        assert apart == any(finding.code == "not-interleaved" for finding in comparison.findings)
        assert comparison.verdict == "same"


@pytest.mark.parametrize(("change", "most_often"), [(0, "undecided"), (1, "better")])
def test_drift_between_the_levels_of_a_slow_setting_does_not_pass_for_a_change(change, most_often):
    target = {"kind": "fsx-ontap", "volume": "fsvol-0123456789abcdef0", "accept_slow_changes": True}
    arms = [{"name": "mbps", "settings": {"fsx.throughput_capacity": [128, 256]}}]
    keys = {"clients": {}, "diagnose": {"rounds": 0}, "trial": {"sustain": "0s"}}
    plan = planned(target=target | {"disturb_others": True}, arms=arms, **keys)
    trace = Trace.wandering(0.05, memory_seconds=60)

    found = [replay(plan, seed, trace, steady(change)(), separate=True).comparisons[0] for seed in range(40)]

    assert sum(not each.interval[0] <= change <= each.interval[1] for each in found) <= 2
    assert sum(each.verdict == most_often for each in found) >= 36
    assert [each.rounds_to_decide for each in found] == [None] * 40
