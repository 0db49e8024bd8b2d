"""Built-in prices, in USD on demand, for when the Price List API cannot be asked. None was checked against a bill.

An item is `client/<instance type>/<os>`, priced by the hour, or one of the table's keys.
"""

from flipbench.core.diagnosis.published import vcpus
from flipbench.core.formats.prices import Prices

DATE = "2026-12"
REGIONS = ("us-east-1", "ap-northeast-1")
HOURS_PER_MONTH = 730

# By region. Those that end in `gib`, `iops`, `mibps` or `mbps` are per month.
_TABLE: dict[str, tuple[float, float]] = {
    "ebs/gp3/gib": (0.08, 0.096),
    "ebs/gp3/iops": (0.005, 0.006),
    "ebs/gp3/mibps": (0.04, 0.048),
    "ebs/gp2/gib": (0.10, 0.12),
    "ebs/io1/gib": (0.125, 0.142),
    "ebs/io1/iops": (0.065, 0.074),
    "ebs/io2/gib": (0.125, 0.142),
    "ebs/io2/iops": (0.065, 0.074),
    "ebs/st1/gib": (0.045, 0.054),
    "ebs/sc1/gib": (0.015, 0.018),
    "efs/standard/gib": (0.30, 0.36),
    "efs/provisioned/mibps": (6.00, 7.20),
    "efs/elastic/gib_read": (0.03, 0.04),
    "efs/elastic/gib_written": (0.06, 0.07),
    "fsx/SINGLE_AZ_1/mbps": (0.72, 0.906),
    "fsx/MULTI_AZ_1/mbps": (1.20, 1.511),
    "fsx/SINGLE_AZ_2/mbps": (1.60, 2.013),
    "fsx/MULTI_AZ_2/mbps": (2.50, 3.148),
    **{f"fsx/SINGLE_AZ_{generation}/gib": (0.125, 0.15) for generation in (1, 2)},
    **{f"fsx/MULTI_AZ_{generation}/gib": (0.25, 0.30) for generation in (1, 2)},
    **{f"fsx/SINGLE_AZ_{generation}/iops": (0.017, 0.0204) for generation in (1, 2)},
    **{f"fsx/MULTI_AZ_{generation}/iops": (0.034, 0.0408) for generation in (1, 2)},
    "pool/standard/read": (0.0004e-3, 0.00037e-3),
    "pool/standard/write": (0.005e-3, 0.0047e-3),
    # Both sides pay 0.01.
    "zones/across/gib_moved": (0.02, 0.02),
}
# An hour of a `large`, which has two vCPUs, with Linux. Other sizes are priced in proportion, but for bare metal.
_FAMILIES = {
    "c5": (0.085, 0.107),
    "c5n": (0.108, 0.136),
    "c6a": (0.0765, 0.0963),
    "c6g": (0.068, 0.0856),
    "c6gn": (0.0864, 0.109),
    "c6i": (0.085, 0.107),
    "c6in": (0.1134, 0.1428),
    "c7a": (0.10264, 0.1292),
    "c7g": (0.0725, 0.09095),
    "c7gn": (0.1248, 0.1574),
    "c7i": (0.08925, 0.11235),
    "m5": (0.096, 0.124),
    "m5n": (0.119, 0.153),
    "m6a": (0.0864, 0.1116),
    "m6g": (0.077, 0.099),
    "m6i": (0.096, 0.124),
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
    "r6in": (0.17433, 0.21177),
    "r7a": (0.15215, 0.18354),
    "r7g": (0.1071, 0.1292),
    "r7i": (0.1323, 0.1596),
}
_OTHER_FAMILIES = (0.12, 0.15)
_WINDOWS_PER_VCPU = 0.046


def built_in(item: str, region: str | None) -> float:
    column = REGIONS.index(region) if region in REGIONS else 0
    service, kind, detail = item.split("/")
    if service != "client":
        return _TABLE[item][column]
    per_vcpu = _FAMILIES.get(kind.partition(".")[0], _OTHER_FAMILIES)[column] / 2
    return vcpus(kind) * (per_vcpu + _WINDOWS_PER_VCPU * (detail == "windows"))


class Tariff:
    """Gives each item's price, looked up or built in, and remembers which it was asked for."""

    def __init__(self, prices: Prices | None) -> None:
        self._prices = prices or Prices()
        self.asked: dict[str, float] = {}

    def __getitem__(self, item: str) -> float:
        if item not in self.asked:
            known = self._prices.usd.get(item)
            self.asked[item] = built_in(item, self._prices.region) if known is None else known
        return self.asked[item]

    def source(self) -> str:
        """A sentence on where the prices that were asked for came from."""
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
        return source + (f" It lacks {', '.join(guessed)}, priced here by the number of vCPUs." if guessed else "")
