"""The check of the clients' clocks, through the state machine. A loopback server tells the time in place of S3."""

import pytest

from tests.doubles.time_server import time_server
from tests.workflow.engines.cloud.direct_agent import DirectAgent
from tests.workflow.engines.cloud.studies import on_a_nas

pytestmark = pytest.mark.slow
AHEAD_SECONDS = 3600


@pytest.mark.parametrize("agent", [DirectAgent])
def test_a_client_whose_clock_is_an_hour_behind_has_its_times_corrected_and_the_result_says_so(cloud):
    cloud.clock.advance(AHEAD_SECONDS)
    began_at = cloud.clock.now()

    with time_server() as url:
        cloud.clock_url = f"{url}/{AHEAD_SECONDS}"
        result = cloud.run(on_a_nas(arms=["a"]))

    (measurement,) = result.measurements
    (trial,) = cloud.bundle(result.id).evidence().good[measurement.workload, "a"]
    (finding,) = (finding for finding in measurement.findings if finding.code == "clock-off")
    assert (result.status, "behind AWS's" in finding.message) == ("completed", True)
    assert began_at - 1 < trial.started_at < cloud.clock.now()
