"""Whole studies with `clients: local`, from the command line to the report, on real mounts of real servers."""

import pytest

from tests.runner.guest.test_real_mounts import guest, pytestmark

__all__ = ["guest", "pytestmark"]


@pytest.mark.parametrize(
    ("case", "setting", "values", "filesystem"),
    [("smb_study", "smb.encryption", [False, True], "cifs"), ("nfs_study", "nfs.nconnect", [1, 4], "nfs4")],
)
def test_a_study_is_proved_and_reported_and_leaves_nothing(guest, case, setting, values, filesystem):
    seen = guest(case)
    result = seen["result"]
    assert (seen["code"], result["status"]) == (0, "completed"), seen["said"]
    assert [measurement["trials"] for measurement in result["measurements"]] == [2, 2]
    assert result["comparisons"][0]["verdict"] != "invalid"
    assert [arm["environment"]["filesystem"] for arm in result["arms"]] == [filesystem] * 2
    proofs = {(each["setting"], each["wanted"], each["proved"]) for block in seen["blocks"] for each in block["proofs"]}
    assert proofs == {(setting, value, True) for value in values}
    assert all(arm["name"] in text for arm in result["arms"] for text in (seen["said"], seen["report"]))
    assert "in the live connection of the client" in seen["report"]
    assert (seen["mounts"], seen["left"], seen["password_in"]) == ([], [], ["smb-user.json"])


def test_only_the_encrypted_arm_has_a_cipher(guest):
    plain, encrypted = (arm["environment"].get("cipher") for arm in guest("smb_study")["result"]["arms"])
    assert (plain, encrypted[:4]) == (None, "AES-")


def test_the_nconnect_study_opens_that_many_tcp_connections(guest):
    connections = guest("nfs_study")["connections"]
    assert (1 in connections, max(connections)) == (True, 4)
