"""FSx for Lustre, mounted over TCP."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, Field

from flipbench.core import units
from flipbench.core.errors import BadInput
from flipbench.core.formats.inventory import ClientMachine, TargetFacts
from flipbench.core.formats.metric_sources import MetricSource
from flipbench.core.formats.prices import PriceItem
from flipbench.core.formats.tasks import LustreMount
from flipbench.core.models import Bytes, Options, Value, int_between
from flipbench.core.planning.traps import check_aligned
from flipbench.core.plugins.checks import NetworkLocation, TargetCheckup
from flipbench.core.plugins.space import Space, StudyFiles
from flipbench.core.plugins.storage import StorageUse
from flipbench.core.plugins.target import NewServer, Target, TargetContext
from flipbench.core.study.clients import Clients
from flipbench.targets import creation, fsx_creation, fsx_network, room
from flipbench.targets.lustre import api, metrics, storage
from flipbench.targets.lustre.storage import TARGET_GIB

if TYPE_CHECKING:
    from flipbench.core.world import World

# Others have reported these times; none was measured on an account.
_CREATION_SECONDS, _DELETION_SECONDS = (300, 1200), (300, 900)
# The rest is Lustre's own, or lost when one storage target fills before the others.
_USABLE_SHARE = 0.85
# An account's default quota.
_LARGEST_GIB = 100_800
_PORTS = [988, *range(1018, 1024)]
# The newest of Amazon Linux's kernels for which AWS lists a Lustre client.
_KERNEL = "6.12"
# Lustre 2.15 fails direct I/O that is not in whole pages.
_PAGE_BYTES = 4 * units.KIB


def _check_tier(tier: int) -> int:
    if tier not in storage.TIERS:
        raise ValueError(f"There is no tier {tier}. Use one of: {', '.join(map(str, storage.TIERS))}.")
    return tier


def _check_size(size_bytes: int) -> int:
    """Returns the size that FSx has for one that is written in GiB, or in TiB as AWS rounds them: 1.2t is 1200g."""
    sizes = (TARGET_GIB, *range(2 * TARGET_GIB, _LARGEST_GIB + 1, 2 * TARGET_GIB))
    for gib in (size_bytes / units.GIB, round(size_bytes / units.GIB / 1024 * 1000, 3)):
        if gib in sizes:
            return round(gib) * units.GIB
    raise ValueError(f"FSx has no such size. Write 1200g, or a multiple of 2400g up to {_LARGEST_GIB}g.")


class FsxLustre(Target):
    kind: Literal["fsx-lustre"]
    tier: Annotated[int, int_between(1, 10**6), AfterValidator(_check_tier)] | None = Field(
        None, description="Of the one that is created, in MBps for each TiB: 125, the default, 250, 500 or 1000."
    )
    size: Annotated[Bytes, AfterValidator(_check_size)] | None = Field(
        None, description="Of the one that is created: `1200g`, the default, or a multiple of `2400g`."
    )
    file_system: Annotated[str, Field(pattern=r"^fs-[0-9a-f]{8,}$")] | None = Field(
        None, description="The id of an existing one, tagged flipbench=allowed. Without it, the study creates one."
    )
    accept_full_ssd: room.AcceptFullSsd = False

    @property
    def network_protocol(self) -> str:
        return "lustre"

    @property
    def existing_storage(self) -> str | None:
        return self.file_system

    @property
    def new_server(self) -> NewServer | None:
        if self.file_system:
            return None
        name = f"FSx for Lustre of {self._new_gib:,} GiB at {self._new_tier:,} MBps/TiB"
        return NewServer(name, _CREATION_SECONDS, _DELETION_SECONDS)

    @property
    def identity(self) -> object:
        return self.new_server or super().identity

    @property
    def disposable(self) -> bool:
        return not self.file_system

    @property
    def client_kernel(self) -> str:
        return _KERNEL

    @property
    def _new_tier(self) -> int:
        return self.tier or min(storage.TIERS)

    @property
    def _new_gib(self) -> int:
        return self.size // units.GIB if self.size else TARGET_GIB

    def storage_targets(self, facts: TargetFacts) -> int | None:
        """Returns over how many storage targets a file can be striped, if that is known."""
        if not self.file_system:
            return self._new_gib // TARGET_GIB
        return round(facts.capacities["size_gib"]) // TARGET_GIB if facts.capacities.get("tier") else None

    def describe(self) -> str:
        return f"a new {self.new_server.name}" if self.new_server else f"Lustre {self.file_system}"

    def check(self, clients: Clients | None) -> None:
        if clients and clients.os == "windows":
            raise BadInput("clients.os", "Lustre has no client for Windows. Use Linux clients.")
        if not self.file_system:
            fsx_creation.check_clients(clients)
        elif key := next((key for key in ("tier", "size") if getattr(self, key)), None):
            raise BadInput(f"target.{key}", "This is for a new file system. Remove it, or remove target.file_system.")

    def check_jobs(self, groups: Sequence[Options], files: str, settings: Mapping[str, Value]) -> None:
        for job in groups:
            check_aligned(job, _PAGE_BYTES)

    def storage_model(self, facts: TargetFacts, use: StorageUse) -> storage.LustreStorage:
        if not self.file_system:
            return storage.LustreStorage(self._new_tier, self._new_gib, True, use.stored_bytes)
        tier, size_gib = (round(facts.capacities.get(key, 0)) for key in ("tier", "size_gib"))
        return storage.LustreStorage(tier if tier in storage.TIERS else None, size_gib, False, use.stored_bytes)

    def metric_sources(self, facts: TargetFacts) -> list[MetricSource]:
        if "size_gib" not in facts.capacities:
            return []
        most_targets = math.ceil(facts.capacities["size_gib"] / TARGET_GIB)
        return [*metrics.metric_sources(facts.resources["file_system"], most_targets)]

    def price_items(self) -> Mapping[str, PriceItem]:
        return storage.PRICE_ITEMS

    def look_up(self, aws: Callable[..., Any]) -> TargetFacts:
        assert self.file_system, "only existing storage is looked up"
        facts = api.existing_facts(api.describe(aws, self.file_system))
        api.read_space(aws, facts, time.time())
        return facts

    def spaces(self, facts: TargetFacts, files: StudyFiles) -> list[Space]:
        if not self.file_system:
            usable_bytes = round(_USABLE_SHARE * self._new_gib * units.GIB)
            remedy = f"{room.LESS_DATA}, or raise target.size."
            return [Space(self.describe(), usable_bytes, None, files.total_bytes, 0, remedy, shared=False)]
        if not facts.space or not facts.space.ssd_bytes:
            return []
        found = room.ssd_space(facts, self.file_system, files.total_bytes, 0, self.accept_full_ssd)
        return [found._replace(name=self.describe(), remedy=f"{room.LESS_DATA}, or enlarge the file system first.")]

    def measure_space(self, access: TargetContext) -> float:
        api.read_space(access.world.aws, access.facts, access.world.now())
        return 0

    def discover(self, world: "World", study: str) -> TargetFacts:
        if not self.file_system:
            return fsx_creation.initial_facts(world).model_copy(update={"leases": [f"fsx:new-{study}"]})
        found = api.describe(world.aws, self.file_system)
        api.refuse_unusable(world.aws, found)
        facts = api.existing_facts(found)
        facts.zone = world.aws("ec2").describe_subnets(SubnetIds=[facts.subnet])["Subnets"][0]["AvailabilityZone"]
        return facts

    def open(self, access: TargetContext) -> float:
        if self.file_system:
            # The study may have queued for hours since it was discovered.
            fresh, facts = self.discover(access.world, access.study), access.facts
            facts.capacities, facts.environment = fresh.capacities, fresh.environment
            facts.space, facts.windows = fresh.space, fresh.windows
            return self.measure_space(access)
        if access.facts.address:
            return 0
        if (found := fsx_creation.provide(access, partial(self._request, access))) is None:
            return fsx_creation.keep_waiting(access)
        api.note_file_system(access.facts, found)
        return creation.stop_waiting(access)

    def _request(self, access: TargetContext, subnets: list[Any]) -> dict[str, object]:
        own = {"DeploymentType": "PERSISTENT_2", "PerUnitStorageThroughput": self._new_tier}
        return {
            "FileSystemType": "LUSTRE",
            "FileSystemTypeVersion": "2.15",
            "StorageCapacity": self._new_gib,
            "LustreConfiguration": fsx_creation.usual_configuration(access) | own,
        }

    def destroy(self, access: TargetContext) -> float:
        return 0 if self.file_system else fsx_creation.delete(access)

    def mount(self, facts: TargetFacts, client: ClientMachine) -> LustreMount:
        assert facts.address and facts.path, "a target is opened before it is mounted"
        return LustreMount(server=facts.address, name=facts.path)

    def describe_found(self, facts: TargetFacts) -> str:
        if self.file_system:
            return f"{self.file_system} is available, is tagged flipbench=allowed, and would export nothing to S3."
        return "The study creates it."

    def checks(self, access: TargetContext, checkup: TargetCheckup) -> None:
        if not self.file_system:
            checkup.run("New file system", partial(_check_subnet, access))

    def data_ports(self, settings: Sequence[Mapping[str, Value]]) -> list[int]:
        return _PORTS

    def network_ends(self, source: NetworkLocation, facts: TargetFacts) -> list[NetworkLocation]:
        if self.file_system:
            return fsx_network.network_ends(source, self.file_system)
        return fsx_creation.network_ends(source, facts)


def _check_subnet(access: TargetContext) -> str:
    subnet = fsx_creation.choose_subnets(access)[0]["SubnetId"]
    return f"It would be in {subnet}. Only a study can show that FSx has the capacity and quota."
