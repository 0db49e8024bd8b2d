"""A share of any SMB server."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from flipbench.core.errors import BadInput, FlipbenchError
from flipbench.core.formats.inventory import ClientMachine, TargetFacts
from flipbench.core.formats.tasks import SmbMount
from flipbench.core.models import Switch, Value
from flipbench.core.plugins.checks import TargetCheckup
from flipbench.core.plugins.target import TargetContext
from flipbench.core.study.clients import Clients
from flipbench.targets import ports
from flipbench.targets.kerberos_secret import KerberosSecret, check_kerberos_clients, check_kerberos_secret
from flipbench.targets.names import ShareName, SmbSecretName
from flipbench.targets.server import AddressedServer
from flipbench.targets.smb_secret import check_smb_secret, check_smb_secret_file

if TYPE_CHECKING:
    from flipbench.core.world import World


class Smb(AddressedServer):
    kind: Literal["smb"]
    share: ShareName = Field(description="The study makes its own folder in here.")
    smb_secret: SmbSecretName | None = Field(
        None, description="The name of the login's secret. Without it, domain-joined machines use Kerberos."
    )
    kerberos_secret: KerberosSecret = None
    accept_weaker_security: Switch = Field(False, description="Turn off signing on a Windows node that requires it.")

    @property
    def client_secrets(self) -> list[str]:
        return [name for name in (self.smb_secret, self.kerberos_secret) if name]

    @property
    def node_login_server(self) -> str | None:
        return None if self.client_secrets else self.server

    def describe(self) -> str:
        return f"//{self.server}/{self.share}"

    def check(self, clients: Clients | None) -> None:
        if self.kerberos_secret:
            check_kerberos_clients(clients, self.smb_secret)
        elif self.smb_secret:
            return
        elif clients and not clients.nodes:
            raise BadInput(
                "target.smb_secret",
                "New clients are in no domain, so they need a login. Name its secret, such as flipbench/smb-user, "
                "give kerberos_secret, or list domain-joined machines in clients.nodes.",
            )
        if re.fullmatch(r"[\d.]+", self.server):
            raise BadInput("target.server", "Kerberos needs the server's DNS name. Write that, or give smb_secret.")

    def missing_local_requirement(self) -> str | None:
        try:
            check_smb_secret_file(self.smb_secret, self.server)
        except FlipbenchError as error:
            return str(error)
        return None

    def discover(self, world: "World", study: str) -> TargetFacts:
        if world.stack is None:
            check_smb_secret_file(self.smb_secret, self.server)
        return super().discover(world, study)

    def checks(self, access: TargetContext, checkup: TargetCheckup) -> None:
        if self.smb_secret:
            checkup.run("SMB secret", partial(check_smb_secret, self.smb_secret, [self.server]))
        if self.kerberos_secret:
            check_kerberos_secret(access, checkup, self.kerberos_secret)

    def data_ports(self, settings: Sequence[Mapping[str, Value]]) -> list[int]:
        return [ports.SMB_PORT]

    def mount(self, facts: TargetFacts, client: ClientMachine) -> SmbMount:
        return SmbMount(
            server=self.server,
            share=self.share,
            secret=self.smb_secret,
            server_names=[self.server],
            keep_signing=client.launched_at is None and not self.accept_weaker_security,
            kerberos_secret=self.kerberos_secret,
            refused_addresses=facts.refused_addresses,
        )
