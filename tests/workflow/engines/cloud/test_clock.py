"""The check of the clients' clocks, through the state machine. A loopback server tells the time in place of S3."""

import email.utils
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.workflow.engines.cloud.direct_agent import DirectAgent
from tests.workflow.engines.cloud.studies import on_a_nas

pytestmark = pytest.mark.slow
AHEAD_SECONDS = 3600


class Ahead(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response_only(403)
        self.send_header("Date", email.utils.formatdate(time.time() + AHEAD_SECONDS, usegmt=True))
        self.end_headers()


@pytest.fixture
def time_server():
    with HTTPServer(("127.0.0.1", 0), Ahead) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.mark.parametrize("agent", [DirectAgent])
def test_a_client_whose_clock_is_an_hour_behind_has_its_times_corrected_and_the_result_says_so(cloud, time_server):
    cloud.clock_url = time_server
    cloud.clock.advance(AHEAD_SECONDS)
    began_at = cloud.clock.now()

    result = cloud.run(on_a_nas(arms=["a"]))

    (measurement,) = result.measurements
    (trial,) = cloud.bundle(result.id).evidence().good[measurement.workload, "a"]
    (finding,) = (finding for finding in measurement.findings if finding.code == "clock-off")
    assert (result.status, "behind AWS's" in finding.message) == ("completed", True)
    assert began_at - 1 < trial.started_at < cloud.clock.now()
