"""An existing volume of FSx for OpenZFS, mounted over NFS."""

import time
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from flipbench.aws.file_servers import fsx_tagging_command
from flipbench.core import units
from flipbench.core.errors import BadInput, FlipbenchError
from flipbench.core.formats.inventory import ClientMachine, SpaceFacts, TargetFacts
from flipbench.core.formats.metric_sources import MetricSource
from flipbench.core.formats.prices import PriceItem
from flipbench.core.formats.tasks import NfsMount
from flipbench.core.models import Switch, Value
from flipbench.core.plugins.checks import NetworkLocation, TargetCheckup
from flipbench.core.plugins.space import Space, StudyFiles
from flipbench.core.plugins.storage import StorageUse
from flipbench.core.plugins.target import Target, TargetContext
from flipbench.core.study.clients import Clients
from flipbench.targets import addresses, fsx_gauges, fsx_network, ports, room
from flipbench.targets.openzfs import api, connections, limits, metrics, storage

if TYPE_CHECKING:
    from flipbench.core.world import World

# NFS 3's mount, lock and status services.
_SIDE_PORTS = (20001, 20002, 20003)


class FsxOpenZfs(Target):
    kind: Literal["fsx-openzfs"]
    volume: Annotated[str, Field(pattern=r"^fsvol-[0-9a-f]{17,}$")] = Field(
        description="Its id, `fsvol-…`. Its file system needs the tag flipbench=allowed; so does the volume, for "
        "`openzfs.*` settings."
    )
    disturb_others: Switch = Field(False, description="Change settings even while other clients are connected.")
    accept_full_ssd: room.AcceptFullSsd = False

    @property
    def network_protocol(self) -> str:
        return "nfs"

    @property
    def existing_storage(self) -> str:
        return self.volume

    def describe(self) -> str:
        return f"OpenZFS {self.volume}"

    def check(self, clients: Clients | None) -> None:
        if clients and clients.os == "windows":
            raise BadInput("clients.os", "FSx for OpenZFS speaks only NFS, which needs Linux clients. Use those.")

    def storage_model(self, facts: TargetFacts, use: StorageUse) -> storage.ZfsStorage:
        deployment_type, mbps = facts.resources.get("deployment_type", ""), facts.capacities.get("throughput_mbps", 0)
        region, created_at = facts.resources.get("region", use.region), facts.resources.get("created_at")
        return storage.ZfsStorage(
            deployment_type=deployment_type,
            server=limits.servers_of(deployment_type, region, created_at).get(round(mbps)),
            throughput_mbps=mbps,
            ssd_gib=facts.capacities.get("ssd_gib", 0),
            ssd_iops=facts.capacities.get("ssd_iops", 0),
        )

    def metric_sources(self, facts: TargetFacts) -> list[MetricSource]:
        file_system = facts.resources.get("file_system")
        return [*metrics.metric_sources(file_system)] if file_system else []

    def price_items(self) -> Mapping[str, PriceItem]:
        return storage.PRICE_ITEMS

    def look_up(self, aws: api.Aws) -> TargetFacts:
        volume = api.volume(aws, self.volume)
        facts = _facts_of(volume, api.file_system(aws, volume.file_system))
        _read_space(aws, facts, time.time())
        return facts

    def spaces(self, facts: TargetFacts, files: StudyFiles) -> list[Space]:
        if not facts.space:
            return []
        use = (self.volume, files.total_bytes, room.snapshot_bytes(facts, files), self.accept_full_ssd)
        found = [room.ssd_space(facts, *use), room.volume_space(facts.space, *use)]
        return [space for space in found if space.size_bytes]

    def measure_space(self, access: TargetContext) -> float:
        _read_space(access.world.aws, access.facts, access.world.now())
        return 0

    def discover(self, world: "World", study: str) -> TargetFacts:
        volume = api.volume(world.aws, self.volume)
        system = api.file_system(world.aws, volume.file_system)
        _refuse_unusable(volume, system)
        facts = _facts_of(volume, system)
        facts.zone = world.aws("ec2").describe_subnets(SubnetIds=[system.subnet])["Subnets"][0]["AvailabilityZone"]
        return facts

    def open(self, access: TargetContext) -> float:
        """Looks again, since the study may have queued for hours behind one that had changed the volume."""
        fresh = self.discover(access.world, access.study)
        access.facts.capacities, access.facts.environment = fresh.capacities, fresh.environment
        access.facts.space, access.facts.windows = fresh.space, fresh.windows
        return self.measure_space(access)

    def destroy(self, access: TargetContext) -> float:
        connections.note_departure(access)
        return 0

    def mount(self, facts: TargetFacts, client: ClientMachine) -> NfsMount:
        assert facts.address and facts.path, "a target is discovered before it is mounted"
        return NfsMount(server=facts.address, export=facts.path)

    def describe_found(self, facts: TargetFacts) -> str:
        return f"{facts.resources['file_system']} is available, and tagged flipbench=allowed."

    def checks(self, access: TargetContext, checkup: TargetCheckup) -> None:
        checkup.run("OpenZFS volume", partial(_check_settings, checkup))

    def data_ports(self, settings: Sequence[Mapping[str, Value]]) -> list[int]:
        return ports.nfs_ports(settings, *_SIDE_PORTS)

    def network_ends(self, source: NetworkLocation, facts: TargetFacts) -> list[NetworkLocation]:
        return fsx_network.network_ends(source, facts.resources["file_system"])


