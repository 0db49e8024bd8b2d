"""The prices of FSx for ONTAP. None was checked against a bill."""

from flipbench.core.formats.prices import PriceItem
from flipbench.targets import fsx_server

_SINGLE_AZ = {"gib": (0.125, 0.15), "iops": (0.017, 0.0204)}
_MULTI_AZ = {"gib": (0.25, 0.30), "iops": (0.034, 0.0408)}
# Each deployment type, with its name in the Price List API and its built-in prices.
_DEPLOYMENTS = {
    "SINGLE_AZ_1": ("Single-AZ_2N", _SINGLE_AZ | {"mbps": (0.72, 0.906)}),
    "SINGLE_AZ_2": ("Single-AZ_2N-2", _SINGLE_AZ | {"mbps": (1.60, 2.013)}),
    "MULTI_AZ_1": ("Multi-AZ", _MULTI_AZ | {"mbps": (1.20, 1.511)}),
    "MULTI_AZ_2": ("Multi-AZ-2", _MULTI_AZ | {"mbps": (2.50, 3.148)}),
}


def _price_items() -> dict[str, PriceItem]:
    items = {
        "pool/standard/read": PriceItem((0.0004e-3, 0.00037e-3)),
        "pool/standard/write": PriceItem((0.005e-3, 0.0047e-3)),
    }
    for deployment_type, (option, prices) in _DEPLOYMENTS.items():
        for unit, usd in prices.items():
            items[f"fsx/{deployment_type}/{unit}"] = PriceItem(usd, fsx_server.price_query("ONTAP", option, unit))
    return items


PRICE_ITEMS = _price_items()
