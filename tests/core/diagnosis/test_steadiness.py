import math
import random

import pytest

from flipbench.core.diagnosis.steadiness import Steadiness
from flipbench.core.formats.trials import Reading, TrialSummary
from tests.core.diagnosis.cases import Ran, codes, diagnosed, message


def found(values, seconds=lambda number: (), cells=2):
    trials = [
        TrialSummary.model_construct(
            readings={"iops": Reading(1000 * value, 1e-4)}, bytes_per_second=[*seconds(number)]
        )
        for number, value in enumerate(values)
    ]
    return {finding.code: finding.message for finding in Steadiness(trials, "iops", 0.05, cells).findings()}


@pytest.mark.parametrize(
    ("values", "code", "words"),
    [
        ([1, 0.96, 0.9, 0.87, 0.82, 0.79], "drift", "over 6 trials"),
        ([0.7, 1, 1.01, 0.99, 1, 1.01], "drift", "after trial 1 of 6"),
        ([3, 3.02, 2.99, 1, 1.01, 0.99], "drift", "(-67%) after trial 3 of 6"),
        ([1, 1.01, 0.6, 0.99], "outlier", "1 of 4 trials was 600 IOPS (-40%)"),
        ([1, 1.01, 0.99, 1, 1.01, 0.7], "outlier", "1 of 6"),
        ([1, 0.7, 1.01, 0.99, 1, 0.68, 1.02, 0.98], "outlier", "2 of 8"),
        ([1, 0.25, 1.01, 0.26, 0.99, 1, 0.25, 1.02], "outlier", "3 of 8"),
    ],
)
def test_trends_warm_ups_spent_credits_and_odd_trials_are_told_apart(values, code, words):
    ((found_code, said),) = found(values).items()
    assert found_code == code
    assert words in said


@pytest.mark.parametrize("values", [[1, 1.01, 1.02, 1.03], [1, 1, 0.97, 1], [1, 0.5, 1], [1, 1.3, 0.8, 1.1, 0.75, 1.2]])
def test_what_is_small_too_few_or_merely_noisy_stays_silent(values):
    assert not found(values)


@pytest.mark.parametrize("noise", [0.01, 0.03, 0.1])
@pytest.mark.parametrize("rounds", [4, 16])
def test_ordinary_noise_raises_a_finding_in_few_studies(noise, rounds):
    rng = random.Random(1)

    def noisy(count, spread):
        return [math.exp(rng.gauss(0, spread)) for _ in range(count)]

    studies = [any(found(noisy(rounds, noise), lambda _: noisy(15, 2 * noise)) for _ in "ab") for _ in range(200)]
    assert sum(studies) <= 10


def test_one_stalled_second_is_warned_of_though_the_verdict_is_same():
    def ran(_, arm, block):
        stalled = arm == "b" and block.round == 3
        seconds = [0 if stalled and second == 7 else 4096e3 + second % 3 for second in range(15)]
        return Ran(1000 * (14 / 15 if stalled else 1), more={"bytes_per_second": seconds})

    result = diagnosed(ran, stop={"rounds": 12})
    assert result.comparisons[0].verdict == "same"
    assert "Under 'b': Throughput stalled in 1 of 156 seconds" in message(result.comparisons[0], "outlier")
    assert [codes(m) for m in result.measurements] == [set(), {"outlier"}]


def test_a_first_trial_that_collapsed_may_be_a_warm_up_or_a_stall():
    assert {*found([0.25, 1, 1.01, 0.99, 1, 1.01])} == {"drift", "outlier"}


def test_a_part_of_a_second_at_either_end_is_no_stall():
    assert not found([1] * 4, lambda _: [10, *[100] * 13, 5])


def test_trials_that_all_slow_down_ask_for_a_longer_ramp():
    assert "-60% from its first third" in found([1] * 4, lambda n: [*[100 + n] * 6, *[40 + n / 3] * 9])["drift"]
