"""The runner's mounts against a real kernel, Samba, nfs-ganesha and NVMe disks, judged by the real proofs."""

import pytest

from flipbench.core.formats.tasks import ClientReport
from flipbench.core.plugins.setting import BlockEvidence
from flipbench.core.plugins.setting_registry import setting_named
from tests.runner.guest import boot, option_cases

pytestmark = [
    pytest.mark.system,
    pytest.mark.slow,
    pytest.mark.timeout(boot.TIMEOUT_SECONDS + 120),
    pytest.mark.skipif(not boot.available(), reason="needs the qemu guest; run scripts/system-tools/guest"),
]


@pytest.fixture(scope="session")
def guest(tmp_path_factory):
    return boot.shared(tmp_path_factory, "cases")


def findings(seen):
    """The evidence against each setting that was asked for and is not proved."""
    evidence = BlockEvidence(0, [], {"c": ClientReport(status="finished", before=seen["live"], after=seen["live"])})
    proofs = [setting_named(name, {}).prove(None, value, evidence) for name, value in seen["settings"].items()]
    return {proof.setting: proof.evidence for proof in proofs if not proof.proved}


def test_signing_and_encryption_flip_and_samba_agrees(guest):
    signed, encrypted, plain = guest("smb_protection")
    assert findings(signed) == findings(encrypted) == findings(plain) == {}
    assert [seen["samba"]["encryption"]["degree"] for seen in (signed, encrypted, plain)] == ["none", "full", "none"]
    assert [seen["samba"]["signing"]["degree"] for seen in (signed, plain)] == ["full", "none"]
    assert (plain["live"]["dialect"], plain["samba"]["dialect"]) == ("3.1.1", "SMB3_11")
    assert plain["live"]["authentication"] == "ntlm"
    assert (encrypted["live"]["cipher"], plain["live"]["cipher"]) == (encrypted["samba"]["encryption"]["cipher"], None)


def test_each_count_of_channels_is_that_many_tcp_connections(guest):
    flips = guest("smb_channels")
    assert [findings(seen) for seen in flips] == [{}] * 4
    assert [seen["tcp"] for seen in flips] == [seen["live"]["smb.connections"] for seen in flips] == [4, 2, 1, 1]


def test_a_multichannel_mount_that_got_no_second_channel_is_not_proved(guest):
    seen = guest("smb_server_without_multichannel")
    assert seen["options"]["max_channels"] == "4"
    assert seen["tcp"] == 1
    assert set(findings(seen)) == {"smb.multichannel", "smb.connections"}


def test_a_plain_mount_beside_a_signed_one_gets_its_own_unsigned_session(guest):
    seen = guest("smb_beside_a_signed_mount")
    assert seen["theirs"]["smb.signing"] is True
    assert (findings(seen), seen["tcp"]) == ({}, 2)


def test_protection_that_the_server_forces_is_not_proved_off(guest):
    signed, encrypted = guest("smb_forced_by_the_server")
    assert "server requires signing" in findings(signed)["smb.signing"]
    assert "requires encryption" in findings(encrypted)["smb.encryption"]


def test_a_refused_login_is_not_tried_again_even_with_the_right_password(guest):
    seen = guest("smb_failures")
    assert "refused the login in flipbench/smb" in seen["refused"]
    assert seen["again"] == seen["refused"]


def test_a_missing_share_is_not_taken_for_a_refused_login(guest):
    assert "Check the share's name" in guest("smb_failures")["no_share"]


def test_a_joined_node_logs_in_with_kerberos_and_no_secret(guest):
    seen = guest("smb_kerberos")
    assert "joined to the domain" in seen["unjoined"]
    assert (seen["live"]["authentication"], findings(seen)) == ("kerberos", {})


