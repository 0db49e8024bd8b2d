import pytest

from benchmarks.replay import Trace, replay, steady
from benchmarks.simulation import plan_of
from flipbench.core.analysis.remaining import Pace, remaining
from flipbench.core.analysis.schedule import BlockSchedule
from flipbench.core.analysis.tally import Tally
from flipbench.core.planning.blocks import TimeCase, block_seconds
from flipbench.core.planning.extent import extent
from tests.planned import planned, played


def estimates(plan, blocks, seconds_of):
    """Returns, before each block: the least and the most time left that were shown, and the time truly left."""
    schedule, pace, now, shown = BlockSchedule(tally=Tally.of(plan)), Pace(), 0, []
    for summary in blocks:
        block = schedule.next_block(plan)
        pace.begin(plan, [block], now)
        shown.append((*(remaining(plan, schedule, pace, case).seconds for case in TimeCase), now))
        now += seconds_of(block)
        schedule.record(plan, summary)
    return [(least, most, now - at) for least, most, at in shown]


def test_a_study_that_runs_three_times_too_slowly_knows_it_after_one_block():
    plan = planned(stop={"rounds": 10})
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
