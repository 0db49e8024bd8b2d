"""The disks that come with an instance: found by their model, and divided where several targets use them."""

from __future__ import annotations

import time
from pathlib import Path

from flipbench_runner import Json, RunnerError
from flipbench_runner.mounts import devices, programs, volumes
from flipbench_runner.mounts.connection import Workspace

_APPEAR_SECONDS = 30
_MIB = 2**20


def members(wanted: Json, workspace: Workspace) -> list[Path]:
    """Returns this target's part of every such disk. Nothing is written unless all of them were blank."""
    disks = _disks(wanted["model"])
    if len(disks) != wanted["count"]:
        raise RunnerError(
            f"This client shows {len(disks)} disks of the model '{wanted['model']}', and should have "
            f"{wanted['count']}. Check that clients.image has the NVMe driver."
        )
    if wanted["shares"] == 1:
        return disks
    claimed, divided = workspace.work / "instance-store-claimed", workspace.work / "instance-store-divided"
    if not claimed.exists():
        volumes.require_blank([disk.name for disk in disks], disks)
        claimed.touch()
    if not divided.exists():
        for disk in disks:
            _divide(disk, wanted["shares"])
        divided.touch()
    return [_partition(disk, wanted["share"] + 1) for disk in disks]


def _disks(model: str) -> list[Path]:
    # With NVMe multipath, each path to a disk is listed too, but has no device.
    named = (disk for disk in (devices.SYS / "block").iterdir() if devices.attribute(disk / "device/model") == model)
    return sorted(device for disk in named if (device := Path("/dev", disk.name)).exists())


def _divide(disk: Path, shares: int) -> None:
    """Makes equal partitions, with a MiB left at each end for the table."""
    share_mib = (volumes.size_bytes(disk) // _MIB - 2) // shares
    table = ["label: gpt", *(f"size={share_mib}MiB" for _ in range(shares))]
    try:
        programs.run("sfdisk", "--quiet", str(disk), stdin="\n".join(table) + "\n")
    except programs.ProgramFailed as error:
        raise RunnerError(f"Could not divide {disk} ({error}). Check that nothing on the client uses it.") from None


def _partition(disk: Path, number: int) -> Path:
    partition, until = Path(f"{disk}p{number}"), time.monotonic() + _APPEAR_SECONDS
    while not partition.exists():
        if time.monotonic() > until:
            raise RunnerError(f"{partition} did not appear. Look in the client's kernel log for why.")
        time.sleep(0.2)
    return partition
