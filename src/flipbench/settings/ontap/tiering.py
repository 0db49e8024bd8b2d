"""Settings for a volume's capacity pool: what goes there, when, and how it is read back."""

from flipbench.core import units
from flipbench.core.errors import FlipbenchError
from flipbench.core.formats.inventory import OntapFacts
from flipbench.core.models import Value, text_of
from flipbench.core.plugins.setting import BlockEvidence
from flipbench.core.plugins.target import Target, TargetContext
from flipbench.core.study.clients import Clients
from flipbench.settings.ontap.field import FieldSetting, Follower, on_volume
from flipbench.targets.ontap.contents import other_data
from flipbench.targets.ontap.rest import connect, facts_of
from flipbench.targets.ontap.volume import OntapVolume

_POOL = "space.capacity_tier_footprint"
_NEGLIGIBLE_BYTES = 16 * units.MIB


class TieringPolicy(FieldSetting):
    name = "ontap.tiering_policy"
    description = "Which of the volume's data moves to the capacity pool."
    field = "tiering.policy"
    words = ("none", "snapshot_only", "auto", "all")
    order = 10
    resets = ("ontap.cooling_days",)
    changes_storage = True
    reaches_old_data = True

    def command(self, facts: OntapFacts, value: Value) -> str:
        return f"volume modify {on_volume(facts)} -tiering-policy {str(value).replace('_', '-')}"

    def notice(self, target: Target) -> str | None:
        if target.disposable:
            return None
        return f"{self.name} moves data for good, so it is refused if the volume holds any. See target.scratch."

    def guard(self, access: TargetContext, value: Value) -> None:
        facts = facts_of(access)
        if not access.target.disposable and (
            found := other_data(connect(access), facts.volume_uuid, f"flipbench-{access.study}")
        ):
            fix = "Use an empty volume." if access.target.local_path else "Set target.scratch: true."
            raise FlipbenchError(
                f"The volume {facts.volume_name} holds other data, such as {found}. A change of tiering policy "
                f"moves it, and putting the policy back does not fetch it. {fix}"
            )
        super().guard(access, value)

    def shown(self, access: TargetContext, value: Value, block: BlockEvidence) -> tuple[bool, str] | None:
        """Returns a failed proof if an arm with the policy `all` has left data in the capacity pool; otherwise None.

        That policy tiers the other arms' files too, and they stay tiered.
        """
        facts = facts_of(access)
        if value == "all":
            facts.tiered = True
            access.save()
        elif facts.tiered and (pool_bytes := self.look(access, _POOL).number(_POOL) or 0) > _NEGLIGIBLE_BYTES:
            left = f"another arm has left {units.format_bytes(pool_bytes)} in the capacity pool"
            return False, f"but {left}; give each arm its own volume, as target.scratch does"
        return None


class CoolingDays(Follower):
    name = "ontap.cooling_days"
    description = "Put back after ontap.tiering_policy, which resets it."
    field = "tiering.min_cooling_days"
    leader, leader_field = TieringPolicy.name, TieringPolicy.field
    order = 11

    def command(self, facts: OntapFacts, value: Value) -> str:
        if value == "none":
            return f"volume show {on_volume(facts)} -fields tiering-policy"
        return f"set advanced; volume modify {on_volume(facts)} -tiering-minimum-cooling-days {value}"

    def fitted(self, original: Value, leader_value: str) -> Value | None:
        return original if original != "none" and leader_value in ("auto", "snapshot_only") else None


class CloudWrite(FieldSetting):
    name = "ontap.cloud_write"
    description = "Write straight to the capacity pool. ONTAP does that only for NFS."
    field = "cloud_write_enabled"
    since = "9.13.1"
    order = 12
    changes_storage = True

    def command(self, facts: OntapFacts, value: Value) -> str:
        return f"set advanced; volume modify {on_volume(facts)} -is-cloud-write-enabled {text_of(value)}"

    def check(self, target: Target, clients: Clients | None, value: Value) -> None:
        super().check(target, clients, value)
        if target.formats_disks:
            raise ValueError("ONTAP refuses this on a volume that holds a LUN or a namespace. Remove it, or use NFS.")

    def notice(self, target: Target) -> str | None:
        if isinstance(target, OntapVolume) and target.protocol == "smb":
            return (
                f"{self.name}: ONTAP writes straight to the capacity pool only over NFS. Over SMB, expect no effect, "
                "and some versions refuse the change."
            )
        return None

    def needs(self, value: Value) -> dict[str, Value]:
        return {TieringPolicy.name: "all"} if value else {}


class ReadAhead(FieldSetting):
    name = "ontap.read_ahead"
    description = "Fetch tiered data before it is asked for."
    field = "aggressive_readahead_mode"
    since = "9.13.1"
    words = ("none", "file_prefetch", "cross_file_sequential_read")

    def command(self, facts: OntapFacts, value: Value) -> str:
        return f"set advanced; volume modify {on_volume(facts)} -aggressive-readahead-mode {value}"
