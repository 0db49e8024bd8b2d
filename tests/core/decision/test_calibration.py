"""The quick version of benchmarks/calibration.py. Every study is seeded, so these never depend on luck."""

import pytest

from benchmarks import calibration
from benchmarks.simulation import NOISES, normal, studies


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize(
    ("workloads", "arms", "count"), [(1, 2, 300), (1, 4, 300), pytest.param(10, 2, 300, marks=pytest.mark.system)]
)
def test_identical_arms_are_called_different_in_at_most_one_study_in_twenty(noise, workloads, arms, count):
    assert calibration.false_claims(studies(count, arms, NOISES[noise][1], [0] * workloads)) <= 0.05


@pytest.mark.parametrize("noise", NOISES)
def test_a_steady_loss_is_inside_its_interval_and_is_not_called_the_same(noise):
    results = studies(300, 2, NOISES[noise][1], [-0.075])
    assert calibration.misses(results, -0.075) <= 0.05
    assert calibration.share_called(results, "same") <= 0.01


def test_a_large_loss_stops_early():
    results = studies(300, 2, normal(0.03), [-0.2])
    assert calibration.share_called(results, "worse") == 1
    assert calibration.mean_rounds(results) <= 8


def test_the_published_smb_effects_are_all_decided_early():
    results = studies(100, 2, normal(0.01), calibration.SMB_EFFECTS)
    assert calibration.share_called(results, "undecided") == 0
    assert calibration.mean_rounds(results) <= 8


def test_running_one_arm_after_the_other_is_fooled_by_drift():
    assert calibration.usual_false_claims(100, 1, 2, 5, NOISES["drift"][1]) > 0.9
