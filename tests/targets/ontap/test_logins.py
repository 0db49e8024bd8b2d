import base64
import contextlib
import itertools
import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import boto3
import pytest
from botocore.config import Config

from flipbench.core.errors import FlipbenchError, Transient
from flipbench.core.state.table import Write
from flipbench.targets.ontap import logins
from flipbench.targets.ontap.relay import send_by_relay
from flipbench.targets.ontap.rest import connect
from flipbench.targets.ontap.transport import OntapRequest
from tests.doubles.fsx import SVM
from tests.doubles.https import certificates
from tests.doubles.ontap import PASSWORD, OntapDouble
from tests.ontap_bench import BY_ADDRESS, NFS, Bench, named, study_of

pytest_plugins = ["tests.ontap_bench"]


def read(access):
    return named("ontap.read_ahead").read(access)


def test_a_refused_login_is_not_repeated_until_the_secret_has_a_new_version(bench):
    bench.ontap.reset_password("rotated")
    for _ in range(7):
        with pytest.raises(FlipbenchError, match=r"refused the login in the secret flipbench/ontap \(401\)"):
            bench.opened(NFS)
    assert bench.ontap.failed_logins == 1

    bench.put_secret()
    assert bench.opened(NFS).facts.environment["ONTAP version"] == "9.17.1"


def test_ten_logins_at_once_with_a_stale_password_fail_once_between_them(bench):
    bench.ontap.reset_password("rotated")
    apis, start = [connect(bench.discovered(NFS)) for _ in range(10)], threading.Barrier(10)

    def log_in(api):
        start.wait()
        with pytest.raises((FlipbenchError, Transient)):
            api.log_in()

    with ThreadPoolExecutor(10) as pool:
        list(pool.map(log_in, apis))
    assert bench.ontap.failed_logins == 1


def test_a_password_that_goes_stale_during_a_study_fails_once(bench):
    access = bench.opened(NFS)
    bench.ontap.reset_password("rotated")
    for _ in range(6):
        with pytest.raises(FlipbenchError, match="401"):
            read(access)
    assert bench.ontap.failed_logins == 1


def lose_logins(bench, count):
    """Loses the replies to the next requests that carry the password. Others are answered."""
    invoke, left = bench.relay.Invoke, [count]

    def lose(request):
        if b"Basic" in request["Payload"] and left[0]:
            left[0] -= 1
            bench.ontap.replies_to_lose = 1
        return invoke(request)

    bench.relay.Invoke = lose


def test_a_lost_refusal_of_a_password_that_never_worked_causes_no_second(bench):
    bench.ontap.reset_password("rotated")
    bench.ontap.replies_to_lose = 1
    for _ in range(3):
        with pytest.raises(FlipbenchError, match="got no reply"):
            bench.opened(NFS)
        bench.wait(3600)
    assert bench.ontap.failed_logins == 1


def test_a_blip_at_a_studys_first_login_ends_neither_that_study_nor_the_next(bench):
    bench.opened(NFS)
    lose_logins(bench, 1)
    assert [read(bench.opened(NFS)) for _ in range(2)] == ["none", "none"]


def test_a_blip_while_the_cluster_is_asked_for_its_identity_is_waited_out(bench):
    bench.put_secret()
    bench.opened(BY_ADDRESS)
    lose_logins(bench, 2)
    assert bench.run(study_of(BY_ADDRESS, {})).record.status == "completed"


@pytest.mark.parametrize(("saved_again", "losses"), [(False, 3), (True, 1), (True, 3)])
def test_a_restore_outlasts_lost_replies(bench, saved_again, losses):
    before, send = bench.ontap.configuration(), bench.clients.send

    def lose_after_the_last_task(task, spec):
        if task.action == "remove":
            if saved_again:
                bench.put_secret()
            lose_logins(bench, losses)
        return send(task, spec)

    bench.clients.send = lose_after_the_last_task
    record = bench.run(study_of(NFS, {"ontap.read_ahead": "file_prefetch"})).record
    assert (record.status, bench.ontap.configuration()) == ("completed", before)


def test_a_request_that_is_always_too_slow_never_blocks_the_password(bench):
    access, invoke = bench.opened(NFS), bench.relay.Invoke

    def lose_one_kind(request):
        bench.ontap.replies_to_lose = int(b"aggressive" in request["Payload"])
        return invoke(request)

    bench.relay.Invoke = lose_one_kind
    for _ in range(6):
        with pytest.raises(Transient, match="did not answer"):
            read(access)
    assert named("ontap.atime").read(access) is True


