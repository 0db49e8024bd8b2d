"""Targets by address or path: nfs, smb, and directory on remote clients."""

from types import SimpleNamespace

import pytest

from flipbench.core.errors import BadInput
from flipbench.core.formats.inventory import ClientMachine, TargetFacts
from flipbench.core.formats.tasks import NfsMount, SmbMount
from flipbench.core.plugins.target_registry import parse_target
from tests.planned import planned

NFS = {"kind": "nfs", "server": "Files.Test.", "export": "/a b"}
SMB = {"kind": "smb", "server": "files.test", "share": "bench$", "smb_secret": "flipbench/smb-user"}
NODES = {"nodes": ["mi-0123456789abcdef0"]}
WINDOWS = {"os": "windows"}


def test_a_server_is_one_lease_whatever_its_protocol_or_spelling():
    leases = [
        parse_target(keys).discover(SimpleNamespace(stack=None), "s1").leases
        for keys in (NFS, SMB | {"smb_secret": None})
    ]
    assert leases == [["server:files.test"]] * 2


def test_a_share_takes_only_a_secret_that_names_its_server():
    mounts = [parse_target(keys).mount(TargetFacts(), ClientMachine(id="i-1")) for keys in (NFS, SMB)]
    assert mounts == [
        NfsMount(server="files.test", export="/a b"),
        SmbMount(
            server="files.test",
            share="bench$",
            secret="flipbench/smb-user",
            server_names=["files.test"],
            keep_signing=True,
        ),
    ]


@pytest.mark.parametrize(
    ("target", "clients"),
    [
        (SMB | {"smb_secret": None}, NODES),
        (SMB | {"server": "10.0.0.1"}, WINDOWS),
        ({"kind": "directory", "path": "/mnt/data"}, NODES),
        ({"kind": "directory", "path": "D:\\my data"}, WINDOWS),
        ({"kind": "directory", "path": "\\\\nas\\bench"}, WINDOWS),
    ],
)
def test_what_can_work_is_planned_as_typed(target, clients):
    [planned_target] = planned(target=target, clients=clients).rig.targets
    assert planned_target.model_dump().items() >= target.items()


@pytest.mark.parametrize(
    ("target", "clients", "place", "said"),
    [
        (NFS, WINDOWS, "clients.os", "does not mount NFS from Windows"),
        (NFS | {"server": "nas:/vol"}, {}, "target.server", "without a path or port"),
        (NFS | {"server": "-o"}, {}, "target.server", "not a host name"),
        (NFS | {"server": 10.1}, {}, "target.server", "not a host name"),
        (NFS | {"export": "vol"}, {}, "target.export", "like /volume1"),
        (NFS | {"export": "/a\nb"}, {}, "target.export", "like /volume1"),
        (SMB | {"share": "\\\\nas\\bench"}, {}, "target.share", "the name alone"),
        (SMB | {"share": "a,sec=none"}, {}, "target.share", "the name alone"),
        (SMB | {"smb_secret": "flipbench/ontap"}, {}, "target.smb_secret", "such as flipbench/smb-user"),
        (SMB | {"smb_secret": None}, {}, "target.smb_secret", "in no domain"),
        (SMB | {"smb_secret": None, "server": "10.0.0.1"}, NODES, "target.server", "Kerberos needs"),
        ({"kind": "directory", "path": "data"}, NODES, "target.path", "like /mnt/data"),
        ({"kind": "directory", "path": "D:\\data"}, NODES, "target.path", "on Linux"),
        ({"kind": "directory", "path": "/mnt/data"}, WINDOWS, "target.path", "on Windows"),
    ],
)
def test_what_cannot_work_is_refused_with_why(target, clients, place, said):
    with pytest.raises(BadInput, match=said) as refusal:
        planned(target=target, clients=clients)
    assert refusal.value.problems[0].place == place


def test_a_password_typed_in_place_of_a_secrets_name_is_not_repeated():
    with pytest.raises(BadInput) as refusal:
        parse_target(SMB | {"smb_secret": "hunter2"})
    assert "hunter2" not in str(refusal.value)
