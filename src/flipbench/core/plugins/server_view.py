"""What a server reported of one workload under one arm."""

from dataclasses import dataclass, field

from flipbench.core.formats.findings import Finding
from flipbench.core.formats.results import ServerFigure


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
