"""The runner over iSCSI, NVMe/TCP and Kerberos, against a real kernel, targets, KDCs and file servers."""

import subprocess

import pytest

from flipbench.core.formats.tasks import ClientReport
from flipbench.core.plugins.setting import BlockEvidence
from flipbench.core.plugins.setting_registry import setting_named
from flipbench.settings.client import ClientSetting
from tests.runner.guest import boot

pytestmark = [
    pytest.mark.system,
    pytest.mark.slow,
    pytest.mark.timeout(boot.TIMEOUT_SECONDS + 120),
    pytest.mark.skipif(not boot.available(), reason="needs the qemu guest; run scripts/system-tools/guest"),
]


def add_domain(root):
    subprocess.run(["/usr/bin/python3", "-B", "-E", boot.HERE / "directory.py", root / "domain"], check=True)


@pytest.fixture(scope="session")
def guest(tmp_path_factory):
    return boot.shared(tmp_path_factory, "protocol_cases", cpus=2, disks=["servers"], add_files=add_domain)


def unproved(seen):
    """Returns the evidence against each setting that the client's own side does not prove."""
    evidence = BlockEvidence(0, [], {"c": ClientReport(status="finished", before=seen["live"], after=seen["live"])})
    settings = [(setting_named(name, {}), value) for name, value in seen["settings"].items()]
    proofs = [ClientSetting.prove(setting, None, value, evidence) for setting, value in settings]
    return {proof.setting: proof.evidence for proof in proofs if not proof.proved}


def test_each_iscsi_session_is_a_connection_to_each_portal_and_only_the_owners_carry_io(guest):
    seen = guest("iscsi_sessions")
    several, one = seen["flips"]
    assert unproved(several) == unproved(one) == {}
    assert (several["tcp"], one["tcp"]) == (6, 2)
    assert [flip["live"]["paths_used"] for flip in seen["flips"]] == ["3 of 6, to 10.0.0.1", "1 of 2, to 10.0.0.1"]
    at_owner, at_partner = seen["megabytes"]
    assert (at_owner >= 8, at_partner) == (True, 0)


def test_a_device_is_formatted_once_and_keeps_its_files_from_connection_to_connection(guest):
    assert [flip["kept"] for flip in guest("iscsi_sessions")["flips"]] == [False, True]
    assert [flip["kept"] for flip in guest("nvme_queues")] == [False, True, True]


def test_the_servers_word_on_which_path_is_best_wins_over_the_order_of_the_addresses(guest):
    assert guest("iscsi_owner_listed_last")["live"]["paths_used"] == "1 of 2, to 10.0.0.1"


def test_a_path_that_is_lost_fails_the_block_and_is_still_cleaned_up(guest):
    seen = guest("iscsi_owner_listed_last")
    assert "Only 1 of 2 paths" in seen["after_a_lost_path"]
    assert seen["left"] == []


def test_a_block_whose_io_went_through_the_partner_node_fails(guest):
    seen = guest("iscsi_through_the_partner")
    assert "failed during" in seen["failed_path"]
    assert "partner node" in seen["only_path"]
    assert seen["left"] == []


def test_the_clients_iscsi_queue_is_deeper_than_32_and_is_reported(guest):
    assert [flip["live"]["iscsi_queue_depth"] for flip in guest("iscsi_sessions")["flips"]] == [256, 256]


def test_without_multipath_one_path_is_used_and_several_sessions_are_refused(guest):
    iscsi, nvme = guest("iscsi_without_multipath"), guest("nvme_without_multipath")
    assert iscsi["live"]["paths_used"] == nvme["live"]["paths_used"] == "1 of 1, to 10.0.0.1"
    assert unproved(iscsi) == unproved(nvme) == {}
    assert "only one session would carry I/O" in iscsi["several"]


def test_the_studys_device_is_used_beside_that_of_a_nodes_own_multipathd_and_both_are_removed(guest):
    seen = guest("iscsi_beside_multipathd")
    theirs, ours = seen["names"]
    assert (theirs[:9], seen["mounted"]) == ("3600a0980", f"/dev/mapper/{ours}")
    assert (len(seen["live"]["paths"]), unproved(seen), seen["left"]) == (4, {}, [])


