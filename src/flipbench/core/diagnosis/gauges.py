"""A gauge is one limit and how much of it a load used. These are the target's."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from flipbench.core import units
from flipbench.core.diagnosis import published
from flipbench.core.diagnosis.load import Load
from flipbench.core.diagnosis.server import ServerView
from flipbench.core.diagnosis.site import EbsVolumes, EfsSystem, FsxSystem, Site
from flipbench.core.units import MIB

# Throttles let a little more through than they promise; far more means that this one is not in the way.
_REACHED = (0.93, 1.15)
_REPORTED_REACHED = 0.9
_NEAR = 0.8
_ABOVE_BASELINE = 1.15
_SPENT_PERCENT = 5


class Gauge(NamedTuple):
    # A key of `limits.LIMITS`.
    name: str
    # For a sentence: "the volumes' IOPS".
    subject: str
    unit: str
    used: float
    ceiling: float
    # The sustained rate, where the ceiling is a burst.
    baseline: float | None = None
    # Whether the credits are known to be gone (True) or left (False), and how long they would last.
    spent: bool | None = None
    seconds_left: float | None = None
    # The service reported this use itself, as a share of its limit.
    reported: bool = False
    # A load can also pass this figure, so meeting it counts only where throughput stays level.
    soft: bool = False

    @property
    def at_baseline(self) -> bool:
        return self.baseline is not None and _NEAR <= self.used / self.baseline <= _ABOVE_BASELINE

    @property
    def limit(self) -> float:
        """A load that happens to equal the baseline is not held by it while credits are left."""
        held = self.spent or (self.spent is None and self.reported)
        return self.baseline if self.baseline and held and not self.bursting else self.ceiling

    @property
    def share(self) -> float:
        return self.used / self.limit

    @property
    def reached(self) -> bool:
        return self.share >= _REPORTED_REACHED if self.reported else _REACHED[0] <= self.share <= _REACHED[1]

    @property
    def near(self) -> bool:
        return (self.share >= _NEAR and not self.soft) or (self.at_baseline and self.spent is None)

    @property
    def bursting(self) -> bool:
        return self.baseline is not None and _ABOVE_BASELINE * self.baseline < self.used <= _REACHED[1] * self.ceiling

    def shown(self, value: float) -> str:
        if self.unit == "B/s":
            return f"{units.format_bytes(round(value))}/s"
        return f"{value:.0f}%" if self.unit == "%" else f"{units.format_number(value)} {self.unit}"

    def sentence(self) -> str:
        subject = self.subject[0].upper() + self.subject[1:]
        if self.unit == "%" and self.limit == 100:
            return f"{subject} was {self.used:.0f}% used."
        kind = " in a burst" if self.baseline and self.limit > self.baseline else ""
        return f"{subject} allows {self.shown(self.limit)}{kind}, and {self.shown(self.used)} was used."


def burst_from(baseline: float, ceiling: float) -> float | None:
    return baseline if ceiling > baseline else None


def is_spent(values: Mapping[str, float], balance: str) -> bool | None:
    return values[balance] < _SPENT_PERCENT if balance in values else None


def target_gauges(site: Site, load: Load | None, view: ServerView) -> list[Gauge]:
    """`load` is None where the clients' figures are not the storage's, as with buffered I/O."""
    match site.storage:
        case EbsVolumes() as volumes:
            return [*_ebs(volumes, site.clients, volume_load(volumes, load, view), view)]
        case EfsSystem() as system:
            return [*_efs(system, site.clients, load, view.values)]
        case FsxSystem() as system:
            return [*_fsx(system, load, view)]
    return []


def volume_load(volumes: EbsVolumes, load: Load | None, view: ServerView) -> Load | None:
    """What the volumes did: as CloudWatch counted it, or else from the clients' I/O and the RAID level."""
    names = ("read_iops", "write_iops", "read_bytes_per_second", "write_bytes_per_second")
    counted = Load(*(view.values.get(name, 0) for name in names))
    if counted.iops and counted.bytes:
        return counted
    if load is None or (load.write_iops and volumes.raid in (5, 6)):
        return None
    copies = {1: volumes.per_client, 10: 2}.get(volumes.raid or 0, 1)
    reads, writes = (
        iops * math.ceil(moved / iops / published.EBS_LARGEST_OPERATION_BYTES - 0.01) if iops else 0
        for iops, moved in ((load.read_iops, load.read_bytes), (load.write_iops, load.write_bytes))
    )
    return Load(reads, writes * copies, load.read_bytes, load.write_bytes * copies)


