"""Prices in USD, on demand: those looked up for a study, which its bundle keeps."""

from flipbench.core.models import Stored


class Prices(Stored):
    region: str | None = None
    # Item to its price, per hour for a client and otherwise per month or per unit: see `pricing.table`.
    usd: dict[str, float] = {}
    # The items that the Price List API gave. The rest came from the built-in table of `table_date`.
    listed: list[str] = []
    table_date: str = ""