@pytest.mark.parametrize(("case", "setting", "value"), [("smb", "smb.encryption", True), ("nfs", "nfs.nconnect", 2)])
def test_fio_writes_to_the_server_and_nothing_is_left(guest, case, setting, value):
    """The SMB password has quotes, spaces, commas and `$`, and the share's name has shell syntax."""
    seen = guest(f"{case}_block")
    ran, removed = ClientReport.model_validate(seen["ran"]), ClientReport.model_validate(seen["removed"])
    assert setting_named(setting, {}).prove(None, value, BlockEvidence(0, [], {"c": ran})).proved
    assert seen["sizes_on_server"] == [256 * 1024]
    assert (removed.status, removed.left, removed.not_restored) == ("finished", [], [])
    assert seen["left"] == seen["password_in"] == []


def test_nfs_version_nconnect_and_sizes_flip(guest):
    flips = guest("nfs_flips")
    assert [findings(seen) for seen in flips] == [{}] * 5
    assert [seen["tcp"] for seen in flips] == [4, 1, 2, 1, 1]
    assert [seen["live"]["shares_connection"] for seen in flips] == [False] * 5
    # Only NFS 3 keeps its locks on the client, and says so.
    assert ["nolock" in seen["live"]["mount_options"] for seen in flips] == [False] * 4 + [True]


def test_nconnect_that_an_earlier_mount_has_fixed_is_not_proved(guest):
    seen = guest("nfs_beside_another_mount")
    assert seen["tcp"] == 2
    assert "had 2 before the trials" in findings(seen)["nfs.nconnect"]
    own = seen["other_version"]
    assert (seen["live"]["shares_connection"], own["live"]["shares_connection"], findings(own)) == (True, False, {})


@pytest.mark.parametrize("filesystem", option_cases.BY_FILESYSTEM)
def test_every_allowed_mount_option_is_proved_and_not_without_it(guest, filesystem):
    plain, *others = guest("mount_options")[filesystem]
    assert [findings(seen) for seen in (plain, *others)] == [{}] * 4
    # Each word of the first value changes something, but for Btrfs's `compress=no`.
    words = set(option_cases.BY_FILESYSTEM[filesystem][0].split(",")) - {"compress=no"}
    assert [word for word in words if not findings(plain | {"settings": {"mount.options": word}})] == []


def test_other_users_of_the_client_cannot_enter_an_smb_mount(guest):
    assert guest("smb_and_another_user") == [0, 2]


def test_an_rsize_that_the_server_lowered_is_not_proved(guest):
    assert "had 65536" in findings(guest("nfs_server_with_a_lower_limit"))["nfs.rsize"]


def test_after_a_failed_mount_fio_does_not_run(guest):
    seen = guest("nfs_failed_mount")
    assert seen["report"]["error"].startswith("Could not mount 10.0.0.1:/nowhere")
    assert (seen["written"], seen["results"]) == ([], ["report.json"])


def test_volumes_are_found_by_serial_and_formatted_once(guest):
    disks = guest("disks")["seen"]
    assert [seen["live"]["filesystem"] for seen in disks] == ["btrfs", "xfs", "ext4", "ext4"]
    for seen in disks:
        assert seen["serials"] == [volume.replace("-", "") for volume in seen["mount"]["volume_ids"]]
        assert seen["kept"]


def test_arrays_have_their_level_do_not_sync_and_are_stopped_at_the_end(guest):
    seen = guest("disks")
    states = [(disk.get("level"), disk.get("sync_action")) for disk in seen["seen"]]
    assert states == [(None, None), ("raid0", None), ("raid1", "idle"), ("raid5", "idle")]
    assert seen["arrays"] == []


def test_a_volume_that_holds_anything_else_is_not_formatted_and_nor_are_its_fellows(guest):
    seen = guest("disks")
    assert "holds a Btrfs file system" in seen["refusals"][0]
    assert "holds part of a RAID" in seen["refusals"][1]
    assert seen["spare"] is None


def test_the_client_knows_its_address_and_leaves_out_loopback(guest):
    assert guest("addresses") == ["10.0.0.1"]
