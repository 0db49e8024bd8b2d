"""What a kind of target knows about its storage: its limits, its cache and its prices. All of it is pure."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal, NamedTuple, Self

from flipbench.core.formats.server_metrics import Series
from flipbench.core.models import Options, Value
from flipbench.core.plugins.gauge import Gauge
from flipbench.core.plugins.load import USUAL_SPEED, Load, Speed
from flipbench.core.plugins.prices import CostCase, CostLines, PriceList
from flipbench.core.plugins.server_view import ServerView


@dataclass(frozen=True)
class StorageUse:
    """How one arm of a study uses a target."""

    settings: Mapping[str, Value] = field(default_factory=dict)
    # The study's own files on it, over all clients.
    stored_bytes: int = 0
    region: str | None = None
    # Whether each trial waits for its writes to reach another tier.
    waits_for_tiering: bool = False
    # Of the clients, if the study launches them.
    instance_type: str | None = None


class ServerCache(NamedTuple):
    """The server's read cache. If its size is not `exact`, it is the least that it can be."""

    size_bytes: float
    exact: bool


class Throttle(NamedTuple):
    """Ceilings that someone has set on the storage, such as a QoS policy's. Zero is no ceiling."""

    iops: float
    bytes_per_second: float

    def gauges(self, load: Load | None, view: ServerView) -> list[Gauge]:
        """Returns each ceiling with its use. A large I/O can be several operations, so the server's count wins."""
        used = view.served or load
        if used is None:
            return []
        ceilings = (("IOPS", used.iops, self.iops), ("B/s", used.bytes, self.bytes_per_second))
        return [Gauge("qos-limit", "the volume's QoS policy", *ceiling) for ceiling in ceilings if ceiling[2]]


class StorageModel(ABC):
    """One target under one arm's settings."""

    # The name of each limit that `gauges` can give, and what would lift it.
    remedies: ClassVar[Mapping[str, str]] = {}
    # Which of the client's own limits its I/O counts against.
    client_path: ClassVar[Literal["network", "ebs", "none"]] = "network"
    usual_speed: ClassVar[Speed] = USUAL_SPEED
    # Whether its metrics should include `cpu_percent`.
    reports_server_cpu: ClassVar[bool] = False
    # Whether its price is part of the client's, so that a monthly cost without the client would be wrong.
    comes_with_client: ClassVar[bool] = False

    @abstractmethod
    def gauges(self, clients: int, load: Load | None, view: ServerView) -> list[Gauge]:
        """Returns each of its limits, with how much of it the load used.

        `load` is None where the clients' figures are not the storage's, as with buffered I/O.
        """

    @abstractmethod
    def monthly_usd(self, clients: int, prices: PriceList) -> float | None:
        """Returns what it costs to keep for a month while idle, or None if that is not known."""

    @abstractmethod
    def metered_usd(self, moved: Load, direct: bool, case: CostCase, prices: PriceList) -> CostLines:
        """Returns what is charged for this total amount of I/O. `direct` says that it bypasses the page cache."""

    @property
    @abstractmethod
    def created(self) -> bool:
        """Whether the study creates it, and so pays for keeping it. Others cannot reach storage that is created."""

    @property
    def cache(self) -> ServerCache | None:
        """Returns the server's read cache, if it has one of known size."""
        return None

    @property
    def max_write_bytes_per_second(self) -> float | None:
        """The fastest that all clients together can write, bursts included, if that is known. It bounds fresh files."""
        return None

    @property
    def bills_zone_traffic(self) -> bool:
        """Whether a client in another zone pays for its traffic."""
        return True

    @property
    def mounted_through_proxy(self) -> bool:
        """Whether the kernel connects to a proxy on the client, which may open any number of connections."""
        return False

    def for_jobs(self, jobs: Sequence[Options]) -> Self:
        """Returns the model for `metered_usd` of these jobs, where their pattern decides the price of a byte."""
        return self

    def remedy(self, limit: str) -> str:
        """Returns what would lift one of its limits, for this storage as it is set up."""
        return self.remedies[limit]

    def knows_every_limit(self, gauges: list[Gauge], view: ServerView) -> bool:
        """Says whether these gauges of its own cover all that could have held a load back."""
        return bool(gauges)

    def device_load(self, load: Load | None, view: ServerView) -> Load | None:
        """Returns the I/O that left the clients, which a RAID can make larger than what fio did."""
        return load

    def capacity_usd(self, prices: PriceList) -> float | None:
        """Returns the monthly price of what its slow settings provision, or None if it could not be looked up."""
        return 0

    def assumed_capacity_usd(self, prices: PriceList) -> float:
        """Returns `capacity_usd`, taking as zero whatever could not be looked up."""
        return self.capacity_usd(prices) or 0

    def counted_usd(self, series: list[Series], prices: PriceList) -> CostLines:
        """Returns the metered lines that the server's own counts give more exactly than `metered_usd`."""
        return {}
