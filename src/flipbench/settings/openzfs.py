"""`openzfs.*`: how a volume of FSx for OpenZFS stores what is written to it from then on."""

import json

from flipbench.aws.sdk import error_code
from flipbench.core import units
from flipbench.core.errors import FlipbenchError
from flipbench.core.formats.trials import Proof
from flipbench.core.models import Value, text_of
from flipbench.core.plugins.setting import BlockEvidence, Setting
from flipbench.core.plugins.target import Target, TargetContext
from flipbench.core.study.clients import Clients
from flipbench.targets.openzfs import api, connections
from flipbench.targets.openzfs.target import FsxOpenZfs

_POLL_SECONDS = 10
# How long an update that was asked for may go unlisted, and how far our clock may be ahead of FSx's.
_UNLISTED_SECONDS = 120
_SKEW_SECONDS = 5
# In the target's resources: when an update was last asked for, and what for.
_ASKED_AT, _ASKED_FOR = "update_asked_at", "update_asked_for"
_REFUSALS = ("AccessDeniedException", "BadRequest", "IncompatibleParameterError", "MissingVolumeConfiguration")
_RECORD_SIZES = [4 * units.KIB << doublings for doublings in range(9)]


class _VolumeProperty(Setting):
    """One field of the volume's configuration. Data keeps the value that it was written under."""

    field: str
    changes_storage = True

    def from_fsx(self, found: int | str) -> Value:
        raise NotImplementedError

    def to_fsx(self, value: Value) -> int | str:
        raise NotImplementedError

    def applies_to(self, target: Target) -> bool:
        return isinstance(target, FsxOpenZfs)

    def check(self, target: Target, clients: Clients | None, value: Value) -> None:
        if not self.applies_to(target):
            raise ValueError("This needs a target of kind fsx-openzfs. Remove it, or move it to such an arm.")

    def notice(self, target: Target) -> str:
        return (
            f"{self.name}: what others write to the volume during the study keeps an arm's value for good. "
            "The volume itself must be tagged flipbench=allowed."
        )

    def check_server(self, access: TargetContext) -> None:
        volume = _volume(access)
        if not api.is_allowed(access.world.aws, volume.arn):
            raise FlipbenchError(
                f"{self.name} reaches every client of {volume.id}, which is not tagged flipbench=allowed. "
                f"If it may be changed, run: {api.tagging_command(volume.arn)}"
            )

    def guard(self, access: TargetContext, value: Value) -> None:
        self.check_server(access)
        if not _may_disturb(access):
            connections.refuse_if_others(access, self.name)

    def read(self, access: TargetContext) -> Value:
        return self.from_fsx(_volume(access).configuration[self.field])

    def busy(self, access: TargetContext) -> float:
        volume, asked_at = _volume(access), _asked_at(access)
        if not access.all_clients and not _may_disturb(access) and (late := connections.seconds_until_counted(access)):
            return late
        unlisted = False
        if asked_at is not None and not _updates_since(volume, asked_at):
            unlisted = access.world.now() < asked_at + _UNLISTED_SECONDS
        return _POLL_SECONDS if unlisted or any(update.under_way for update in volume.updates) else 0

    def apply(self, access: TargetContext, value: Value) -> float:
        volume, resources = _volume(access), access.facts.resources
        wanted, asked_at = f"{self.name}={text_of(value)}", _asked_at(access)
        if asked_at is not None and resources.get(_ASKED_FOR) == wanted:
            updates = _updates_since(volume, asked_at)
            if updates and updates[-1].failure:
                _forget_request(access)
                reason = updates[-1].failure.rstrip(".")
                raise FlipbenchError(f"FSx could not change {self.name}: {reason}. See the volume in the console.")
        # Saved first, so that a restore after a lost reply waits for this change.
        resources |= {_ASKED_AT: str(access.world.now()), _ASKED_FOR: wanted}
        access.save()
        try:
            access.world.aws("fsx").update_volume(
                VolumeId=volume.id, OpenZFSConfiguration={self.field: self.to_fsx(value)}
            )
        except Exception as error:
            if error_code(error) not in _REFUSALS:
                raise
            _forget_request(access)
            raise FlipbenchError(f"FSx refused {wanted}. {error} Put that right, or change the study.") from None
        return _POLL_SECONDS

    def prove(self, access: TargetContext, value: Value, block: BlockEvidence) -> Proof:
        connections.note_own(access, block)
        proof = super().prove(access, value, block)
        if any(update.under_way or update.requested_at > block.sent_at for update in _volume(access).updates):
            proof.proved = False
            proof.evidence += ", but the volume was updated during the block"
        return proof

    def manual_fix(self, access: TargetContext, value: Value) -> str:
        where = f"--region {access.facts.resources['region']} --volume-id {access.facts.resources['volume']}"
        return (
            f"aws fsx update-volume {where} --open-zfs-configuration '{json.dumps({self.field: self.to_fsx(value)})}'"
        )


class RecordSize(_VolumeProperty):
    name = "openzfs.record_size"
    description = "The largest block of a new file: a power of two from 4k to 1m."
    field = "RecordSizeKiB"

    def parse(self, value: Value) -> int:
        size = units.parse_size(value)
        if size not in _RECORD_SIZES:
            raise ValueError(f"{units.shown(value)} will not do. Write a power of two from 4k to 1m, such as 128k.")
        return size

    def from_fsx(self, found: int | str) -> int:
        return int(found) * units.KIB

    def to_fsx(self, value: Value) -> int:
        return int(value) // units.KIB


class ZfsCompression(_VolumeProperty):
    name = "openzfs.compression"
    description = "How new data is compressed: none, lz4 or zstd."
    field = "DataCompressionType"

    def parse(self, value: Value) -> str:
        return units.parse_word(value, ("none", "lz4", "zstd"))

    def from_fsx(self, found: int | str) -> str:
        return str(found).lower()

    def to_fsx(self, value: Value) -> str:
        return str(value).upper()


def _may_disturb(access: TargetContext) -> bool:
    assert isinstance(access.target, FsxOpenZfs)
    return access.target.disturb_others


def _volume(access: TargetContext) -> api.ZfsVolume:
    return api.volume(access.world.aws, access.facts.resources["volume"])


def _asked_at(access: TargetContext) -> float | None:
    asked_at = access.facts.resources.get(_ASKED_AT)
    return float(asked_at) if asked_at else None


def _forget_request(access: TargetContext) -> None:
    del access.facts.resources[_ASKED_AT], access.facts.resources[_ASKED_FOR]
    access.save()


def _updates_since(volume: api.ZfsVolume, asked_at: float) -> list[api.VolumeUpdate]:
    return [update for update in volume.updates if update.requested_at >= asked_at - _SKEW_SECONDS]


SETTINGS: list[Setting] = [RecordSize(), ZfsCompression()]
