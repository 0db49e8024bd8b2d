"""The study keys that the two kinds of ONTAP target share, and which of them go with each protocol."""

from typing import Annotated, Literal, assert_never, get_args

from pydantic import Field

from flipbench.core.errors import BadInput
from flipbench.core.models import Switch, one_of
from flipbench.core.plugins.target import Target
from flipbench.core.study.clients import Clients
from flipbench.targets.kerberos_secret import KerberosSecret, check_kerberos_clients
from flipbench.targets.names import PROTOCOL_TITLES, AdminSecretName, ShareName, SmbSecretName
from flipbench.targets.ontap import portals
from flipbench.targets.room import AcceptFullSsd

OntapProtocol = Literal["nfs", "smb", "iscsi", "nvme"]


class OntapKeys(Target):
    protocol: Annotated[OntapProtocol, one_of(*get_args(OntapProtocol))] = Field(
        "nfs", description="`nfs`, `smb`, or with `scratch` `iscsi` or `nvme`. Windows clients need `smb`."
    )
    share: ShareName | None = Field(None, description="For SMB without `scratch`: a share that leads into the volume.")
    admin_secret: AdminSecretName | None = Field(
        None,
        description="The login for ONTAP's REST API. It is needed for `ontap.*` settings, `trial.settle`, `scratch`, "
        "and Kerberos over NFS.",
    )
    smb_secret: SmbSecretName | None = Field(None, description="The SMB login; without it, a node's Kerberos identity.")
    kerberos_secret: KerberosSecret = None
    scratch: Switch = Field(False, description="Measure a new volume like this one, and delete it afterwards.")
    style: Annotated[Literal["flexvol", "flexgroup"], one_of("flexvol", "flexgroup")] | None = Field(
        None, description="Of the scratch volume: `flexvol` or `flexgroup`."
    )
    disturb_others: Switch = Field(False, description="Change settings even while other clients are connected.")
    accept_full_ssd: AcceptFullSsd = False
    accept_weaker_security: Switch = Field(
        False, description="Turn off encryption or signing that is required, or leave a scratch volume open to others."
    )

    @property
    def network_protocol(self) -> str | None:
        return self.protocol

    @property
    def protocol_title(self) -> str:
        return PROTOCOL_TITLES[self.protocol]

    @property
    def block_protocol(self) -> portals.BlockProtocol | None:
        """The protocol if it is iSCSI or NVMe, or None if clients get files."""
        match self.protocol:
            case "iscsi" | "nvme":
                return self.protocol
            case "nfs" | "smb":
                return None
            case _:
                assert_never(self.protocol)

    @property
    def formats_disks(self) -> bool:
        return self.block_protocol is not None

    @property
    def scratch_words(self) -> str:
        """Returns the words that start the description of a scratch volume, or "" if the study uses none."""
        if not self.scratch:
            return ""
        noun = {None: "volume", "flexvol": "FlexVol", "flexgroup": "FlexGroup"}[self.style]
        return f"a scratch {noun} beside "

    def scratch_security_style(self, model_style: str) -> str:
        """Returns the security style of a scratch volume. On NTFS data, root could do nothing over NFS."""
        return "unix" if self.protocol == "nfs" and model_style == "ntfs" else model_style

    @property
    def has_admin_login(self) -> bool:
        """Whether the study can use ONTAP's REST API."""
        return self.admin_secret is not None

    @property
    def can_settle(self) -> bool:
        return self.has_admin_login

    @property
    def disposable(self) -> bool:
        return self.scratch

    @property
    def client_secrets(self) -> list[str]:
        return [name for name in (self.smb_secret, self.kerberos_secret) if name]

    def check(self, clients: Clients | None) -> None:
        if self.style and not self.scratch:
            raise BadInput("target.style", "An existing volume keeps its style. Set scratch: true, or remove this.")
        match self.protocol:
            case "nfs":
                self._check_nfs(clients)
            case "smb":
                if not self.local_path:
                    self._check_smb(clients)
            case "iscsi" | "nvme":
                self._check_block(clients)
            case _:
                assert_never(self.protocol)
        if self.kerberos_secret:
            check_kerberos_clients(clients, self.smb_secret)

    def _check_nfs(self, clients: Clients | None) -> None:
        self._refuse_smb_keys()
        if clients and clients.os == "windows":
            raise BadInput("target.protocol", "Windows clients do not mount NFS. Use smb, or Linux clients.")
        if self.kerberos_secret and not self.has_admin_login:
            raise BadInput("target.admin_secret", "The server's Kerberos name is read from ONTAP. Add this key.")
        if self.scratch and not self.has_admin_login and not self.accept_weaker_security:
            raise BadInput(
                "target.admin_secret",
                "A scratch volume is closed to other machines through ONTAP. Add this key. Or, to give it the SVM's "
                "default export policy, which admits everyone, set target.accept_weaker_security: true.",
            )

    def _check_smb(self, clients: Clients | None) -> None:
        if self.scratch and self.share:
            raise BadInput("target.share", "A scratch volume gets a share of its own. Remove this.")
        if self.scratch and not self.has_admin_login:
            raise BadInput("target.admin_secret", "A scratch volume's share is made through ONTAP. Add this key.")
        if not self.scratch and not self.share:
            raise BadInput("target.share", "This key is missing. Name a share that leads into the volume.")
        if clients and not clients.nodes and not self.client_secrets:
            raise BadInput(
                "target.smb_secret",
                "New clients are in no domain, so they need a login. "
                "Add this key or kerberos_secret, or use clients.nodes.",
            )
        if self.scratch and not self.client_secrets and not self.accept_weaker_security:
            raise BadInput(
                "target.smb_secret",
                "A scratch volume is shared with one user, and the nodes' own accounts are not known. Add this key. "
                "Or, to share it with everyone, set target.accept_weaker_security: true.",
            )

    def _check_block(self, clients: Clients | None) -> None:
        title = self.protocol_title
        if clients is None:
            raise BadInput(
                "target.protocol",
                f"A local study cannot use {title}, which would change this machine's initiator and format a device. "
                "Use clients on AWS, or measure a LUN that you have mounted as a target of kind directory.",
            )
        if clients and clients.os == "windows":
            reason = "its multipath needs a restart" if self.protocol == "iscsi" else "it has no initiator for it"
            raise BadInput("target.protocol", f"Windows clients do not use {title}, since {reason}. Use Linux clients.")
        self._refuse_smb_keys()
        if self.kerberos_secret:
            raise BadInput(
                "target.kerberos_secret", f"This is for NFS and SMB, and {title} has no Kerberos. Remove it."
            )
        if not self.scratch:
            raise BadInput(
                "target.scratch",
                f"Over {title}, clients format devices in a volume of the study's own. Set this to true.",
            )
        if self.style == "flexgroup":
            raise BadInput("target.style", f"A FlexGroup can hold no device for {title}. Use flexvol, or NFS or SMB.")
        if not self.has_admin_login:
            raise BadInput("target.admin_secret", "Each client's device is made through ONTAP. Add this key.")

    def _refuse_smb_keys(self) -> None:
        for key in ("share", "smb_secret"):
            if getattr(self, key):
                raise BadInput(f"target.{key}", "This is for SMB. Remove it, or set protocol: smb.")
