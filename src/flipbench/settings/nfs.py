"""`nfs.*`: the Linux client's mount options, proved from /proc/mounts."""

from collections.abc import Mapping

from flipbench.core import units
from flipbench.core.formats.trials import Proof
from flipbench.core.models import Value
from flipbench.core.plugins.setting import BlockEvidence, Setting
from flipbench.core.plugins.target import Target
from flipbench.core.study.clients import Clients
from flipbench.settings.client import ClientSetting

_VERSIONS = ("3", "4.0", "4.1", "4.2")
_EFS_VERSIONS = ("4.0", "4.1")
_MAX_CONNECTIONS = 16
_MAX_ATTRIBUTE_SECONDS = 3600
_PAGE_BYTES = 4 * units.KIB
_TRANSFER_SIZES = [4 * units.KIB << doublings for doublings in range(9)]


class _NfsSetting(ClientSetting):
    def check(self, target: Target, clients: Clients | None, value: Value) -> None:
        super().check(target, clients, value)
        if clients and clients.os == "windows":
            raise ValueError("This is a Linux mount option, and Windows clients use only SMB. Set clients.os: linux.")


class Version(_NfsSetting):
    name = "nfs.version"
    description = "The NFS version: 3, 4.0, 4.1 or 4.2."
    remedy = "check that the server offers this version"

    def parse(self, value: Value) -> str:
        # A bare 4 is refused: mount takes it to mean the highest that the server has.
        word = units.normalize(value).removeprefix("v")
        return units.parse_word("3" if word == "3.0" else word, _VERSIONS)

    def check(self, target: Target, clients: Clients | None, value: Value) -> None:
        super().check(target, clients, value)
        if target.kind == "efs" and value not in _EFS_VERSIONS:
            raise ValueError(f"EFS does not speak NFS {value}. Use {' or '.join(_EFS_VERSIONS)}.")


class Nconnect(_NfsSetting):
    name = "nfs.nconnect"
    description = "How many TCP connections the mount uses, from 1 to 16."
    remedy = "the first mount of a server fixes nconnect, so unmount the node's other mounts of it"

    def parse(self, value: Value) -> int:
        return units.parse_count(value, 1, _MAX_CONNECTIONS)

    def check(self, target: Target, clients: Clients | None, value: Value) -> None:
        if target.kind == "efs":
            raise ValueError("EFS does not support nconnect. Remove it; for more connections, raise clients.count.")
        super().check(target, clients, value)

    def needs_own_connection(self, value: Value | None, shared: Mapping[str, object]) -> bool:
        return shared.get(self.name) != (value or 1)

    def disprove_left_out(self, block: BlockEvidence) -> Proof | None:
        for client, report in block.reports.items():
            found = report.before.get(self.name)
            if report.before.get("shares_connection") and self.needs_own_connection(None, report.before):
                evidence = f"the connection of {client} had {found} before the trials ({self.remedy})"
                return Proof(setting=self.name, wanted=1, proved=False, evidence=evidence)
        return None


class TransferSize(_NfsSetting):
    remedy = "the server lowers it to its own limit, so raise that or ask for less"

    def __init__(self, name: str, direction: str) -> None:
        self.name = name
        self.description = f"The largest {direction} that one request carries: a power of two from 4k to 1m."

    def parse(self, value: Value) -> int:
        # Kernels differ in how they round any other size.
        size = units.parse_size(value)
        if size not in _TRANSFER_SIZES:
            raise ValueError(f"{units.shown(value)} will not do. Write a power of two from 4k to 1m, such as 64k.")
        return size


class NfsReadAhead(_NfsSetting):
    name = "nfs.read_ahead"
    description = "How far the client reads ahead of buffered sequential reads: 0 to 1g, in steps of 4k."
    remedy = "look for a udev rule or a tuning service on the client"

    def parse(self, value: Value) -> int:
        size = units.parse_size(value)
        if size % _PAGE_BYTES or size > units.GIB:
            raise ValueError(f"{units.shown(value)} will not do. Write a multiple of 4k up to 1g, such as 128k or 15m.")
        return size

    def notice(self, target: Target) -> str:
        return f"{self.name} acts only on buffered reads, so its workloads need direct: 0."


class AttributeCache(_NfsSetting):
    name = "nfs.actimeo"
    description = "How long the client trusts a file's attributes, in whole seconds from 0 to 3600."
    remedy = "unmount the node's other mounts of that export"

    def parse(self, value: Value) -> int:
        seconds = units.parse_seconds(value)
        if seconds != int(seconds) or seconds > _MAX_ATTRIBUTE_SECONDS:
            raise ValueError(f"{units.shown(value)} will not do. Write whole seconds from 0 to 3600, such as 60s.")
        return int(seconds)


class CloseToOpen(_NfsSetting):
    name = "nfs.cto"
    description = "Whether the client asks the server about a file each time that it is opened."
    remedy = "unmount the node's other mounts of that export"

    def parse(self, value: Value) -> bool:
        return units.parse_switch(value)


class Security(_NfsSetting):
    name = "nfs.sec"
    description = "The security flavour: sys, or Kerberos for the login (krb5), to sign (krb5i) or to encrypt (krb5p)."
    remedy = "check that the export allows this flavour"

    def parse(self, value: Value) -> str:
        return units.parse_word(value, ("sys", "krb5", "krb5i", "krb5p"))

    def check(self, target: Target, clients: Clients | None, value: Value) -> None:
        super().check(target, clients, value)
        if value == "sys":
            return
        if "kerberos_secret" not in type(target).model_fields:
            raise ValueError(f"A target of kind {target.kind} has no Kerberos. Remove this, or move it to another arm.")
        if clients and not clients.nodes and not target.client_secrets:
            raise ValueError(
                "New clients are in no domain, so they need a login. Add target.kerberos_secret, "
                "or list domain-joined machines in clients.nodes."
            )


SETTINGS: list[Setting] = [
    Version(),
    Nconnect(),
    TransferSize("nfs.rsize", "read"),
    TransferSize("nfs.wsize", "write"),
    NfsReadAhead(),
    AttributeCache(),
    CloseToOpen(),
    Security(),
]
