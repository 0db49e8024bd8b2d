"""nfs.* and smb.*: their values, what `plan` refuses, and their proofs."""

import pytest

from flipbench.core.errors import BadInput
from flipbench.core.formats.inventory import ClientMachine
from flipbench.core.formats.tasks import ClientReport
from flipbench.core.plugins.setting import BlockEvidence
from flipbench.core.plugins.setting_registry import setting_named
from tests.planned import planned

NFS = {"kind": "nfs", "server": "files.test", "export": "/bench"}
SMB = {"kind": "smb", "server": "files.test", "share": "bench", "smb_secret": "flipbench/smb-user"}
EFS = {"kind": "efs"}


@pytest.mark.parametrize(
    ("target", "name", "typed", "value"),
    [
        (NFS, "nfs.version", 3, "3"),
        (NFS, "nfs.version", 4.0, "4.0"),
        (EFS, "nfs.version", "v4.1", "4.1"),
        (NFS, "nfs.nconnect", "16", 16),
        (NFS, "nfs.rsize", "64 KiB", 65536),
        (EFS, "nfs.wsize", 1048576, 1048576),
        (SMB, "smb.signing", "on", True),
        (SMB, "smb.encryption", "off", False),
    ],
)
def test_a_value_has_one_spelling(target, name, typed, value):
    found = planned(target=target, settings={name: typed}).arms[0].settings[name]
    assert (found, type(found)) == (value, type(value))


@pytest.mark.parametrize(
    ("keys", "name", "value", "said"),
    [
        ({"target": NFS}, "nfs.version", 4, "Use one of: 3, 4.0, 4.1, 4.2"),
        ({"target": NFS}, "nfs.nconnect", 17, "from 1 to 16"),
        ({"target": NFS}, "nfs.nconnect", True, "from 1 to 16"),
        ({"target": NFS}, "nfs.rsize", "48k", "a power of two"),
        ({"target": NFS}, "nfs.wsize", "2m", "from 4k to 1m"),
        ({"target": SMB}, "smb.connections", 0, "from 1 to 16"),
        ({"target": SMB}, "smb.signing", "required", "true or false"),
        ({"target": EFS}, "nfs.nconnect", 4, "EFS does not support nconnect"),
        ({"target": EFS}, "nfs.version", 3, "EFS does not speak NFS 3"),
        ({"target": NFS, "clients": {"os": "windows"}}, "nfs.rsize", "64k", "Set clients.os: linux"),
        ({"target": NFS}, "smb.signing", True, "This is for SMB"),
        ({"target": SMB}, "nfs.nconnect", 2, "This is for NFS"),
        ({}, "nfs.nconnect", 2, "/data is mounted already"),
    ],
)
def test_what_cannot_work_is_refused_with_why(keys, name, value, said):
    with pytest.raises(BadInput, match=said) as refusal:
        planned(**keys, settings={name: value})
    assert refusal.value.problems[0].place == f"settings.{name}"


def test_several_connections_bring_multichannel_except_to_an_arm_that_has_it_off():
    arms = [{"name": "off", "settings": {"smb.multichannel": False}}, {"settings": {"smb.connections": [1, 4]}}]
    assert [arm.settings["smb.multichannel"] for arm in planned(target=SMB, arms=arms).arms] == [False, True, True]
    with pytest.raises(BadInput, match=r"smb\.connections: 4 needs this to be true"):
        planned(target=SMB, settings={"smb.multichannel": False, "smb.connections": 4})


def proof(*reports, name="nfs.nconnect", value=4, clients=2):
    """Each report is what its client's connection showed before and after."""
    shown = {
        f"i-{n}": ClientReport(status="finished", before={name: before}, after={name: after})
        for n, (before, after) in enumerate(reports)
    }
    return setting_named(name, {}).prove(
        None, value, BlockEvidence(0, [ClientMachine(id=f"i-{n}") for n in range(clients)], shown)
    )


def test_a_setting_is_proved_when_every_client_shows_it_before_and_after():
    found = proof((4, 4), (4, 4))
    assert found.proved
    assert "4 in the live connection of all 2 clients" in found.evidence


@pytest.mark.parametrize(
    ("reports", "said"),
    [
        ([(4, 4), (1, 4)], "i-1 had 1 before the trials (the first mount of a server fixes nconnect"),
        ([(4, 2), (4, 4)], "i-0 had 2 after the trials"),
        ([(4, 4), (4, None)], "i-1 did not show it after"),
        ([(4, 4)], "i-1 did not report"),
    ],
)
def test_one_client_that_does_not_show_it_leaves_it_unproved(reports, said):
    found = proof(*reports)
    assert not found.proved
    assert said in found.evidence


@pytest.mark.parametrize(("count", "shared", "disproved"), [(8, True, True), (1, True, False), (8, False, False)])
def test_an_arm_without_nconnect_must_not_have_that_of_another_mount(count, shared, disproved):
    report = ClientReport(status="finished", before={"nfs.nconnect": count, "shares_connection": shared})
    found = setting_named("nfs.nconnect", {}).disprove_left_out(BlockEvidence(0, [], {"c": report}))
    assert bool(found and not found.proved) is disproved


def test_silence_never_proves_that_a_switch_is_off():
    assert not proof((None, None), name="smb.signing", value=False, clients=1).proved
    assert not proof(name="smb.signing", value=False, clients=0).proved
