import pytest

from flipbench.core.errors import BadInput
from tests.planned import planned

SHARE = {"kind": "smb", "server": "files.test", "share": "bench", "smb_secret": "flipbench/smb-user"}


@pytest.mark.parametrize(
    ("keys", "place"),
    [
        ({"ioengine": "psync"}, "ioengine"),
        ({"ioengine": "vsync"}, "ioengine"),
        ({"ioengine": "pvsync"}, "ioengine"),
        ({"ioengine": "sync", "direct": 1}, "ioengine"),
        ({"ioengine": "sync", "sync": 1}, "sync"),
        ({"sync": "dsync"}, "sync"),
        ({"fallocate": "posix"}, "fallocate"),
        ({"fallocate": "keep"}, "fallocate"),
    ],
)
def test_what_fio_for_windows_refuses_or_fakes_is_refused_only_there(keys, place):
    workloads = [{"rw": "write", "direct": 0} | keys]
    assert planned("linux", workloads=workloads)
    with pytest.raises(BadInput, match=rf"^workloads\[0\]\.{place}: .*Windows"):
        planned("windows", workloads=workloads)


@pytest.mark.parametrize(
    ("clients", "settings", "warned"),
    [
        ({"os": "windows"}, {"smb.multichannel": True}, True),
        ({"os": "windows", "instance_type": "m7i-flex.large"}, {"smb.connections": 4}, True),
        ({"os": "windows", "instance_type": "m6a.large"}, {"smb.connections": 4}, True),
        ({"os": "windows", "instance_type": "c7a.medium"}, {"smb.connections": 4}, True),
        ({"os": "windows", "instance_type": "c7a.large"}, {"smb.connections": 4}, False),
        ({"os": "windows", "instance_type": "c7i.xlarge"}, {"smb.multichannel": True}, False),
        ({"os": "windows"}, {"smb.connections": 1}, False),
        ({"os": "windows"}, {"smb.multichannel": False}, False),
        ({"os": "linux"}, {"smb.multichannel": True}, False),
    ],
)
def test_multichannel_on_a_windows_client_with_one_core_is_warned_of(clients, settings, warned):
    plan = planned(target=SHARE, clients=clients, settings=settings)
    assert any("has one core" in notice for notice in plan.notices) == warned
