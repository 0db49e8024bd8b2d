"""Resuming through the API, on the whole stack. The fixture also checks each call against its role."""

import pytest

from tests.workflow.engines.cloud.direct_agent import DirectAgent
from tests.workflow.engines.cloud.studies import SHORT, SMALL_READS

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("agent", [DirectAgent])
def test_a_repeated_request_resumes_a_study_once(cloud):
    study = {"name": "t", "target": {"kind": "ebs"}, "arms": ["a", "b"]} | SHORT | SMALL_READS
    first = cloud.submit(study | {"stop": {"rounds": 1}})
    cloud.run_out()
    path = f"/studies/{first}/resume"

    (status, second), (_, repeat) = cloud.request("POST", path), cloud.request("POST", path)
    cloud.run_out()

    result = cloud.result(second["id"])
    assert (status, repeat["id"]) == (202, second["id"])
    assert (result.status, result.resumes) == ("completed", first)
    assert result.comparisons[0].rounds > cloud.result(first).comparisons[0].rounds == 1
    assert cloud.request("POST", path)[0] == 409
