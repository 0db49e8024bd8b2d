"""The gauges of a client: its network, and its path to EBS. Figures are of one client."""

from collections import Counter
from collections.abc import Iterator, Mapping
from statistics import fmean

from flipbench.core.diagnosis import published
from flipbench.core.diagnosis.arm_setup import ArmSetup
from flipbench.core.formats.tasks import ClientLoad
from flipbench.core.plugins.gauge import Gauge, burst_from, is_spent
from flipbench.core.plugins.load import Load
from flipbench.core.plugins.server_view import ServerView

# ENA counts every packet that a brief burst delayed, so a counter means a limit only when it rises this fast.
_HELD_PACKETS_PER_SECOND = 100


def client_gauges(
    setup: ArmSetup, load: Load | None, view: ServerView, loads: list[ClientLoad], connections: int | None
) -> Iterator[Gauge]:
    """Yields a gauge for each limit of the client's network or its link to EBS.

    `connections` is how many each client had to the server, where that is known.
    """
    if not setup.client:
        return
    storage = setup.storage
    if storage and storage.client_path == "none":
        return
    if storage and storage.client_path == "ebs":
        if volumes := storage.device_load(load, view):
            yield from _to_ebs(setup.client, volumes.times(1 / setup.clients), view)
    elif load or loads:
        if storage and storage.mounted_through_proxy:
            connections = None
        yield from _network(setup.client, (load or Load()).times(1 / setup.clients), loads, connections)


def _to_ebs(capacities: Mapping[str, float], load: Load, view: ServerView) -> Iterator[Gauge]:
    for subject, key, scale, unit, used, balance in (
        ("the client's EBS bandwidth", "mbps", 1e6, "B/s", load.bytes, "client_ebs_bytes_balance_percent"),
        ("the client's EBS IOPS limit", "iops", 1, "IOPS", load.iops, "client_ebs_iops_balance_percent"),
    ):
        if peak := capacities.get(f"ebs_peak_{key}", 0) * scale:
            baseline = burst_from(capacities.get(f"ebs_baseline_{key}", 0) * scale or peak, peak)
            credits = (is_spent(view.values, balance), view.seconds_left.get(balance))
            yield Gauge("client-ebs", subject, unit, used, peak, baseline, *credits)


def _network(
    capacities: Mapping[str, float], load: Load, loads: list[ClientLoad], connections: int | None
) -> Iterator[Gauge]:
    timed = [one for one in loads if one.seconds]
    counted = [max(one.network_sent_bytes or 0, one.network_received_bytes or 0) / one.seconds for one in timed]
    used = fmean(counted) if counted and all(counted) else max(load.read_bytes, load.write_bytes)
    held = Counter(
        name
        for one in timed
        for name, packets in one.allowances_exceeded.items()
        if packets / one.seconds >= _HELD_PACKETS_PER_SECOND
    )
    usually_held = {name for name, times in held.items() if times > len(timed) / 2}
    if peak := capacities.get("network_peak_gbps", 0) * 1e9 / 8:
        baseline = burst_from(capacities.get("network_baseline_gbps", 0) * 1e9 / 8 or peak, peak)
        spent = bool(usually_held & {"bw_in_allowance_exceeded", "bw_out_allowance_exceeded"}) or None
        yield Gauge("client-network", "the client's network", "B/s", used, peak, baseline, spent)
    if "pps_allowance_exceeded" in usually_held:
        yield Gauge("client-network", "the client's allowance of packets a second", "%", 100, 100, reported=True)
    if connections == 1:
        subject = "a single connection between instances"
        yield Gauge("single-flow", subject, "B/s", used, published.SINGLE_FLOW_BYTES_PER_SECOND)
