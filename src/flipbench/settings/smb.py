"""`smb.*`: what the client asks of its SMB connection, proved from the connection itself."""

from flipbench.core import units
from flipbench.core.models import Value
from flipbench.core.plugins.setting import Setting
from flipbench.settings.client import ClientSetting

_MAX_CONNECTIONS = 16
_OFFERS_CHANNELS = "check that the server has multichannel on, and allows that many connections"


class Switch(ClientSetting):
    def __init__(self, name: str, description: str, remedy: str) -> None:
        self.name, self.description, self.remedy = name, description, remedy

    def parse(self, value: Value) -> bool:
        return units.parse_switch(value)


class Connections(ClientSetting):
    name = "smb.connections"
    description = "How many TCP connections the session uses, from 1 to 16. More than one needs multichannel."
    remedy = _OFFERS_CHANNELS

    def parse(self, value: Value) -> int:
        return units.parse_count(value, 1, _MAX_CONNECTIONS)

    def needs(self, value: Value) -> dict[str, Value]:
        return {} if value == 1 else {"smb.multichannel": True}


SETTINGS: list[Setting] = [
    Switch("smb.signing", "Whether the client requires signing.", "check whether the server requires signing"),
    Switch(
        "smb.encryption",
        "Whether the client requires encryption.",
        "check whether the server or the share requires encryption",
    ),
    Switch("smb.multichannel", "Whether the client opens several connections for its session.", _OFFERS_CHANNELS),
    Connections(),
]
