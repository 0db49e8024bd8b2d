"""Reads this machine's counters on Linux, without starting a process or sending a packet. Other Unixes give fewer."""

from __future__ import annotations

import array
import contextlib
import ipaddress
import os
import re
import socket
import struct
import sys
import time
from pathlib import Path

_PROC = Path("/proc")
_CGROUPS = Path("/sys/fs/cgroup")
_INTERFACES = Path("/sys/class/net")
# From linux/sockios.h and linux/ethtool.h.
_SIOCETHTOOL = 0x8946
_GET_STRINGS, _GET_STATISTICS, _GET_SET_SIZES = 0x1B, 0x1D, 0x37
_STATISTICS_SET = 1
_NAME_BYTES = 32


def core_ticks() -> list[tuple[int, int]]:
    """Returns the busy and total ticks of each core. Waiting for I/O does not count as busy."""
    lines = [line.split() for line in _read("stat").splitlines() if re.match(r"cpu\d", line)]
    cores = [[int(ticks) for ticks in line[1:9]] for line in lines]
    return [(sum(ticks) - ticks[3] - ticks[4], sum(ticks)) for ticks in cores]


def busy_seconds() -> float | None:
    """Returns the time that all cores have been busy, from an arbitrary start.

    It is the time that was not idle, since Linux times idleness exactly and only samples the rest at each tick.
    """
    lines = [line.split() for line in _read("stat").splitlines() if line.startswith("cpu")]
    now = time.monotonic()
    if len(lines) < 2:
        return None
    idle, waiting, stolen = (int(lines[0][column]) for column in (4, 5, 8))
    return now * (len(lines) - 1) - (idle + waiting + stolen) / os.sysconf("SC_CLK_TCK")


def cpu_throttles() -> int:
    """Returns how often a CPU quota, such as a container's, has paused this process's cgroup or one above it."""
    count = 0
    for line in _read("self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        # Version 2 has one tree, and names no controllers.
        if not controllers or "cpu" in controllers.split(","):
            for group in (Path(path), *Path(path).parents):
                with contextlib.suppress(OSError):
                    text = (_CGROUPS / controllers / str(group).lstrip("/") / "cpu.stat").read_text()
                    count += sum(map(int, re.findall(r"^nr_throttled (\d+)", text, re.MULTILINE)))
    return count


def network_bytes() -> tuple[int, int] | None:
    """Returns the bytes sent and received by physical interfaces.

    Bonds, bridges and the EFS proxy's loopback would count the same bytes twice.
    """
    rows = (line.partition(":") for line in _read("net/dev").splitlines()[2:])
    counts = {name.strip(): figures.split() for name, _, figures in rows if name.strip() != "lo"}
    # A container sees no hardware.
    names = [name for name in counts if (_INTERFACES / name / "device").exists()] or list(counts)
    if not names:
        return None
    return sum(int(counts[name][8]) for name in names), sum(int(counts[name][0]) for name in names)


def allowances() -> dict[str, int]:
    """Returns how many packets EC2 has queued or dropped at each of the instance's limits."""
    totals: dict[str, int] = {}
    for driver in _INTERFACES.glob("*/device/driver"):
        if driver.resolve().name == "ena":
            with contextlib.suppress(OSError):
                for name, count in driver_statistics(driver.parents[1].name).items():
                    if name.endswith("_allowance_exceeded"):
                        totals[name] = totals.get(name, 0) + count
    return totals


def driver_statistics(interface: str) -> dict[str, int]:
    """Returns the counters that `ethtool -S` prints."""
    known, count = struct.unpack_from("=QI", _ethtool(interface, 4, "=IIQ", _GET_SET_SIZES, 0, 1 << _STATISTICS_SET), 8)
    if not known:
        return {}
    # The kernel fills in as many as there are by then, whatever the buffer's size.
    room = 2 * count
    names = _ethtool(interface, room * _NAME_BYTES, "=III", _GET_STRINGS, _STATISTICS_SET, count)
    values = _ethtool(interface, room * 8, "=II", _GET_STATISTICS, count)
    labels = struct.unpack_from(f"{_NAME_BYTES}s" * count, names, 12)
    return dict(zip((label.split(b"\0")[0].decode() for label in labels), struct.unpack_from(f"={count}Q", values, 8)))


def memory_bytes() -> int:
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def addresses() -> list[str]:
    """Returns the IP addresses that a server could see this client at."""
    four = re.findall(r"-- ([\d.]+)\n(?: +/\d+ .*\n)*? +/32 host LOCAL", _read("net/fib_trie"))
    six = [bytes.fromhex(line[:32]) for line in _read("net/if_inet6").splitlines()]
    own = dict.fromkeys(map(ipaddress.ip_address, [*four, *six]))
    return [str(address) for address in own if not (address.is_loopback or address.is_link_local)]


def _ethtool(interface: str, room_bytes: int, layout: str, *fields: int) -> bytes:
    if sys.platform == "win32":
        raise OSError("Windows has no ethtool")
    import fcntl

    buffer = array.array("B", struct.pack(layout, *fields) + bytes(room_bytes))
    request = struct.pack("16sP", interface.encode(), buffer.buffer_info()[0]).ljust(40, b"\0")
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
        fcntl.ioctl(handle, _SIOCETHTOOL, request)
    return buffer.tobytes()


def _read(name: str) -> str:
    try:
        return (_PROC / name).read_text(errors="replace")
    except OSError:
        return ""
