"""What every kind of target can do. A kind is its study keys and these methods."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

from flipbench.core.errors import FlipbenchError
from flipbench.core.formats.counters import CounterSample
from flipbench.core.formats.findings import Finding
from flipbench.core.formats.inventory import ClientMachine, TargetFacts
from flipbench.core.formats.metric_sources import MetricSource
from flipbench.core.formats.prices import PriceItem
from flipbench.core.formats.tasks import Mount
from flipbench.core.formats.trials import TierUse
from flipbench.core.models import InputModel, Options, Value
from flipbench.core.plugins.checks import NetworkLocation, TargetCheckup
from flipbench.core.plugins.space import Space, StudyFiles
from flipbench.core.plugins.storage import StorageModel, StorageUse, Throttle
from flipbench.core.study.clients import Clients

if TYPE_CHECKING:
    from flipbench.core.world import World


@dataclass
class TargetContext:
    """One target of one study, as a step reaches it. Changes to `facts` are kept by `save()`."""

    world: World
    study: str
    number: int
    target: Target
    facts: TargetFacts
    # Every client of the study that uses this target, and every other that it has or had.
    clients: list[ClientMachine]
    all_clients: list[ClientMachine]
    save: Callable[[], None]
    # The `clients` keys of the arms that use this target, known before any is launched; and all the study's targets.
    client_specs: Sequence[Clients] = ()
    all_targets: Sequence[Target] = ()
    # For `attach`: the most that one client's files take on this target.
    file_bytes: int = 0
    # What is known of each of `all_targets`.
    all_facts: Sequence[TargetFacts] = ()


class NewServer(NamedTuple):
    """A file server that `open` creates. It is billed from the study's start, before any client is launched."""

    # In words, for the bill. Targets share one if all of this is equal, so the name must tell sizes apart.
    name: str
    # The least and the most time that it usually takes.
    creation_seconds: tuple[float, float]
    deletion_seconds: tuple[float, float]


