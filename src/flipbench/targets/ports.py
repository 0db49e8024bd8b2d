"""The TCP ports that clients of a file server connect to."""

from collections.abc import Mapping, Sequence

from flipbench.core.models import Value

SMB_PORT = 445
ISCSI_PORT = 3260
NVME_PORT = 4420
_NFS_PORT = 2049
_PORT_MAPPER = 111


def nfs_ports(settings: Sequence[Mapping[str, Value]], *mount_service: int) -> list[int]:
    """Returns the ports for these arms. NFS 3 also needs the port mapper, and the mount service if it is known."""
    if any(arm.get("nfs.version") == "3" for arm in settings):
        return [_PORT_MAPPER, *mount_service, _NFS_PORT]
    return [_NFS_PORT]
