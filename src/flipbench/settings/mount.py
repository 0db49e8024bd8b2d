"""`mount.options`: further options of a Linux client's mount, from an allow-list, proved from the mount table."""

from collections.abc import Mapping

from pydantic import JsonValue

from flipbench.core import units
from flipbench.core.models import Value
from flipbench.core.plugins.setting import Setting
from flipbench.core.plugins.target import Target
from flipbench.core.study.clients import Clients
from flipbench.settings.client import ClientSetting
from flipbench.settings.mount_options import BY_FILESYSTEM, SPELLINGS, MountOption

_NONE = "defaults"
# These act as an NFS connection is made. The table lists them even for a mount that joined another's connection.
_OF_THE_CONNECTION = frozenset({"resvport", "noresvport"})
# By file system, the options that a setting of their own stands for.
_OWN_SETTINGS = {
    "nfs": {
        **{name: f"nfs.{name}" for name in ("nconnect", "rsize", "wsize", "actimeo", "cto", "sec")},
        "vers": "nfs.version",
        "nfsvers": "nfs.version",
        "nocto": "nfs.cto",
    },
    "cifs": {
        "sign": "smb.signing",
        "seal": "smb.encryption",
        "multichannel": "smb.multichannel",
        "max_channels": "smb.connections",
    },
}


class FurtherOptions(ClientSetting):
    name = "mount.options"
    description = "Further options of the study's own mount, with commas between them; or `defaults` for none."
    remedy = "check that the kernel and the server allow each option, and that none undoes another"

    def parse(self, value: Value) -> str:
        words = {word.strip() for word in units.normalize(value).split(",")} - {_NONE}
        if not isinstance(value, str) or "" in words:
            raise ValueError(f'{units.shown(value)} will not do. Write options like "noatime,sync", or {_NONE}.')
        return ",".join(sorted({_spelt(SPELLINGS.get(word, word)) for word in words})) or _NONE

    def applies_to(self, target: Target) -> bool:
        return target.mounted_filesystem in BY_FILESYSTEM

    def check(self, target: Target, clients: Clients | None, value: Value) -> None:
        if clients and clients.os == "windows":
            raise ValueError("Windows has no mount options. Remove this, or set clients.os: linux.")
        if target.local_path is not None:
            raise ValueError(
                f"This is set while mounting, and {target.local_path} is mounted already. "
                "Give a target that flipbench mounts, or use a hook that remounts it."
            )
        filesystem = target.mounted_filesystem
        if filesystem is None or not self.applies_to(target):
            raise ValueError(f"No further options are allowed for {target.describe()}. Remove this.")
        chosen: dict[MountOption, str] = {}
        for word in _words(value):
            option = _option(filesystem, word)
            if option is None:
                raise ValueError(_refusal(filesystem, word))
            option.parse(word)
            if chosen.setdefault(option, word) != word:
                raise ValueError(f"{chosen[option]} and {word} rule each other out. Give each to an arm of its own.")

    def effect_on_storage(self, value: Value) -> str | None:
        shaping = [word for word in _words(value) if any(option.shapes_files for option in _options_named(word))]
        return ",".join(shaping) or None

    def needs_own_connection(self, value: Value | None, shared: Mapping[str, object]) -> bool:
        return not _OF_THE_CONNECTION.isdisjoint(_words(value or _NONE))

    def live_value(self, connection: dict[str, JsonValue], wanted: Value) -> str | None:
        listed, filesystem = connection.get("mount_options"), str(connection.get("filesystem")).replace("nfs4", "nfs")
        if not isinstance(listed, str):
            return None
        if connection.get("shares_connection") and self.needs_own_connection(wanted, connection):
            return "the source port of another mount of the server"
        table = {name: value for name, _, value in (word.partition("=") for word in listed.split(","))}
        options = {word: _option(filesystem, word) for word in _words(wanted)}
        return ",".join((option and option.live(table)) or f"no {word}" for word, option in options.items()) or _NONE


def _words(value: Value) -> list[str]:
    return [] if value == _NONE else str(value).split(",")


def _option(filesystem: str, word: str) -> MountOption | None:
    name = word.partition("=")[0]
    return next((option for option in BY_FILESYSTEM.get(filesystem, []) if name in option.names), None)


def _options_named(word: str) -> list[MountOption]:
    return [option for filesystem in BY_FILESYSTEM if (option := _option(filesystem, word))]


def _spelt(word: str) -> str:
    """Returns an option in its one spelling. What no file system takes is left for `check`, which knows the target."""
    for option in _options_named(word):
        try:
            return option.parse(word)
        except ValueError:
            continue
    return word


def _refusal(filesystem: str, word: str) -> str:
    # Only the name is shown: the value may be a password that was put there by mistake.
    name = word.partition("=")[0]
    if setting := _OWN_SETTINGS.get(filesystem, {}).get(name):
        return f"{name} has a setting of its own. Use {setting}."
    allowed = dict.fromkeys(name for option in BY_FILESYSTEM[filesystem] for name in option.names)
    return f"{units.shown(name)} is not among the options allowed for {filesystem}. Use: {', '.join(allowed)}."


SETTINGS: list[Setting] = [FurtherOptions()]
