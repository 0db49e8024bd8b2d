"""What the two kinds of ONTAP target share: a volume, reached over NFS or SMB and changed through REST."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Annotated, Literal

from pydantic import Field

from flipbench.core.errors import BadInput, FlipbenchError, suggest
from flipbench.core.formats.findings import Finding
from flipbench.core.formats.inventory import ClientMachine, TargetFacts
from flipbench.core.formats.tasks import Mount, NfsMount, SmbMount
from flipbench.core.formats.trials import TierUse
from flipbench.core.models import Switch, Value, one_of
from flipbench.core.plugins.checks import TargetCheckup
from flipbench.core.plugins.space import Space
from flipbench.core.plugins.target import Target, TargetContext
from flipbench.core.study.clients import Clients
from flipbench.targets import ports
from flipbench.targets.names import AdminSecretName, ShareName, SmbSecretName
from flipbench.targets.ontap import connections, scratch, space, tiers
from flipbench.targets.ontap.checks import check_admin_login
from flipbench.targets.ontap.logins import Postponed
from flipbench.targets.ontap.rest import Api, facts_of
from flipbench.targets.smb_secret import check_smb_secret

_MOUNT_SERVICE_PORT = 635


class OntapVolume(Target):
    protocol: Annotated[Literal["nfs", "smb"], one_of("nfs", "smb")] = Field("nfs", description="How clients reach it.")
    share: ShareName | None = Field(None, description="For SMB: a share that leads into the volume.")
    admin_secret: AdminSecretName | None = Field(None, description="The login for ONTAP's REST API.")
    smb_secret: SmbSecretName | None = Field(None, description="The SMB login; without it, a node's Kerberos identity.")
    scratch: Switch = Field(False, description="Measure a new volume like this one, and delete it afterwards.")
    disturb_others: Switch = Field(False, description="Change settings even while other clients are connected.")

    @property
    def network_protocol(self) -> str | None:
        return self.protocol

    @property
    def can_settle(self) -> bool:
        return self.admin_secret is not None

    @property
    def disposable(self) -> bool:
        return self.scratch

    @property
    def client_secrets(self) -> list[str]:
        return [self.smb_secret] if self.smb_secret else []

    def check(self, clients: Clients | None) -> None:
        if self.protocol == "nfs":
            for key in ("share", "smb_secret"):
                if getattr(self, key):
                    raise BadInput(f"target.{key}", "This is for SMB. Remove it, or set protocol: smb.")
            if clients and clients.os == "windows":
                raise BadInput("target.protocol", "Windows clients do not mount NFS. Use smb, or Linux clients.")
        elif clients:
            self._check_smb(clients)

    def _check_smb(self, clients: Clients) -> None:
        if self.scratch and self.share:
            raise BadInput("target.share", "A scratch volume gets a share of its own. Remove this.")
        if self.scratch and not self.admin_secret:
            raise BadInput("target.admin_secret", "A scratch volume's share is made through ONTAP. Add this key.")
        if not self.scratch and not self.share:
            raise BadInput("target.share", "This key is missing. Name a share that leads into the volume.")
        if not self.smb_secret and not clients.nodes:
            message = "New clients are in no domain, so they need a login. Add this key, or use clients.nodes."
            raise BadInput("target.smb_secret", message)

    def checks(self, access: TargetContext, checkup: TargetCheckup) -> None:
        if self.smb_secret:
            checkup.run("SMB secret", partial(check_smb_secret, self.smb_secret, facts_of(access).smb_names))
        if self.admin_secret:
            check_admin_login(access, checkup, self.admin_secret)

    def data_ports(self, settings: Sequence[Mapping[str, Value]]) -> list[int]:
        return ports.nfs_ports(settings, _MOUNT_SERVICE_PORT) if self.protocol == "nfs" else [ports.SMB_PORT]

    def open(self, access: TargetContext) -> float:
        try:
            wait_seconds = self._open(access)
            if not wait_seconds:
                self._measure_space(access)
        except Postponed as postponed:
            return postponed.seconds
        return wait_seconds

    def _measure_space(self, access: TargetContext) -> None:
        """Notes how full the volume's server is."""
        if self.admin_secret:
            space.read_from_ontap(access)

    def spaces(self, facts: TargetFacts, settings: Sequence[Mapping[str, Value]]) -> list[Space]:
        return space.spaces(facts, settings, self.scratch)

    def space_warnings(self, facts: TargetFacts) -> list[Finding]:
        return [] if self.scratch else space.snapshot_warnings(facts, self.describe())

    def _open(self, access: TargetContext) -> float:
        raise NotImplementedError

    def _open_share(self, api: Api, access: TargetContext) -> None:
        """Settings and metrics go by the volume, so a share that leads elsewhere would measure something else."""
        facts = facts_of(access)
        if self.scratch:
            return scratch.make_share(api, access)
        found = api.find("/protocols/cifs/shares", "name", "path", "volume", where={"svm.uuid": facts.svm_uuid})
        shares = {share.text("name").lower(): share for share in found}
        if (share := shares.get((self.share or "").lower())) is None:
            fix = suggest(self.share or "", (name for name in shares if not name.endswith("$")))
            fix = "Create it." if fix == "Remove it." else fix
            raise FlipbenchError(f"The SVM {facts.svm_name} has no share '{self.share}'. {fix}")
        if share.text("volume.uuid") != facts.volume_uuid:
            raise FlipbenchError(
                f"The share '{self.share}' leads to {share.text('path')}, which is not in the volume "
                f"{facts.volume_name}. Correct target.share or target.volume."
            )
        facts.share = share.text("name")
        facts.folder = share.text("path").removeprefix(access.facts.path or "").strip("/")
        return None

    def confirm_folder(self, access: TargetContext) -> None:
        """After a block: raises FlipbenchError if the clients did not work in this volume."""

    def mount(self, facts: TargetFacts, client: ClientMachine) -> Mount:
        assert facts.ontap and facts.address, "a target is opened before it is mounted"
        if self.protocol == "nfs":
            return NfsMount(server=facts.address, export=facts.path or "")
        share, names = facts.ontap.share or "", facts.ontap.smb_names
        return SmbMount(server=facts.address, share=share, secret=self.smb_secret, server_names=names)

    def destroy(self, access: TargetContext) -> float:
        try:
            wait_seconds = self._delete_scratch(access) if self.scratch else 0
        except Postponed as postponed:
            wait_seconds = postponed.seconds
        connections.note_departure(access)
        return wait_seconds

    def _delete_scratch(self, access: TargetContext) -> float:
        raise NotImplementedError

    def tier_use(self, access: TargetContext) -> TierUse:
        return tiers.tier_use(access)

    def drained(self, samples: list[TierUse], written_bytes: int) -> bool:
        return tiers.drained(samples, written_bytes)
