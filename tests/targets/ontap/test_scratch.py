import pytest

from tests.ontap_bench import BY_ADDRESS, NFS

pytest_plugins = ["tests.ontap_bench"]
SOMEONE_ELSES = {"vserver": "svm1", "volume": "payroll_1027"}


def make_and_destroy(bench, keys):
    bench.put_secret()
    before = bench.ontap.configuration()
    access = bench.opened(keys | {"scratch": True})
    assert len(bench.ontap.volumes) == 2
    bench.until_done(lambda: access.target.destroy(access))
    assert bench.ontap.configuration() == before
    return access


@pytest.mark.parametrize("keys", [BY_ADDRESS, NFS], ids=["rest", "fsx"])
@pytest.mark.parametrize("version", [(9, 17, 1), (9, 11, 1)], ids=str)
def test_a_scratch_volume_gives_its_ssd_back_and_no_other_deleted_volume_is_purged(bench, keys, version):
    bench.ontap.version, bench.ontap.recovery_queue = version, [SOMEONE_ELSES]
    access = make_and_destroy(bench, keys)
    assert (bench.ontap.recovery_queue, access.facts.findings) == ([SOMEONE_ELSES], [])


def test_an_account_that_may_not_purge_is_told_what_stays_and_the_study_still_ends(bench):
    bench.ontap.may_purge = False
    [finding] = make_and_destroy(bench, NFS).facts.findings
    assert "recovery queue" in finding.message and "volume recovery-queue purge" in finding.remedy


def test_a_server_that_does_not_answer_the_purge_holds_up_the_end_only_for_minutes(bench):
    access = bench.opened(NFS | {"scratch": True})
    bench.ontap.go_down()
    bench.until_done(lambda: access.target.destroy(access))
    assert (len(access.facts.findings), list(bench.ontap.volumes)) == (2, ["vol1"])
    assert "export-policy delete" in access.facts.findings[1].remedy
    assert bench.skipped_seconds < 600


@pytest.mark.parametrize(("style", "permissions"), [("ntfs", None), ("unix", 755)])
def test_a_scratch_volume_gets_unix_permissions_unless_it_is_ntfs(bench, style, permissions):
    bench.ontap.volumes["vol1"]["nas"]["security_style"] = style
    make_and_destroy(bench, BY_ADDRESS | {"protocol": "smb"})
    assert bench.ontap.changes[1].body["nas"].get("unix_permissions") == permissions


def test_a_study_without_an_admin_secret_says_once_that_its_volume_stays_in_the_queue(bench):
    access = make_and_destroy(bench, NFS | {"admin_secret": None})
    assert access.target.destroy(access) == 0
    [finding] = access.facts.findings
    assert (finding.code, len(bench.ontap.recovery_queue)) == ("files-left", 1)
    assert access.facts.ontap.volume_name in finding.message and "target.admin_secret" in finding.message
