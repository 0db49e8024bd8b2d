import pytest

from flipbench.core.formats.tasks import DiskMount, NfsMount
from flipbench_runner import RunnerError, windows

pytestmark = pytest.mark.system
OURS, SECOND = "vol-0123456789abcdef0", "vol-0fedcba9876543210"


def connect(workspace, *volumes, filesystem="default"):
    return windows.connect(DiskMount(volume_ids=list(volumes), filesystem=filesystem).model_dump(), {}, workspace)


def test_only_the_disk_with_the_volumes_serial_is_formatted_and_only_once(node, workspace):
    node.add_disk(f"{OURS}1")
    node.add_disk(OURS, appears_at=3)
    node.add_disk(SECOND)
    connections = [connect(workspace, volume) for volume in (OURS, SECOND, OURS)]
    assert [str(connection.root) for connection in connections] == ["D:\\", "E:\\", "D:\\"]
    assert node.state["formatted"] == [1, 2]
    assert connections[0].describe() == {"filesystem": "ntfs"}


def test_a_disk_is_also_found_by_its_adapters_serial(node, workspace):
    node.add_disk(SECOND)
    node.add_disk(OURS, SerialNumber="0000_0000_0000_0001.", AdapterSerialNumber=f"{OURS.replace('-', '')} _0001")
    connect(workspace, OURS)
    assert node.state["formatted"] == [1]


def test_a_task_that_was_cut_short_after_partitioning_is_finished_by_the_next(node, workspace):
    node.add_disk(OURS, PartitionStyle="GPT")
    partition = {"DiskNumber": 0, "PartitionNumber": 2, "Type": "Basic", "letter": "", "filesystem": ""}
    node.state["partitions"].append(partition)
    assert connect(workspace, OURS).describe() == {"filesystem": "ntfs"}


@pytest.mark.parametrize(
    ("disks", "why"),
    [([], "no single disk"), ([{}, {}], "no single disk"), ([{"IsBoot": True}], "system disk")],
)
def test_a_disk_that_is_missing_ambiguous_or_the_systems_is_never_touched(node, workspace, disks, why):
    node.add_disk(SECOND)
    for properties in disks:
        node.add_disk(OURS, **properties)
    with pytest.raises(RunnerError, match=f"{OURS}.*{why}"):
        connect(workspace, OURS)
    assert all(disk["IsOffline"] and disk["PartitionStyle"] == "RAW" for disk in node.state["disks"])


def test_a_volume_that_has_gone_is_not_measured(node, workspace):
    node.add_disk(OURS)
    connection = connect(workspace, OURS)
    node.state["disks"].clear()
    with pytest.raises(RunnerError, match="fio would not reach it"):
        connection.describe()


def test_the_studys_disks_and_no_others_go_offline_at_the_end(node, workspace):
    node.add_disk(SECOND, IsOffline=False)
    node.add_disk(OURS)
    connect(workspace, OURS)
    assert windows.disconnect_all(workspace) == []
    assert [disk["IsOffline"] for disk in node.state["disks"]] == [False, True]


def test_what_only_linux_can_mount_is_refused(node, workspace):
    for attempt in (
        lambda: connect(workspace, OURS, SECOND),
        lambda: connect(workspace, OURS, filesystem="xfs"),
        lambda: windows.connect(NfsMount(server="nas", export="/").model_dump(), {}, workspace),
    ):
        with pytest.raises(RunnerError, match="Linux clients"):
            attempt()
    assert node.commands == []
