"""What things cost: by the month for standing, and by the amount for what is metered."""

from collections import defaultdict
from dataclasses import replace

from flipbench.core.diagnosis import published
from flipbench.core.diagnosis.load import Load, is_direct
from flipbench.core.diagnosis.site import EbsVolumes, EfsSystem, FsxSystem, Site, site_of
from flipbench.core.formats.inventory import Inventory
from flipbench.core.planning.plan import Arm, Cell, Plan
from flipbench.core.pricing.tariff import HOURS_PER_MONTH, Tariff
from flipbench.core.study.clients import Clients
from flipbench.core.units import GIB, MIB

# A line's name to its USD.
Lines = dict[str, float]
ELASTIC = "EFS Elastic throughput"
POOL = "Capacity pool requests"
ZONES = "Traffic between zones"
CAPACITY = "FSx capacity changes"
WORKFLOW = "Workflow, storage and metrics"

# ONTAP tiers data in objects of this size, and reads each one back to check it.
_POOL_OBJECT_BYTES = 4 * MIB
_GP3_FREE_IOPS, _GP3_FREE_MIBPS = 3000, 125
_FSX_FREE_IOPS_PER_GIB = 3
# io2 IOPS cost 30% less above each of these.
_IO2_STEPS = (32_000, 64_000)


def add(total: Lines, more: Lines, times: float = 1) -> None:
    for item, usd in more.items():
        total[item] = total.get(item, 0) + usd * times


def workflow_usd(blocks: int, fio_runs: int) -> float:
    """Some 30 state transitions and 10 short invocations a block, and three files a run."""
    return 0.02 + 0.001 * blocks + 0.00002 * fio_runs


