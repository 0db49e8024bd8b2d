"""An export of any NFS server."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from flipbench.core import units
from flipbench.core.errors import BadInput
from flipbench.core.formats.inventory import ClientMachine, TargetFacts
from flipbench.core.formats.tasks import NfsMount
from flipbench.core.models import Value
from flipbench.core.study.clients import Clients
from flipbench.targets import ports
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

    def describe(self) -> str:
        return f"{self.server}:{self.export}"

    def check(self, clients: Clients | None) -> None:
        if clients and clients.os == "windows":
            raise BadInput(
                "clients.os", "flipbench does not mount NFS from Windows. Use Linux clients, or a target of kind smb."
            )

    def data_ports(self, settings: Sequence[Mapping[str, Value]]) -> list[int]:
        return ports.nfs_ports(settings)

    def mount(self, facts: TargetFacts, client: ClientMachine) -> NfsMount:
        return NfsMount(server=self.server, export=self.export)
