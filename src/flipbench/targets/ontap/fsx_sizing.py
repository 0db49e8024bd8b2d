"""The size and generation of an FSx for ONTAP file system that a study creates."""

from typing import Literal, NamedTuple, Self

from flipbench.core.errors import BadInput
from flipbench.core.units import GIB
from flipbench.targets.fsx_server import FREE_IOPS_PER_GIB
from flipbench.targets.ontap import fsx_limits

Deployment = Literal["single_az_1", "single_az_2", "single_az_3", "multi_az_1", "multi_az_2", "multi_az_3"]
_SMALLEST_GIB, _LARGEST_GIB = 1024, 196_608


class Sizing(NamedTuple):
    """It has one HA pair."""

    deployment_type: str
    throughput_mbps: int
    ssd_gib: int
    # None for those that come with the SSD.
    ssd_iops: int | None

    @classmethod
    def of(cls, throughput_mbps: int, deployment: str | None, ssd_bytes: int | None, ssd_iops: int | None) -> Self:
        """Fills in what a study's keys leave out: the first Single-AZ generation that fits, and the least SSD."""
        fitting = (name for name in ("SINGLE_AZ_1", "SINGLE_AZ_2") if throughput_mbps in _limits(name).servers)
        deployment_type = deployment.upper() if deployment else next(fitting, "SINGLE_AZ_3")
        ssd_gib = _SMALLEST_GIB if ssd_bytes is None else -(-ssd_bytes // GIB)
        return cls(deployment_type, throughput_mbps, ssd_gib, ssd_iops)

    @property
    def multi_az(self) -> bool:
        return self.deployment_type.startswith("MULTI")

    @property
    def mbps_with_nvme_cache(self) -> list[int]:
        """The throughput capacities at which AWS gives this deployment type an NVMe read cache."""
        return [mbps for mbps, server in _limits(self.deployment_type).servers.items() if server.nvme_gb[self.multi_az]]

    def describe(self) -> str:
        iops = f", {self.ssd_iops:,} IOPS" if self.ssd_iops else ""
        return f"FSx for ONTAP ({self.deployment_type}, {self.throughput_mbps:,} MBps, {self.ssd_gib:,} GiB{iops})"

    def check(self) -> None:
        """Raises BadInput if FSx offers this in no region."""
        limits = _limits(self.deployment_type)
        if self.throughput_mbps not in fsx_limits.THROUGHPUT_LEVELS:
            levels = ", ".join(map(str, fsx_limits.THROUGHPUT_LEVELS))
            raise BadInput("target.throughput_capacity", f"FSx has no such capacity. Use one of: {levels}.")
        if self.throughput_mbps not in limits.servers:
            levels = ", ".join(map(str, limits.servers))
            message = f"{self.deployment_type} has only {levels} MBps. Use one of those, or another target.deployment."
            raise BadInput("target.throughput_capacity", message)
        if not _SMALLEST_GIB <= self.ssd_gib <= _LARGEST_GIB:
            raise BadInput("target.ssd", "A file system has 1 to 192 TiB of SSD. Write it with its unit, such as 2t.")
        least, most = (
            FREE_IOPS_PER_GIB * self.ssd_gib,
            min(fsx_limits.MAX_IOPS_PER_GIB * self.ssd_gib, limits.max_ssd_iops),
        )
        if self.ssd_iops and not least <= self.ssd_iops <= most:
            allowed = f"{self.ssd_gib:,} GiB of SSD can have {min(least, most):,} to {most:,} IOPS"
            raise BadInput("target.ssd_iops", f"{allowed} in this generation. Change this, or target.ssd.")
        iops = self.ssd_iops or least
        if self.throughput_mbps == fsx_limits.TOP_MBPS and (
            self.ssd_gib < fsx_limits.TOP_GIB or iops < fsx_limits.TOP_IOPS
        ):
            message = f"This needs more SSD. Set ssd: {fsx_limits.TOP_GIB}g and ssd_iops: {fsx_limits.TOP_IOPS}."
            raise BadInput("target.throughput_capacity", message)


def _limits(deployment_type: str) -> fsx_limits.Generation:
    """Returns a generation's limits in the regions where they are highest."""
    limits = fsx_limits.generation_of(deployment_type, "us-east-1", fsx_limits.DATE)
    assert limits, "a study can name only the generations that are in the table"
    return limits
