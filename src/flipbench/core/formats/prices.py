"""Prices in USD, on demand: those looked up for a study, which its bundle keeps."""

from collections.abc import Mapping
from typing import NamedTuple

from flipbench.core.models import StoredModel


class Prices(StoredModel):
    region: str | None = None
    # Item to its price, per hour for a client and otherwise per month or per unit: see `PriceItem`.
    usd: dict[str, float] = {}
    # The items that the Price List API gave. The rest came from the built-in table of `table_date`.
    listed: list[str] = []
    table_date: str = ""


class PriceQuery(NamedTuple):
    """How to find one price in the Price List API."""

    service: str
    attributes: Mapping[str, str]
    # A usage type begins with the region's own code, so it is matched by its end.
    usage: str = ""
    # Whether to take the price of the first units, where later ones cost less.
    first_tier: bool = False


class PriceItem(NamedTuple):
    """One thing that is billed. Its name has three parts, such as `ebs/gp3/gib`.

    A name that ends in `gib`, `iops`, `mibps` or `mbps` is priced by the month, and any other by the unit.
    """

    # In the order of `plugins.prices.REGIONS`.
    built_in_usd: tuple[float, float]
    query: PriceQuery | None = None
    # The regions whose built-in figure is an estimate, which no published price confirms.
    unconfirmed_in: tuple[str, ...] = ()
