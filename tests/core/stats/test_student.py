import pytest
from scipy import stats

from flipbench.core.formats.trials import Reading
from flipbench.core.stats import intervals
from flipbench.core.stats.student import t_quantile


def sample(*values):
    made = intervals.Sample()
    for value in values:
        made.add(Reading(value, 0))
    return made


def test_quantiles_agree_with_scipy():
    for degrees in (1, 2, 2.7, 3, 5, 15, 99, 9999):
        for alpha in (0.5, 0.05, 1e-3, 1e-7):
            assert t_quantile(alpha, degrees) == pytest.approx(stats.t.isf(alpha / 2, degrees), rel=1e-7)


def test_welch_agrees_with_scipy():
    import numpy

    arm, baseline = [80, 83, 79, 85, 77], [100, 101, 99]
    low, high = stats.ttest_ind(numpy.log(arm), numpy.log(baseline), equal_var=False).confidence_interval(0.95)

    found = intervals.welch(sample(*arm), sample(*baseline), 0.05)

    assert found.ratios == pytest.approx((numpy.exp(low), numpy.exp(high)), rel=1e-3)