def _check_settings(checkup: TargetCheckup) -> str:
    checkup.check_settings()
    return "It is exported, writable, and open to every setting of the study."


def _read_space(aws: api.Aws, facts: TargetFacts, now: float) -> None:
    """Notes CloudWatch's figures. A volume's capacity is what it holds and could still take, within any quota."""
    known, whole = facts.space, {"FileSystemId": facts.resources["file_system"]}
    assert known, "the provisioned sizes are noted first"
    queries: dict[str, tuple[str, dict[str, str]]] = {}
    for key, dimensions in (("ssd", whole), ("volume", whole | {"VolumeId": facts.resources["volume"]})):
        queries |= {key: ("StorageCapacity", dimensions), f"{key}_used": ("UsedStorageCapacity", dimensions)}
    latest = fsx_gauges.latest_if_readable(aws, queries, now)
    known.ssd_bytes = latest.get("ssd", known.ssd_bytes)
    known.ssd_used_bytes = latest.get("ssd_used", known.ssd_used_bytes)
    known.existing_volume_bytes = latest.get("volume", known.existing_volume_bytes)
    known.volume_used_bytes = latest.get("volume_used", known.volume_used_bytes)
    known.note_first_look(now)


def _refuse_unusable(volume: api.ZfsVolume, system: api.ZfsFileSystem) -> None:
    if not system.allowed:
        raise FlipbenchError(
            f"{system.id} is not tagged flipbench=allowed. If it may be put under load, run: "
            + fsx_tagging_command(system.arn)
        )
    if system.lifecycle != "AVAILABLE":
        raise FlipbenchError(f"{system.id} is {system.lifecycle.lower()}. Run the study when it is available.")
    if system.storage_type != "SSD":
        raise FlipbenchError(addresses.intelligent_tiering_refusal(system.id))
    if volume.lifecycle not in ("AVAILABLE", "CREATED"):
        raise FlipbenchError(f"{volume.id} is {volume.lifecycle.lower()}. Run the study when it is available.")
    if volume.configuration.get("ReadOnly"):
        raise FlipbenchError(f"{volume.id} is read-only. Name a writable volume in target.volume.")
    exports = [each for export in volume.configuration.get("NfsExports", []) for each in export["ClientConfigurations"]]
    if exports and not any("rw" in export["Options"] for export in exports):
        raise FlipbenchError(f"No NFS export of {volume.id} has the option rw. Add one that covers the clients.")


def _facts_of(volume: api.ZfsVolume, system: api.ZfsFileSystem) -> TargetFacts:
    configuration = volume.configuration
    quota_gib = max(configuration.get("StorageCapacityQuotaGiB", 0), 0)
    return TargetFacts(
        # Its volumes share the file server, the disks and the caches.
        leases=[f"fsx:{system.id}"],
        subnet=system.subnet,
        address=system.host,
        path=configuration["VolumePath"],
        resources={
            "file_system": system.id,
            "volume": volume.id,
            "deployment_type": system.deployment_type,
            "region": system.arn.split(":")[3],
            "created_at": system.created_at,
        },
        space=SpaceFacts(ssd_bytes=system.ssd_gib * units.GIB, existing_volume_bytes=quota_gib * units.GIB),
        windows=system.windows,
        capacities={"throughput_mbps": system.throughput_mbps, "ssd_gib": system.ssd_gib, "ssd_iops": system.ssd_iops},
        environment={
            "Deployment type": system.deployment_type,
            "Throughput capacity": f"{system.throughput_mbps:,} MBps",
            "SSD": f"{system.ssd_gib:,} GiB, {system.ssd_iops:,} IOPS",
            "Record size before the study": f"{configuration['RecordSizeKiB']} KiB",
            "Compression before the study": configuration["DataCompressionType"].lower(),
        },
    )
