"""The base of the iSCSI and NVMe settings, which are proved only if the client and ONTAP agree."""

from flipbench.core.formats.tasks import ClientReport
from flipbench.core.formats.trials import Proof
from flipbench.core.models import Value
from flipbench.core.plugins.setting import BlockEvidence
from flipbench.core.plugins.target import TargetContext
from flipbench.settings.client import ClientSetting
from flipbench.targets.ontap.records import OntapRecord
from flipbench.targets.ontap.rest import connect, facts_of


class BlockSetting(ClientSetting):
    # ONTAP's list of sessions or controllers, its field for the client's name, and the field that is proof.
    collection: str
    initiator_field: str
    proof_field: str

    def prove(self, access: TargetContext, value: Value, block: BlockEvidence) -> Proof:
        proof = super().prove(access, value, block)
        if not proof.proved:
            return proof
        facts = facts_of(access)
        where = {"svm.uuid": facts.svm_uuid}
        listed = connect(access).find(self.collection, self.initiator_field, self.proof_field, where=where)
        for client, report in sorted(block.reports.items()):
            initiator = facts.devices[client].initiator
            own = [record for record in listed if record.text(self.initiator_field) == initiator]
            if objection := self.objection(int(value), paths_of(report), own):
                return proof.model_copy(update={"proved": False, "evidence": f"for {client}, {objection}"})
        return proof.model_copy(update={"evidence": f"{proof.evidence}, and ONTAP agrees"})

    def objection(self, wanted: int, paths: list[OntapRecord], on_server: list[OntapRecord]) -> str | None:
        """Returns what speaks against the setting, given one client's paths and ONTAP's records of that client."""
        raise NotImplementedError


def paths_of(report: ClientReport) -> list[OntapRecord]:
    """Returns each path's `address`, `requests` and whether it `carried` I/O, as they stood after the trials."""
    return OntapRecord(report.after).records("paths")
