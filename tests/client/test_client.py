"""The client against canned answers. tests/api and tests/cli use it against the real server."""

import hashlib
import hmac
import json
import re
from urllib.parse import quote, urlsplit

import pytest
import urllib3

from flipbench import BadInput, FlipbenchError
from flipbench.client import Client

GATEWAY = "https://abcdef1234.execute-api.ap-northeast-1.amazonaws.com/v1"
RESULT = {"id": "x", "name": "n", "status": "completed", "gate": "pass", "bundle": "", "margin": 0.05}
SPAN = {"min": 0, "max": 0}
STATUS = RESULT | dict.fromkeys(("cause", "started_at", "finished_at"))
STATUS |= {"series": "n", "labels": {}, "cancel_requested": False, "created_at": "", "comparisons": []}
STATUS |= {"progress": {"activity": "", "trials_done": 0, "trials_left": SPAN, "seconds_left": SPAN}}
STATUS |= {"comparisons_left_out": 0}
LOST = urllib3.exceptions.ProtocolError("Connection aborted")


class Wire:
    """Stands in for the connection pool, so nothing leaves this process."""

    def __init__(self):
        self.answers, self.requests = [], []

    def request(self, method, url, body, headers, redirect):
        self.requests.append((method, url, body, headers))
        if isinstance(answer := self.answers.pop(0), Exception):
            raise answer
        return urllib3.HTTPResponse(json.dumps(answer[1]).encode(), status=answer[0])


@pytest.fixture
def wire(monkeypatch):
    wire = Wire()
    monkeypatch.setattr("flipbench.client.transport._pool", lambda proxy: wire)
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    return wire


def expected_signature(method, url, body, headers, secret):
    """Signature Version 4, worked out without botocore. Outside S3, the path is encoded twice."""
    scope, signed = re.search(r"Credential=\w+/(\S+), SignedHeaders=(\S+),", headers["Authorization"]).groups()
    parts = urlsplit(url)
    values = {name.lower(): value for name, value in headers.items()} | {"host": parts.netloc}
    lines = [method, quote(parts.path), "&".join(sorted(parts.query.split("&")))]
    lines += [*(f"{name}:{values[name]}" for name in signed.split(";")), "", signed]
    request = "\n".join([*lines, hashlib.sha256(body or b"").hexdigest()])
    key = f"AWS4{secret}".encode()
    for part in scope.split("/"):
        key = hmac.digest(key, part.encode(), "sha256")
    text = f"AWS4-HMAC-SHA256\n{values['x-amz-date']}\n{scope}\n{hashlib.sha256(request.encode()).hexdigest()}"
    return hmac.digest(key, text.encode(), "sha256").hex()


def test_requests_are_signed_with_the_named_profile_for_the_region_in_the_address(wire, tmp_path, monkeypatch):
    (tmp_path / "credentials").write_text("[lab]\naws_access_key_id = LAB\naws_secret_access_key = hush\n")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
    wire.answers = [(200, {"series": "s", "lines": [], "next": None}), (202, STATUS)]
    client = Client(GATEWAY, profile="lab")
    client.history("a/b ü", workload="x y+z")
    client.submit({"name": "夜"})
    for request in wire.requests:
        authorization = request[3]["Authorization"]
        assert re.search(r"Credential=LAB/\d+/ap-northeast-1/execute-api/", authorization)
        assert authorization.endswith(f"Signature={expected_signature(*request, 'hush')}")


@pytest.mark.parametrize("url", ["http://127.0.0.1:1", "http://localhost:1/", "http://[::1]:1"])
def test_on_loopback_no_credentials_are_even_looked_for(wire, monkeypatch, url):
    monkeypatch.setattr("boto3.Session", None)
    wire.answers = [(200, RESULT)]
    Client(url).result("x")
    assert "Authorization" not in wire.requests[0][3]


def test_without_credentials_it_says_how_to_get_some(wire, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    with pytest.raises(FlipbenchError, match="AWS_PROFILE"):
        Client(GATEWAY).result("x")
    assert wire.requests == []


@pytest.mark.parametrize("url", ["http://api.example", "api.example", "https://", "https://x:y", "https://x/?a=1"])
def test_an_address_that_is_not_https_or_loopback_is_refused(url):
    with pytest.raises(BadInput, match="--api"):
        Client(url)


def test_a_refused_deletion_names_the_policy_that_allows_it(wire):
    wire.answers = [(403, {"message": "Forbidden"})]
    with pytest.raises(FlipbenchError, match="deleter policy"):
        Client(GATEWAY).delete("x")


def test_a_link_is_followed_without_the_signature(wire):
    wire.answers = [(303, {"name": "result.json", "url": "https://bucket.example/result.json"}), (200, RESULT)]
    assert Client(GATEWAY).result("x").gate == "pass"
    assert wire.requests[1][1:] == ("https://bucket.example/result.json", None, {})


def test_waiting_outlasts_an_outage_but_a_wrong_address_fails_at_once(wire):
    wire.answers = [(200, STATUS | {"status": "running"}), *[LOST] * 10, (200, STATUS), (200, RESULT), LOST]
    assert Client(GATEWAY).wait("x").status == "completed"
    with pytest.raises(FlipbenchError, match="Could not reach"):
        Client(GATEWAY).wait("x")


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        ((403, {"message": "Forbidden"}), "submitter policy"),
        ((200, "<html>"), "flipbench API"),
        ((404, ""), "HTTP 404"),
    ],
)
def test_an_answer_that_is_not_ours_ends_with_what_to_check(wire, answer, said):
    wire.answers = [answer]
    with pytest.raises(FlipbenchError, match=said):
        Client(GATEWAY).status("x")


def test_a_bad_gateway_points_to_the_functions_log(wire):
    wire.answers = [(502, {"message": "Internal server error"})]
    with pytest.raises(FlipbenchError, match="log of the stack's api function") as raised:
        Client(GATEWAY).status("x")
    assert "Check that it is" not in str(raised.value)


def test_an_oversized_study_is_refused_before_it_is_sent(wire):
    with pytest.raises(BadInput, match=r"The study is 1\d(\.\d+)? MiB .* takes 256 KiB"):
        Client(GATEWAY).submit({"name": "n" * 12_000_000})
    assert wire.requests == []


def test_a_download_stays_in_its_folder_and_is_no_bundle_until_it_is_whole(wire, tmp_path):
    files = [{"name": name, "url": "https://bucket.example/"} for name in ("bundle.json", "plan.json", "../outside")]
    wire.answers = [(200, {"files": files, "next": None}), *[(200, {})] * 3]
    with pytest.raises(FlipbenchError, match="outside itself"):
        Client(GATEWAY).fetch("x", tmp_path / "out")
    assert [path.name for path in tmp_path.rglob("*")] == ["out", "plan.json"]
