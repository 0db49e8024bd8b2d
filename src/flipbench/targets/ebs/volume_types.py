"""What each type of EBS volume may be asked for, and what it then gives."""

from typing import NamedTuple

# An SSD volume counts an operation of up to 256 KiB as one.
_MIB_PER_OPERATION = 0.25


class VolumeType(NamedTuple):
    size_gib: tuple[int, int]
    # None where it cannot be chosen.
    iops: tuple[int, int] | None = None
    most_iops_per_gib: int = 0
    throughput_mibps: tuple[int, int] | None = None


VOLUME_TYPES = {
    "gp3": VolumeType((1, 65_536), (3_000, 80_000), 500, (125, 2_000)),
    "gp2": VolumeType((1, 16_384)),
    "io1": VolumeType((4, 16_384), (100, 64_000), 50),
    "io2": VolumeType((4, 65_536), (100, 256_000), 1_000),
    "st1": VolumeType((125, 16_384)),
    "sc1": VolumeType((125, 16_384)),
}


def refusal(name: str, size_gib: int, iops: int | None, throughput_mibps: int | None) -> tuple[str, str] | None:
    """Returns the study key whose value EBS would refuse, with the reason; or None if EBS accepts them all."""
    kind = VOLUME_TYPES[name]
    if not kind.size_gib[0] <= size_gib <= kind.size_gib[1]:
        return "size", f"A {name} volume has {_span(kind.size_gib)} GiB, not {size_gib:,}. Choose a size in that range."
    for key, value, limits, unit, others in (
        ("iops", iops, kind.iops, "IOPS", "gp3, io1 or io2"),
        ("throughput", throughput_mibps, kind.throughput_mibps, "MiB/s", "gp3"),
    ):
        if value is not None and limits is None:
            cause = "IOPS" if kind.iops else "size"
            return key, f"On {name} this follows from the volume's {cause}. Remove it, or use type {others}."
        if value is not None and limits and not limits[0] <= value <= limits[1]:
            return key, f"A {name} volume has {_span(limits)} {unit}, not {value:,}. Choose a figure in that range."
    if iops is None and kind.iops and name != "gp3":
        return "iops", f"An {name} volume has no default IOPS. Add a figure from {_span(kind.iops)}."
    # The least is included at any size.
    if iops and kind.iops and iops > max(kind.iops[0], size_gib * kind.most_iops_per_gib):
        needed = -(-iops // kind.most_iops_per_gib)
        return "iops", f"{name} allows {kind.most_iops_per_gib:,} IOPS per GiB. Lower it, or raise size to {needed}g."
    if throughput_mibps and kind.iops and throughput_mibps > (iops or kind.iops[0]) * _MIB_PER_OPERATION:
        needed = round(throughput_mibps / _MIB_PER_OPERATION)
        return "throughput", f"{name} allows 0.25 MiB/s per IOPS. Lower it, or raise iops to {needed}."
    return None


def performance(name: str, size_gib: int, iops: int | None, throughput_mibps: int | None) -> dict[str, float]:
    """Returns one volume's sustained `iops` and `throughput_mibps`.

    Where burst credits buy more, the result also has `burst_iops` or `burst_throughput_mibps`.
    """
    tib = size_gib / 1024
    sustained: tuple[float, float]
    burst: tuple[float, float] = (0, 0)
    if name == "gp3":
        sustained = (iops or 3_000, throughput_mibps or 125)
    elif name == "gp2":
        baseline, most = min(max(3 * size_gib, 100), 16_000), 128 if size_gib <= 170 else 250
        sustained, burst = (baseline, min(baseline * _MIB_PER_OPERATION, most)), (3_000, most)
    elif name == "st1":
        sustained, burst = (500, min(40 * tib, 500)), (0, min(250 * tib, 500))
    elif name == "sc1":
        sustained, burst = (250, 12 * tib), (0, min(80 * tib, 250))
    else:
        given = iops or 0
        # Past 32,000 IOPS, io1 gains 16 KiB/s with each.
        most_mibps = 4_000 if name == "io2" else max(500, given / 64)
        sustained = (given, min(given * _MIB_PER_OPERATION, most_mibps))
    figures: dict[str, float] = {}
    for key, usual, peak in zip(("iops", "throughput_mibps"), sustained, burst, strict=True):
        figures |= {key: usual} | ({f"burst_{key}": peak} if peak > usual else {})
    return figures


def _span(limits: tuple[int, int]) -> str:
    return f"{limits[0]:,} to {limits[1]:,}"
