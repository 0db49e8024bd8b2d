"""`lustre.*`: how new files are striped, and whether the file system compresses them."""

from collections.abc import Mapping
from typing import Any

from flipbench.core import units
from flipbench.core.errors import FlipbenchError
from flipbench.core.formats.inventory import TargetFacts
from flipbench.core.formats.trials import Proof
from flipbench.core.models import Value
from flipbench.core.plugins.setting import BlockEvidence, Setting
from flipbench.core.plugins.target import Target, TargetContext
from flipbench.core.study.clients import Clients
from flipbench.settings.client import ClientSetting
from flipbench.settings.fsx_update import UpdatedByFsx
from flipbench.targets.fsx_updates import FsxUpdate, updates_of
from flipbench.targets.lustre import api
from flipbench.targets.lustre.storage import TARGET_GIB
from flipbench.targets.lustre.target import FsxLustre

_STRIPE_UNIT_BYTES = 64 * units.KIB
_MOST_STRIPES = 2000


class StripeCount(ClientSetting):
    name = "lustre.stripe_count"
    description = "Over how many storage targets each new file is spread."
    remedy = "check that the file system has that many storage targets, with `lfs df`"
    changes_storage = True

    def parse(self, value: Value) -> int:
        return units.parse_count(value, 1, _MOST_STRIPES)

    def check(self, target: Target, clients: Clients | None, value: Value) -> None:
        super().check(target, clients, value)
        if reason := _too_many_stripes(target, TargetFacts(), value):
            raise ValueError(reason)

    def check_arm(self, access: TargetContext, settings: Mapping[str, Value]) -> None:
        if reason := _too_many_stripes(access.target, access.facts, settings[self.name]):
            raise FlipbenchError(f"{self.name}: {reason}")


class StripeSize(ClientSetting):
    name = "lustre.stripe_size"
    description = "How much of a file goes to one storage target before the next: a multiple of 64k, up to 1g."
    remedy = "see what `lfs getstripe` says of a new file"
    changes_storage = True

    def parse(self, value: Value) -> int:
        size = units.parse_size(value)
        if size % _STRIPE_UNIT_BYTES or not 0 < size <= units.GIB:
            raise ValueError(f"{units.shown(value)} will not do. Write a multiple of 64k up to 1g, such as 4m.")
        return size

    def notice(self, target: Target) -> str | None:
        if isinstance(target, FsxLustre) and target.storage_targets(TargetFacts()) == 1:
            return f"{self.name} changes nothing on one storage target. For two, set target.size: {2 * TARGET_GIB}g."
        return None


class _ProbedCompression(ClientSetting):
    """What the clients found, from the space that a file of theirs took."""

    name = "lustre.compression"
    remedy = "a test file took the space that it takes under the other value"


class LustreCompression(UpdatedByFsx):
    name = "lustre.compression"
    description = "How new data is compressed: none or lz4."
    resource = "file system"

    def parse(self, value: Value) -> str:
        return units.parse_word(value, ("none", "lz4"))

    def applies_to(self, target: Target) -> bool:
        return isinstance(target, FsxLustre) and target.disposable

    def check(self, target: Target, clients: Clients | None, value: Value) -> None:
        if not isinstance(target, FsxLustre):
            raise ValueError("This needs a target of kind fsx-lustre. Remove it, or move it to such an arm.")
        if not target.disposable:
            raise ValueError(
                "This would change how every other user's new data is stored, for good. "
                "Remove target.file_system, and give the tier and size of one to create."
            )

    def outlives(self, target: Target) -> bool:
        return False

    def read(self, access: TargetContext) -> str:
        return str(_describe(access)["LustreConfiguration"].get("DataCompressionType", "NONE")).lower()

    def updates(self, access: TargetContext) -> list[FsxUpdate]:
        return updates_of(_describe(access), "FILE_SYSTEM_UPDATE")

    def request_update(self, access: TargetContext, value: Value) -> None:
        access.world.aws("fsx").update_file_system(
            FileSystemId=access.facts.resources["file_system"],
            LustreConfiguration={"DataCompressionType": str(value).upper()},
        )

    def prove(self, access: TargetContext, value: Value, block: BlockEvidence) -> Proof:
        proof = super().prove(access, value, block)
        return _ProbedCompression().prove(access, value, block) if proof.proved else proof


def _too_many_stripes(target: Target, facts: TargetFacts, stripes: Value) -> str | None:
    """Returns why a file cannot have so many stripes. Lustre would give it fewer, and not say so."""
    assert isinstance(target, FsxLustre)
    targets = target.storage_targets(facts)
    if targets is None or int(stripes) <= targets:
        return None
    reason = f"The file system has one storage target for each {TARGET_GIB:,} GiB, which makes {targets:,}. Use fewer"
    needed_gib = (int(stripes) + int(stripes) % 2) * TARGET_GIB
    return f"{reason} stripes, or set target.size: {needed_gib}g." if target.disposable else f"{reason} stripes."


def _describe(access: TargetContext) -> Any:
    return api.describe(access.world.aws, access.facts.resources["file_system"])


SETTINGS: list[Setting] = [StripeCount(), StripeSize(), LustreCompression()]
