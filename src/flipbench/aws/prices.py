"""Looks up prices in the Price List API. One that is missing or ambiguous there comes from the built-in table."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from flipbench.core.errors import describe
from flipbench.core.formats.prices import PriceItem, PriceQuery, Prices
from flipbench.core.pricing import tariff

# The API is served in few regions, and answers for all of them.
_API_REGION = "us-east-1"


def look_up_prices(aws: Callable[..., Any], region: str, items: Mapping[str, PriceItem]) -> tuple[Prices, str | None]:
    """Returns the items' prices, and the error that ended the look-ups if one did."""
    prices = Prices(
        region=region,
        usd={name: tariff.built_in_usd(item, region) for name, item in items.items()},
        table_date=tariff.DATE,
    )
    try:
        for name, item in items.items():
            if item.query and (usd := _price(aws("pricing", _API_REGION), region, item.query)):
                prices.usd[name] = usd
                prices.listed.append(name)
    except Exception as error:
        return prices, describe(error)
    return prices, None


def _price(client: Any, region: str, query: PriceQuery) -> float | None:
    """Returns the price that matches the query, or None unless all matching products have the same price."""
    wanted = {**query.attributes, "regionCode": region}
    filters = [{"Type": "TERM_MATCH", "Field": field, "Value": value} for field, value in wanted.items()]
    found = set()
    for page in client.get_paginator("get_products").paginate(ServiceCode=query.service, Filters=filters):
        for product in map(json.loads, page["PriceList"]):
            usage = product["product"]["attributes"].get("usagetype", "")
            if not query.usage or f"-{usage}".endswith(f"-{query.usage}"):
                for term in product["terms"].get("OnDemand", {}).values():
                    tiers = term["priceDimensions"].values()
                    tiers = [each for each in tiers if not query.first_tier or each.get("beginRange", "0") == "0"]
                    found |= {_per_unit(dimension) for dimension in tiers} - {0}
    return found.pop() if len(found) == 1 else None


def _per_unit(dimension: Any) -> float:
    """Returns a price in dollars per unit. gp3 throughput is listed per GiB/s, and is converted to per MiB/s."""
    usd = float(dimension["pricePerUnit"].get("USD", 0))
    return usd / 1024 if dimension.get("unit", "").lower().startswith("gibps") else usd
