"""Whether an NFS mount runs through TLS.

The kernel knows nothing of EFS's TLS: it talks to a port on loopback, where amazon-efs-utils has started a proxy.
"""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path

from flipbench_runner.mounts.mount_table import Mounted

_PROCESSES = Path("/proc")


def has_tls(entry: Mounted) -> bool:
    """Whether an EFS mount goes through a TLS tunnel.

    Goes by the mount's port, since an earlier mount's proxy lingers for a while.
    """
    if entry.options.get("addr") != "127.0.0.1" or "port" not in entry.options:
        return False
    configuration = re.compile(rf"stunnel-config\..+\.{re.escape(entry.options['port'])}")
    for process in _PROCESSES.glob("[0-9]*"):
        with contextlib.suppress(OSError):
            program, *arguments = map(os.path.basename, os.fsdecode((process / "cmdline").read_bytes()).split("\0"))
            # efs-proxy also carries mounts without TLS; stunnel never does.
            encrypts = program.startswith("stunnel") or (program == "efs-proxy" and "--tls" in arguments)
            if encrypts and any(map(configuration.fullmatch, arguments)):
                return True
    return False
