"""The running totals that the ONTAP double gives as a volume's `statistics`."""

import datetime

_KINDS = ("iops_raw", "latency_raw", "throughput_raw")
_SIDES = ("read", "write", "other", "total")
FIELDS = ["statistics.timestamp", "statistics.status", *(f"statistics.{k}.{side}" for k in _KINDS for side in _SIDES)]


def totals(**sides):
    """Each of `read`, `write` and `other` is its operations, its summed latency in microseconds, and its bytes."""
    found = {}
    for place, kind in enumerate(_KINDS):
        found[kind] = {side: round(sides.get(side, (0, 0, 0))[place]) for side in _SIDES[:3]}
        found[kind]["total"] = sum(found[kind].values())
    return found


def idle(volume_name):
    return totals()


def with_statistics(ontap, volume):
    now = datetime.datetime.fromtimestamp(ontap.now(), datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return volume | {"statistics": {"timestamp": now, "status": "ok"} | ontap.statistics(volume["name"])}
