"""QoS ceilings. Both are fields of one policy, which the study makes for the volume and deletes again."""

from collections.abc import Mapping

from flipbench.core import units
from flipbench.core.errors import FlipbenchError
from flipbench.core.formats.inventory import OntapFacts
from flipbench.core.models import Value
from flipbench.core.plugins.setting import BlockEvidence
from flipbench.core.plugins.target import Target, TargetContext
from flipbench.settings.ontap.field import FieldSetting, on_volume
from flipbench.targets.ontap import qos
from flipbench.targets.ontap.logins import Postponed
from flipbench.targets.ontap.rest import POLL_SECONDS, connect, facts_of

_NO_LIMIT = "none"
_MAX_FIGURES = {qos.MAX_IOPS: 2**31 - 1, qos.MAX_MBPS: 2**22 - 1}
# ONTAP takes two ceilings only in a ratio of 1 to 4,096, and its reference does not give the unit. These are the sizes
# of one operation that pass under both readings (KiB an operation, or operations a MiB), and under at least one.
_SURE_BYTES, _POSSIBLE_BYTES = (units.KIB, units.MIB), (256, 4 * units.MIB)


def _in_ratio(iops: Value | None, mbps: Value | None, sizes: tuple[int, int]) -> bool:
    if not (isinstance(iops, int) and isinstance(mbps, int) and iops and mbps):
        return True
    return sizes[0] <= mbps * units.MIB / iops <= sizes[1]


class QosCeiling(FieldSetting):
    """A QoS limit on the volume.

    Its value is a number or `none`. An original value may also be `policy NAME`, for a policy that is not the study's.
    """

    def __init__(self, field: str, unit: str) -> None:
        self.name, self.field, self.unit = qos.SETTING_NAMES[field], field, unit
        self.description = f"The most {unit} that the volume serves, or `none`."

    def parse(self, value: Value) -> Value:
        text = units.normalize(value).removesuffix(self.unit.lower()).strip()
        if text in (_NO_LIMIT, "0"):
            return _NO_LIMIT
        try:
            return units.parse_count(text, 1, _MAX_FIGURES[self.field])
        except ValueError as error:
            raise ValueError(f"{str(error).rstrip('.')}, or `none`.") from None

    def outlives(self, target: Target) -> bool:
        """The policy belongs to the SVM, and is not deleted with a scratch volume."""
        return target.new_server is None

    def check_arm(self, access: TargetContext, settings: Mapping[str, Value]) -> None:
        iops, mbps = (settings.get(name) for name in qos.SETTING_NAMES.values())
        if not _in_ratio(iops, mbps, _POSSIBLE_BYTES):
            raise FlipbenchError(
                f"ONTAP refuses ceilings of {iops} IOPS and {mbps} MBps together, for their ratio. "
                "Set only one, or two that make an operation between 1 KiB and 1 MiB."
            )

    def read(self, access: TargetContext) -> Value:
        return self._value_in(access, qos.state_of(access))

    def _value_in(self, access: TargetContext, state: qos.QosState) -> Value:
        if state.assigned not in (None, qos.own_name(access)):
            return f"policy {state.assigned}"
        return state.own_limits[self.field] or _NO_LIMIT

    def has(self, access: TargetContext, value: Value) -> bool:
        """Whether the value is fully in place.

        It is not while the study's policy is created but not yet assigned, or unassigned but not yet deleted.
        """
        state = qos.state_of(access)
        return self._value_in(access, state) == value and not any(qos.changes(access, state, state.own_limits))

    def guard(self, access: TargetContext, value: Value) -> None:
        assigned = qos.state_of(access).assigned
        if assigned not in (None, qos.own_name(access)):
            fix = "Use a volume without one." if access.target.local_path else "Set target.scratch: true."
            raise FlipbenchError(
                f"The volume {facts_of(access).volume_name} has the QoS policy {assigned}, which {self.name} would "
                f"replace. {fix}"
            )
        super().guard(access, value)

    def busy(self, access: TargetContext) -> float:
        try:
            return super().busy(access) or (POLL_SECONDS if connect(access).is_changing(qos.POLICIES) else 0)
        except Postponed as postponed:
            return postponed.seconds

    def apply(self, access: TargetContext, value: Value) -> float:
        api, jobs = connect(access), facts_of(access).jobs
        if earlier := jobs.pop(self._key(value), None):
            # A job that failed raises its reason here, and is not asked for again and again.
            access.save()
            api.succeeded(earlier)
        state = qos.state_of(access)
        limits = state.own_limits | {self.field: value if isinstance(value, int) else 0}
        if self.field == qos.MAX_IOPS and not _in_ratio(limits[qos.MAX_IOPS], limits[qos.MAX_MBPS], _SURE_BYTES):
            # The MBps are still the last arm's, and this arm's are set next.
            limits[qos.MAX_MBPS] = 0
        if state.assigned not in (None, qos.own_name(access)):
            # Someone else's policy stays, and the study's own has no use any more.
            limits = dict.fromkeys(limits, 0)
        for change in qos.changes(access, state, limits):
            if job := api.change(*change):
                jobs[self._key(value)] = job
                access.save()
                return POLL_SECONDS
        return 0

    def shown(self, access: TargetContext, value: Value, block: BlockEvidence) -> tuple[bool, str] | None:
        if not isinstance(value, int):
            return None
        if qos.state_of(access).assigned == qos.own_name(access):
            return True, "the volume has the study's policy"
        return False, "but the policy was taken off the volume"

    def command(self, facts: OntapFacts, value: Value) -> str:
        policy = str(value).removeprefix("policy ")
        return f"volume modify {on_volume(facts)} -qos-policy-group {policy}"

    def manual_fix(self, access: TargetContext, value: Value) -> str:
        return f"{super().manual_fix(access, value)} and `qos policy-group delete {qos.own_name(access)}`"
