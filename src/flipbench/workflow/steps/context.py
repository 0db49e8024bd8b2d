"""One study as a step sees it. Nothing passes from step to step but what is saved here."""

from functools import cached_property, lru_cache
from typing import NamedTuple

from pydantic import Field, RootModel

from flipbench.core.decision.allowance import Pace
from flipbench.core.decision.schedule import BlockSchedule
from flipbench.core.errors import FlipbenchError
from flipbench.core.formats.counters import CounterSample
from flipbench.core.formats.inventory import ClientMachine, Command, Inventory
from flipbench.core.formats.trials import TierUse
from flipbench.core.measure.layouts import PreparedFiles
from flipbench.core.models import StoredModel, Value
from flipbench.core.planning.blocks import Block
from flipbench.core.planning.plan import Plan, StudyResources
from flipbench.core.plugins.target import TargetContext
from flipbench.core.state.index import Index
from flipbench.core.state.leases import Leases
from flipbench.core.state.records import Record
from flipbench.core.version import VERSION
from flipbench.core.world import World
from flipbench.results.bundle import layout
from flipbench.results.bundle.layout import Bundle
from flipbench.results.bundle.owner import bundle_of


class Outcome(NamedTuple):
    """What the engine does next: wait and repeat the step, or go on by `branch`."""

    wait_seconds: float = 0
    branch: str = "next"


DONE = Outcome()


class Originals(RootModel[list[dict[str, Value]]]):
    """Each setting's value before the study, by target."""


class RunState(StoredModel):
    """Where the study stands: `progress.json`."""

    # Only the release that wrote it can go on from it.
    release: str = VERSION
    schedule: BlockSchedule
    # Blocks begun so far, second attempts included. It names the present one.
    sequence: int = 0
    begun: bool = False
    # A block that has failed once, until it has been run again.
    failed: Block | None = None
    command: Command | None = None
    tier_use: list[TierUse] = []
    # The present block's readings of the volume's counters, and whether one has ever failed.
    counters: list[CounterSample] = []
    counters_failed: bool = False
    # The block whose writes are still draining.
    settling: str | None = None
    polls: int = 0
    # By arm: what its last block took beyond the time that was known.
    overruns: dict[int, float] = {}
    # By fleet: how long its slowest client last took from a command's sending until it was ready for a trial.
    ready_seconds: dict[int, float] = {}
    # By file set: how it lay when it was written. And the pools that are therefore written anew for each trial.
    prepared: dict[int, PreparedFiles] = {}
    rewritten_pools: list[str] = []
    pace: Pace = Field(default_factory=Pace)

    @property
    def polls_closely(self) -> bool:
        """Whether to poll often. Each poll costs nine of an execution's 25,000 history events, so later polls are
        sparse.
        """
        return self.polls < 400

    @property
    def block_name(self) -> str:
        return f"{self.sequence:05}"


class Context:
    """A step's access to its study. It is created anew for each step, so what it has read is never stale for long."""

    def __init__(self, world: World, study_id: str) -> None:
        self.world = world
        self.id = study_id
        self.index = Index(world.table)
        self.leases = Leases(world.table)

    @cached_property
    def record(self) -> Record:
        return self.index.get(self.id)

    def update(self, **fields: object) -> None:
        def change(record: Record) -> None:
            for name, value in fields.items():
                setattr(record, name, value)

        self.record = self.index.update(self.id, change)

    def say(self, activity: str) -> None:
        """Tells whoever is watching what the study is doing."""
        if activity != self.record.progress.activity:
            self.update(progress=self.record.progress.model_copy(update={"activity": activity}))

    @cached_property
    def bundle(self) -> Bundle:
        return bundle_of(self.world, self.record)

    @property
    def accepted(self) -> bool:
        return self.index.document(self.id, "rig") is not None

    @cached_property
    def rig(self) -> StudyResources:
        return _parsed_rig(self.index.document(self.id, "rig") or "")

    @cached_property
    def plan(self) -> Plan:
        return _parsed_plan(self._from_bundle(layout.PLAN))

    @cached_property
    def run_state(self) -> RunState:
        return RunState.model_validate_json(self._from_bundle(layout.PROGRESS))

    def save_run_state(self) -> None:
        self.bundle.write(layout.PROGRESS, self.run_state)

    @cached_property
    def inventory(self) -> Inventory:
        return Inventory.model_validate_json(self.index.document(self.id, "inventory") or "{}")

    def save_inventory(self) -> None:
        self.index.keep(self.id, "inventory", self.inventory.model_dump_json())

    @cached_property
    def originals(self) -> list[dict[str, Value]] | None:
        stored = self.index.document(self.id, "originals")
        return Originals.model_validate_json(stored).root if stored else None

    def clients_of(self, arm: int) -> list[ClientMachine]:
        chosen = self.plan.arms[arm]
        return self.inventory.fleets[chosen.fleet].present[: chosen.clients]

    def access(self, target: int) -> TargetContext:
        fleets = self.inventory.fleets
        return TargetContext(
            world=self.world,
            study=self.id,
            number=target,
            target=self.rig.targets[target],
            facts=self.inventory.targets[target],
            clients=[c for number, fleet in self.rig.sites if number == target for c in fleets[fleet].present],
            all_clients=[client for fleet in fleets for client in (*fleet.present, *fleet.lost)],
            save=self.save_inventory,
            client_specs=self.rig.client_specs(target),
            all_targets=self.rig.targets,
            all_facts=self.inventory.targets,
        )

    def require_lease(self) -> None:
        if not self.leases.holds(self.id):
            raise FlipbenchError("The study no longer holds its target, so it changes nothing. Start it again.")

    def _from_bundle(self, name: str) -> bytes:
        content = self.bundle.content(name)
        if content is None:
            raise FlipbenchError(f"{self.record.bundle}/{name} has gone. Leave a bundle alone while it runs.")
        return content


@lru_cache(maxsize=4)
def _parsed_rig(document: str) -> StudyResources:
    return StudyResources.model_validate_json(document)


@lru_cache(maxsize=4)
def _parsed_plan(content: bytes) -> Plan:
    return Plan.model_validate_json(content)
