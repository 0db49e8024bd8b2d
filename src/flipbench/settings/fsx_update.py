"""A setting that FSx changes in the background, and lists among a resource's administrative actions."""

from flipbench.aws.sdk import error_code
from flipbench.core.errors import FlipbenchError
from flipbench.core.formats.trials import Proof
from flipbench.core.models import Value, text_of
from flipbench.core.plugins.setting import BlockEvidence, Setting
from flipbench.core.plugins.target import TargetContext
from flipbench.targets.fsx_updates import FsxUpdate

_POLL_SECONDS, _LONGEST_POLL_SECONDS = 10, 120
# How long an update that was asked for may go unlisted, and how far our clock may be ahead of FSx's.
_UNLISTED_SECONDS = 120
_SKEW_SECONDS = 5
# In the target's resources: when an update was last asked for, and what for.
_ASKED_AT, _ASKED_FOR = "update_asked_at", "update_asked_for"
_REFUSALS = ("AccessDeniedException", "BadRequest", "IncompatibleParameterError", "MissingVolumeConfiguration")


class UpdatedByFsx(Setting):
    """Data keeps the value that it was written under."""

    changes_storage = True
    # An estimate; none was measured on an account.
    flip_seconds = (20, 120)
    # What is updated: `volume` or `file system`.
    resource: str

    def updates(self, access: TargetContext) -> list[FsxUpdate]:
        raise NotImplementedError

    def request_update(self, access: TargetContext, value: Value) -> None:
        raise NotImplementedError

    def busy(self, access: TargetContext) -> float:
        updates, asked_at = self.updates(access), _asked_at(access)
        unlisted = False
        if asked_at is not None and not _since(updates, asked_at):
            unlisted = access.world.now() < asked_at + _UNLISTED_SECONDS
        if not (unlisted or any(update.under_way for update in updates)):
            return 0
        # Polls fill an execution's history, and a study may flip over a hundred times.
        waited_seconds = 0 if asked_at is None else access.world.now() - asked_at
        return min(max(waited_seconds / 2, _POLL_SECONDS), _LONGEST_POLL_SECONDS)

    def apply(self, access: TargetContext, value: Value) -> float:
        resources = access.facts.resources
        wanted, asked_at = f"{self.name}={text_of(value)}", _asked_at(access)
        if asked_at is not None and resources.get(_ASKED_FOR) == wanted:
            updates = _since(self.updates(access), asked_at)
            if updates and updates[-1].failure:
                _forget_request(access)
                reason = updates[-1].failure.rstrip(".")
                raise FlipbenchError(
                    f"FSx could not change {self.name}: {reason}. See the {self.resource} in the console."
                )
        # Saved first, so that a restore after a lost reply waits for this change.
        resources |= {_ASKED_AT: str(access.world.now()), _ASKED_FOR: wanted}
        access.save()
        try:
            self.request_update(access, value)
        except Exception as error:
            if error_code(error) not in _REFUSALS:
                raise
            _forget_request(access)
            raise FlipbenchError(f"FSx refused {wanted}. {error} Put that right, or change the study.") from None
        return _POLL_SECONDS

    def prove(self, access: TargetContext, value: Value, block: BlockEvidence) -> Proof:
        proof = super().prove(access, value, block)
        if any(update.under_way or update.requested_at > block.sent_at for update in self.updates(access)):
            proof.proved = False
            proof.evidence += f", but the {self.resource} was updated during the block"
        return proof


def _asked_at(access: TargetContext) -> float | None:
    asked_at = access.facts.resources.get(_ASKED_AT)
    return float(asked_at) if asked_at else None


def _forget_request(access: TargetContext) -> None:
    del access.facts.resources[_ASKED_AT], access.facts.resources[_ASKED_FOR]
    access.save()


def _since(updates: list[FsxUpdate], asked_at: float) -> list[FsxUpdate]:
    return [update for update in updates if update.requested_at >= asked_at - _SKEW_SECONDS]
