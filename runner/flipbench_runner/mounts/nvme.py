"""NVMe/TCP controllers under the study's own host name.

They are asked of the kernel directly, as `nvme connect` does. Installing nvme-cli would bring a service that adds
controllers unasked.
"""

from __future__ import annotations

import re
import uuid
from pathlib import Path

from flipbench_runner import Json, RunnerError
from flipbench_runner.mounts import programs
from flipbench_runner.mounts.paths import DISKS, DiskPath, attribute, load_modules, require_id, wait_until

_PORT = 4420
_FABRICS = Path("/dev/nvme-fabrics")
_CONTROLLERS = Path("/sys/class/nvme")
_MULTIPATH = Path("/sys/module/nvme_core/parameters/multipath")


def attach(mount: Json, settings: Json) -> Path:
    """Connects, and returns the sysfs folder of the disk to use."""
    if not load_modules("nvme_tcp"):
        raise RunnerError("This client's kernel has no nvme_tcp module. Use an image that has it.")
    # Without multipath, a second controller would show the same namespace as a second disk.
    portals = mount["portals"] if attribute(_MULTIPATH) == "Y" else mount["portals"][:1]
    for portal in portals:
        _connect(mount, portal, settings.get("nvme.queues"))

    def ready() -> bool:
        found = paths(mount)
        return len(found) >= len(portals) and all(Path("/dev", _disk(path).name).exists() for path in found)

    if not wait_until(ready):
        raise RunnerError(
            f"Only {len(paths(mount))} of {len(portals)} NVMe controllers of {mount['target']} showed a namespace. "
            "Check that the namespace is online and mapped."
        )
    found = paths(mount)
    for path in found:
        require_id(path.disk, mount["device_id"])
    return _disk(found[0])


def detach(mount: Json) -> None:
    """Deletes the study's controllers. Raises ProgramFailed if one stays."""
    for controller in _controllers(mount):
        (controller / "delete_controller").write_text("1")
    if not wait_until(lambda: not _controllers(mount), 30):
        raise programs.ProgramFailed("a controller is still connected")


def detach_command(mount: Json) -> str:
    """Returns what to type in order to do as `detach` does."""
    return f"nvme disconnect -n {mount['target']}"


def paths(mount: Json) -> list[DiskPath]:
    """Returns a path for each namespace of each of the study's controllers that is live."""
    found = []
    for controller in _controllers(mount):
        if attribute(controller / "state") != "live":
            continue
        address = attribute(controller / "address").partition(",")[0].removeprefix("traddr=")
        for disk in sorted(controller.glob("nvme*n*")):
            found.append(DiskPath(address, disk, optimized=attribute(disk / "ana_state") in ("", "optimized")))
    return found


def facts(mount: Json, live: list[DiskPath]) -> Json:
    """Returns the I/O queues of each controller. If the controllers differ in that, it is the fewest."""
    # The kernel counts the admin queue too.
    counts = [int((path.disk.parent / "queue_count").read_text()) - 1 for path in live]
    return {"nvme.queues": min(counts, default=0)}


def _connect(mount: Json, portal: str, queues: int | None) -> None:
    options = {
        "transport": "tcp",
        "traddr": portal,
        "trsvcid": _PORT,
        "nqn": mount["target"],
        "hostnqn": mount["initiator"],
        # Newer kernels refuse one host id under two names.
        "hostid": uuid.uuid5(uuid.NAMESPACE_URL, mount["initiator"]),
    }
    if queues:
        options["nr_io_queues"] = queues
    try:
        with open(_FABRICS, "r+b", buffering=0) as fabrics:
            fabrics.write(",".join(f"{name}={value}" for name, value in options.items()).encode())
    except OSError as error:
        raise RunnerError(
            f"Could not connect to {mount['target']} at {portal} ({error.strerror}). "
            f"Check that port {_PORT} is open to the client, and that the subsystem lists {mount['initiator']}."
        ) from None


def _controllers(mount: Json) -> list[Path]:
    return [path for path in sorted(_CONTROLLERS.glob("*")) if attribute(path / "hostnqn") == mount["initiator"]]


def _disk(path: DiskPath) -> Path:
    """Returns the disk that a path belongs to.

    With multipath, the path nvme1c2n1 is hidden beneath the disk nvme1n1.
    """
    return DISKS / re.sub(r"c\d+", "", path.disk.name)
