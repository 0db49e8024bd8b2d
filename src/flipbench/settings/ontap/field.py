"""A setting that is one field of one REST resource."""

from pydantic import JsonValue

from flipbench.core import units
from flipbench.core.errors import FlipbenchError
from flipbench.core.formats.inventory import OntapFacts
from flipbench.core.formats.trials import Proof
from flipbench.core.models import Value, text_of
from flipbench.core.plugins.setting import BlockEvidence, Setting
from flipbench.core.plugins.target import Target, TargetContext
from flipbench.core.study.clients import Clients
from flipbench.targets.ontap.connections import Reach, others
from flipbench.targets.ontap.logins import Postponed
from flipbench.targets.ontap.records import OntapRecord
from flipbench.targets.ontap.rest import POLL_SECONDS, OntapRefused, connect, facts_of
from flipbench.targets.ontap.volume import OntapVolume

_REACHES = {
    "smb": "every SMB client of the SVM",
    "nfs": "every NFS client of the SVM",
    "volume": "every client of the volume",
    "server": "every client of the file system",
}


def refuse_if_others(access: TargetContext, name: str, reach: Reach) -> None:
    assert isinstance(access.target, OntapVolume)
    if not access.target.disturb_others and (found := others(access, reach)):
        listed = ", ".join(found[:5]) + (f" and {len(found) - 5} more" if len(found) > 5 else "")
        raise FlipbenchError(
            f"{name} reaches {_REACHES[reach]}, and other clients are connected: {listed}. "
            "Disconnect them, or set target.disturb_others: true."
        )


class FieldSetting(Setting):
    field: str
    # The first ONTAP version whose REST API has the field.
    since = "9.6"
    reach: Reach = "volume"
    # The only protocol that it has any effect on.
    protocol: str | None = None
    # It reaches only connections that are made after the change.
    needs_reconnect = False
    # Its values; without any, it is a switch.
    words: tuple[str, ...] = ()

    def path(self, facts: OntapFacts) -> str:
        return f"/storage/volumes/{facts.volume_uuid}"

    def command(self, facts: OntapFacts, value: Value) -> str:
        """Returns the ONTAP CLI command that sets the value."""
        raise NotImplementedError

    def parse(self, value: Value) -> Value:
        if self.words:
            return units.parse_word(units.normalize(text_of(value)).replace("-", "_"), self.words)
        return units.parse_switch(value)

    def applies_to(self, target: Target) -> bool:
        """Whether the target is an ONTAP volume with an admin secret.

        A setting that only a connection can prove also needs the target to use that connection's protocol.
        """
        if not isinstance(target, OntapVolume) or not target.has_admin_login:
            return False
        return not self.needs_reconnect or self.protocol == target.network_protocol

    def check(self, target: Target, clients: Clients | None, value: Value) -> None:
        if not isinstance(target, OntapVolume):
            raise ValueError("This needs a target of kind fsx-ontap or ontap. Remove it, or move it to such an arm.")
        if self.protocol not in (None, target.protocol):
            raise ValueError(
                f"This works only over {str(self.protocol).upper()}, and the target is reached over "
                f"{target.protocol.upper()}. Remove it, or set target.protocol: {self.protocol}."
            )
        if self.needs_reconnect and target.local_path:
            raise ValueError(
                "This reaches only new connections, and the study keeps the mount at target.path, so both arms "
                "would measure the same thing. Use `clients: local` in place of target.path."
            )
        if not target.has_admin_login:
            raise ValueError("This is changed through ONTAP's REST API. Add target.admin_secret.")

    def outlives(self, target: Target) -> bool:
        return not (target.new_server or (self.reach == "volume" and target.disposable))

    def guard(self, access: TargetContext, value: Value) -> None:
        refuse_if_others(access, self.name, self.reach)

    def look(self, access: TargetContext, *fields: str) -> OntapRecord:
        return connect(access).get(self.path(facts_of(access)), self.field, *fields)

    def check_server(self, access: TargetContext) -> None:
        version = access.facts.environment["ONTAP version"]
        if _version_numbers(version) < _version_numbers(self.since):
            raise FlipbenchError(f"{self.name} needs ONTAP {self.since}, and this is {version}. Upgrade, or remove it.")

    def read(self, access: TargetContext) -> Value:
        try:
            found = self.look(access).get(self.field)
        except OntapRefused as refusal:
            # That is how a version answers that does not know the field.
            if refusal.status != 400:
                raise
            found = None
        if not isinstance(found, bool | int | str):
            raise FlipbenchError(
                f"ONTAP does not report {self.field} for {access.target.describe()}. {self.name} needs ONTAP "
                f"{self.since} or later, and storage that supports it. Remove the setting, or use another target."
            )
        return found

    def busy(self, access: TargetContext) -> float:
        try:
            return POLL_SECONDS if connect(access).is_changing(self.path(facts_of(access))) else 0
        except Postponed as postponed:
            return postponed.seconds

    def changes(self, access: TargetContext, value: Value) -> dict[str, JsonValue]:
        return {self.field: value}

    def has(self, access: TargetContext, value: Value) -> bool:
        return self.read(access) == value

    def holds(self, access: TargetContext, value: Value) -> bool:
        held, jobs = self.has(access, value), facts_of(access).jobs
        if held and self._key(value) in jobs:
            del jobs[self._key(value)]
            access.save()
        return held

    def _key(self, value: Value) -> str:
        return f"{self.name}={text_of(value)}"

    def apply(self, access: TargetContext, value: Value) -> float:
        api, facts, key = connect(access), facts_of(access), self._key(value)
        if earlier := facts.jobs.pop(key, None):
            # The change is not asked for again and again. A job that failed raises its reason here, and one that
            # left another value is for the proof to catch.
            access.save()
            if api.succeeded(earlier):
                return 0
        if job := api.change("PATCH", self.path(facts), self.changes(access, value)):
            facts.jobs[key] = job
            access.save()
        return POLL_SECONDS if job else 0

    def prove(self, access: TargetContext, value: Value, block: BlockEvidence) -> Proof:
        assert isinstance(access.target, OntapVolume)
        access.target.confirm_folder(access)
        _note_addresses(access, block)
        proof = super().prove(access, value, block)
        if proof.proved and (live := self.shown(access, value, block)):
            proof.proved, proof.evidence = live[0], f"{proof.evidence}; {live[1]}"
        return proof

    def shown(self, access: TargetContext, value: Value, block: BlockEvidence) -> tuple[bool, str] | None:
        """Whether the block itself bears the value out, and the evidence. None if it cannot show it."""
        return None

    def manual_fix(self, access: TargetContext, value: Value) -> str:
        return f"in ONTAP's command line, run `{self.command(facts_of(access), value)}`"