class Target(InputModel):
    kind: str

    # What this kind does not have. A test holds each kind to all the rest, so none is free or unlimited by mistake.
    lacks: ClassVar[frozenset[Literal["prices", "limits", "metrics"]]] = frozenset()

    @property
    def has_server_metrics(self) -> bool:
        """Whether the server reports figures of its own, so that a diagnosis is worth its time."""
        return "metrics" not in self.lacks

    @property
    def existing_storage(self) -> str | None:
        """The id or address of what `look_up` describes, if the study names one."""
        return None

    @property
    def new_server(self) -> NewServer | None:
        """The file server that the study creates for it, if there is one."""
        return None

    @property
    def client_secrets(self) -> list[str]:
        """The names of the secrets that its clients read."""
        return []

    @property
    def identity(self) -> object:
        """What is equal for two arms' targets if they are one and the same."""
        return self.model_dump(mode="json", by_alias=True)

    @property
    def client_kernel(self) -> str | None:
        """The kernel of Amazon Linux that it needs, such as `6.12`, if the default one may not do."""
        return None

    @property
    def node_login_server(self) -> str | None:
        """The server that an existing Windows node would log in to as itself, if the study may choose any."""
        return None

    @property
    def runs_locally(self) -> bool:
        """Whether this machine is the client unless the study names others."""
        return False

    @property
    def server_to_mount(self) -> str | None:
        """The host that this machine mounts under `clients: local`, or None if it mounts nothing for this target."""
        return None

    @property
    def local_path(self) -> str | None:
        """The path that it is already mounted on, if the study gives one."""
        return None

    @property
    def network_protocol(self) -> str | None:
        """`nfs`, `smb`, `iscsi`, `nvme`, `lustre` or `mountpoint`, if the runner mounts it that way."""
        return None

    @property
    def formats_disks(self) -> bool:
        """Whether each client gets block devices of the study's own, and puts a file system on them."""
        return False

    @property
    def mounted_filesystem(self) -> str | None:
        """The type of file system that a Linux client mounts, or None if it is mounted already."""
        if self.formats_disks:
            return "ext4"
        return "cifs" if self.network_protocol == "smb" else self.network_protocol

    @property
    def writes_files_once(self) -> bool:
        """Whether a file is written only once, from its start, and reaches the storage whole as it is synced."""
        return False

    @property
    def can_settle(self) -> bool:
        return False

    @property
    def usable_bytes(self) -> int | None:
        """The room for one client's files, where the study itself says how large the storage is."""
        return None

    @abstractmethod
    def describe(self) -> str:
        """Returns a few words for plans and reports."""

    @abstractmethod
    def storage_model(self, facts: TargetFacts, use: StorageUse) -> StorageModel | None:
        """Returns its limits, cache and prices, or None if it lacks them. `facts` may be empty."""

    @abstractmethod
    def metric_sources(self, facts: TargetFacts) -> list[MetricSource]:
        """Returns where CloudWatch has its series. Storage that was never created has none."""

    @abstractmethod
    def price_items(self) -> Mapping[str, PriceItem]:
        """Returns every item whose price its storage model may ask for."""

    def throttle(self, facts: TargetFacts, use: StorageUse) -> Throttle | None:
        """Returns the ceilings that were set on it, which are known even where its hardware is not."""
        return None

    @property
    def has_counters(self) -> bool:
        """Whether `read_counters` is worth calling."""
        return False

    def read_counters(self, access: TargetContext) -> CounterSample | None:
        """Returns the volume's running totals from its server, or None if it has none. Called while a block runs."""
        return None

    def look_up(self, aws: Callable[..., Any]) -> TargetFacts:
        """Describes `existing_storage` for `plan`, without applying any guard."""
        return TargetFacts()

    def spaces(self, facts: TargetFacts, files: StudyFiles) -> list[Space]:
        """Returns what the study's files could fill up. `facts` may be empty."""
        return []

    def measure_space(self, access: TargetContext) -> float:
        """Notes in `facts.space` how full it is now, before each block. Returns the seconds to wait, or 0."""
        return 0

    def space_warnings(self, facts: TargetFacts) -> list[Finding]:
        """Returns warnings about room that the files will go on taking after the study."""
        return []

    def describe_found(self, facts: TargetFacts) -> str:
        """Returns a sentence for `doctor` on what `discover` found."""
        return "It is known only by its address." if facts.address else "The study creates it."

    def checks(self, access: TargetContext, checkup: TargetCheckup) -> None:
        """Checks its secrets and logins for `doctor`. It creates and changes nothing."""

    def data_ports(self, settings: Sequence[Mapping[str, Value]]) -> list[int]:
        """Returns the TCP ports that clients connect to under the settings of all its arms, for `doctor`."""
        return []

    def network_ends(self, source: NetworkLocation, facts: TargetFacts) -> list[NetworkLocation] | None:
        """Returns the places that `source` connects to, for `doctor`; or None if only the target's address is known."""
        return None

    def check(self, clients: Clients | None) -> None:
        """Raises BadInput, with why, if these clients cannot use it. None is this machine."""

    def check_jobs(self, groups: Sequence[Options], files: str, settings: Mapping[str, Value]) -> None:
        """Raises BadInput, placed at the option to change, if it cannot run a workload's jobs under these settings."""

    def own_cache_bytes(self, settings: Mapping[str, Value]) -> int:
        """Returns the size of a cache that these settings give each client, and that is empty as a trial begins."""
        return 0

    def local_device(self) -> int | None:
        """Returns the number of the device that it is on, if this machine can see that now."""
        return None

    def missing_local_requirement(self) -> str | None:
        """Returns what a local study needs that this machine lacks, with the fix; or None."""
        return None

    @abstractmethod
    def discover(self, world: World, study: str) -> TargetFacts:
        """Looks it up and applies its guards. Changes nothing, and logs in nowhere."""

    def identify(self, access: TargetContext) -> float:
        """Adds to `facts.leases` what only the server can say, before they are taken. It changes nothing there.

        Returns the seconds until it should be called again, or 0 when done.
        """
        return 0

    def open(self, access: TargetContext) -> float:
        """Logs in, and creates whatever needs no client. It runs under the lease, before any client is launched.

        Returns the seconds until it should be called again, or 0 when done.
        """
        return 0

    def attach(self, access: TargetContext) -> float:
        """Creates what each client needs, once the clients are up. Returns the seconds to wait, as `open` does."""
        return 0

    @abstractmethod
    def mount(self, facts: TargetFacts, client: ClientMachine) -> Mount:
        """Returns what the runner needs in order to reach it from this client."""

    def destroy(self, access: TargetContext) -> float:
        """Deletes all that `open` and `attach` made, recorded or not. Returns seconds to wait."""
        return 0

    @property
    def disposable(self) -> bool:
        """Whether `destroy` takes the study's files with it."""
        return False

    def tier_use(self, access: TargetContext) -> TierUse:
        raise FlipbenchError(f"A {self.kind} target has no tiers. Remove trial.settle.")

    def drained(self, samples: list[TierUse], written_bytes: int) -> bool:
        """Whether tiering has caught up. The first sample is from before the trial."""
        return True