def test_saving_a_wrong_password_again_does_not_start_the_count_anew(bench):
    access = bench.opened(NFS)
    bench.ontap.reset_password("rotated")
    lose_logins(bench, 100)
    for attempt in range(10):
        if attempt == 2:
            bench.put_secret(password="wrong too")
        with pytest.raises((FlipbenchError, Transient)):
            read(access)
        bench.wait(3600)
    assert bench.ontap.failed_logins == 4


def test_a_step_that_dies_during_its_login_causes_no_second(bench, monkeypatch):
    bench.ontap.reset_password("rotated")
    invoke = bench.relay.Invoke

    def die(request):
        invoke(request)
        raise SystemExit

    with monkeypatch.context() as patched, pytest.raises(SystemExit):
        patched.setattr(bench.relay, "Invoke", die)
        bench.opened(NFS)
    with pytest.raises(FlipbenchError, match="got no reply"):
        bench.opened(NFS)
    assert bench.ontap.failed_logins == 1


def test_a_server_that_stays_silent_during_a_study_is_used_again_when_it_answers(bench):
    access = bench.opened(NFS)
    bench.ontap.replies_to_lose = 8
    for _ in range(8):
        with pytest.raises(Transient, match="did not answer"):
            read(access)
    assert read(access) == "none"
    assert bench.ontap.failed_logins == 0


@pytest.mark.parametrize("busy_turns", [[False], [False, False, True]], ids=["all lost", "between 502s"])
def test_refusals_that_are_lost_during_a_study_still_never_lock_the_account(bench, busy_turns):
    access = bench.opened(NFS)
    bench.ontap.reset_password("rotated")
    invoke, busy = bench.relay.Invoke, itertools.cycle(busy_turns)

    def lose_logins_or_be_busy(request):
        if b"Basic" in request["Payload"]:
            if next(busy):
                bench.ontap.gateway_errors = 1
            else:
                bench.ontap.replies_to_lose = 1
        return invoke(request)

    bench.relay.Invoke = lose_logins_or_be_busy
    for _ in range(12):
        with pytest.raises((FlipbenchError, Transient)):
            read(access)
        bench.wait(3600)
    assert bench.ontap.failed_logins == 4


def test_a_server_that_is_down_costs_no_attempt(bench):
    bench.ontap.go_down()
    for _ in range(4):
        with pytest.raises(Transient, match="Check that it is up"):
            bench.opened(NFS)
    bench.ontap.come_back()
    assert read(bench.opened(NFS)) == "none"


def test_an_idle_relay_is_waited_for(bench, monkeypatch):
    monkeypatch.setattr("flipbench.targets.ontap.rest.time.sleep", lambda _: None)
    bench.relay.refusals = ["ResourceNotReadyException"] * 9
    assert read(bench.opened(NFS)) == "none"
    assert bench.relay.refusals == []


def test_botocore_does_not_invoke_the_relay_again_after_a_lost_reply():
    invocations = []

    class HangUp(BaseHTTPRequestHandler):
        def do_POST(self):
            invocations.append(self.rfile.read(int(self.headers["Content-Length"])))

    with HTTPServer(("127.0.0.1", 0), HangUp) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        config = Config(retries={"mode": "standard", "max_attempts": 5}, proxies={})
        client = boto3.client("lambda", endpoint_url=f"http://127.0.0.1:{server.server_port}", config=config)
        reply = send_by_relay(client, "relay", OntapRequest("localhost", 1, None, "Basic x", "GET", "/api/cluster"))
        server.shutdown()
    assert (reply.failure, len(invocations)) == ("lost", 1)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"server": "fs-0aaaaaaaaaaaaaaaa"}, "names another server"),
        ({"server": None}, "needs `server`"),
        ({"ca": None}, "no CA to verify it against"),
        ({"ca": "nonsense"}, "not a PEM certificate"),
        ({"ca": certificates("localhost")[0]}, "is not trusted, so nothing was sent"),
        ({"port": "https"}, "is not a port"),
        ({"password": 12345678}, "needs `password`"),
    ],
    ids=["other-server", "no-server", "no-bundle", "bad-ca", "other-ca", "bad-port", "number"],
)
def test_nothing_is_sent_with_a_secret_that_does_not_fit(bench, keys, message):
    bench.put_secret(**keys)
    with pytest.raises(FlipbenchError, match=message):
        bench.opened(NFS)
    assert bench.ontap.exchanges == []


def test_nothing_is_sent_to_a_server_with_another_name_in_its_certificate(aws, tmp_path):
    bench = Bench(aws, tmp_path, lambda now: OntapDouble(now, host="other.invalid"))
    with bench.ontap, pytest.raises(FlipbenchError, match="Hostname mismatch"):
        bench.opened(NFS)
    assert bench.ontap.exchanges == []


