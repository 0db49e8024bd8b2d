"""Prices from the Price List API. Any that it does not give, beyond doubt, comes from the built-in table."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from flipbench.core.errors import describe
from flipbench.core.formats.prices import Prices
from flipbench.core.pricing import tariff

# The API is served in few regions, and answers for all of them.
_API_REGION = "us-east-1"
_FSX_DEPLOYMENTS = {
    "SINGLE_AZ_1": "Single-AZ_2N",
    "SINGLE_AZ_2": "Single-AZ_2N-2",
    "MULTI_AZ_1": "Multi-AZ",
    "MULTI_AZ_2": "Multi-AZ-2",
}


class _Query(NamedTuple):
    service: str
    attributes: dict[str, str]
    # A usage type begins with the region's own code, so it is matched here, by its end.
    usage: str = ""


def look_up_prices(aws: Callable[..., Any], region: str, items: list[str]) -> tuple[Prices, str | None]:
    """Also gives the error that ended the look-ups, if one did."""
    prices = Prices(region=region, usd={item: tariff.built_in(item, region) for item in items}, table_date=tariff.DATE)
    try:
        for item in items:
            if (query := _query(item)) and (usd := _price(aws("pricing", _API_REGION), region, query)):
                prices.usd[item] = usd
                prices.listed.append(item)
    except Exception as error:
        return prices, describe(error)
    return prices, None


def _query(item: str) -> _Query | None:
    match item.split("/"):
        case "client", instance_type, system:
            shared = {"tenancy": "Shared", "preInstalledSw": "NA", "capacitystatus": "Used", "marketoption": "OnDemand"}
            own = {"instanceType": instance_type, "operatingSystem": system.title()}
            return _Query("AmazonEC2", shared | own | {"licenseModel": "No License required"})
        case "ebs", kind, "gib":
            return _Query("AmazonEC2", {"productFamily": "Storage", "volumeApiName": kind})
        case "ebs", kind, "iops":
            usage = f"EBS:VolumeP-IOPS.{'piops' if kind == 'io1' else kind}"
            return _Query("AmazonEC2", {"productFamily": "System Operation", "volumeApiName": kind}, usage)
        case "ebs", kind, "mibps":
            return _Query("AmazonEC2", {"productFamily": "Provisioned Throughput", "volumeApiName": kind})
        case "efs", "standard", _:
            return _Query("AmazonEFS", {"productFamily": "Storage"}, "TimedStorage-ByteHrs")
        case "efs", "provisioned", _:
            return _Query("AmazonEFS", {"productFamily": "Provisioned Throughput"})
        case "efs", "elastic", side:
            return _Query("AmazonEFS", {"accessType": "Read" if side == "gib_read" else "Write"}, "ETDataAccess-Bytes")
        case "fsx", deployment_type, unit:
            attributes = {"fileSystemType": "ONTAP", "deploymentOption": _FSX_DEPLOYMENTS[deployment_type]}
            family = {"mbps": "Provisioned Throughput", "iops": "Provisioned IOPS", "gib": "Storage"}[unit]
            storage = {"storageType": "SSD"} if unit == "gib" else {}
            return _Query("AmazonFSx", attributes | storage | {"productFamily": family})
    return None


def _price(client: Any, region: str, query: _Query) -> float | None:
    """None unless all that matches has one price."""
    wanted = query.attributes | {"regionCode": region}
    filters = [{"Type": "TERM_MATCH", "Field": field, "Value": value} for field, value in wanted.items()]
    found = set()
    for page in client.get_paginator("get_products").paginate(ServiceCode=query.service, Filters=filters):
        for product in map(json.loads, page["PriceList"]):
            usage = product["product"]["attributes"].get("usagetype", "")
            if not query.usage or f"-{usage}".endswith(f"-{query.usage}"):
                for term in product["terms"].get("OnDemand", {}).values():
                    found |= {_per_unit(dimension) for dimension in term["priceDimensions"].values()} - {0}
    return found.pop() if len(found) == 1 else None


def _per_unit(dimension: Any) -> float:
    """gp3 throughput is listed by the GiB/s."""
    usd = float(dimension["pricePerUnit"].get("USD", 0))
    return usd / 1024 if dimension.get("unit", "").lower().startswith("gibps") else usd
