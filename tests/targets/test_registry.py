"""Every kind of target has prices, limits and metrics, or says that it lacks them. A new kind needs a sample."""

import pytest

from flipbench.core.formats.server_metrics import SERIES
from flipbench.core.plugins.load import Load
from flipbench.core.plugins.prices import CostCase
from flipbench.core.plugins.server_view import ServerView
from flipbench.core.plugins.target_registry import TARGETS
from flipbench.core.pricing.tariff import Tariff
from tests.targets.samples import model_of, sample_of

LOAD = Load(1000, 1000, 4096e3, 4096e3)
pytestmark = pytest.mark.parametrize("kind", TARGETS)


def test_a_kind_costs_something_unless_it_lacks_prices(kind):
    target, model = sample_of(kind)[0], model_of(kind)
    prices, usd = Tariff(None, target.price_items()), 0
    if model:
        usd = (model.monthly_usd(1, prices) or 0) + sum(model.metered_usd(LOAD, True, CostCase.WORST, prices).values())
    assert (usd > 0) == ("prices" not in target.lacks)


def test_a_kind_has_limits_with_remedies_unless_it_lacks_them(kind):
    target, model = sample_of(kind)[0], model_of(kind)
    gauges = model.gauges(1, LOAD, ServerView()) if model else []
    assert bool(gauges) == ("limits" not in target.lacks)
    assert [gauge.name for gauge in gauges if gauge.name not in model.remedies] == []


def test_a_kind_has_metric_sources_unless_it_lacks_them(kind):
    target, facts = sample_of(kind)
    names = {source.name for source in target.metric_sources(facts)}
    assert bool(names) == ("metrics" not in target.lacks)
    assert names <= {*SERIES, "read_seconds", "write_seconds"}
