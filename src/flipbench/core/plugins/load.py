"""An amount of I/O, and the speed that a plan assumes before any is measured."""

from typing import NamedTuple

from flipbench.core.units import MIB


class Load(NamedTuple):
    """Operations and bytes per second, summed over all clients."""

    read_iops: float = 0
    write_iops: float = 0
    read_bytes: float = 0
    write_bytes: float = 0
    # Stats; and creates and deletes. They move no data, and are not among the IOPS.
    metadata_reads: float = 0
    metadata_writes: float = 0

    @property
    def operations(self) -> float:
        return self.iops + self.metadata_reads + self.metadata_writes

    @property
    def iops(self) -> float:
        return self.read_iops + self.write_iops

    @property
    def bytes(self) -> float:
        return self.read_bytes + self.write_bytes

    def times(self, factor: float) -> "Load":
        return Load(*(figure * factor for figure in self))


class Speed(NamedTuple):
    """How fast storage is assumed to be, for one I/O at a time."""

    latency_seconds: float
    bytes_per_second: float


USUAL_SPEED = Speed(0.001, 250 * MIB)
