"""Infers a limit that has no gauge from how an arm's other workloads scale.

Throughput that stays level when blocks grow fourfold, or when the I/Os in flight double, is at some limit. Throughput
that grows with the I/Os in flight is not.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from flipbench.core.diagnosis.load import in_flight
from flipbench.core.fio.options import block_sizes
from flipbench.core.planning.plan import Cell, Plan
from flipbench.core.planning.rates import is_paced
from flipbench.core.plugins.load import Load

_LEVEL = 1.09
_GROWTH = 1.3


class Scaling(NamedTuple):
    # The name of a workload with the same throughput, and of one that got more with more in flight.
    level_with: str | None = None
    outgrown_by: str | None = None


class _Peer(NamedTuple):
    step: float
    workload: int
    bytes_per_second: float


def scaling_of(plan: Plan, arm: int, loads: Mapping[int, Load]) -> dict[int, Scaling]:
    """Compares how an arm's workloads scale with block size and depth. `loads` and the result are by workload."""
    by_block: dict[object, list[_Peer]] = defaultdict(list)
    by_depth: dict[object, list[_Peer]] = defaultdict(list)
    for workload, load in loads.items():
        cell = plan.workloads[workload].cells[arm]
        if load.bytes and len(cell.jobs) == 1 and not is_paced(cell):
            by_block[_shape(cell, "bs")].append(_Peer(min(block_sizes(cell.jobs[0])), workload, load.bytes))
            depths = by_depth[_shape(cell, "numjobs", "iodepth", "ioengine", "size")]
            depths.append(_Peer(in_flight(cell), workload, load.bytes))
    found: dict[int, Scaling] = defaultdict(Scaling)
    for families, factor in ((by_block, 4), (by_depth, 2)):
        for own, other in (pair for family in families.values() for pair in _neighbours(family, factor)):
            ratio, name = other.bytes_per_second / own.bytes_per_second, plan.workloads[other.workload].name
            if 1 / _LEVEL <= ratio <= _LEVEL:
                found[own.workload] = found[own.workload]._replace(level_with=name)
            elif families is by_depth and other.step > own.step and ratio >= _GROWTH:
                found[own.workload] = found[own.workload]._replace(outgrown_by=name)
    return found


def _shape(cell: Cell, *free: str) -> object:
    return cell.files, frozenset(item for item in cell.jobs[0].items() if item[0] not in free)


def _neighbours(family: list[_Peer], factor: float) -> Iterator[tuple[_Peer, _Peer]]:
    """Pairs each peer with the nearest ones below and above it that are at least `factor` away."""
    family.sort()
    steps = [peer.step for peer in family]
    for peer in family:
        for index in (bisect_right(steps, peer.step / factor) - 1, bisect_left(steps, peer.step * factor)):
            if 0 <= index < len(family):
                yield peer, family[index]
