"""Forms of DebugData that the guest's kernel does not print, after the format strings of newer kernels."""

from pathlib import Path

import pytest

from flipbench_runner.mounts import smb, smb_sessions
from flipbench_runner.mounts.mount_table import Mounted

MOUNT = Mounted("//files.test/bench/folder", Path("/mnt"), "cifs", {})


def connection(number, share="bench", flags="", channels=(), guest=""):
    extra = "".join(
        f"\n\n\t\tChannel: {n + 2} {state or 'ConnectionId: 0x9'}\n\t\tNumber of credits: 1,1,1 Dialect 0x311"
        for n, state in enumerate(channels)
    )
    return (
        f"\n{number}) ConnectionId: 0x{number} Hostname: files.test \nNumber of credits: 9,1,1 Dialect 0x311"
        "\nEncryption: Negotiated cipher (AES256-GCM)\n\n\tSessions: "
        f"\n\t1) Address: 10.0.0.1 Uses: 1 Capability: 0x300047\tSession Status: 1 {guest}"
        f"\n\tSecurity type: RawNTLMSSP  SessionId: 0x5\n\tUser: 0 Cred User: 0{extra}\n\n\tShares: "
        "\n\t0) IPC: \\\\files.test\\IPC$ Mounts: 1 DevInfo: 0x0\n\tPathComponentMax: 0 Status: 1 type: 0 encrypted\n"
        f"\n\t1) \\\\files.test\\{share} Mounts: 1 DevInfo: 0x20\n\tPathComponentMax: 255 Status: 1 type: DISK{flags}\n"
    )


@pytest.fixture
def facts(tmp_path, monkeypatch):
    monkeypatch.setattr(smb_sessions, "DEBUG_DATA", tmp_path / "DebugData")

    def read(*connections, others=()):
        (tmp_path / "DebugData").write_text("Servers: " + "".join(connections))
        return smb.facts(MOUNT, others)

    return read


def test_the_negotiated_cipher_is_recorded_only_where_the_share_is_encrypted(facts):
    assert facts(connection(1, flags=" encrypted"))["cipher"] == "AES-256-GCM"
    plain = facts(connection(1))
    assert (plain["smb.encryption"], plain["cipher"]) == (False, None)


def test_channels_that_are_down_do_not_count(facts):
    assert facts(connection(1, channels=["", "DISABLED", "ConnectionId: 0x8\tDISCONNECTED "]))["smb.connections"] == 2


def test_a_login_that_the_server_took_for_a_guest_says_so(facts):
    assert facts(connection(1, guest="Guest "))["authentication"] == "guest"


def test_another_mounts_session_never_stands_in_for_ours(facts):
    theirs, ours = connection(1, flags=" encrypted"), connection(2, "BENCH")
    assert facts(theirs, ours, connection(3, "bench2"), others={"0x1"})["smb.encryption"] is False
    assert facts(theirs, ours) == facts(theirs, others={"0x1"}) == {}
