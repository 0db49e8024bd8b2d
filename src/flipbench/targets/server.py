"""A file server that is known only by its address, so nothing about it is looked up or changed."""

import re
from typing import TYPE_CHECKING, Annotated

from pydantic import BeforeValidator, Field

from flipbench.core import units
from flipbench.core.formats.inventory import TargetFacts
from flipbench.targets.unmodelled import UnmodelledTarget

if TYPE_CHECKING:
    from flipbench.core.world import World

_LABEL = r"[a-z0-9]([a-z0-9_-]{0,61}[a-z0-9])?"


def _parse_host(value: object) -> str:
    host = units.normalize(value).removesuffix(".")
    if not isinstance(value, str) or len(host) > 253 or not re.fullmatch(rf"{_LABEL}(\.{_LABEL})*", host):
        raise ValueError(
            f"{units.shown(value)} is not a host name or an IPv4 address. Write it without a path or port."
        )
    return host


class AddressedServer(UnmodelledTarget):
    server: Annotated[str, BeforeValidator(_parse_host)] = Field(description="A host name or an IPv4 address.")

    @property
    def network_protocol(self) -> str:
        return self.kind

    def discover(self, world: "World", study: str) -> TargetFacts:
        # Two studies on one server would slow each other, whatever their exports or protocols.
        return TargetFacts(leases=[f"server:{self.server}"], address=self.server)
