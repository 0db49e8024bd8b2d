"""What a mount is like, for the record: its options, its device, its scheduler and its read-ahead."""

from __future__ import annotations

from collections import Counter
from pathlib import Path

from flipbench_runner import Json
from flipbench_runner.mounts import devices, mount_table, nfs
from flipbench_runner.mounts.mount_table import Mounted

# These say who and where, not how: they would name people and hosts, or differ with every new client.
_PASSING_OPTIONS = frozenset(
    {
        *("addr", "clientaddr", "mountaddr", "srcaddr", "port", "mountport", "unc", "prefixpath"),
        *("user", "username", "domain", "cruid", "name", "secret", "fsid", "mon_addr", "subvol"),
        *("lowerdir", "lowerdir+", "upperdir", "workdir", "fd", "pgrp", "pipe_ino"),
    }
)


def facts(root: Path) -> Json:
    """Returns what the kernel shows of the mount that holds `root`. What it does not show is left out."""
    entry = mount_table.holding(root)
    if entry is None:
        return {}
    found: Json = {"mount_options": _options(entry)}
    read_ahead_kib = devices.attribute(read_ahead_file(entry))
    if read_ahead_kib.isdigit():
        found["read_ahead_bytes"] = int(read_ahead_kib) * 1024
        if entry.filesystem in nfs.FILESYSTEMS:
            found["nfs.read_ahead"] = found["read_ahead_bytes"]
    if device := devices.device_of(entry):
        found["device"] = _models(device)
        schedulers = {str(devices.scheduler_of(scheduled)) for scheduled in devices.scheduled_devices(device)}
        if schedulers:
            found["disk.scheduler"] = " and ".join(sorted(schedulers))
    return found


def read_ahead_file(entry: Mounted) -> Path:
    """Returns where a mount's read-ahead is kept: with its disk, or with a network mount's own device number."""
    if device := devices.device_of(entry):
        return device / "queue/read_ahead_kb"
    return devices.SYS / "class/bdi" / devices.device_number(entry.point) / "read_ahead_kb"


def _options(entry: Mounted) -> str:
    kept = {name: value for name, value in entry.options.items() if name not in _PASSING_OPTIONS}
    return ",".join(f"{name}={value}" if value else name for name, value in kept.items())


def _models(device: Path) -> str:
    """Names disks by their model where they have one, since NVMe disks are numbered anew at each boot."""
    models = Counter(devices.attribute(disk / "device/model") or disk.name for disk in devices.disks_of(device))
    listed = ", ".join(f"{count} × {model}" if count > 1 else model for model, count in sorted(models.items()))
    level = devices.attribute(device / "md/level")
    return f"{level} of {listed}" if level else listed
