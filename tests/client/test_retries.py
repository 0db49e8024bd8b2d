"""The client's retries, over real connections to a server on loopback that answers from a script."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from flipbench import BadInput, FlipbenchError
from flipbench.client import Client
from tests.client.test_client import STATUS, expected_signature

HANG_UP = None


class Scripted(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, self.server.url + self.path, body, dict(self.headers)))
        if (answer := self.server.answers.pop(0)) is not HANG_UP:
            self.send_response(answer[0])
            self.send_header("Retry-After", "3600")
            self.end_headers()
            self.wfile.write(json.dumps(answer[1]).encode())

    do_GET = do_POST = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Scripted) as server:
        server.url, server.requests, server.pauses = f"http://127.0.0.1:{server.server_port}", [], []
        monkeypatch.setattr("time.sleep", server.pauses.append)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_submission_is_repeated_with_one_key_and_a_signature_that_is_still_good(server):
    server.answers = [HANG_UP, (429, {}), (503, {}), (202, STATUS)]
    client = Client(server.url)
    client._transport._loopback = False
    client.submit({"name": "夜"})
    assert len(server.requests) == 4
    assert len({headers["Idempotency-Key"] for *_, headers in server.requests}) == 1
    for request in server.requests:
        assert request[3]["Authorization"].endswith(f"Signature={expected_signature(*request, 'testing')}")
    assert 1 < sum(server.pauses) < 10


def test_after_four_tries_the_last_answer_or_failure_is_the_error(server):
    server.answers = [(503, {"title": "", "status": 503, "detail": "The service is busy."})] * 4 + [HANG_UP] * 4
    with pytest.raises(FlipbenchError, match="The service is busy"):
        Client(server.url).status("x")
    with pytest.raises(FlipbenchError, match=r"Could not reach 127\.0\.0\.1"):
        Client(server.url).status("x")
    assert server.answers == []


def test_a_refusal_is_not_repeated(server):
    server.answers = [(400, {"title": "", "status": 400, "detail": "", "errors": [{"field": "a", "message": "No."}]})]
    with pytest.raises(BadInput):
        Client(server.url).submit({"name": "n"})
    assert len(server.requests) == 1
