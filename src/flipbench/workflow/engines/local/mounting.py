"""Whether this machine can mount a study's targets, for `clients: local`."""

import os
import re
import shutil
import sys
from pathlib import Path

from flipbench.core.errors import BadInput
from flipbench.core.planning.plan import Arm, Plan
from flipbench.core.plugins.target import Target
from flipbench_runner.mounts import neighbours, nfs

_STATUS = Path("/proc/self/status")
_CAP_SYS_ADMIN = 1 << 21
# Where mount and the kernel find their helpers, whatever PATH is.
_SYSTEM_FOLDERS = ("/sbin", "/usr/sbin")
# Each program, with its package on Debian and on Red Hat.
_PACKAGES = {
    "mount.nfs": ("nfs-common", "nfs-utils"),
    "mount.cifs": ("cifs-utils", "cifs-utils"),
    "request-key": ("keyutils", "keyutils"),
}


def check_mounting(plan: Plan) -> None:
    """Raises BadInput unless this machine may mount the plan's servers, and can do so as each arm asks."""
    targets = [target for target in plan.rig.targets if target.server_to_mount]
    if not targets:
        return
    if sys.platform != "linux":
        message = "`local` mounts only on Linux. Mount the target yourself, and measure it with kind: directory."
        raise BadInput("clients", message)
    if not may_mount():
        raise BadInput(
            "clients",
            f"Mounting {targets[0].describe()} needs root, and in a container CAP_SYS_ADMIN. Run flipbench with sudo; "
            "or mount the target yourself, and measure it with kind: directory.",
        )
    for target in targets:
        _check_programs(target)
    for arm in plan.arms:
        _check_own_connection(plan, arm)


def may_mount() -> bool:
    effective = re.search(r"^CapEff:\s*(\w+)", _STATUS.read_text(), re.MULTILINE)
    return os.geteuid() == 0 and bool(effective and int(effective[1], 16) & _CAP_SYS_ADMIN)


def _check_programs(target: Target) -> None:
    programs = [f"mount.{target.mounted_filesystem}"]
    if target.network_protocol == "smb" and not target.client_secrets:
        programs.append("request-key")
    path = os.pathsep.join([os.environ.get("PATH", ""), *_SYSTEM_FOLDERS])
    for program in programs:
        if not shutil.which(program, path=path):
            debian, red_hat = _PACKAGES[program]
            command = f"dnf install {red_hat}" if shutil.which("dnf") else f"apt-get install {debian}"
            otherwise = " To log in with a password, give target.smb_secret." if program == "request-key" else ""
            message = f"This machine lacks {program}, and flipbench installs nothing. Run: {command}.{otherwise}"
            raise BadInput("clients", message)


def _check_own_connection(plan: Plan, arm: Arm) -> None:
    """Refuses an arm whose NFS mount would join the connection of another, and lose a setting by that."""
    target, version = plan.target_of(arm), arm.settings.get("nfs.version")
    if target.network_protocol != "nfs" or not target.server_to_mount:
        return
    settings = [setting for setting in plan.guarded_settings if setting.applies_to(target)]
    for other in neighbours.mounts_of(target.server_to_mount, "nfs"):
        shared = nfs.facts(other)
        lost = [each.name for each in settings if each.needs_own_connection(arm.settings.get(each.name), shared)]
        if lost and version in (None, shared["nfs.version"]):
            raise BadInput(
                "target",
                f"{other.point} is a mount of {target.server_to_mount} too, with NFS {shared['nfs.version']} and "
                f"nconnect={shared['nfs.nconnect']}. Linux would give arm '{arm.name}' the same connection, so its own "
                f"{lost[0]} would not take effect. Unmount it during the study, or set another nfs.version.",
            )
