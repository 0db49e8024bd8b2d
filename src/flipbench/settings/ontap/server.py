"""Settings of the NFS server and of the nodes."""

from collections.abc import Mapping

from flipbench.core import units
from flipbench.core.errors import FlipbenchError
from flipbench.core.formats.inventory import OntapFacts
from flipbench.core.models import Value, text_of
from flipbench.core.plugins.setting import BlockEvidence
from flipbench.core.plugins.target import Target, TargetContext
from flipbench.core.study.clients import Clients
from flipbench.settings.ontap.field import FieldSetting
from flipbench.targets.ontap.connections import Reach
from flipbench.targets.ontap.fsx_new import NewFsxOntap
from flipbench.targets.ontap.nvme_cache import EXTERNAL_CACHE
from flipbench.targets.ontap.rest import connect, facts_of

_TRANSFER_SIZES = [8 * units.KIB << doublings for doublings in range(8)]


class _NfsServiceSetting(FieldSetting):
    """A field of the SVM's NFS service, which a client learns as it mounts."""

    reach: Reach = "nfs"
    protocol = "nfs"
    needs_reconnect = True
    # The option of `vserver nfs modify` that changes it by hand.
    option: str

    def path(self, facts: OntapFacts) -> str:
        return f"/protocols/nfs/services/{facts.svm_uuid}"

    def needs_own_connection(self, value: Value | None, shared: Mapping[str, object]) -> bool:
        return True

    def command(self, facts: OntapFacts, value: Value) -> str:
        word = text_of(value)
        word = {"true": "enabled", "false": "disabled"}.get(word, word)
        return f"set advanced; vserver nfs modify -vserver {facts.svm_name} {self.option} {word}"


class NfsTransferSize(_NfsServiceSetting):
    name = "ontap.nfs_transfer_size"
    description = "The largest NFS read or write that the SVM offers."
    field = "transport.tcp_max_transfer_size"
    since = "9.11"
    option = "-tcp-max-xfer-size"

    def parse(self, value: Value) -> int:
        if (size_bytes := units.parse_size(value)) not in _TRANSFER_SIZES:
            sizes = ", ".join(map(units.fio_size, _TRANSFER_SIZES))
            raise ValueError(f"{units.shown(value)} will not do, since clients round it down. Use one of: {sizes}.")
        return size_bytes

    def shown(self, access: TargetContext, value: Value, block: BlockEvidence) -> tuple[bool, str]:
        """Returns whether every mount's rsize and wsize match the value, and the evidence in words.

        A mount takes the smaller of what it asks for and what is offered. Some kernels round down to a power of two.
        """
        for client in block.clients:
            report = block.reports[client.id]
            for name in ("nfs.rsize", "nfs.wsize"):
                size_bytes = min(int(value), int(block.settings.get(name, value)))
                for found in (report.before.get(name), report.after.get(name)):
                    if found not in (size_bytes, 1 << (size_bytes.bit_length() - 1)):
                        return False, f"but the mount on {client.id} has {name} {found}"
        return True, "every client's mount has rsize and wsize to match"


class ParallelNfs(_NfsServiceSetting):
    name = "ontap.pnfs"
    description = "Let NFS 4.1 clients go straight to the node that holds a file."
    field = "protocol.v41_features.pnfs_enabled"
    since = "9.10"
    option = "-v4.1-pnfs"

    def shown(self, access: TargetContext, value: Value, block: BlockEvidence) -> tuple[bool, str]:
        """Returns whether every mount's use of pNFS matches the value, and the evidence in words.

        A client that uses pNFS asks for a layout before it reads or writes a file.
        """
        for client in block.clients:
            layouts = block.reports[client.id].after.get("pnfs_layouts")
            if not isinstance(layouts, int):
                return False, f"but the mount on {client.id} did not show whether it used pNFS"
            if value and not layouts:
                return False, f"but the mount on {client.id} asked for no layout (pNFS needs nfs.version 4.1 or 4.2)"
            if layouts and not value:
                return False, f"but the mount on {client.id} asked for {layouts:,} layouts"
        return True, "every client's mount asked for layouts" if value else "no client's mount asked for a layout"


class SessionSlots(_NfsServiceSetting):
    name = "ontap.nfs_session_slots"
    description = "The most requests that an NFS 4.1 session may have under way, from 1 to 2000."
    field = "protocol.v4_session_slots"
    since = "9.13.1"
    option = "-v4.x-session-num-slots"

    def parse(self, value: Value) -> int:
        return units.parse_count(value, 1, 2000)

    def notice(self, target: Target) -> str:
        return (
            f"{self.name}: a session gets the lower of this and the client's own max_session_slots, which on Linux "
            "is 64. To go higher, use clients.image or clients.nodes that set it."
        )

    def shown(self, access: TargetContext, value: Value, block: BlockEvidence) -> tuple[bool, str]:
        for client in block.clients:
            version = block.reports[client.id].after.get("nfs.version")
            if version not in ("4.1", "4.2"):
                return False, f"but the mount on {client.id} has NFS {version}, and only 4.1 and 4.2 have sessions"
            if block.reports[client.id].before.get("shares_connection"):
                return False, f"but the mount on {client.id} joined the session of another mount (unmount that one)"
        return True, "every client has a new mount with sessions"


class NvmeCache(FieldSetting):
    name = "ontap.nvme_cache"
    description = "The NVMe read cache of every node."
    field = "is_enabled"
    reach: Reach = "server"

    def path(self, facts: OntapFacts) -> str:
        return EXTERNAL_CACHE

    def command(self, facts: OntapFacts, value: Value) -> str:
        return f"system node external-cache modify -node * -is-enabled {text_of(value)}"

    def check(self, target: Target, clients: Clients | None, value: Value) -> None:
        super().check(target, clients, value)
        if isinstance(target, NewFsxOntap) and target.throughput_capacity not in target.sizing.mbps_with_nvme_cache:
            raise ValueError(
                f"{target.sizing.describe()} has no NVMe read cache. Remove this, use a Multi-AZ target.deployment, "
                f"or raise target.throughput_capacity to {target.sizing.mbps_with_nvme_cache[0]}."
            )

    def notice(self, target: Target) -> str:
        return f"{self.name}: the cache may start cold after each flip. Give trial.ramp the time to fill it."

    def read(self, access: TargetContext) -> Value:
        nodes = connect(access).find(self.path(facts_of(access)), self.field)
        states = {node.get(self.field) is True for node in nodes}
        if not states:
            raise FlipbenchError(f"This file system has no NVMe read cache. Remove {self.name}.")
        return states.pop() if len(states) == 1 else "mixed"

    def guard(self, access: TargetContext, value: Value) -> None:
        if self.read(access) == "mixed":
            raise FlipbenchError(
                "The NVMe read cache is on for some nodes only, which could not be put back. Give all one value first."
            )
        super().guard(access, value)

    def apply(self, access: TargetContext, value: Value) -> float:
        connect(access).change("PATCH", self.path(facts_of(access)), {self.field: value}, where={"node": "*"})
        return 0
