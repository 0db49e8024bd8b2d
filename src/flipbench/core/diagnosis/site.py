"""An arm's storage and clients, as far as they are known: from the study, its settings and the describe calls."""

from dataclasses import dataclass, field

from flipbench.core.diagnosis import published
from flipbench.core.formats.inventory import Inventory, TargetFacts
from flipbench.core.planning.plan import Arm, Plan
from flipbench.core.plugins.target import Target
from flipbench.core.units import GIB


@dataclass(frozen=True)
class EbsVolumes:
    """Figures are of one volume."""

    type: str
    per_client: int
    raid: int | None
    size_gib: float
    iops: float
    throughput_mibps: float
    burst_iops: float | None
    burst_throughput_mibps: float | None


@dataclass(frozen=True)
class EfsSystem:
    created: bool
    # None for an existing one that could not be looked up.
    mode: str | None
    provisioned_mibps: float
    # With the study's own files.
    stored_gib: float
    tls: bool


@dataclass(frozen=True)
class FsxSystem:
    """Figures are of the whole file system, and zero where it could not be looked up."""

    deployment_type: str
    pairs: int
    throughput_mbps: float
    ssd_iops: float
    ssd_gib: float
    server: published.FileServer | None
    cache_bytes: float


@dataclass(frozen=True)
class Site:
    # None for storage whose limits and price we do not know.
    storage: EbsVolumes | EfsSystem | FsxSystem | None
    clients: int
    # One client's, from the describe calls, such as `network_peak_gbps`.
    client: dict[str, float] = field(default_factory=dict)


def site_of(plan: Plan, inventory: Inventory, arm: Arm) -> Site:
    target = plan.target_of(arm)
    facts = inventory.targets[arm.target] if inventory.targets else TargetFacts()
    client = inventory.fleets[arm.fleet].capacities if inventory.fleets else {}
    if target.kind == "fsx-ontap":
        return Site(_fsx(arm, facts, inventory.prices.region if inventory.prices else None), arm.clients, client)
    stored_gib = stored_bytes(plan, arm.target) / GIB
    return Site(_ebs_or_efs(target, facts, stored_gib) if target.kind in ("ebs", "efs") else None, arm.clients, client)


def stored_bytes(plan: Plan, target: int) -> int:
    return sum((s.prepared_bytes + s.fresh_bytes) * s.clients for s in plan.file_sets if s.target == target)


def _fsx(arm: Arm, facts: TargetFacts, region: str | None) -> FsxSystem:
    known, deployment_type = facts.capacities, facts.resources.get("deployment_type", "")
    pairs = int(known.get("ha_pairs", 1))
    per_pair = float(arm.settings.get("fsx.throughput_capacity", known.get("throughput_mbps", 0)))
    automatic_iops = 3 * known.get("ssd_gib", 0)
    ssd_iops = arm.settings.get("fsx.ssd_iops", known.get("ssd_iops", automatic_iops))
    region = facts.resources.get("region", region)
    server = published.file_server(deployment_type, per_pair, region, facts.resources.get("created_at", published.DATE))
    cache_bytes: float = published.SMALLEST_FSX_CACHE_BYTES
    if server:
        nvme_gb = server.nvme_gb[deployment_type.startswith("MULTI")] if arm.settings.get("ontap.nvme_cache", 1) else 0
        cache_bytes = (server.memory_gb + nvme_gb) * 1e9
    return FsxSystem(
        deployment_type=deployment_type,
        pairs=pairs,
        throughput_mbps=per_pair * pairs,
        ssd_iops=automatic_iops if isinstance(ssd_iops, str) else ssd_iops,
        ssd_gib=known.get("ssd_gib", 0),
        server=server,
        cache_bytes=cache_bytes,
    )


def _ebs_or_efs(target: Target, facts: TargetFacts, stored_gib: float) -> EbsVolumes | EfsSystem:
    # A study imports only the kinds of target that it uses.
    from flipbench.targets.ebs.target import Ebs
    from flipbench.targets.efs.target import Efs

    if isinstance(target, Ebs):
        known = facts.capacities or target.capacities
        return EbsVolumes(
            type=target.type,
            per_client=target.volumes,
            raid=target.raid_level,
            size_gib=known["size_gib"],
            iops=known["iops"],
            throughput_mibps=known["throughput_mibps"],
            burst_iops=known.get("burst_iops"),
            burst_throughput_mibps=known.get("burst_throughput_mibps"),
        )
    assert isinstance(target, Efs)
    return EfsSystem(
        created=target.created,
        mode=facts.resources.get("throughput_mode", target.mode),
        provisioned_mibps=facts.capacities.get("provisioned_mibps", target.provisioned_mibps or 0),
        stored_gib=facts.capacities.get("stored_gib", 0) + stored_gib,
        tls=target.tls,
    )
