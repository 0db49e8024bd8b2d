"""Built-in prices, in USD on demand, for when the Price List API cannot be asked. None was checked against a bill.

An item is `client/<instance type>/<os>`, priced by the hour, traffic between zones, or one of a target's own.
"""

from collections.abc import Mapping

from flipbench.core.diagnosis.published import vcpus
from flipbench.core.formats.prices import PriceItem, PriceQuery, Prices
from flipbench.core.plugins.prices import REGIONS

DATE = "2026-12"
ZONE_TRAFFIC = "zones/across/gib_moved"
# Both sides pay 0.01.
_ZONE_TRAFFIC_USD = (0.02, 0.02)
# An hour of a `large`, which has two vCPUs, with Linux. Other sizes are priced in proportion, but for bare metal.
_FAMILIES = {
    "c5": (0.085, 0.107),
    "c5n": (0.108, 0.136),
    "c6a": (0.0765, 0.0963),
    "c6g": (0.068, 0.0856),
    "c6gn": (0.0864, 0.109),
    "c6i": (0.085, 0.107),
    "c6id": (0.1008, 0.1281),
    "c6in": (0.1134, 0.1428),
    "c7a": (0.10264, 0.1292),
    "c7g": (0.0725, 0.09095),
    "c7gn": (0.1248, 0.1574),
    "c7i": (0.08925, 0.11235),
    "i4i": (0.172, 0.201),
    "m5": (0.096, 0.124),
    "m5n": (0.119, 0.153),
    "m6a": (0.0864, 0.1116),
    "m6g": (0.077, 0.099),
    "m6i": (0.096, 0.124),
    "m6id": (0.11865, 0.1533),
    "m6in": (0.13923, 0.17901),
    "m7a": (0.11592, 0.14973),
    "m7g": (0.0816, 0.1054),
    "m7i": (0.1008, 0.1302),
    "r5": (0.126, 0.152),
    "r5b": (0.149, 0.181),
    "r5n": (0.149, 0.181),
    "r6a": (0.1134, 0.1368),
    "r6g": (0.1008, 0.1216),
    "r6i": (0.126, 0.152),
    "r6id": (0.1512, 0.1827),
    "r6in": (0.17433, 0.21177),
    "r7a": (0.15215, 0.18354),
    "r7g": (0.1071, 0.1292),
    "r7i": (0.1323, 0.1596),
}
_OTHER_FAMILIES = (0.12, 0.15)
# By a family's first letters. Accelerators and extra memory cost far more for each vCPU, and a guess that is too low
# would let a study pass its cost limit.
_DEAR_FAMILIES = {"p": (1.2, 1.5), **dict.fromkeys(("g", "f", "dl", "inf", "trn", "vt", "x", "u"), (0.6, 0.75))}
_WINDOWS_PER_VCPU = 0.046


def _client_item(instance_type: str, system: str) -> PriceItem:
    count, windows_usd = vcpus(instance_type), _WINDOWS_PER_VCPU if system == "windows" else 0
    guess = next((usd for start, usd in _DEAR_FAMILIES.items() if instance_type.startswith(start)), _OTHER_FAMILIES)
    first, second = (count * (usd / 2 + windows_usd) for usd in _FAMILIES.get(instance_type.partition(".")[0], guess))
    attributes = {
        "tenancy": "Shared",
        "preInstalledSw": "NA",
        "capacitystatus": "Used",
        "marketoption": "OnDemand",
        "instanceType": instance_type,
        "operatingSystem": system.title(),
        "licenseModel": "No License required",
    }
    return PriceItem((first, second), PriceQuery("AmazonEC2", attributes))


def built_in_usd(item: PriceItem, region: str | None) -> float:
    return item.built_in_usd[REGIONS.index(region) if region in REGIONS else 0]


class Tariff:
    """Gives each item's price, looked up or built in, and remembers which it was asked for."""

    def __init__(self, prices: Prices | None, storage_items: Mapping[str, PriceItem]) -> None:
        self._prices = prices or Prices()
        self._items = {ZONE_TRAFFIC: PriceItem(_ZONE_TRAFFIC_USD), **storage_items}
        self.asked: dict[str, float] = {}

    def item(self, name: str) -> PriceItem:
        """Returns how an item is priced."""
        service, instance_type, system = name.split("/")
        return _client_item(instance_type, system) if service == "client" else self._items[name]

    def __getitem__(self, item: str) -> float:
        if item not in self.asked:
            known = self._prices.usd.get(item)
            self.asked[item] = built_in_usd(self.item(item), self._prices.region) if known is None else known
        return self.asked[item]

    def source(self) -> str:
        """Returns a sentence on where the prices that were used came from."""
        region, listed = self._prices.region, self._prices.listed
        rest = sorted(self.asked.keys() - {*listed})
        table = f"the built-in table of {self._prices.table_date or DATE}"
        if region not in REGIONS or not listed:
            table += f" for {region if region in REGIONS else REGIONS[0]}"
        if not listed:
            source = f"Prices are from {table}."
        else:
            source = f"Prices are from the Price List API for {region}"
            source += f"; those of {', '.join(rest)} are from {table}." if rest else "."
        types = {item.split("/")[1] for item in rest if item.startswith("client/")}
        guessed = sorted(name for name in types if name.partition(".")[0] not in _FAMILIES or ".metal" in name)
        if guessed:
            source += f" It lacks {', '.join(guessed)}, priced here by the number of vCPUs."
        table_region = region if region in REGIONS else REGIONS[0]
        if unconfirmed := [name for name in rest if table_region in self.item(name).unconfirmed_in]:
            source += f" Its figures for {', '.join(unconfirmed)} are unconfirmed: check them on AWS's pricing page."
        return source