class Follower(FieldSetting):
    """A field that another setting resets. It keeps its original value as far as that setting allows."""

    choosable = False
    leader: str
    leader_field: str

    def fitted(self, original: Value, leader_value: str) -> Value | None:
        """Returns the nearest value to the original that the leader's value allows, or None if it has no meaning."""
        raise NotImplementedError

    def parse(self, value: Value) -> Value:
        raise ValueError(f"This is only put back, after {self.leader} has reset it. Remove it.")

    def check_server(self, access: TargetContext) -> None:
        version = access.facts.environment["ONTAP version"]
        if _version_numbers(version) < _version_numbers(self.since):
            raise FlipbenchError(f"{self.name} needs ONTAP {self.since}, and this is {version}. Upgrade, or remove it.")

    def read(self, access: TargetContext) -> Value:
        record = self.look(access, self.leader_field)
        found = record.get(self.field)
        meant = isinstance(found, int | str) and self.fitted(found, record.text(self.leader_field)) is not None
        return found if meant and isinstance(found, int | str) else "none"

    def has(self, access: TargetContext, value: Value) -> bool:
        record = self.look(access, self.leader_field)
        return self.fitted(value, record.text(self.leader_field)) in (None, record.get(self.field) or "none")

    def changes(self, access: TargetContext, value: Value) -> dict[str, JsonValue]:
        return {self.field: self.fitted(value, self.look(access, self.leader_field).text(self.leader_field))}

    def prove(self, access: TargetContext, value: Value, block: BlockEvidence) -> Proof:
        proved = self.has(access, value)
        evidence = f"as far as {self.leader} allows" if proved else f"read back as {text_of(self.read(access))}"
        return Proof(setting=self.name, wanted=value, proved=proved, evidence=evidence)


def on_volume(facts: OntapFacts) -> str:
    return f"-vserver {facts.svm_name} -volume {facts.volume_name}"


def reported_addresses(block: BlockEvidence, client: str) -> list[str]:
    report = block.reports.get(client)
    found = report.machine.get("addresses") if report else None
    return [str(address) for address in found] if isinstance(found, list) else []


def _note_addresses(access: TargetContext, block: BlockEvidence) -> None:
    """Records the addresses that the clients reported, so that the guards know them as the study's own.

    A client with several interfaces may connect from any of them, and is no stranger for that.
    """
    facts = facts_of(access)
    reported = {address for client in block.clients for address in reported_addresses(block, client.id)}
    if access.world.stack and not reported.issubset(facts.client_addresses):
        facts.client_addresses = sorted(reported.union(facts.client_addresses))
        access.save()


def _version_numbers(version: str) -> list[int]:
    return [int(part or 0) for part in version.split(".")]
