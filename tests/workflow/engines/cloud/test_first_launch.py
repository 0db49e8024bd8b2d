"""An account's first launch in a region."""

import time

import pytest

from tests.workflow.engines.cloud.harness import Clock, Cloud
from tests.workflow.engines.cloud.simulated_agent import SimulatedAgent
from tests.workflow.engines.cloud.studies import on_a_nas

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("pending_seconds", "status"), [(120, "completed"), (4 * 3600, "failed")])
def test_a_pending_verification_is_waited_for_but_not_for_hours(aws, tmp_path, pending_seconds, status):
    began = time.time()
    with Cloud(aws, tmp_path, SimulatedAgent, Clock(lambda: began)).running() as cloud:
        cloud.ec2.refusal = ("PendingVerification", "Your request for accessing resources is being validated.")

        def verify_in_time(seconds):
            if cloud.ec2.refusal:
                cloud.clock.advance(100)
            if cloud.clock.now() > began + pending_seconds:
                cloud.ec2.refusal = None

        cloud.on_wait = verify_in_time
        result = cloud.run(on_a_nas(arms=["only"]))
        assert (result.status, cloud.leftovers()) == (status, {})
        assert ("still verifying this account" in (result.cause or "")) == (status == "failed")
