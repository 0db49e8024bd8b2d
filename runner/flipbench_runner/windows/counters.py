"""The client's load, read from the system directly: starting PowerShell during a trial would itself be load."""

from __future__ import annotations

import ctypes
import functools
import socket
import struct
from ctypes import byref, c_uint16, c_uint32, c_void_p

from flipbench_runner.windows import libraries

_PROCESSOR_PERFORMANCE = 8
# SYSTEM_PROCESSOR_PERFORMANCE_INFORMATION: idle, kernel (which includes idle) and user time.
_CORE = struct.Struct("<3Q24x")
_MAX_CORES_IN_GROUP = 64
# MIB_IF_ROW2: its flags, InOctets and OutOctets.
_INTERFACE = struct.Struct("<1152xB55xQ64xQ64x")
_HARDWARE, _FILTER = 1, 2
# PDH_RAW_COUNTER_ITEM_W: its status and first value.
_RAW_ITEM = struct.Struct("<8xI12xq16x")
_PDH_MORE_DATA = 0x800007D2
# By the names that the ENA driver has for them on Linux.
_ALLOWANCES = {
    "bw_in_allowance_exceeded": "Aggregate inbound BW allowance exceeded",
    "bw_out_allowance_exceeded": "Aggregate outbound BW allowance exceeded",
    "conntrack_allowance_exceeded": "Connection tracking allowance exceeded",
    "linklocal_allowance_exceeded": "Link local packet rate allowance exceeded",
    "pps_allowance_exceeded": "PPS allowance exceeded",
}


def core_ticks() -> list[tuple[int, int]]:
    """Returns the busy and total ticks of each core. Windows reports them in groups of at most 64."""
    query = libraries.load("ntdll").NtQuerySystemInformationEx
    cores = []
    for number in range(libraries.load("kernel32").GetActiveProcessorGroupCount() & 0xFFFF):
        group, used = c_uint16(number), c_uint32()
        buffer = (ctypes.c_uint64 * (_CORE.size // 8 * _MAX_CORES_IN_GROUP))()
        if query(_PROCESSOR_PERFORMANCE, byref(group), 2, buffer, ctypes.sizeof(buffer), byref(used)):
            return []
        for idle, kernel, user in _CORE.iter_unpack(bytes(buffer)[: used.value]):
            cores.append((kernel + user - idle, kernel + user))
    return cores


def busy_seconds() -> float | None:
    """Returns the time that all cores have been busy. Windows gives it in units of 100 ns."""
    cores = core_ticks()
    return sum(busy for busy, _ in cores) / 1e7 if cores else None


def network_bytes() -> tuple[int, int] | None:
    """Returns the bytes sent and received by physical adapters, leaving out filter drivers, which repeat them."""
    library, table = libraries.load("iphlpapi"), c_void_p()
    if library.GetIfTable2(byref(table)) or not table.value:
        return None
    try:
        rows = ctypes.string_at(table.value + 8, c_uint32.from_address(table.value).value * _INTERFACE.size)
    finally:
        library.FreeMibTable(table)
    adapters = [row for row in _INTERFACE.iter_unpack(rows) if row[0] & (_HARDWARE | _FILTER) == _HARDWARE]
    return (sum(row[2] for row in adapters), sum(row[1] for row in adapters)) if adapters else None


def allowances() -> dict[str, int]:
    """Returns the ENA driver's counts of shaped packets over all adapters, or none without that driver."""
    pdh = libraries.load("pdh")
    query, counters = _allowance_query()
    if not counters or pdh.PdhCollectQueryData(query):
        return {}
    counts = {}
    for name, counter in counters.items():
        size, items = c_uint32(), c_uint32()
        if pdh.PdhGetRawCounterArrayW(counter, byref(size), byref(items), None) & 0xFFFFFFFF != _PDH_MORE_DATA:
            continue
        buffer = ctypes.create_string_buffer(size.value)
        if not pdh.PdhGetRawCounterArrayW(counter, byref(size), byref(items), buffer):
            rows = _RAW_ITEM.iter_unpack(buffer.raw[: items.value * _RAW_ITEM.size])
            # 0 is valid data, and 1 is new data.
            counts[name] = sum(count for status, count in rows if status <= 1)
    return counts


def memory_bytes() -> int | None:
    # MEMORYSTATUSEX starts with its own size, and has the physical total second.
    status = (ctypes.c_uint64 * 8)(64)
    return int(status[1]) if libraries.load("kernel32").GlobalMemoryStatusEx(status) else None


def addresses() -> list[str]:
    """Returns the IP addresses that a server could see this client at, by resolving its own name."""
    try:
        found = {str(entry[4][0]) for entry in socket.getaddrinfo(socket.gethostname(), None)}
    except OSError:
        return []
    return sorted(address for address in found if not address.startswith(("127.", "::1", "fe80:")))


@functools.lru_cache(maxsize=1)
def _allowance_query() -> tuple[c_void_p, dict[str, c_void_p]]:
    """Opens the query for the ENA counters. It is opened once, since finding the counters is the slow part."""
    pdh, query, counters = libraries.load("pdh"), c_void_p(), {}
    if not pdh.PdhOpenQueryW(None, None, byref(query)):
        for name, label in _ALLOWANCES.items():
            counter = c_void_p()
            if not pdh.PdhAddEnglishCounterW(query, f"\\ENA Packets Shaping(*)\\{label}", None, byref(counter)):
                counters[name] = counter
    return query, counters
