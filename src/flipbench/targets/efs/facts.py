"""A typed view of what is stored about an EFS file system."""

from typing import NamedTuple, Self

from flipbench.core.formats.inventory import TargetFacts


class EfsFacts(NamedTuple):
    """A field is None until the file system has been looked up or created."""

    file_system: str | None
    throughput_mode: str | None
    provisioned_mibps: float | None
    stored_gib: float

    @classmethod
    def of(cls, facts: TargetFacts) -> Self:
        return cls(
            file_system=facts.resources.get("file_system"),
            throughput_mode=facts.resources.get("throughput_mode"),
            provisioned_mibps=facts.capacities.get("provisioned_mibps"),
            stored_gib=facts.capacities.get("stored_gib", 0),
        )