def test_the_relay_trusts_its_bundle_when_the_secret_has_no_ca(bench, monkeypatch, tmp_path):
    (tmp_path / "bundle.pem").write_text(certificates("another")[0] + bench.ontap.ca)
    monkeypatch.setattr("functions.relay.CA_BUNDLE", tmp_path / "bundle.pem")
    bench.put_secret(SVM, ca=None)
    assert read(bench.opened(NFS)) == "none"


def test_an_awkward_password_works_and_shows_in_no_log_error_or_row(bench, caplog):
    caplog.set_level(logging.INFO)
    access = bench.opened(NFS)
    seen = [repr(vars(connect(access))), access.facts.model_dump_json()]
    bench.ontap.reset_password("rotated")
    for content in (None, f'{{"password": "{PASSWORD}"', PASSWORD):
        if content:
            bench.aws.client("secretsmanager").put_secret_value(SecretId="flipbench/ontap", SecretString=content)
        with pytest.raises(FlipbenchError) as caught:
            read(access)
        seen += [str(caught.value), repr(caught.value.__context__)]
    text = "".join([*seen, caplog.text, str(bench.world.table.query("logins"))])
    assert "$PASS" not in text
    assert base64.b64encode(f"fsxadmin:{PASSWORD}".encode()).decode() not in text


class TroubledTable:
    """Spoils the writes of logins, one for each word of `plan`, as DynamoDB and botocore's retries can."""

    def __init__(self, table, monkeypatch):
        self.plan, self._write = iter(()), table.write
        monkeypatch.setattr(table, "write", self.write)
        monkeypatch.setattr(table, "back_off", lambda seconds: None)

    def write(self, *writes):
        trouble = next(self.plan, "ok") if writes[0].partition == "logins" else "ok"
        if trouble != "throttled":
            self._write(*writes)
        if trouble == "repeated":
            self._write(*writes)
        elif trouble != "ok":
            raise ConnectionError(trouble)


@pytest.fixture
def troubled(bench, monkeypatch):
    return TroubledTable(bench.world.table, monkeypatch)


@pytest.mark.parametrize("trouble", ["repeated", "lost", "throttled"])
@pytest.mark.parametrize("good_writes", [0, 1])
@pytest.mark.parametrize("bad_writes", [1, 3, 12])
def test_trouble_with_the_table_during_a_first_login_is_no_failed_login(
    bench, troubled, trouble, good_writes, bad_writes
):
    troubled.plan = iter(["ok"] * good_writes + [trouble] * bad_writes)
    for _ in range(bad_writes):
        with contextlib.suppress(ConnectionError):
            connect(bench.discovered(NFS)).log_in()
    bench.wait(3600)
    assert read(bench.opened(NFS)) == "none"


def test_outcomes_that_are_throttled_again_and_again_do_not_keep_a_setting_changed(bench, troubled):
    access = bench.opened(NFS)
    bench.flip(access, {"ontap.read_ahead": "file_prefetch"})
    # Each attempt is written; its outcome is not, until just before the next.
    troubled.plan = itertools.cycle(["ok", *["throttled"] * len(logins._PAUSES_SECONDS), "ok"])
    bench.flip(access, {"ontap.read_ahead": "none"})
    assert bench.ontap.volumes["vol1"]["aggressive_readahead_mode"] == "none"


def test_an_outcome_that_died_unwritten_with_its_process_does_not_shut_out_the_next_study(bench, troubled):
    access = bench.opened(NFS)
    troubled.plan = itertools.chain(["ok"], itertools.repeat("throttled"))
    read(access)
    troubled.plan = iter(())
    logins._unsaved_outcomes.clear()
    assert read(bench.opened(NFS)) == "none"


@pytest.mark.parametrize(("process_dies", "failures"), [(False, 1), (True, 4)])
def test_refusals_that_cannot_be_written_down_still_never_lock_the_account(bench, troubled, process_dies, failures):
    access = bench.opened(NFS)
    bench.ontap.reset_password("rotated")
    for _ in range(8):
        troubled.plan = itertools.chain(["ok"], itertools.repeat("throttled"))
        with pytest.raises(FlipbenchError):
            read(access)
        bench.wait(3600)
        if process_dies:
            logins._unsaved_outcomes.clear()
    assert bench.ontap.failed_logins == failures


@pytest.mark.parametrize(
    ("stored", "said"), [('{"proved":true,"refused":true}', "401"), ('{"unanswered":1}', "got no reply")]
)
def test_a_record_of_logins_without_attempt_ids_is_honoured(bench, stored, said):
    bench.opened(NFS)
    [(key, _)] = bench.world.table.query("logins")
    bench.world.table.write(Write("logins", key, stored))
    with pytest.raises(FlipbenchError, match=said):
        bench.opened(NFS)
