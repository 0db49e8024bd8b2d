"""The programs that a task needs on a Linux client, and the Amazon Linux packages that have them."""

from __future__ import annotations

import shutil
import subprocess

from flipbench_runner import Json
from flipbench_runner.mounts.disk import filesystem_of

_MKFS_PACKAGES = {"ext4": "e2fsprogs", "xfs": "xfsprogs", "btrfs": "btrfs-progs"}
_LIBAIO_PACKAGE = "fio-engine-libaio"


def packages(task: Json) -> list[str]:
    """Returns the packages to install on a new client."""
    wanted = set(missing(task).values())
    # Installing the engine only when a later block needs it would make that block start late.
    return sorted(wanted | {_LIBAIO_PACKAGE} if "fio" in wanted else wanted)


def missing_message(task: Json) -> str | None:
    """Returns a message on what an existing node lacks, or None. Clean-up is tried with whatever is there."""
    lacking = missing(task)
    if not lacking or task["action"] == "remove":
        return None
    return (
        f"This node lacks {', '.join(lacking)}, and flipbench installs nothing on existing nodes. "
        f"Install what is missing; on Amazon Linux: dnf install {' '.join(packages(task))}"
    )


def missing(task: Json) -> dict[str, str]:
    """Returns each program that the task needs and this client lacks, with its package."""
    wanted = {"fio": "fio"} if task["action"] == "run" else {}
    for mounts in task["mounts"].values():
        for mount in mounts:
            wanted.update(mount_programs(mount))
    lacking = {program: package for program, package in wanted.items() if not shutil.which(program)}
    jobs = [order["job"] for order in (*task["preparations"], *task["trials"])]
    if "fio" not in lacking and any("ioengine=libaio" in job for job in jobs) and not _has_libaio():
        lacking["fio's libaio engine"] = _LIBAIO_PACKAGE
    return lacking


def mount_programs(mount: Json) -> dict[str, str]:
    """Returns each program that connecting to this mount runs, with its package."""
    programs = _protocol_programs(mount)
    if mount.get("kerberos_secret"):
        programs["kinit"] = "krb5-workstation"
    return programs


def _protocol_programs(mount: Json) -> dict[str, str]:
    if mount["kind"] == "iscsi":
        return {"iscsiadm": "iscsi-initiator-utils", "dmsetup": "device-mapper", "mkfs.ext4": "e2fsprogs"}
    if mount["kind"] == "nvme":
        return {"mkfs.ext4": "e2fsprogs"}
    if mount["kind"] == "nfs":
        return {"mount.nfs": "nfs-utils", **({"mount.efs": "amazon-efs-utils"} if mount["efs"] else {})}
    if mount["kind"] == "lustre":
        return {"mount.lustre": "lustre-client", "lfs": "lustre-client"}
    if mount["kind"] == "mountpoint":
        return {"mount-s3": "mount-s3"}
    if mount["kind"] == "smb":
        return {"mount.cifs": "cifs-utils", **({} if mount["secret"] else {"request-key": "keyutils"})}
    if mount["kind"] == "disk":
        raid = {} if mount["raid"] is None else {"mdadm": "mdadm"}
        dividing = {"sfdisk": "util-linux"} if mount.get("instance_store") else {}
        return {f"mkfs.{filesystem_of(mount)}": _MKFS_PACKAGES[filesystem_of(mount)], **raid, **dividing}
    return {}


def _has_libaio() -> bool:
    return subprocess.run(["fio", "--enghelp=libaio"], capture_output=True, check=False).returncode == 0
