import pytest

from flipbench.aws import sdk
from flipbench.aws.prices import look_up_prices
from flipbench.core.formats.prices import Prices
from flipbench.core.plugins.target_registry import TARGETS, target_class
from flipbench.core.pricing.tariff import Tariff
from tests.doubles.pricing import Pricing

LISTED = {
    "client/c7i.large/linux": 0.1,
    "client/c7i.large/windows": 0.2,
    "ebs/gp3/gib": 0.09,
    "ebs/gp3/iops": 0.006,
    "ebs/gp3/mibps": 0.05,
    "ebs/io2/iops": 0.07,
    "efs/standard/gib": 0.31,
    "efs/elastic/gib_read": 0.035,
    "efs/elastic/gib_written": 0.065,
    "fsx/SINGLE_AZ_1/mbps": 0.8,
    "fsx/SINGLE_AZ_1/gib": 0.13,
}
STORAGE = {name: item for kind in TARGETS for name, item in target_class(kind).model_construct().price_items().items()}


def items_named(names):
    return {name: Tariff(None, STORAGE).item(name) for name in names}


def test_each_price_is_told_from_its_neighbours(aws):
    aws.add(Pricing())
    prices, error = look_up_prices(sdk.client, "us-east-1", items_named(LISTED))
    assert (prices.usd, prices.listed, error) == (pytest.approx(LISTED), [*LISTED], None)


def test_a_price_that_is_absent_or_ambiguous_comes_from_the_table_and_says_so(aws):
    aws.add(Pricing()).products.append(("AmazonEC2", "Storage", {"volumeApiName": "gp3"}, "GB-Mo", 0.5))
    items = ["ebs/gp3/gib", "ebs/gp3/iops", "ebs/gp2/gib"]
    tariff = Tariff(look_up_prices(sdk.client, "us-east-1", items_named(items))[0], STORAGE)
    assert [tariff[item] for item in items] == [0.08, 0.006, 0.10]
    assert "Price List API for us-east-1; those of ebs/gp2/gib, ebs/gp3/gib are from the built-in" in tariff.source()


def test_a_refusal_is_not_repeated_for_every_item(aws):
    aws.add(Pricing()).refusal = "AccessDeniedException"
    prices, error = look_up_prices(sdk.client, "ap-northeast-1", items_named(["ebs/gp3/gib", "ebs/gp3/iops"]))
    assert (prices.usd["ebs/gp3/gib"], prices.listed, len(aws.calls)) == (0.096, [], 1)
    assert "AccessDenied" in error


@pytest.mark.parametrize(
    ("region", "item", "usd"),
    [
        ("us-east-1", "client/c6in.32xlarge/linux", 7.2576),
        ("us-east-1", "client/r5b.4xlarge/linux", 1.192),
        ("us-east-1", "client/m7g.medium/linux", 0.0408),
        ("us-east-1", "client/c7i.large/windows", 0.18125),
        ("ap-northeast-1", "client/r6in.large/windows", 0.30377),
    ],
)
def test_the_table_gives_published_prices_for_the_usual_families(region, item, usd):
    tariff = Tariff(Prices(region=region), STORAGE)
    assert (tariff[item], "lacks" in tariff.source()) == (pytest.approx(usd), False)


def test_bare_metal_is_not_priced_in_proportion_and_the_table_says_so():
    tariff = Tariff(None, STORAGE)
    assert tariff["client/c6i.metal/linux"] and "It lacks c6i.metal" in tariff.source()
