"""EBS volumes, created for the study: each client gets its own, alone or as a RAID."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from flipbench.core import units
from flipbench.core.errors import BadInput, Transient
from flipbench.core.formats.inventory import ClientMachine, TargetFacts
from flipbench.core.formats.metric_sources import MetricSource
from flipbench.core.formats.prices import PriceItem
from flipbench.core.formats.tasks import DiskMount
from flipbench.core.models import Bytes, int_between, one_of
from flipbench.core.plugins.storage import StorageUse
from flipbench.core.plugins.target import Target, TargetContext
from flipbench.core.study.clients import Clients
from flipbench.targets.ebs import metrics, storage, volume_types, volumes
from flipbench.targets.raid import MIN_DISKS, RaidLevel, data_disks

if TYPE_CHECKING:
    from flipbench.core.world import World


class Ebs(Target):
    kind: Literal["ebs"]
    type: Annotated[Literal["gp3", "gp2", "io1", "io2", "st1", "sc1"], one_of(*volume_types.VOLUME_TYPES)] = Field(
        "gp3", description="The volume type."
    )
    size: Bytes = Field(100 * units.GIB, description="Of each volume, in whole GiB, such as `100g`.")
    iops: Annotated[int, int_between(1, 10**7)] | None = Field(
        None, description="Of each volume. io1 and io2 need it; gp3 has 3,000 by default."
    )
    throughput: Annotated[int, int_between(1, 10**7)] | None = Field(
        None, description="MiB/s of each gp3 volume; 125 by default."
    )
    filesystem: Annotated[Literal["ext4", "xfs", "btrfs", "ntfs"], one_of("ext4", "xfs", "btrfs", "ntfs")] | None = (
        Field(None, description="On Linux `ext4`, the default, `xfs` or `btrfs`. On Windows `ntfs`.")
    )
    volumes: Annotated[int, int_between(1, 16)] = Field(
        1, description="How many each client gets, up to 16. Several make a RAID, on Linux only."
    )
    raid: RaidLevel | None = Field(
        None, description="The mdadm level of several volumes: 0, the default, 1, 5, 6 or 10."
    )

    @property
    def size_gib(self) -> int:
        return self.size // units.GIB

    @property
    def raid_level(self) -> int | None:
        """The RAID level, or None for a single volume, which is used as it is so that `volumes` can be swept from 1."""
        return (self.raid or 0) if self.volumes > 1 else None

    @property
    def capacities(self) -> dict[str, float]:
        """The size and rates of one volume, and the number of volumes."""
        figures = volume_types.performance(self.type, self.size_gib, self.iops, self.throughput)
        return {"size_gib": self.size_gib, "volumes": self.volumes, **figures}

    @property
    def usable_bytes(self) -> int:
        """One client's space, before the file system takes its share."""
        return int(self.size * data_disks(self.raid, self.volumes))

    @property
    def disposable(self) -> bool:
        return True

    @property
    def formats_disks(self) -> bool:
        return True

    @property
    def mounted_filesystem(self) -> str:
        return self.filesystem or "ext4"

    def describe(self) -> str:
        parts = [
            f"EBS {self.type}",
            (f"{self.volumes} × " if self.volumes > 1 else "") + units.format_bytes(self.size),
            f"RAID {self.raid_level}" if self.raid_level is not None else None,
            f"{self.iops:,} IOPS" if self.iops else None,
            f"{self.throughput:,} MiB/s" if self.throughput else None,
            self.filesystem,
        ]
        return ", ".join(part for part in parts if part)

    def check(self, clients: Clients | None) -> None:
        if self.size % units.GIB or not self.size:
            size = units.format_bytes(self.size)
            raise BadInput("target.size", f"A volume has a whole number of GiB, not {size}. Write it like 100g.")
        if refused := volume_types.refusal(self.type, self.size_gib, self.iops, self.throughput):
            raise BadInput(f"target.{refused[0]}", refused[1])
        if self.volumes < (least := MIN_DISKS[self.raid or 0]):
            raise BadInput("target.raid", f"RAID {self.raid} needs {least} volumes or more. Set volumes: {least}.")
        if clients:
            self._check_clients(clients)

    def _check_clients(self, clients: Clients) -> None:
        if hybrid := [node for node in clients.nodes if node.startswith("mi-")]:
            message = f"EBS volumes attach only to EC2 instances, and {hybrid[0]} is a hybrid node. Remove it."
            raise BadInput("clients.nodes", message)
        windows = clients.os == "windows"
        if self.filesystem and windows != (self.filesystem == "ntfs"):
            usable = "ntfs" if windows else "ext4, xfs or btrfs"
            message = f"{clients.os.title()} clients cannot format {self.filesystem}. Use {usable}, or remove this key."
            raise BadInput("target.filesystem", message)
        if windows and self.volumes > 1:
            message = "Several volumes are joined by mdadm, which Windows lacks. Use one volume, or Linux clients."
            raise BadInput("target.volumes", message)

    def storage_model(self, facts: TargetFacts, use: StorageUse) -> storage.EbsVolumes:
        known = facts.capacities or self.capacities
        return storage.EbsVolumes(
            type=self.type,
            per_client=self.volumes,
            raid=self.raid_level,
            size_gib=known["size_gib"],
            iops=known["iops"],
            throughput_mibps=known["throughput_mibps"],
            burst_iops=known.get("burst_iops"),
            burst_throughput_mibps=known.get("burst_throughput_mibps"),
        )

    def metric_sources(self, facts: TargetFacts) -> list[MetricSource]:
        return [*metrics.metric_sources(facts)] if facts.volumes else []

    def price_items(self) -> Mapping[str, PriceItem]:
        return storage.PRICE_ITEMS

    def discover(self, world: "World", study: str) -> TargetFacts:
        return TargetFacts(resources={"volume_type": self.type}, capacities=self.capacities)

    def attach(self, access: TargetContext) -> float:
        order = volumes.VolumeOrder(self.volumes, self.type, self.size_gib, self.iops, self.throughput)
        return volumes.provide(access, order)

    def mount(self, facts: TargetFacts, client: ClientMachine) -> DiskMount:
        if len(volume_ids := facts.volumes.get(client.id, [])) < self.volumes:
            raise Transient(f"Client {client.id} has no volumes yet. Run the study again.")
        return DiskMount(volume_ids=volume_ids, filesystem=self.filesystem or "default", raid=self.raid_level)

    def destroy(self, access: TargetContext) -> float:
        return volumes.delete_all(access)
