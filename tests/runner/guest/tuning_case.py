"""Inside the guest: the client settings that live in sysfs and in NFS's options, and a divided instance store."""

from pathlib import Path

from flipbench_runner import mounts
from flipbench_runner.mounts import instance_store, volumes

MODEL = "QEMU NVMe Ctrl"
NFS_FLIPS = [
    {"nfs.read_ahead": 2**20, "nfs.actimeo": 0, "nfs.cto": False},
    {"nfs.read_ahead": 0, "nfs.actimeo": 60, "nfs.cto": True},
    {},
]


def share(number, filesystem):
    disks = {"model": MODEL, "count": 2, "share": number, "shares": 2}
    return {
        "kind": "disk",
        "volume_ids": [f"store-{number}"],
        "filesystem": filesystem,
        "raid": 0,
        "instance_store": disks,
    }


def observe(workspace, export):
    def look(mount, settings):
        connection = mounts.connect(mount, settings, workspace)
        kept = (connection.root / "kept").exists()
        (connection.root / "kept").touch()
        return {"settings": settings, "live": connection.describe(), "kept": kept}

    seen = {"nfs": [look(export | {"read_ahead_bytes": 15 * 2**20}, settings) for settings in NFS_FLIPS]}
    # Every disk here has the one model, so two that no other case uses stand for the instance store.
    seen["of_the_model"] = len(instance_store._disks(MODEL))
    spare = [volumes.device_of(f"store{number}") for number in (1, 2)]
    instance_store._disks = lambda model: spare
    flips = [(share(0, "ext4"), {"disk.scheduler": "kyber"}), (share(1, "xfs"), {}), (share(0, "ext4"), {})]
    seen["disks"] = [look(mount, settings) for mount, settings in flips]
    seen["sectors"] = [
        int(path.read_text()) for disk in spare for path in Path("/sys/block", disk.name).glob("nvme*/size")
    ]
    return seen
