"""A folder that is already there: on this machine, or on every client."""

import os
import re
from pathlib import PureWindowsPath
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from flipbench.core import units
from flipbench.core.errors import BadInput
from flipbench.core.formats.inventory import ClientMachine, TargetFacts
from flipbench.core.formats.tasks import DirectoryMount
from flipbench.core.study.clients import Clients
from flipbench.targets.unmodelled import UnmodelledTarget

if TYPE_CHECKING:
    from flipbench.core.world import World


class Directory(UnmodelledTarget):
    kind: Literal["directory"]
    path: str = Field(pattern=r"^[^\x00-\x1f]+$", description="The study makes its own folder in here.")

    @property
    def runs_locally(self) -> bool:
        return True

    @property
    def local_path(self) -> str:
        return self.path

    @property
    def node_login_server(self) -> str | None:
        # Any drive that is not a letter may lead to a server, as `\\?\UNC\server\share` does.
        drive = PureWindowsPath(self.path).drive.removeprefix("\\\\?\\")
        if not drive or re.fullmatch("[A-Za-z]:", drive):
            return None
        return drive.removeprefix("UNC\\").lstrip("\\").partition("\\")[0].lower()

    def describe(self) -> str:
        return self.path

    def local_device(self) -> int | None:
        try:
            return os.stat(self.path).st_dev
        except (OSError, ValueError):
            return None

    def check(self, clients: Clients | None) -> None:
        if clients is None:
            return
        windows = clients.os == "windows"
        if not (PureWindowsPath(self.path).is_absolute() if windows else self.path.startswith("/")):
            example = r"D:\data or \\server\share" if windows else "/mnt/data"
            message = f"{units.shown(self.path)} is not a whole path on {clients.os.title()}. Write it like {example}."
            raise BadInput("target.path", message)

    def discover(self, world: "World", study: str) -> TargetFacts:
        # On AWS the folder belongs to the clients, which are new or leased themselves.
        leases = [] if world.stack else [f"directory:{os.path.realpath(self.path)}"]
        return TargetFacts(leases=leases, path=self.path)

    def mount(self, facts: TargetFacts, client: ClientMachine) -> DirectoryMount:
        return DirectoryMount(path=self.path)
