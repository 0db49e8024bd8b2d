"""The QoS limits of a volume: the policy that it had, and the one that a study makes for it."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pydantic import JsonValue

from flipbench.core.formats.inventory import TargetFacts
from flipbench.core.models import Value
from flipbench.core.plugins.storage import Throttle
from flipbench.core.plugins.target import TargetContext
from flipbench.core.units import MIB
from flipbench.targets.ontap import scratch
from flipbench.targets.ontap.rest import OntapRefused, connect, facts_of

POLICIES = "/storage/qos/policies"
# A policy's limits. Zero is no limit.
MAX_IOPS, MAX_MBPS = "max_throughput_iops", "max_throughput_mbps"
SETTING_NAMES = {MAX_IOPS: "ontap.qos_max_iops", MAX_MBPS: "ontap.qos_max_mbps"}
_ASSIGNED = "qos.policy.name"


class QosState(NamedTuple):
    # The name of the policy that the volume has, whoever made it.
    assigned: str | None
    # The study's own policy, if it exists, assigned or not.
    own_uuid: str | None
    own_limits: dict[str, int]


class QosChange(NamedTuple):
    method: str
    path: str
    fields: dict[str, JsonValue] | None = None


def own_name(access: TargetContext) -> str:
    """Returns the name of the study's policy. It goes by the volume, which several targets can share."""
    return scratch.name_prefix(access.study) + facts_of(access).volume_uuid[:8]


def state_of(access: TargetContext) -> QosState:
    api, facts = connect(access), facts_of(access)
    # As a search, since a scratch volume may have gone before its policy.
    volumes = api.find("/storage/volumes", _ASSIGNED, where={"uuid": facts.volume_uuid})
    assigned = volumes[0].text(_ASSIGNED) if volumes else ""
    where = {"svm.uuid": facts.svm_uuid, "name": own_name(access)}
    own = next(iter(api.find(POLICIES, "uuid", *(f"fixed.{limit}" for limit in SETTING_NAMES), where=where)), None)
    limits = {limit: (own and own.number(f"fixed.{limit}")) or 0 for limit in SETTING_NAMES}
    return QosState(None if assigned in ("", "none") else assigned, own.text("uuid") if own else None, limits)


def changes(access: TargetContext, state: QosState, limits: dict[str, int]) -> Iterator[QosChange]:
    """Yields the requests that give the volume these limits. With none, the study's policy is taken off and deleted."""
    name, facts = own_name(access), facts_of(access)
    volume = f"/storage/volumes/{facts.volume_uuid}"
    if not any(limits.values()):
        if state.assigned == name:
            yield QosChange("PATCH", volume, {_ASSIGNED: "none"})
        if state.own_uuid:
            yield QosChange("DELETE", f"{POLICIES}/{state.own_uuid}")
        return
    fields: dict[str, JsonValue] = {f"fixed.{limit}": figure for limit, figure in limits.items()}
    if state.own_uuid is None:
        yield QosChange("POST", POLICIES, {"name": name, "svm.uuid": facts.svm_uuid, **fields})
    elif state.own_limits != limits:
        yield QosChange("PATCH", f"{POLICIES}/{state.own_uuid}", fields)
    if state.assigned != name:
        yield QosChange("PATCH", volume, {_ASSIGNED: name})


def note_existing_policy(access: TargetContext) -> None:
    """Notes the limits that the volume has before the study, so that a load held by them is seen to be.

    They are read from the volume, since its policy may be the cluster's, which the account cannot list.
    """
    try:
        volume = connect(access).get(f"/storage/volumes/{facts_of(access).volume_uuid}", "qos.policy")
    except OntapRefused:
        return
    access.facts.environment["QoS policy before the study"] = volume.text(_ASSIGNED) or "none"
    for limit in SETTING_NAMES:
        if figure := volume.number(f"qos.policy.{limit}") or volume.number(f"qos.policy.fixed.{limit}"):
            access.facts.capacities[f"qos_{limit}"] = figure


def throttle_of(facts: TargetFacts, settings: Mapping[str, Value]) -> Throttle | None:
    """Returns the volume's limits under an arm, or None if it has none."""
    figures = [settings.get(name, facts.capacities.get(f"qos_{limit}")) for limit, name in SETTING_NAMES.items()]
    iops, mbps = (figure if isinstance(figure, int | float) else 0 for figure in figures)
    return Throttle(iops, mbps * MIB) if iops or mbps else None
