"""What the runner reads from Windows's libraries, against functions that fill in structures as its headers declare."""

import ctypes
from ctypes import c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from types import SimpleNamespace

import pytest

from flipbench.core.formats.tasks import DirectoryMount
from flipbench_runner import RunnerError, windows
from flipbench_runner.windows import counters, libraries


def structure(*groups):
    fields = [(name, kind) for kind, names in groups for name in names.split()]
    return type("Structure", (ctypes.Structure,), {"_fields_": fields})


Core = structure((c_int64, "Idle Kernel User Dpc Interrupt"), (c_uint32, "InterruptCount"))
Interface = structure(
    (c_uint64, "Luid"),
    (c_uint32, "Index"),
    (c_uint32 * 4, "Guid"),
    (c_uint16 * 257, "Alias Description"),
    (c_uint32, "PhysicalAddressLength"),
    (c_uint8 * 32, "PhysicalAddress PermanentPhysicalAddress"),
    (c_uint32, "Mtu Type TunnelType MediaType PhysicalMediumType AccessType DirectionType"),
    (c_uint8, "Flags"),
    (c_uint32, "OperStatus AdminStatus MediaConnectState"),
    (c_uint32 * 4, "NetworkGuid"),
    (c_uint32, "ConnectionType"),
    (c_uint64, "TransmitLinkSpeed ReceiveLinkSpeed InOctets InUcastPkts InNUcastPkts InDiscards InErrors"),
    (c_uint64, "InUnknownProtos InUcastOctets InMulticastOctets InBroadcastOctets OutOctets OutUcastPkts"),
    (c_uint64, "OutNUcastPkts OutDiscards OutErrors OutUcastOctets OutMulticastOctets OutBroadcastOctets OutQLen"),
)
RawItem = structure((c_void_p, "Name"), (c_uint32, "Status Low High"), (c_int64, "First Second"), (c_uint32, "Count"))
Memory = structure((c_uint32, "Length Load"), (c_uint64, "TotalPhys AvailPhys A B C D E"))


@pytest.fixture
def system(monkeypatch):
    functions = SimpleNamespace()
    monkeypatch.setattr(libraries, "load", lambda name: functions)
    counters._allowance_query.cache_clear()
    return functions


def fill(buffer, rows):
    content = b"".join(map(bytes, rows))
    ctypes.memmove(buffer, content, len(content))
    return len(content)


def test_a_cores_busy_time_leaves_out_the_idle_time_within_kernel_time_in_every_group(system):
    groups = [[Core(Idle=70, Kernel=90, User=10)] * 64, [Core(Idle=0, Kernel=60, User=40)]]

    def query(kind, group, group_size, buffer, size, used):
        assert (kind, group_size, size >= 64 * ctypes.sizeof(Core)) == (8, 2, True)
        used._obj.value = fill(buffer, groups[group._obj.value])
        return 0

    system.GetActiveProcessorGroupCount, system.NtQuerySystemInformationEx = lambda: 2, query
    assert windows.core_ticks() == [(30, 100)] * 64 + [(100, 100)]


def test_network_bytes_count_each_adapter_once_and_no_loopback(system):
    table, freed = structure((c_uint32, "Count"), (Interface * 4, "Rows"))(4), []
    for number, flags in enumerate([0b101, 0b011, 0b000, 0b001]):
        table.Rows[number] = Interface(Flags=flags, InOctets=2**40, OutOctets=7)

    def get(pointer):
        pointer._obj.value = ctypes.addressof(table)
        return 0

    system.GetIfTable2, system.FreeMibTable = get, freed.append
    assert (windows.network_bytes(), len(freed)) == ((14, 2**41), 1)
    system.GetIfTable2 = lambda pointer: 8
    assert windows.network_bytes() is None


def test_allowances_are_summed_over_adapters_under_their_linux_names(system):
    rows = [RawItem(Status=0, First=5), RawItem(Status=1, First=6), RawItem(Status=0x800007D1, First=99)]

    def read(counter, size, items, buffer):
        if buffer is None:
            size._obj.value = 1000
            return ctypes.c_int32(0x800007D2).value
        fill(buffer, rows)
        items._obj.value = len(rows)
        return 0

    present = r"\ENA Packets Shaping(*)\PPS allowance exceeded"
    system.PdhOpenQueryW = system.PdhCollectQueryData = lambda *_: 0
    system.PdhAddEnglishCounterW, system.PdhGetRawCounterArrayW = lambda _, path, *rest: path != present, read
    assert windows.allowances() == {"pps_allowance_exceeded": 11}


def test_without_the_ena_driver_there_are_no_allowances(system):
    system.PdhOpenQueryW, system.PdhAddEnglishCounterW = lambda *_: 0, lambda *_: 0xC0000BB8
    assert windows.allowances() == {}


def test_memory_is_the_physical_total(system):
    def status(buffer):
        given = Memory.from_buffer(buffer)
        given.TotalPhys, given.AvailPhys = 2**34, 1
        return given.Length == ctypes.sizeof(Memory)

    system.GlobalMemoryStatusEx = status
    assert windows.memory_bytes() == 2**34


def test_a_folder_on_a_share_is_told_from_one_on_the_nodes_own_disk(system, workspace):
    def information(volume, *rest):
        rest[5].value = "NTFS"
        return 1

    system.GetVolumePathNameW, system.GetVolumeInformationW = lambda *_: 1, information
    mount = DirectoryMount(path=str(workspace.work), filesystems=["cifs"]).model_dump()
    system.GetDriveTypeW = lambda volume: 4
    connection = windows.connect(mount, {}, workspace)
    assert connection.describe() == {"filesystem": "cifs"}
    system.GetDriveTypeW = lambda volume: 3
    with pytest.raises(RunnerError, match="is on ntfs, not cifs"):
        connection.describe()
    with pytest.raises(RunnerError, match="not a folder"):
        windows.connect(mount | {"path": "Z:\\data"}, {}, workspace)
