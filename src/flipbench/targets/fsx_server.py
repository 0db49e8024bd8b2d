"""What the kinds of FSx have in common: a file server with its gauges, and a price for what is provisioned."""

from collections.abc import Iterator
from typing import NamedTuple

from flipbench.core.formats.prices import PriceQuery
from flipbench.core.plugins.gauge import Gauge, burst_from, is_spent
from flipbench.core.plugins.load import Load
from flipbench.core.plugins.prices import PriceList
from flipbench.core.plugins.server_view import ServerView
from flipbench.core.units import MIB

RAISE_CAPACITY = "Raise the throughput capacity."
REMEDIES = {
    "ssd-iops": "Provision more SSD IOPS.",
    "server-cpu": RAISE_CAPACITY,
    "server-network": RAISE_CAPACITY,
    "server-disk-throughput": RAISE_CAPACITY,
    "server-disk-iops": RAISE_CAPACITY,
    "throughput-capacity": RAISE_CAPACITY,
}
FREE_IOPS_PER_GIB = 3
# Each series of the clients' I/O, and its metric in CloudWatch.
IO_METRICS = {
    "read_iops": "DataReadOperations",
    "write_iops": "DataWriteOperations",
    "metadata_iops": "MetadataOperations",
    "read_bytes_per_second": "DataReadBytes",
    "write_bytes_per_second": "DataWriteBytes",
}
_PRODUCTS = {
    "mbps": {"productFamily": "Provisioned Throughput"},
    "iops": {"productFamily": "Provisioned IOPS"},
    "gib": {"productFamily": "Storage", "storageType": "SSD"},
}


class ServerRates(NamedTuple):
    """The published rates of one file server, each as its baseline and its burst."""

    network_bytes_per_second: tuple[float, float]
    disk_bytes_per_second: tuple[float, float]
    disk_iops: tuple[float, float] | None


def server_gauges(rates: ServerRates | None, ssd_iops: float, load: Load | None, view: ServerView) -> Iterator[Gauge]:
    """Yields the gauges of the busiest file server. Give `load` only if that one server carried all of it."""
    seen = view.values
    for name, subject, series in (
        ("server-cpu", "the file server's CPU", "cpu_percent"),
        ("ssd-iops", f"the provisioned SSD IOPS limit ({ssd_iops:,.0f})", "ssd_iops_percent"),
    ):
        if series in seen:
            yield Gauge(name, subject, "%", seen[series], 100, reported=True)
    network, disk, disk_iops = rates or (None, None, None)
    for name, subject, stem, unit, levels in (
        ("server-network", "the file server's network", "network", "B/s", network),
        ("server-disk-throughput", "the file server's disk throughput", "disk_throughput", "B/s", disk),
        ("server-disk-iops", "the file server's disk IOPS limit", "disk_iops", "IOPS", disk_iops),
    ):
        percent, balance = seen.get(f"{stem}_percent"), f"{stem}_balance_percent"
        if percent is not None and levels:
            credits = (burst_from(*levels), is_spent(seen, balance), view.seconds_left.get(balance))
            yield Gauge(name, subject, unit, percent / 100 * levels[0], levels[1], *credits, reported=True)
        elif percent is not None:
            # Without the table's burst figure, use far over the baseline says nothing of the ceiling.
            yield Gauge(name, subject, "%", percent, 100)
        elif stem == "network" and load and levels:
            yield Gauge(name, subject, unit, max(load.read_bytes, load.write_bytes), levels[1], burst_from(*levels))


def capacity_gauge(written_bytes_per_second: float, capacity_mbps: float) -> Gauge:
    """Returns writes against the throughput capacity. A burst can pass it, so the gauge is soft."""
    subject = f"the throughput capacity of {capacity_mbps:,.0f} MBps"
    return Gauge("throughput-capacity", subject, "B/s", written_bytes_per_second, capacity_mbps * MIB, soft=True)


def price_query(file_system_type: str, deployment_option: str, unit: str) -> PriceQuery:
    """Returns where the Price List API has the monthly price of one `mbps`, `iops` or `gib`."""
    attributes = {"fileSystemType": file_system_type, "deploymentOption": deployment_option}
    return PriceQuery("AmazonFSx", attributes | _PRODUCTS[unit])


def capacity_usd(stem: str, throughput_mbps: float, ssd_gib: float, ssd_iops: float, prices: PriceList) -> float:
    """Returns the monthly price of what is provisioned, from the items `stem/mbps`, `stem/gib` and `stem/iops`."""
    charged = {"mbps": throughput_mbps, "gib": ssd_gib, "iops": ssd_iops - FREE_IOPS_PER_GIB * ssd_gib}
    return sum(amount * prices[f"{stem}/{unit}"] for unit, amount in charged.items() if amount > 0)
