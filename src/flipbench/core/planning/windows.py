"""Refuses options that fio for Windows rejects or fakes, and warns of clients too small for multichannel."""

import re

from flipbench.core.errors import BadInput
from flipbench.core.models import Options
from flipbench.core.planning.arms import ResolvedArm

# Two more exist, and mislead: vsync reports I/O that it never does, and psync does all of its I/O at offset 0.
_BUFFERED_ENGINES = ("sync", "mmap")
# Two vCPUs are one core, but for AMD's families from the seventh on, which have no second thread.
_ONE_CORE = re.compile(r"(?![a-z]+([7-9]|\d\d)a[\w-]*\.large)[\w-]+\.(nano|micro|small|medium|large)")


def check_windows_job(job: Options) -> None:
    """Raises BadInput, at the option's name, if fio for Windows would not run the job as it is written."""
    engine = job["ioengine"]
    if engine != "windowsaio" and (job["direct"] or engine not in _BUFFERED_ENGINES):
        raise BadInput("ioengine", f"Windows cannot do this with {engine}. Remove ioengine, to use windowsaio.")
    if job.get("sync") == "dsync":
        raise BadInput("sync", "Windows has no dsync. Use sync: 1, which writes through.")
    if engine != "windowsaio" and job.get("sync") in (1, "sync"):
        raise BadInput("sync", f"Windows cannot write through with {engine}. Remove ioengine, to use windowsaio.")
    if job.get("fallocate") in ("posix", "keep"):
        raise BadInput("fallocate", f"fio for Windows has no fallocate: {job['fallocate']}. Remove it.")


def multichannel_notices(arms: list[ResolvedArm]) -> list[str]:
    """Returns a notice for each type of Windows client that is asked for multichannel and has one core."""
    types = {
        arm.clients.instance_type
        for arm in arms
        if arm.clients and arm.clients.os == "windows" and not arm.clients.nodes and _asks_for_channels(arm)
    }
    return [
        f"A Windows {name} has one core and so one network queue, on which SMB probably opens no second channel. "
        "For multichannel, set clients.instance_type to an xlarge or larger."
        for name in sorted(types)
        if _ONE_CORE.fullmatch(name)
    ]


def _asks_for_channels(arm: ResolvedArm) -> bool:
    settings = arm.settings
    if settings.get("smb.connections") == 1:
        return False
    return any(settings.get(name) for name in ("smb.multichannel", "smb.connections", "ontap.smb_multichannel"))