class Rates:
    def __init__(self, plan: Plan, inventory: Inventory) -> None:
        self.plan, self.inventory = plan, inventory
        self.tariff = Tariff(inventory.prices)
        self.sites = {arm.name: site_of(plan, inventory, arm) for arm in plan.arms}

    def hourly(self) -> Lines:
        """All that the study launches and creates."""
        rig, lines = self.plan.rig, defaultdict[str, float](float)
        for spec in rig.fleets:
            if spec and not spec.nodes:
                lines[f"Clients: {spec.size} × {spec.instance_type}, {spec.os.title()}"] += spec.size * self._client(
                    spec
                )
        for number, target in enumerate(rig.targets):
            site = next(self.sites[arm.name] for arm in self.plan.arms if arm.target == number)
            clients = sum(spec.size for user, fleet in rig.sites if user == number and (spec := rig.fleets[fleet]))
            if isinstance(site.storage, EbsVolumes) or (isinstance(site.storage, EfsSystem) and site.storage.created):
                lines[target.describe()] += (self._standing(replace(site, clients=clients)) or 0) / HOURS_PER_MONTH
        return dict(lines)

    def hourly_capacity(self, phase: int) -> float:
        """What a phase's slow settings add to the bill of file systems that were there already."""
        added: dict[int, float] = {}
        for arm in self.plan.arms:
            if arm.phase == phase and isinstance(raised := self.sites[arm.name].storage, FsxSystem):
                original = site_of(self.plan, self.inventory, arm.model_copy(update={"settings": {}})).storage
                assert isinstance(original, FsxSystem)
                if not original.throughput_mbps:
                    # It could not be looked up, so it is taken to stand at the study's lowest level.
                    levels = (self.sites[other.name].storage for other in self.plan.arms if other.target == arm.target)
                    original = min((level for level in levels if isinstance(level, FsxSystem)), key=self._fsx)
                if raised != original:
                    added[arm.target] = max(self._fsx(raised) - self._fsx(original), 0) / HOURS_PER_MONTH
        return sum(added.values())

    def metered(self, arm: Arm, cell: Cell | None, moved: Load, most: bool = False, spent: bool = False) -> Lines:
        """`moved` holds totals, and `cell` is None for writing the files.

        `most` takes all that is unknown at its worst. `spent` does so for zones alone, so that the cost limit holds.
        """
        storage, tariff, lines = self.sites[arm.name].storage, self.tariff, Lines()
        if isinstance(storage, EfsSystem) and (storage.mode == "elastic" or (most and storage.mode is None)):
            # The page cache may join buffered I/Os into larger ones.
            least = published.EFS_LEAST_ELASTIC_OPERATION_BYTES if most or (cell and is_direct(cell)) else 0
            read, written = (
                max(moved.read_bytes, moved.read_iops * least),
                max(moved.write_bytes, moved.write_iops * least),
            )
            lines[ELASTIC] = (read * tariff["efs/elastic/gib_read"] + written * tariff["efs/elastic/gib_written"]) / GIB
        if isinstance(storage, FsxSystem) and self.tiers(arm):
            objects = moved.write_bytes / _POOL_OBJECT_BYTES
            lines[POOL] = self.pool_usd(objects + most * moved.read_iops, objects)
        across = self.share_across_zones(arm)
        if share := (float(most or spent) if across is None else across):
            item = f"{ZONES}, if they differ" if across is None else ZONES
            lines[item] = share * moved.bytes / GIB * tariff["zones/across/gib_moved"]
        return lines

    def pool_usd(self, reads: float, writes: float) -> float:
        return reads * self.tariff["pool/standard/read"] + writes * self.tariff["pool/standard/write"]

    def tiers(self, arm: Arm) -> bool:
        resources = self.inventory.targets[arm.target].resources if self.inventory.targets else {}
        return self.plan.settle or arm.settings.get("ontap.tiering_policy", resources.get("tiering_policy")) == "all"

    def hides_zones(self, arm: Arm) -> bool:
        """Whether its server is given by address, and may be in another zone than its clients."""
        return self.sites[arm.name].storage is None and self.share_across_zones(arm) is None

    def share_across_zones(self, arm: Arm) -> float | None:
        """Of the arm's clients, where traffic between zones is billed. None if that is not known."""
        spec, target, storage = self.plan.rig.fleets[arm.fleet], self.plan.target_of(arm), self.sites[arm.name].storage
        multi_az = isinstance(storage, FsxSystem) and storage.deployment_type.startswith("MULTI")
        if not spec or not target.network_protocol or isinstance(storage, EfsSystem) or multi_az:
            return 0
        known = self.inventory.targets
        zones = {number: known[number].zone for number, fleet in self.plan.rig.sites if known and fleet == arm.fleet}
        # Launched clients go to their targets' zone, if those have only one.
        if storage and not spec.subnet and not spec.nodes and len({*zones.values()} - {None}) < 2:
            return 0
        if spec.nodes and all(node.startswith("mi-") for node in spec.nodes):
            return 0
        clients = self.inventory.fleets[arm.fleet].present[: arm.clients] if self.inventory.fleets else []
        if not (zone := zones.get(arm.target)) or not clients:
            return None
        return sum(client.zone not in (zone, None) for client in clients) / len(clients)

    def monthly(self, arm: Arm, cell: Cell, load: Load) -> float | None:
        """The storage, kept under this load all month. Clients count only where the arms differ in them."""
        standing, spec = self._standing(self.sites[arm.name]), self.plan.rig.fleets[arm.fleet]
        if standing is None or spec is None:
            return None
        kinds = {(self._kind(other), other.clients) for other in self.plan.arms}
        clients = arm.clients * self._client(spec) * HOURS_PER_MONTH if len(kinds) > 1 and not spec.nodes else 0
        return standing + clients + sum(self.metered(arm, cell, load.times(HOURS_PER_MONTH * 3600)).values())

    def _kind(self, arm: Arm) -> tuple[str, str] | None:
        spec = self.plan.rig.fleets[arm.fleet]
        return (spec.instance_type, spec.os) if spec else None

    def _client(self, spec: Clients) -> float:
        return self.tariff[f"client/{spec.instance_type}/{spec.os}"]

    def _standing(self, site: Site) -> float | None:
        match site.storage:
            case EbsVolumes() as volumes:
                return self._volume(volumes) * volumes.per_client * site.clients
            case EfsSystem() as system:
                # What the stored data earns by itself is not charged again.
                earned_mibps = system.stored_gib * published.EFS_BASELINE_BYTES_PER_SECOND_PER_GIB / MIB
                charged_mibps = max(system.provisioned_mibps - earned_mibps, 0)
                throughput = charged_mibps and charged_mibps * self.tariff["efs/provisioned/mibps"]
                return system.stored_gib * self.tariff["efs/standard/gib"] + throughput
            case FsxSystem() as system if system.ssd_gib and system.deployment_type.endswith(("1", "2")):
                return self._fsx(system)
        return None

    def _volume(self, volume: EbsVolumes) -> float:
        stem = f"ebs/{volume.type}"
        charged = {"gib": volume.size_gib}
        if volume.type == "gp3":
            charged |= {"iops": volume.iops - _GP3_FREE_IOPS, "mibps": volume.throughput_mibps - _GP3_FREE_MIBPS}
        elif volume.type in ("io1", "io2"):
            steps = _IO2_STEPS if volume.type == "io2" else ()
            charged["iops"] = volume.iops - sum(
                0.3 * 0.7**n * max(volume.iops - step, 0) for n, step in enumerate(steps)
            )
        return sum(amount * self.tariff[f"{stem}/{unit}"] for unit, amount in charged.items() if amount > 0)

    def _fsx(self, system: FsxSystem) -> float:
        """A later generation than the table has is taken at the second's prices."""
        zones, _, generation = (system.deployment_type or "SINGLE_AZ_1").rpartition("_")
        stem = f"fsx/{zones}_{min(generation, '2')}"
        iops = system.ssd_iops - _FSX_FREE_IOPS_PER_GIB * system.ssd_gib
        charged = {"mbps": system.throughput_mbps, "gib": system.ssd_gib, "iops": iops}
        return sum(amount * self.tariff[f"{stem}/{unit}"] for unit, amount in charged.items() if amount > 0)
