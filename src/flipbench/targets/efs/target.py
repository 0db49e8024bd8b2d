"""An EFS file system: an existing one, or one created for the study."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field

from flipbench.aws.sdk import error_code
from flipbench.core import units
from flipbench.core.errors import BadInput, FlipbenchError, Transient
from flipbench.core.formats.inventory import ClientMachine, TargetFacts
from flipbench.core.formats.metric_sources import MetricSource
from flipbench.core.formats.prices import PriceItem
from flipbench.core.formats.tasks import NfsMount
from flipbench.core.models import Switch, Value, int_between, one_of
from flipbench.core.plugins.checks import NetworkLocation
from flipbench.core.plugins.storage import StorageUse
from flipbench.core.plugins.target import Target, TargetContext
from flipbench.core.study.clients import Clients
from flipbench.targets import creation, ports
from flipbench.targets.efs import checks, metrics, mount_targets, storage
from flipbench.targets.efs.facts import EfsFacts

if TYPE_CHECKING:
    from flipbench.core.world import World

_POLL_SECONDS = 5
# What amazon-efs-utils mounts with, so that arms with and without TLS differ in nothing else.
_OPTIONS: dict[str, Value] = {
    "vers": "4.1",
    "rsize": units.MIB,
    "wsize": units.MIB,
    "hard": True,
    "timeo": 600,
    "retrans": 2,
    "noresvport": True,
}
# What amazon-efs-utils sets after it has mounted. A plain mount would keep the kernel's 128 KiB.
_READ_AHEAD_BYTES = 15 * units.MIB
_REMEDIES = {
    "FileSystemLimitExceeded": "Delete a file system, or raise the account's EFS quota.",
    "ThroughputLimitExceeded": "Lower provisioned_mibps, or raise the account's EFS throughput quota.",
    "InsufficientThroughputCapacity": "Lower provisioned_mibps, or try again later.",
}


class Efs(Target):
    kind: Literal["efs"]
    file_system: Annotated[str, Field(pattern=r"^fs-[0-9a-f]{8,40}$")] | None = Field(
        None, description="An existing one's id. It is measured as it is. Left out, one is created for the study."
    )
    throughput_mode: (
        Annotated[Literal["elastic", "bursting", "provisioned"], one_of("elastic", "bursting", "provisioned")] | None
    ) = Field(None, description="Of the one that is created: `elastic`, the default, `bursting` or `provisioned`.")
    provisioned_mibps: Annotated[int, int_between(1, 3414)] | None = Field(
        None, description="1 to 3,414, within the region's quota. It implies mode `provisioned`."
    )
    tls: Switch = Field(False, description="Mount through amazon-efs-utils, with encryption in transit.")

    @property
    def created(self) -> bool:
        return self.file_system is None

    @property
    def mode(self) -> str | None:
        """The throughput mode of a new file system, or None for an existing one, whose mode is looked up."""
        usual = "provisioned" if self.provisioned_mibps else "elastic"
        return self.throughput_mode or usual if self.created else None

    @property
    def network_protocol(self) -> str:
        return "nfs"

    @property
    def disposable(self) -> bool:
        return self.created

    @property
    def existing_storage(self) -> str | None:
        return self.file_system

    def describe(self) -> str:
        rate = f" at {self.provisioned_mibps:,} MiB/s" if self.provisioned_mibps else ""
        return f"EFS {self.file_system or self.mode}{rate}{', TLS' if self.tls else ''}"

    def check(self, clients: Clients | None) -> None:
        for key in ("throughput_mode", "provisioned_mibps"):
            if self.file_system and getattr(self, key):
                message = (
                    "EFS may refuse to undo a change of throughput for 24 hours, so an existing file system is "
                    "measured as it is. Remove this key, or remove file_system to have one created."
                )
                raise BadInput(f"target.{key}", message)
        if self.mode == "provisioned" and not self.provisioned_mibps:
            raise BadInput("target.provisioned_mibps", "Mode provisioned has no default. Add a figure in MiB/s.")
        if self.mode != "provisioned" and self.provisioned_mibps:
            message = f"Mode {self.mode} sets its own throughput. Remove this key, or use throughput_mode: provisioned."
            raise BadInput("target.provisioned_mibps", message)
        if clients and clients.os == "windows":
            message = "EFS speaks only NFS 4, and Windows has no client for it. Use Linux clients."
            raise BadInput("clients.os", message)
        if clients and self.created and any(node.startswith("mi-") for node in clients.nodes):
            message = "A new file system admits only the stack's security group, which a hybrid node cannot join."
            raise BadInput("clients.nodes", f"{message} Use EC2 instances, or give an existing file_system.")

    def storage_model(self, facts: TargetFacts, use: StorageUse) -> storage.EfsSystem:
        known = EfsFacts.of(facts)
        provisioned_mibps = self.provisioned_mibps if known.provisioned_mibps is None else known.provisioned_mibps
        return storage.EfsSystem(
            is_new=self.created,
            mode=known.throughput_mode or self.mode,
            provisioned_mibps=provisioned_mibps or 0,
            stored_gib=known.stored_gib + use.stored_bytes / units.GIB,
            tls=self.tls,
        )

    def metric_sources(self, facts: TargetFacts) -> list[MetricSource]:
        file_system = EfsFacts.of(facts).file_system
        return [*metrics.metric_sources(file_system)] if file_system else []

    def price_items(self) -> Mapping[str, PriceItem]:
        return storage.PRICE_ITEMS

    def look_up(self, aws: Callable[..., Any]) -> TargetFacts:
        found = aws("efs").describe_file_systems(FileSystemId=self.file_system)["FileSystems"][0]
        return TargetFacts(
            resources={"throughput_mode": found.get("ThroughputMode", "bursting")},
            capacities={
                "stored_gib": found["SizeInBytes"]["Value"] / units.GIB,
                "provisioned_mibps": found.get("ProvisionedThroughputInMibps", 0),
            },
        )

    def describe_found(self, facts: TargetFacts) -> str:
        if self.file_system:
            return f"{self.file_system} is available, and tagged flipbench=allowed."
        return super().describe_found(facts)

    def data_ports(self, settings: Sequence[Mapping[str, Value]]) -> list[int]:
        return ports.nfs_ports([])

    def network_ends(self, source: NetworkLocation, facts: TargetFacts) -> list[NetworkLocation]:
        return checks.network_ends(source, facts)

    def discover(self, world: "World", study: str) -> TargetFacts:
        if self.file_system is None:
            return TargetFacts(
                security_groups=[creation.stack_of(world).client_security_group],
                resources={"throughput_mode": str(self.mode), "performance_mode": "generalPurpose"},
                capacities={"stored_gib": 0}
                | ({"provisioned_mibps": self.provisioned_mibps} if self.provisioned_mibps else {}),
            )
        found = _describe(world, FileSystemId=self.file_system)
        if found is None:
            raise FlipbenchError(f"There is no EFS file system {self.file_system} in this region. Correct the id.")
        if creation.tag_of(found, "flipbench") != "allowed":
            raise FlipbenchError(
                f"{self.file_system} is not tagged flipbench=allowed. If it may be put under load, run: "
                f"aws efs tag-resource --resource-id {self.file_system} --tags Key=flipbench,Value=allowed"
            )
        if found["LifeCycleState"] != "available":
            raise FlipbenchError(f"{self.file_system} is {found['LifeCycleState']}. Wait until it is available.")
        rate = found.get("ProvisionedThroughputInMibps")
        return TargetFacts(
            leases=[f"efs:{self.file_system}"],
            zone=mount_targets.best_zone(world, self.file_system),
            resources={
                "file_system": self.file_system,
                "throughput_mode": found.get("ThroughputMode", "bursting"),
                "performance_mode": found["PerformanceMode"],
            },
            capacities={"stored_gib": found["SizeInBytes"]["Value"] / units.GIB}
            | ({"provisioned_mibps": rate} if rate else {}),
        )

    def open(self, access: TargetContext) -> float:
        if not self.created:
            return 0
        found = _created_for(access) or self._create(access)
        if found:
            access.facts.resources["file_system"] = found["FileSystemId"]
        if found and found["LifeCycleState"] == "available":
            return creation.stop_waiting(access)
        failure = "The new EFS file system never became available. Run the study again."
        if found and found["LifeCycleState"] != "creating":
            raise FlipbenchError(failure)
        return creation.keep_waiting(access, _POLL_SECONDS, failure)

    def _create(self, access: TargetContext) -> Any:
        try:
            return access.world.aws("efs").create_file_system(
                CreationToken=creation.token(access),
                PerformanceMode="generalPurpose",
                ThroughputMode=self.mode,
                Encrypted=True,
                Backup=False,
                Tags=creation.tags(access),
                **({"ProvisionedThroughputInMibps": float(self.provisioned_mibps)} if self.provisioned_mibps else {}),
            )
        except Exception as error:
            if remedy := _REMEDIES.get(error_code(error)):
                raise FlipbenchError(f"EFS refused the file system ({error_code(error)}). {remedy}") from error
            if error_code(error) != "FileSystemAlreadyExists":
                raise
            return None

    def attach(self, access: TargetContext) -> float:
        return mount_targets.provide(access, create=self.created)

    def mount(self, facts: TargetFacts, client: ClientMachine) -> NfsMount:
        address = mount_targets.address_for(facts, client)
        if address is None:
            raise Transient(f"Client {client.id} has no mount target yet. Run the study again.")
        efs = EfsFacts.of(facts).file_system if self.tls else None
        return NfsMount(
            server=address, export="/", options=_OPTIONS, efs=efs, tls=self.tls, read_ahead_bytes=_READ_AHEAD_BYTES
        )

    def destroy(self, access: TargetContext) -> float:
        found = _created_for(access) if self.created else None
        if found is None:
            return 0
        try:
            gone = mount_targets.delete_all(access.world, found["FileSystemId"])
            if gone and found["LifeCycleState"] in ("available", "error"):
                access.world.aws("efs").delete_file_system(FileSystemId=found["FileSystemId"])
        except Exception as error:
            if error_code(error) not in ("FileSystemNotFound", "FileSystemInUse"):
                raise
        return 2 * _POLL_SECONDS


def _created_for(access: TargetContext) -> Any:
    return _describe(access.world, CreationToken=creation.token(access))


def _describe(world: "World", **which: str) -> Any:
    try:
        found = world.aws("efs").describe_file_systems(**which)["FileSystems"]
    except Exception as error:
        if error_code(error) != "FileSystemNotFound":
            raise
        return None
    return next((one for one in found if one["LifeCycleState"] != "deleted"), None)