def _ebs(volumes: EbsVolumes, clients: int, load: Load | None, view: ServerView) -> Iterator[Gauge]:
    if load is None:
        return
    count, spent = volumes.per_client * clients, is_spent(view.values, "burst_balance_percent")
    whose = f"the {volumes.type} volume's" if count == 1 else f"the {count} {volumes.type} volumes'"
    seconds_left = view.seconds_left.get("burst_balance_percent")
    # Hard disks count in MiB, so their throughput says it all.
    if volumes.type not in ("st1", "sc1"):
        sustained, ceiling = volumes.iops * count, (volumes.burst_iops or volumes.iops) * count
        if spent is False and load.iops > sustained:
            credits = view.values["burst_balance_percent"] / 100 * published.GP2_CREDITS * count
            seconds_left = credits / (load.iops - sustained)
        baseline = burst_from(sustained, ceiling)
        yield Gauge("volume-iops", f"{whose} IOPS limit", "IOPS", load.iops, ceiling, baseline, spent, seconds_left)
    sustained = volumes.throughput_mibps * MIB * count
    ceiling = (volumes.burst_throughput_mibps or volumes.throughput_mibps) * MIB * count
    subject, baseline = f"{whose} throughput limit", burst_from(sustained, ceiling)
    yield Gauge("volume-throughput", subject, "B/s", load.bytes, ceiling, baseline, spent, seconds_left)


def _efs(system: EfsSystem, clients: int, load: Load | None, seen: Mapping[str, float]) -> Iterator[Gauge]:
    if "io_limit_percent" in seen:
        yield Gauge("efs-iops", "the file system's I/O limit", "%", seen["io_limit_percent"], 100, reported=True)
    elif load and system.mode:
        reads, writes = published.EFS_READ_AND_WRITE_IOPS[system.mode]
        percent = 100 * (load.read_iops / reads + load.write_iops / writes)
        yield Gauge("efs-iops", "the file system's I/O limit", "%", percent, 100)
    if load:
        fast = system.mode == "elastic" and system.tls
        each = published.EFS_ELASTIC_HELPER_CLIENT_BYTES_PER_SECOND if fast else published.EFS_CLIENT_BYTES_PER_SECOND
        yield Gauge("efs-client-throughput", "EFS's limit for one client", "B/s", load.bytes / clients, each)
    metered = seen.get(
        "metered_bytes_per_second", load and load.write_bytes + load.read_bytes * published.EFS_READ_WEIGHT
    )
    if not metered or not system.mode:
        return
    baseline, seconds_left = None, None
    if system.mode == "bursting":
        ceiling = published.EFS_BURST_BYTES_PER_SECOND_PER_TIB * max(system.stored_gib / 1024, 1)
        earned = published.EFS_BASELINE_BYTES_PER_SECOND_PER_GIB * system.stored_gib
        baseline = max(earned, published.EFS_LEAST_BASELINE_BYTES_PER_SECOND)
        if "burst_credit_bytes" in seen and metered > baseline:
            seconds_left = seen["burst_credit_bytes"] / (metered - baseline)
    else:
        ceiling = system.provisioned_mibps * MIB or published.EFS_ELASTIC_BYTES_PER_SECOND
    permitted = seen.get("permitted_bytes_per_second")
    ceiling = permitted or ceiling
    yield Gauge(
        "efs-throughput",
        "the file system's permitted throughput",
        "B/s",
        metered,
        ceiling,
        baseline and burst_from(baseline, ceiling),
        spent=False if permitted else None,
        seconds_left=seconds_left,
        soft=system.mode == "elastic" and not permitted,
    )


def _fsx(system: FsxSystem, load: Load | None, view: ServerView) -> Iterator[Gauge]:
    seen, server = view.values, system.server
    per_pair = system.throughput_mbps / system.pairs
    for name, subject, series in (
        ("server-cpu", "the file server's CPU", "cpu_percent"),
        ("ssd-iops", f"the provisioned SSD IOPS limit ({system.ssd_iops:,.0f})", "ssd_iops_percent"),
    ):
        if series in seen:
            yield Gauge(name, subject, "%", seen[series], 100, reported=True)
    network = server and (server.network_mbps[0] * 1e6, server.network_mbps[1] * 1e6)
    disk = server and (per_pair * 1e6, server.disk_burst_mbps * 1e6)
    for name, subject, stem, unit, levels in (
        ("server-network", "the file server's network", "network", "B/s", network),
        ("server-disk-throughput", "the file server's disk throughput", "disk_throughput", "B/s", disk),
        ("server-disk-iops", "the file server's disk IOPS limit", "disk_iops", "IOPS", server and server.disk_iops),
    ):
        percent, balance = seen.get(f"{stem}_percent"), f"{stem}_balance_percent"
        if percent is not None and levels:
            credits = (burst_from(*levels), is_spent(seen, balance), view.seconds_left.get(balance))
            yield Gauge(name, subject, unit, percent / 100 * levels[0], levels[1], *credits, reported=True)
        elif percent is not None:
            # Without the table's burst figure, use far over the baseline says nothing of the ceiling.
            yield Gauge(name, subject, "%", percent, 100)
        elif stem == "network" and load and levels and system.pairs == 1:
            yield Gauge(name, subject, unit, max(load.read_bytes, load.write_bytes), levels[1], burst_from(*levels))
    if load and load.write_bytes and system.throughput_mbps:
        subject = f"the throughput capacity of {system.throughput_mbps:,.0f} MBps"
        yield Gauge("throughput-capacity", subject, "B/s", load.write_bytes, system.throughput_mbps * MIB, soft=True)
