import pytest

from benchmarks.replay import Trace, replay, steady
from benchmarks.simulation import plan_of
from flipbench.core.decision.allowance import Pace
from flipbench.core.decision.outstanding import Outstanding
from flipbench.core.decision.remaining import remaining
from flipbench.core.decision.schedule import BlockSchedule
from flipbench.core.decision.tally import Tally
from flipbench.core.planning.blocks import TimeCase, block_seconds
from flipbench.core.planning.extent import extent, overhead_seconds
from tests.core.diagnosis.cases import FSX
from tests.planned import planned, played


def estimates(plan, blocks, seconds_of):
    """Returns, before each block: the least and the most time left that were shown, and the time truly left."""
    schedule, pace, now, shown = BlockSchedule(tally=Tally.of(plan)), Pace(), 0, []
    for summary in blocks:
        block = schedule.next_block(plan)
        pace.end(now)
        pace.begin(plan, [block], now)
        shown.append(
            (*(left.seconds for left in remaining(plan, schedule, Outstanding(plan, schedule.tally), pace)), now)
        )
        now += seconds_of(block)
        schedule.record(plan, summary)
    return [(least, most, now - at) for least, most, at in shown]


def test_a_study_that_runs_three_times_too_slowly_knows_it_after_one_block():
    plan = planned(stop={"rounds": 10}, trial={"sustain": "0s"})
    shown = estimates(plan, played(plan, lambda *_: 100)[1], lambda block: 3 * block_seconds(plan, block) or 500)
    assert shown[1][0] == pytest.approx(extent(plan, TimeCase.BEST).seconds)
    assert all(least == pytest.approx(left) == most for least, most, left in shown[2:])


def test_trials_of_unknown_length_narrow_the_range_to_what_they_took():
    plan = planned(trial={"runtime": "none"}, stop={"rounds": 4})
    shown = estimates(plan, played(plan, lambda *_: 100)[1], lambda block: 10)
    assert shown[1][1] > 10 * shown[1][0]
    assert shown[2] == pytest.approx((70, 70, 70))


def test_under_auto_the_time_left_stays_within_what_is_shown():
    plan = plan_of(2, 2, trial={"runtime": "auto"})
    blocks = replay(plan, 1, Trace.white(0.04), steady(0)()).blocks
    shown = estimates(plan, blocks, lambda block: block_seconds(plan, block))
    assert all(least - 0.01 <= left <= most for least, most, left in shown)
    assert shown[0][0] == pytest.approx(extent(plan, TimeCase.BEST).seconds)


def on_fsx(**keys):
    arms = [{"name": "connections", "settings": {"nfs.nconnect": [1, 2]}}]
    return planned(**{"target": FSX | {"accept_slow_changes": True}, "arms": arms, "stop": {"rounds": 4}} | keys)


def as_planned(plan):
    """Returns the time of a block that takes just as long as the plan's best case."""
    return lambda block: block_seconds(plan, block) + overhead_seconds(plan, block.arm, TimeCase.BEST)


def test_the_time_left_includes_the_diagnosis_before_it_is_due():
    plan = on_fsx(workloads=[{"bs": ["4k", "8k", "16k"]}], diagnose={"rounds": 2})
    shown = estimates(plan, played(plan, lambda *_: 100)[1], as_planned(plan))
    assert [least for least, _, _ in shown] == pytest.approx([left for _, _, left in shown])


def test_the_time_left_includes_the_slow_change_and_the_soak_of_a_later_phase():
    arms = [{"name": "size", "settings": {"fsx.throughput_capacity": [128, 256]}}]
    plan = on_fsx(arms=arms, trial={"soak": "20m"}, diagnose={"rounds": 0})

    def seconds_of(block):
        return as_planned(plan)(block) + (1800 if (block.kind, block.phase) == ("prepare", 1) else 0)

    shown = estimates(plan, played(plan, lambda *_: 100)[1], seconds_of)
    assert [least for least, _, _ in shown] == pytest.approx([left for _, _, left in shown], rel=0.05)


def test_a_long_soak_does_not_hide_that_the_rounds_after_it_are_slow():
    plan = planned(stop={"rounds": 10}, trial={"soak": "40m", "sustain": "0s"})

    def seconds_of(block):
        return block_seconds(plan, block) * (3 if block.kind == "counted" else 1)

    least, _, left = estimates(plan, played(plan, lambda *_: 100)[1], seconds_of)[3]
    assert least == pytest.approx(left)
