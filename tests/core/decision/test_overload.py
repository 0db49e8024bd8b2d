import math

import pytest

from flipbench.core.decision.modes.overload import Overload
from flipbench.core.decision.modes.probe import Probe


def probe(offered_iops, iops):
    return Probe(0, offered_iops, iops, 1000, 1000, chance_shortfall=0.005, jobs=64, short_of_cpu=False)


def test_a_paced_trial_that_beat_the_usual_one_with_no_rate_is_not_put_down_to_noise():
    unthrottled = [probe(None, iops) for iops in (900, 1000, 1100)]
    overload = Overload(unthrottled, [probe(500, 500)], [probe(1090, 1080)])
    assert overload.most_loss == pytest.approx(math.log(1.09))
