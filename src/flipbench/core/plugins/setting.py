"""What every setting can do: read, apply and prove itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from flipbench.core.formats.findings import Finding
from flipbench.core.formats.inventory import ClientMachine
from flipbench.core.formats.tasks import ClientReport
from flipbench.core.formats.trials import Proof
from flipbench.core.models import Value, text_of
from flipbench.core.plugins.target import Target, TargetContext
from flipbench.core.study.clients import Clients


@dataclass
class BlockEvidence:
    """A finished block, while its connections are still open. `reports` is keyed by client id."""

    sent_at: float
    clients: list[ClientMachine]
    reports: dict[str, ClientReport]
    # All that the arm sets, since one setting can hide another: an encrypted session is not signed.
    settings: dict[str, Value] = field(default_factory=dict)


class Setting:
    name: str
    description: str = ""
    # Lower goes first, so a setting comes after those that it needs or that reset it.
    order: int = 0
    # The settings that applying this one changes too. Their originals are recorded with its own.
    resets: tuple[str, ...] = ()
    # The runner applies it while it connects, and puts it back itself.
    on_client: bool = False
    # It changes how data is stored, so each of its values gets files of its own.
    changes_storage: bool = False
    # It also changes data that is already stored, so storage that the study creates is made once per value.
    reaches_old_data: bool = False
    # False for one that is only put back, because another resets it.
    choosable: bool = True
    # About how long a flip takes, if too long for arms to take turns; and the wait between two flips.
    slow_seconds: float = 0
    cooldown_seconds: float = 0
    # The least and the most that a flip takes, if arms take turns but wait for it.
    flip_seconds: tuple[float, float] = (0, 0)

    def parse(self, value: Value) -> Value:
        """Returns the value in its normal form. Raises ValueError with the fix."""
        raise NotImplementedError

    def applies_to(self, target: Target) -> bool:
        raise NotImplementedError

    def check(self, target: Target, clients: Clients | None, value: Value) -> None:
        """Raises ValueError, with why, for a combination that cannot work."""
        if not self.applies_to(target):
            raise ValueError(f"This does not apply to {target.describe()}. Remove it, or move it to an arm.")

    def needs(self, value: Value) -> dict[str, Value]:
        """Returns the values that other settings must have while this one has `value`."""
        return {}

    def effect_on_storage(self, value: Value) -> Value | None:
        """Returns the part of a value that changes how data is stored, and so needs files of its own; or None."""
        return value if self.changes_storage else None

    def needs_own_connection(self, value: Value | None, shared: Mapping[str, object]) -> bool:
        """Whether an NFS mount would lose this value if it joined the connection of a mount with the `shared` settings.

        The value is None for an arm that leaves the setting out.
        """
        return False

    def notice(self, target: Target) -> str | None:
        """Returns a warning that `plan` must show before anyone flips this setting, or None."""
        return None

    def outlives(self, target: Target) -> bool:
        """Whether the setting needs restoring. It does not if it goes with storage that the study deletes."""
        return True

    def leases(self) -> list[str]:
        """Returns the keys to lease besides the target's."""
        return []

    def check_server(self, access: TargetContext) -> None:
        """Raises FlipbenchError if the server lacks this setting. `doctor` calls it once the target has logged in."""

    def check_arm(self, access: TargetContext, settings: Mapping[str, Value]) -> None:
        """Raises FlipbenchError if the target cannot have its value in these settings. The target is not open yet."""

    def guard_original(self, access: TargetContext, value: Value) -> None:
        """Raises FlipbenchError if `value` is less secure than the present one. Called before the first change."""

    def after_restoring(self, access: TargetContext, original: Value, since: float) -> list[Finding]:
        """Returns what putting the original back has not undone, for a study that began at `since`."""
        return []

    def guard(self, access: TargetContext, value: Value) -> None:
        """Raises FlipbenchError if changing it to `value` now would harm others. Restoring skips this."""

    def read(self, access: TargetContext) -> Value:
        raise NotImplementedError

    def read_original(self, access: TargetContext) -> Value:
        """Reads the value before the study. Raises FlipbenchError for one that could not be put back exactly."""
        return self.read(access)

    def is_restored(self, access: TargetContext, original: Value) -> bool:
        """Whether restoring has nothing to apply. If it can be applied unread, a reading that fails means no."""
        return self.holds(access, original)

    def holds(self, access: TargetContext, value: Value) -> bool:
        """Whether there is nothing to apply."""
        return self.read(access) == value

    def apply(self, access: TargetContext, value: Value) -> float:
        """Starts the change if it has not started. Returns seconds until the next look, or 0 when done."""
        raise NotImplementedError

    def busy(self, access: TargetContext) -> float:
        """Returns the seconds to wait for a change in progress, during which `read` may show either value."""
        return 0

    def prove(self, access: TargetContext, value: Value, block: BlockEvidence) -> Proof:
        """Checks after a block that the setting had this value, by default by reading it again.

        A setting that shows in the live connection looks there too.
        """
        found = self.read(access)
        evidence = f"read back as {text_of(found)}"
        return Proof(setting=self.name, wanted=value, proved=found == value, evidence=evidence)

    def disprove_left_out(self, block: BlockEvidence) -> Proof | None:
        """Returns a failed proof if an arm that leaves out this client setting did not get the usual value."""
        return None

    def manual_fix(self, access: TargetContext, value: Value) -> str:
        """Returns the command that gives it `value` by hand."""
        raise NotImplementedError
