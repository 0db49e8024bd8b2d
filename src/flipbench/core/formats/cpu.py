"""The clients' use of CPU: in one trial, and in a measurement."""

from flipbench.core.models import StoredModel


class CpuLoad(StoredModel):
    """One trial's load, in cores, summed over its clients."""

    # By fio's own count, which has only what its threads did.
    fio: float
    # The whole machines' load, less their idle load. None if they gave too few readings.
    net: float | None = None
    idle: float = 0
    # How far `net` may be out: by chance, which more trials average away, and always in the same way.
    noise: float = 0
    bias: float = 0


class CpuFigures(StoredModel):
    """CPU time for each I/O or metadata operation, in microseconds."""

    # With the kernel's work, and less the idle load. None where that could not be told from other programs' load.
    us_per_io: float | None = None
    # In fio's own threads alone.
    fio_us_per_io: float | None = None
    idle_cores: float | None = None
    # How busy the cores were, whoever used them, busiest first. Work moves between cores, so they are ranked in each
    # trial and on each client before they are averaged.
    core_shares: list[float] = []
