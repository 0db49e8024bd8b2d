"""An export of any NFS server."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from flipbench.core import units
from flipbench.core.errors import BadInput
from flipbench.core.formats.inventory import ClientMachine, TargetFacts
from flipbench.core.formats.tasks import NfsMount
from flipbench.core.models import Value
from flipbench.core.plugins.checks import TargetCheckup
from flipbench.core.plugins.target import TargetContext
from flipbench.core.study.clients import Clients
from flipbench.targets import ports
from flipbench.targets.kerberos_secret import KerberosSecret, check_kerberos_clients, check_kerberos_secret
from flipbench.targets.server import AddressedServer


def _check_export(path: str) -> str:
    if not path.startswith("/") or not path.isprintable() or len(path) > 1024:
        raise ValueError(f"{units.shown(path)} is not an export's path. Write it like /volume1, without the server.")
    return path


class Nfs(AddressedServer):
    kind: Literal["nfs"]
    export: Annotated[str, AfterValidator(_check_export)] = Field(
        description="The path to mount. The study makes its own folder in here, as root."
    )
    kerberos_secret: KerberosSecret = None

    @property
    def client_secrets(self) -> list[str]:
        return [self.kerberos_secret] if self.kerberos_secret else []

    @property
    def nfs_export(self) -> str:
        return posixpath.normpath(f"/{self.export.lstrip('/')}")

    def describe(self) -> str:
        return f"{self.server}:{self.export}"

    def check(self, clients: Clients | None) -> None:
        if clients and clients.os == "windows":
            raise BadInput(
                "clients.os", "flipbench does not mount NFS from Windows. Use Linux clients, or a target of kind smb."
            )
        if self.kerberos_secret:
            check_kerberos_clients(clients)
            if re.fullmatch(r"[\d.]+", self.server):
                raise BadInput("target.server", "Kerberos needs the server's DNS name. Write the one in its SPN.")

    def checks(self, access: TargetContext, checkup: TargetCheckup) -> None:
        if self.kerberos_secret:
            check_kerberos_secret(access, checkup, self.kerberos_secret)

    def data_ports(self, settings: Sequence[Mapping[str, Value]]) -> list[int]:
        return ports.nfs_ports(settings)

    def mount(self, facts: TargetFacts, client: ClientMachine) -> NfsMount:
        return NfsMount(
            server=self.server,
            export=self.export,
            kerberos_secret=self.kerberos_secret,
            refused_addresses=facts.refused_addresses,
        )
