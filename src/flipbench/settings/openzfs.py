"""`openzfs.*`: how a volume of FSx for OpenZFS stores what is written to it from then on."""

import json

from flipbench.aws.file_servers import fsx_tagging_command
from flipbench.core import units
from flipbench.core.errors import FlipbenchError
from flipbench.core.formats.trials import Proof
from flipbench.core.models import Value
from flipbench.core.plugins.setting import BlockEvidence, Setting
from flipbench.core.plugins.target import Target, TargetContext
from flipbench.core.study.clients import Clients
from flipbench.settings.fsx_update import UpdatedByFsx
from flipbench.targets.fsx_updates import FsxUpdate
from flipbench.targets.openzfs import api, connections
from flipbench.targets.openzfs.target import FsxOpenZfs

_RECORD_SIZES = [4 * units.KIB << doublings for doublings in range(9)]


class _VolumeProperty(UpdatedByFsx):
    """One field of the volume's configuration."""

    field: str
    resource = "volume"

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
                f"If it may be changed, run: {fsx_tagging_command(volume.arn)}"
            )

    def guard(self, access: TargetContext, value: Value) -> None:
        self.check_server(access)
        if not _may_disturb(access):
            connections.refuse_if_others(access, self.name)

    def read(self, access: TargetContext) -> Value:
        return self.from_fsx(_volume(access).configuration[self.field])

    def updates(self, access: TargetContext) -> list[FsxUpdate]:
        return _volume(access).updates

    def request_update(self, access: TargetContext, value: Value) -> None:
        access.world.aws("fsx").update_volume(
            VolumeId=access.facts.resources["volume"], OpenZFSConfiguration={self.field: self.to_fsx(value)}
        )

    def busy(self, access: TargetContext) -> float:
        if not access.all_clients and not _may_disturb(access) and (late := connections.seconds_until_counted(access)):
            return late
        return super().busy(access)

    def prove(self, access: TargetContext, value: Value, block: BlockEvidence) -> Proof:
        connections.note_own(access, block)
        return super().prove(access, value, block)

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


SETTINGS: list[Setting] = [RecordSize(), ZfsCompression()]
