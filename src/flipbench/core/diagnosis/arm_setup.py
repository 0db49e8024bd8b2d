"""An arm's storage and clients, as far as they are known: from the study, its settings and the describe calls."""

from dataclasses import dataclass, field

from flipbench.core.formats.inventory import Inventory, TargetFacts
from flipbench.core.planning.build import THIS_PLATFORM
from flipbench.core.planning.plan import Arm, Plan
from flipbench.core.plugins.gauge import Gauge
from flipbench.core.plugins.load import Load
from flipbench.core.plugins.server_view import ServerView
from flipbench.core.plugins.storage import StorageModel, StorageUse, Throttle


@dataclass(frozen=True)
class ArmSetup:
    # None for storage whose limits and price we do not know.
    storage: StorageModel | None
    clients: int
    # One client's, from the describe calls, such as `network_peak_gbps`.
    client: dict[str, float] = field(default_factory=dict)
    throttle: Throttle | None = None
    # The clients' operating system.
    system: str = "linux"

    def target_gauges(self, load: Load | None, view: ServerView) -> list[Gauge]:
        """Returns the storage's limits under this load, if they are known."""
        gauges = self.throttle.gauges(load, view) if self.throttle else []
        if self.storage:
            gauges += self.storage.gauges(self.clients, load, view)
        return gauges


def setup_of(plan: Plan, inventory: Inventory, arm: Arm, alone: bool = False) -> ArmSetup:
    """Returns an arm's setup in the study or, `alone`, as it would be without the other arms' files."""
    facts = inventory.targets[arm.target] if inventory.targets else TargetFacts()
    client = inventory.fleets[arm.fleet].capacities if inventory.fleets else {}
    region = inventory.prices.region if inventory.prices else None
    spec = plan.rig.fleets[arm.fleet]
    instance_type = spec.instance_type if spec and not spec.nodes else None
    stored = _own_bytes(plan, arm) if alone else stored_bytes(plan, arm.target)
    use = StorageUse(arm.settings, stored, region, plan.settle, instance_type)
    target = plan.target_of(arm)
    system = spec.os if spec else THIS_PLATFORM
    return ArmSetup(target.storage_model(facts, use), arm.clients, client, target.throttle(facts, use), system)


def _own_bytes(plan: Plan, arm: Arm) -> int:
    files = plan.file_sets[arm.file_set]
    return sum(pool.total_bytes(arm.clients) for pool in files.pools) + files.fresh_bytes * arm.clients


def stored_bytes(plan: Plan, target: int) -> int:
    """Returns the size of the study's files on a target, over all clients."""
    return sum(s.total_prepared_bytes + s.fresh_bytes * s.clients for s in plan.file_sets if s.target == target)
