"""The NVMe disks of clients that the study launches. They are new with the instance, and go with it."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from flipbench.core.errors import BadInput, FlipbenchError
from flipbench.core.formats.inventory import ClientMachine, TargetFacts
from flipbench.core.formats.metric_sources import MetricSource
from flipbench.core.formats.prices import PriceItem
from flipbench.core.formats.tasks import DiskMount, LocalDisks
from flipbench.core.models import one_of
from flipbench.core.plugins.checks import TargetCheckup
from flipbench.core.plugins.storage import StorageUse
from flipbench.core.plugins.target import Target, TargetContext
from flipbench.core.study.clients import Clients
from flipbench.targets.instance_store.storage import InstanceDisks
from flipbench.targets.raid import MIN_DISKS, RaidLevel, copies_written

if TYPE_CHECKING:
    from flipbench.core.world import World

_MODEL = "Amazon EC2 NVMe Instance Storage"
# In the general, compute and memory families, only the types with a `d` after the generation have NVMe disks.
_WITHOUT_DISKS = re.compile(r"[cmrt]\d+[a-ce-z]*(-flex)?\.")
_CHOOSE_ANOTHER = "Set clients.instance_type to one that has, such as m6id.large or i4i.large."


class InstanceStore(Target):
    kind: Literal["instance-store"]
    filesystem: Annotated[Literal["ext4", "xfs", "btrfs"], one_of("ext4", "xfs", "btrfs")] | None = Field(
        None, description="`ext4`, the default, `xfs` or `btrfs`."
    )
    raid: RaidLevel | None = Field(
        None,
        description="The mdadm level over all of a client's disks: 0, the default, 1, 5, 6 or 10. One disk is used "
        "without RAID.",
    )

    # It is paid for with the client, and CloudWatch has only five-minute points for it.
    lacks = frozenset({"prices", "metrics"})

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
        parts = ["Instance store", None if self.raid is None else f"RAID {self.raid}", self.filesystem]
        return ", ".join(part for part in parts if part)

    def check(self, clients: Clients | None) -> None:
        if clients is None:
            return
        if clients.nodes:
            raise BadInput(
                "clients.nodes",
                "An existing node's instance store may hold data, so it is never formatted. Remove this key, or "
                "mount it yourself and use kind: directory.",
            )
        if clients.os == "windows":
            raise BadInput("clients.os", "flipbench formats an instance store only on Linux. Use Linux clients.")
        if _WITHOUT_DISKS.match(clients.instance_type):
            message = f"{clients.instance_type} has no NVMe instance store. {_CHOOSE_ANOTHER}"
            raise BadInput("clients.instance_type", message)

    def storage_model(self, facts: TargetFacts, use: StorageUse) -> InstanceDisks:
        disks = _disk_count(facts, use.instance_type) or MIN_DISKS[self.raid or 0]
        return InstanceDisks(use.instance_type, copies_written(self.raid, disks))

    def metric_sources(self, facts: TargetFacts) -> list[MetricSource]:
        return []

    def price_items(self) -> Mapping[str, PriceItem]:
        return {}

    def discover(self, world: "World", study: str) -> TargetFacts:
        return TargetFacts()

    def describe_found(self, facts: TargetFacts) -> str:
        return "It comes with the clients."

    def checks(self, access: TargetContext, checkup: TargetCheckup) -> None:
        checkup.run("Instance store", lambda: " ".join(self._look_up_disks(access)))

    def open(self, access: TargetContext) -> float:
        """Refuses an instance type that will not do, before any is launched."""
        self._look_up_disks(access)
        sharing = [number for number, target in enumerate(access.all_targets) if isinstance(target, InstanceStore)]
        access.facts.capacities |= {"share": sharing.index(access.number), "shares": len(sharing)}
        return 0

    def _look_up_disks(self, access: TargetContext) -> list[str]:
        """Notes how many disks each of its instance types has. Returns a sentence on each."""
        sentences = []
        for name in dict.fromkeys(spec.instance_type for spec in access.client_specs):
            [described] = access.world.aws("ec2").describe_instance_types(InstanceTypes=[name])["InstanceTypes"]
            storage = described.get("InstanceStorageInfo", {})
            if storage.get("NvmeSupport", "unsupported") == "unsupported":
                raise FlipbenchError(f"{name} has no NVMe instance store. {_CHOOSE_ANOTHER}")
            count, least = sum(disk["Count"] for disk in storage["Disks"]), MIN_DISKS[self.raid or 0]
            if count < least:
                raise FlipbenchError(
                    f"RAID {self.raid} needs {least} disks, and {name} has {count}. "
                    "Use a larger clients.instance_type, or remove target.raid."
                )
            access.facts.capacities[f"disks/{name}"] = count
            sentences.append(f"{name} has {count} × {storage['TotalSizeInGB'] // count:,} GB.")
        return sentences

    def mount(self, facts: TargetFacts, client: ClientMachine) -> DiskMount:
        count = _disk_count(facts, client.instance_type)
        share, shares = int(facts.capacities["share"]), int(facts.capacities["shares"])
        return DiskMount(
            volume_ids=[f"instance-store-{share}"],
            filesystem=self.filesystem or "default",
            raid=(self.raid or 0) if count > 1 else None,
            instance_store=LocalDisks(model=_MODEL, count=count, share=share, shares=shares),
        )


def _disk_count(facts: TargetFacts, instance_type: str | None) -> int:
    """Returns how many disks an instance type has, or zero until that has been looked up."""
    return int(facts.capacities.get(f"disks/{instance_type}", 0))
