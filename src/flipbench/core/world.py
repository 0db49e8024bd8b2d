"""All that the steps can reach. Each engine builds one World; the steps know nothing else of it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from flipbench.core.errors import Transient
from flipbench.core.formats.findings import Finding
from flipbench.core.formats.inventory import ClientMachine, Command, Fleet, TargetFacts
from flipbench.core.formats.metric_sources import MetricSource
from flipbench.core.formats.prices import PriceItem, Prices
from flipbench.core.formats.results import Result
from flipbench.core.formats.server_metrics import Series
from flipbench.core.formats.tasks import Task
from flipbench.core.state.files import Files
from flipbench.core.state.records import Record
from flipbench.core.state.table import Table
from flipbench.core.study.clients import Clients


class ClientsFailed(Transient):
    """A task did not finish on some client. Running it again may work."""


class Fleets(Protocol):
    """The machines that run fio."""

    def leases(self, spec: Clients | None) -> list[str]:
        """Returns the keys to lease for these clients. Refuses nodes, networks and images that may not be used."""

    def launch(self, study: str, spec: Clients | None, fleet: Fleet, near: TargetFacts, until: float) -> bool:
        """Fills the fleet's empty places, and says whether all its clients are ready."""

    def lead_seconds(self, spec: Clients | None) -> float:
        """Returns how long a task takes to reach the clients and connect."""

    def send(self, task: Task, spec: Clients | None) -> list[str]:
        """Starts a task, and returns handles to poll it by."""

    def finished(self, study: str, command: Command) -> bool:
        """Raises ClientsFailed if the task can no longer finish on some client."""

    def results(self, study: str, task: str, client: str) -> Mapping[str, bytes]:
        """Returns the files that a client has handed in, by name. Each is read only when it is asked for.

        Raises ClientsFailed if none can be read. Reading one that is damaged raises ValueError.
        """

    def lost(self, clients: list[ClientMachine]) -> list[ClientMachine]:
        """Returns the clients that can take no more tasks, and terminates any of them that the study launched."""

    def terminate(self, study: str, known: list[ClientMachine]) -> bool:
        """Ends all that was launched or lent for the study, known or not, and says whether it is gone."""


class Services(Protocol):
    """What the steps need that each engine does in its own way."""

    # Between two tries at putting a setting back.
    retry_seconds: float
    # How many clean-ups may fail to write the report before the study is closed without one.
    report_attempts: int
    # For locks that tell the next process what this one left running. None where steps start no processes.
    lock_folder: str | None
    # The most studies that may run at once, if there is a limit.
    max_running: int | None

    def in_a_hurry(self) -> bool:
        """Returns whether someone is waiting for the study to end, so that a reading that hangs is given up on."""

    def locate(self, facts: TargetFacts) -> None:
        """Fills in the zone of a server that is given by address, if it can be found."""

    def filesystem_at(self, path: str) -> str | None:
        """Returns the type of the file system under a client's path, if the engine can see it."""

    def look_up_prices(self, items: Mapping[str, PriceItem]) -> Prices | None:
        """Returns today's prices, or None if nothing is billed."""

    def read_series(self, target: int, sources: list[MetricSource], start: float, end: float) -> list[Series]:
        """Returns a target's server metrics. Raises PermissionError if asking again cannot help."""

    def publish(
        self, world: "World", record: Record, read_result: Callable[[], Result | None], not_restored: list[Finding]
    ) -> None:
        """Tells those who listen that a study has ended."""


@dataclass(frozen=True)
class Stack:
    """The deployed stack's resources. Each field comes from `FLIPBENCH_<FIELD>` in a function."""

    name: str
    table: str
    bucket: str
    state_machine: str
    relay_function: str
    linux_document: str
    windows_document: str
    instance_profile: str
    client_security_group: str
    subnets: str  # comma-separated
    event_bus: str
    topic: str
    schedule_group: str
    schedule_role: str
    scheduled_function: str
    # For all that a study creates: comma-separated KEY=VALUE.
    tags: str = ""
    # The most that a study's `stop.max_cost_usd` may be, and the most studies that run at once.
    max_cost_usd: str = "250"
    max_running: str = "10"
    # The servers that existing Windows nodes may log in to as themselves, comma-separated.
    node_servers: str = ""
    # For the FSx file systems that studies create. A stack of an earlier release has none.
    file_server_security_group: str = ""


@dataclass(frozen=True)
class World:
    table: Table
    fleets: Fleets
    open_bundle: Callable[[str], Files]
    # A boto3 client by service name. boto3 is imported on the first call.
    aws: Callable[..., Any]
    # Tells the engine that a queued study may now take its leases.
    wake: Callable[[str], None]
    # None in the local engine.
    stack: Stack | None
    now: Callable[[], float]
    services: Services
