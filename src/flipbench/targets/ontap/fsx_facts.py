"""A typed view of what is stored about an FSx for ONTAP file system."""

from typing import NamedTuple, Self

from flipbench.core.formats.inventory import TargetFacts


class FsxFacts(NamedTuple):
    """A field is empty, zero or None where the file system could not be looked up."""

    file_system: str
    deployment_type: str
    region: str | None
    created_at: str | None
    tiering_policy: str | None
    ha_pairs: int
    # Of one HA pair.
    throughput_mbps: float
    ssd_gib: float
    ssd_iops: float | None
    # How many HA pairs the volume lies on, and whether ONTAP showed an NVMe cache that is on.
    volume_pairs: int | None
    nvme_cache: bool | None

    @classmethod
    def of(cls, facts: TargetFacts) -> Self:
        return cls(
            file_system=facts.resources.get("file_system", ""),
            deployment_type=facts.resources.get("deployment_type", ""),
            region=facts.resources.get("region"),
            created_at=facts.resources.get("created_at"),
            tiering_policy=facts.resources.get("tiering_policy"),
            ha_pairs=int(facts.capacities.get("ha_pairs", 1)),
            throughput_mbps=facts.capacities.get("throughput_mbps", 0),
            ssd_gib=facts.capacities.get("ssd_gib", 0),
            ssd_iops=facts.capacities.get("ssd_iops"),
            volume_pairs=int(facts.capacities.get("volume_pairs", 0)) or None,
            nvme_cache=bool(facts.capacities["nvme_cache"]) if "nvme_cache" in facts.capacities else None,
        )
