"""The rates that a study is billed at: by time for what it keeps running, and by amount for metered I/O."""

from collections import defaultdict
from functools import cached_property

from flipbench.core.diagnosis.arm_setup import ArmSetup, setup_of
from flipbench.core.diagnosis.load import is_direct
from flipbench.core.formats.inventory import Inventory
from flipbench.core.planning.common_files import of_one_client
from flipbench.core.planning.plan import Arm, Cell, Plan
from flipbench.core.plugins.load import Load
from flipbench.core.plugins.prices import HOURS_PER_MONTH, CostCase, CostLines
from flipbench.core.pricing.tariff import ZONE_TRAFFIC, Tariff
from flipbench.core.study.clients import Clients
from flipbench.core.units import GIB

ZONES = "Traffic between zones"
CAPACITY = "FSx capacity changes"
WORKFLOW = "Workflow, storage and metrics"


def add(total: CostLines, more: CostLines, times: float = 1) -> None:
    for item, usd in more.items():
        total[item] = total.get(item, 0) + usd * times


def workflow_usd(blocks: int, fio_runs: int) -> float:
    """Estimates what the workflow itself costs.

    A block takes some 30 state transitions and 10 short invocations, and a run of fio writes three files.
    """
    return 0.02 + 0.001 * blocks + 0.00002 * fio_runs


class Rates:
    def __init__(self, plan: Plan, inventory: Inventory) -> None:
        self.plan, self.inventory = plan, inventory
        items = {name: item for target in plan.rig.targets for name, item in target.price_items().items()}
        self.tariff = Tariff(inventory.prices, items)
        self.setups = {arm.name: setup_of(plan, inventory, arm) for arm in plan.arms}

    def hourly(self) -> CostLines:
        """Returns the hourly cost of everything that the study launches and creates."""
        rig, lines = self.plan.rig, defaultdict[str, float](float)
        for spec in rig.fleets:
            if spec and not spec.nodes:
                lines[f"Clients: {spec.size} × {spec.instance_type}, {spec.os.title()}"] += spec.size * self._client(
                    spec
                )
        for number, target in enumerate(rig.targets):
            setup = next(self.setups[arm.name] for arm in self.plan.arms if arm.target == number)
            clients = sum(spec.size for user, fleet in rig.sites if user == number and (spec := rig.fleets[fleet]))
            if setup.storage and setup.storage.created and not target.new_server:
                lines[target.describe()] += (setup.storage.monthly_usd(clients, self.tariff) or 0) / HOURS_PER_MONTH
        return dict(lines) | self.hourly_servers()

    def hourly_servers(self) -> CostLines:
        """Returns the part of `hourly` that is for new file servers. Each counts once, however many targets use it."""
        lines = CostLines()
        for arm in self.plan.arms:
            server, storage = self.plan.target_of(arm).new_server, self.setups[arm.name].storage
            if server and storage:
                lines[server.name] = (storage.monthly_usd(arm.clients, self.tariff) or 0) / HOURS_PER_MONTH
        return lines

    def hourly_capacity(self, phase: int) -> float:
        """Returns what a phase's slow settings add to the bill of storage that was there already."""
        added: dict[int, float] = {}
        for arm in self.plan.arms:
            raised = self.setups[arm.name].storage
            if arm.phase == phase and raised and any(self.plan.rig.setting(name).slow_seconds for name in arm.settings):
                extra_usd = raised.assumed_capacity_usd(self.tariff) - self._original_capacity_usd(arm)
                added[arm.target] = max(extra_usd, 0) / HOURS_PER_MONTH
        return sum(added.values())

    def _original_capacity_usd(self, arm: Arm) -> float:
        original = setup_of(self.plan, self.inventory, arm.model_copy(update={"settings": {}})).storage
        known_usd = original.capacity_usd(self.tariff) if original else None
        if known_usd is not None:
            return known_usd
        # It could not be looked up, so it is taken to stand at the study's lowest level.
        levels = (self.setups[other.name].storage for other in self.plan.arms if other.target == arm.target)
        return min(level.assumed_capacity_usd(self.tariff) for level in levels if level)

    def metered(self, arm: Arm, cell: Cell | None, moved: Load, case: CostCase) -> CostLines:
        """Returns what is charged for a total amount of I/O. `cell` is None for writing the files."""
        storage, lines = self.setups[arm.name].storage, CostLines()
        if storage:
            number = self.plan.arm_numbers[arm.name]
            cells = [of_one_client(cell, arm.clients)] if cell else (w.cells[number] for w in self.plan.workloads)
            storage = storage.for_jobs([job for each in cells for job in each.jobs])
            lines |= storage.metered_usd(moved, cell is None or is_direct(cell), case, self.tariff)
        item, share = ZONES, self.share_across_zones(arm)
        if share is None:
            item, share = f"{ZONES}, if they differ", 0 if case is CostCase.BEST else 1
        if share:
            lines[item] = share * moved.bytes / GIB * self.tariff[ZONE_TRAFFIC]
        return lines

    def hides_zones(self, arm: Arm) -> bool:
        """Whether its server is given by address, and may be in another zone than its clients."""
        return self.setups[arm.name].storage is None and self.share_across_zones(arm) is None

    def share_across_zones(self, arm: Arm) -> float | None:
        """Returns the share of the arm's clients whose traffic is billed as crossing zones, or None if unknown."""
        spec, target, storage = self.plan.rig.fleets[arm.fleet], self.plan.target_of(arm), self.setups[arm.name].storage
        if not spec or not target.network_protocol or (storage and not storage.bills_zone_traffic):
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
        """Returns the cost of the storage with the arm's own files, kept under this load all month.

        It includes the clients if `counts_clients` says so. Existing nodes have no price, so an arm on them has none
        where other arms pay for their clients.
        """
        storage, spec = self.setups_alone[arm.name].storage, self.plan.rig.fleets[arm.fleet]
        standing = storage.monthly_usd(arm.clients, self.tariff) if storage else None
        if standing is None or spec is None:
            return None
        if self.counts_clients and spec.nodes and any(fleet and not fleet.nodes for fleet in self.plan.rig.fleets):
            return None
        clients = arm.clients * self._client(spec) * HOURS_PER_MONTH if self.counts_clients and not spec.nodes else 0
        return (
            standing
            + clients
            + sum(self.metered(arm, cell, load.times(HOURS_PER_MONTH * 3600), CostCase.BEST).values())
        )

    @cached_property
    def setups_alone(self) -> dict[str, ArmSetup]:
        """By arm, its setup as it would be without the other arms' files."""
        return {arm.name: setup_of(self.plan, self.inventory, arm, alone=True) for arm in self.plan.arms}

    @cached_property
    def counts_clients(self) -> bool:
        """Whether clients are part of the choice: the arms differ in them, or some arm's storage comes with them."""
        kinds = {(self._kind(arm), arm.clients) for arm in self.plan.arms}
        return len(kinds) > 1 or any(each.storage and each.storage.comes_with_client for each in self.setups.values())

    def _kind(self, arm: Arm) -> tuple[str, str] | None:
        spec = self.plan.rig.fleets[arm.fleet]
        return (spec.instance_type, spec.os) if spec else None

    def _client(self, spec: Clients) -> float:
        return self.tariff[f"client/{spec.instance_type}/{spec.os}"]
