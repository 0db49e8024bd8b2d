"""The limits of clients that AWS publishes but no describe call gives. None was measured by us."""

# Outside a cluster placement group.
SINGLE_FLOW_BYTES_PER_SECOND = 5e9 / 8


def vcpus(instance_type: str) -> int:
    """Estimates an instance type's vCPUs from the name of its size. A bare `metal` is taken as 96."""
    size = instance_type.partition(".")[2].removeprefix("metal-")
    times = size.partition("xl")[0]
    if "xl" in size and (not times or times.isdigit()):
        return 4 * int(times or 1)
    return {"medium": 1, "metal": 96}.get(size, 2)


def client_capacities(instance_type: str) -> dict[str, float]:
    """Returns an instance type's network bandwidth without asking AWS, for a plan made without credentials.

    It covers only the families whose bandwidth follows from their size in the same way.
    """
    if instance_type.partition(".")[0] not in ("c6i", "m6i", "r6i", "c7i", "m7i", "r7i"):
        return {}
    baseline_gbps = min(vcpus(instance_type) * 12.5 / 32, 50)
    return {"network_baseline_gbps": baseline_gbps, "network_peak_gbps": max(baseline_gbps, 12.5)}
