from unittest import mock

import pytest

from flipbench.core.errors import FlipbenchError, Transient
from flipbench.core.plugins.flip import flip
from flipbench.targets.ontap.rest import connect
from tests.doubles import ontap_rules
from tests.ontap_bench import BY_ADDRESS, NFS, named

pytest_plugins = ["tests.ontap_bench"]
READ_AHEAD = named("ontap.read_ahead")


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr("flipbench.targets.ontap.rest.time.sleep", taken.append)
    return taken


def test_every_page_is_read_even_when_the_last_is_empty(bench):
    for number in range(2, 7):
        bench.ontap.add_volume(f"vol{number}")
    found = connect(bench.opened(NFS)).find("/storage/volumes", "name")
    assert [volume.text("name") for volume in found] == [f"vol{number}" for number in range(1, 7)]
    assert bench.ontap.exchanges[-1].reply["records"] == []


def test_a_short_retry_after_is_waited_out(bench, pauses):
    access = bench.opened(NFS)
    bench.ontap.interruptions = [(429, {"Retry-After": 3})]
    assert READ_AHEAD.read(access) == "none"
    assert pauses == [3]


def test_a_long_retry_after_holds_back_every_request_and_becomes_the_steps_wait(bench, pauses):
    access = bench.opened(NFS)
    bench.ontap.interruptions = [(429, {"Retry-After": 120})]
    assert flip(access, READ_AHEAD, "file_prefetch", lambda: None) == 120
    sent = len(bench.ontap.exchanges)
    with pytest.raises(Transient, match="busy"):
        READ_AHEAD.read(access)
    assert (len(bench.ontap.exchanges), pauses) == (sent, [])
    bench.wait(120)
    assert READ_AHEAD.read(access) == "none"


@pytest.mark.parametrize("status", [502, 503])
def test_a_server_that_stays_busy_is_given_up_on_within_seconds(bench, pauses, status):
    access = bench.opened(NFS)
    bench.ontap.interruptions = [(status, {})] * 50
    with pytest.raises(Transient, match=str(status)):
        READ_AHEAD.read(access)
    assert sum(pauses) < 5


def test_a_redirect_is_not_followed(bench):
    access = bench.opened(NFS)
    bench.ontap.interruptions = [(302, {"Location": f"https://localhost:{bench.ontap.port}/api/cluster"})]
    with pytest.raises(FlipbenchError):
        READ_AHEAD.read(access)
    assert bench.ontap.exchanges[-1].status == 302


def test_a_slow_job_is_waited_for_between_steps_and_asked_for_once(bench, pauses):
    access, bench.ontap.job_looks = bench.opened(NFS), 12
    assert flip(access, READ_AHEAD, "file_prefetch", lambda: None) > 0
    assert sum(pauses) < 5
    bench.flip(access, {"ontap.read_ahead": "file_prefetch"})
    assert (READ_AHEAD.read(access), len(bench.ontap.changes)) == ("file_prefetch", 1)


def test_a_slow_job_that_leaves_another_value_is_not_repeated_and_proves_nothing(bench):
    access, bench.ontap.job_looks = bench.opened(NFS), 12
    bench.ontap.watchers.append(lambda _: bench.ontap.volumes["vol1"].update(aggressive_readahead_mode="none"))
    bench.flip(access, {READ_AHEAD.name: "file_prefetch"})
    assert (READ_AHEAD.prove(access, "file_prefetch", bench.evidence()).proved, len(bench.ontap.changes)) == (False, 1)


def test_a_slow_job_of_an_earlier_round_does_not_stand_for_this_rounds(bench):
    access, bench.ontap.job_looks = bench.opened(NFS), 12
    for value in ("file_prefetch", "none", "file_prefetch"):
        bench.flip(access, {READ_AHEAD.name: value})
        assert READ_AHEAD.read(access) == value


def test_a_scratch_volume_whose_slow_job_fails_ends_with_the_reason(bench, monkeypatch):
    bench.put_secret()
    bench.ontap.job_looks = 12
    monkeypatch.setattr(ontap_rules, "create_volume", mock.Mock(side_effect=ontap_rules.Error(400, 1, "No space.")))
    with pytest.raises(FlipbenchError, match="No space"):
        bench.opened(BY_ADDRESS | {"scratch": True})
    assert len(bench.ontap.jobs) == 1


def test_restoring_waits_for_a_job_whose_reply_was_lost(bench):
    access, bench.ontap.job_looks = bench.opened(NFS), 4
    bench.ontap.replies_to_lose = 1
    with pytest.raises(Transient):
        READ_AHEAD.apply(access, "file_prefetch")
    assert READ_AHEAD.read(access) == "none"
    bench.flip(access, {"ontap.read_ahead": "none"})
    assert [job["record"]["state"] for job in bench.ontap.jobs.values()] == ["success", "success"]
    assert READ_AHEAD.read(access) == "none"


@pytest.mark.parametrize(("in_job", "job_looks"), [(False, 1), (True, 1), (True, 12)])
def test_a_refused_change_ends_with_ontaps_reason_and_is_not_repeated(bench, in_job, job_looks):
    access, bench.ontap.fail_in_job, bench.ontap.job_looks = bench.opened(NFS), in_job, job_looks
    with pytest.raises(FlipbenchError, match=r'needs the tiering policy "all" \(code 918601\)'):
        bench.flip(access, {"ontap.cloud_write": True})
    assert len(bench.ontap.changes) == 1