def test_each_nvme_queue_is_a_connection_and_more_than_the_cpus_are_not_proved(guest):
    two, one, eight = guest("nvme_queues")
    assert unproved(two) == unproved(one) == {}
    # Each of the two controllers also has an admin queue.
    assert (two["tcp"], one["tcp"]) == (6, 4)
    assert two["live"]["paths_used"] == "1 of 2, to 10.0.0.1"
    assert "had 2 before the trials" in unproved(eight)["nvme.queues"]


@pytest.mark.parametrize("protocol", ["iscsi", "nvme"])
def test_fio_runs_on_the_device_and_no_session_or_record_is_left(guest, protocol):
    seen = guest(f"{protocol}_block")
    ran, removed = ClientReport.model_validate(seen["ran"]), ClientReport.model_validate(seen["removed"])
    assert (ran.status, ran.after["filesystem"]) == ("finished", "ext4")
    before, after = (sum(path["requests"] for path in facts["paths"]) for facts in (ran.before, ran.after))
    assert after >= before + 4
    assert (removed.status, removed.not_restored, seen["left"]) == ("finished", [], [])


@pytest.mark.parametrize("protocol", ["iscsi", "nvme"])
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("wrong", "neither formatted nor mounted"),
        ("used", "holds data that this study did not"),
        ("login", "Could not"),
    ],
)
def test_a_wrong_device_a_used_one_and_a_refused_login_change_not_one_byte(guest, protocol, fault, message):
    seen = guest(f"{protocol}_refusals")[fault]
    assert message in seen["error"]
    assert (seen["untouched"], seen["left"]) == (True, [])


def test_each_nfs_flavour_is_the_one_on_the_wire_and_only_krb5p_hides_the_data(guest):
    seen = guest("nfs_flavours")
    assert [flip["flavours"] for flip in seen["flips"]] == [["krb5p"], ["sys"], ["krb5"], ["krb5i"], ["krb5p"]]
    assert [flip["readable"] for flip in seen["flips"]] == [False, True, True, True, False]
    assert [unproved(flip) for flip in seen["flips"]] == [{}] * 5
    assert seen["left"] == []


def test_the_kerberos_user_can_overwrite_and_remove_what_root_prepared(guest):
    seen = guest("nfs_files_shared_between_flavours")
    assert [report["status"] for report in seen["reports"]] == ["finished", "finished"]
    assert (seen["fio"]["exit_code"], seen["removed"]["left"]) == (0, [])
    assert seen["left"] == seen["password_in"] == []
    assert seen["folder"] == {"mode": "700", "roots": False}


def test_a_password_that_the_kdc_refused_is_not_sent_again(guest):
    seen = guest("nfs_kerberos_failures")
    assert "KDC refused the login in flipbench/kerberos" in seen["refused"]
    assert seen["again"] == {"error": seen["refused"], "asked": ""}


def test_an_absent_kdc_and_an_export_without_kerberos_are_each_named(guest):
    seen = guest("nfs_kerberos_failures")
    assert "Cannot contact any KDC" in seen["no_kdc"]
    assert "Check that the export allows krb5p" in seen["plain"]["error"]
    assert seen["left"] == []


def test_a_mount_outlasts_its_first_ticket(guest):
    seen = guest("nfs_outlasts_its_ticket")
    assert seen["on_server"] == "readable on the wire "
    assert seen["issued"] == ["krbtgt/MIT.TEST@MIT.TEST", "nfs/svm.mit.test@MIT.TEST"]


def test_smb_logs_in_with_a_ticket_from_active_directory(guest):
    seen = guest("smb_with_a_ticket_from_active_directory")
    assert (seen["live"]["authentication"], unproved(seen)) == ("kerberos", {})
    assert seen["samba"]["encryption"]["degree"] == "full"
    assert "KDC refused the login" in seen["refused"]
    assert seen["left"] == []
