"""What a server reported of one workload under one arm."""

from dataclasses import dataclass, field

from flipbench.core.formats.findings import Finding
from flipbench.core.formats.results import ServerFigure
from flipbench.core.plugins.load import Load

# In the order of Load's fields.
_SERVED = ("read_iops", "write_iops", "read_bytes_per_second", "write_bytes_per_second")


@dataclass
class ServerView:
    figures: list[ServerFigure] = field(default_factory=list)
    # Figure name to its mean over the trials.
    values: dict[str, float] = field(default_factory=dict)
    # What the clients moved in those same trials.
    client_bytes_per_second: float = 0
    # Balance name to how long it would last at the rate at which it was falling.
    seconds_left: dict[str, float] = field(default_factory=dict)
    finding: Finding | None = None

    @property
    def served(self) -> Load | None:
        """The reads and writes that the server counted: on the volume itself if known, or else on all its storage."""
        for prefix in ("volume_", ""):
            load = Load(*(self.values.get(prefix + name, 0) for name in _SERVED))
            if load.iops and load.bytes:
                return load
        return None
