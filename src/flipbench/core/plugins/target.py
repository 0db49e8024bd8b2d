"""What every kind of target can do. A kind is its study keys and these methods, in one file."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from flipbench.core.errors import FlipbenchError
from flipbench.core.formats.inventory import Client, TargetFacts
from flipbench.core.formats.tasks import Mount
from flipbench.core.formats.trials import TierUse
from flipbench.core.models import Typed
from flipbench.core.study.clients import Clients

if TYPE_CHECKING:
    from flipbench.core.world import World


@dataclass
class Access:
    """One target of one study, as a step reaches it. Changes to `facts` are kept by `save()`."""

    world: World
    study: str
    number: int
    target: Target
    facts: TargetFacts
    # Every client of the study that uses this target, and every other that it has or had.
    clients: list[Client]
    all_clients: list[Client]
    save: Callable[[], None]


class Target(Typed):
    kind: str

    # Whether CloudWatch has metrics for it, so that a diagnosis is worth its time.
    has_server_metrics: ClassVar[bool] = False

    @property
    def runs_locally(self) -> bool:
        """Whether this machine can be the client."""
        return False

    @property
    def local_path(self) -> str | None:
        """The path that it is already mounted on, if the study gives one."""
        return None

    @property
    def network_protocol(self) -> str | None:
        """`nfs` or `smb`, if the runner mounts it that way."""
        return None

    @property
    def can_settle(self) -> bool:
        return False

    @property
    def usable_bytes(self) -> int | None:
        """The room for one client's files, where the study itself says how large the storage is."""
        return None

    def describe(self) -> str:
        """A few words for plans and reports."""
        raise NotImplementedError

    def check(self, clients: Clients | None) -> None:
        """Raises BadInput, with why, if these clients cannot use it. None is this machine."""

    def lack_here(self) -> str | None:
        """For the plan of a local study: what it needs that this machine lacks, and the fix."""
        return None

    def discover(self, world: World, study: str) -> TargetFacts:
        """Looks it up and applies its guards. Changes nothing, and logs in nowhere."""
        raise NotImplementedError

    def open(self, access: Access) -> float:
        """Under the lease and before any client: logs in, and creates what stands without clients.

        Returns the seconds until it should be called again, or 0 when done.
        """
        return 0

    def attach(self, access: Access) -> float:
        """Once clients are up: creates what each needs. Returns seconds to wait, as `open` does."""
        return 0

    def mount(self, facts: TargetFacts, client: Client) -> Mount:
        raise NotImplementedError

    def destroy(self, access: Access) -> float:
        """Deletes all that `open` and `attach` made, recorded or not. Returns seconds to wait."""
        return 0

    @property
    def disposable(self) -> bool:
        """Whether `destroy` takes the study's files with it."""
        return False

    def tier_use(self, access: Access) -> TierUse:
        raise FlipbenchError(f"A {self.kind} target has no tiers. Remove trial.settle.")

    def drained(self, samples: list[TierUse], written_bytes: int) -> bool:
        """Whether tiering has caught up. The first sample is from before the trial."""
        return True
