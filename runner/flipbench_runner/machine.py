"""Facts about this client."""

from __future__ import annotations

import functools
import os
import platform
import socket
import subprocess

from flipbench_runner import Json, RunnerError, fio, system


@functools.lru_cache(maxsize=1)
def describe() -> Json:
    return {
        "host": socket.gethostname(),
        "os": f"{platform.system()} {platform.release()}",
        "cpus": os.cpu_count(),
        "fio_version": _fio_version(),
        "memory_bytes": system.memory_bytes(),
        "addresses": system.addresses(),
    }


def _fio_version() -> str | None:
    """Returns None without fio, which a study of commands does not need."""
    try:
        version = subprocess.run([fio.executable(), "--version"], capture_output=True, text=True, check=False)
    except RunnerError:
        return None
    return version.stdout.strip().removeprefix("fio-")
