"""Resuming through the API, on the whole stack. The fixture also checks each call against its role."""

import pytest

from tests.workflow.engines.cloud.direct_agent import DirectAgent
from tests.workflow.engines.cloud.studies import SHORT, SMALL_READS, encryption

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


@pytest.mark.parametrize("agent", [DirectAgent])
def test_a_cancelled_study_is_finished_with_its_setting_put_back_and_its_own_bundle_whole(cloud):
    def cancel_in_the_second_round(event, run):
        if cloud.steps.count("measure") == 4:
            assert cloud.request("POST", f"/studies/{first}/resume")[0] == 409
            cloud.request("POST", f"/studies/{first}/cancel")
            cloud.around = lambda event, run: run()
        return run()

    def files_of(study_id):
        files = cloud.bundle(study_id).files
        return {name: files.read(name) for name in files.names()}

    original, cloud.around = cloud.ontap.configuration(), cancel_in_the_second_round
    first = cloud.submit(encryption(stop={"rounds": 4}))
    cloud.run_out()
    before = files_of(first)

    second = cloud.request("POST", f"/studies/{first}/resume")[1]["id"]
    cloud.run_out()

    earlier, later = cloud.result(first), cloud.result(second)
    assert (earlier.status, later.status) == ("cancelled", "completed")
    assert [finding.code for finding in later.findings] == ["fits-in-cache"]
    assert 0 < earlier.comparisons[0].rounds < later.comparisons[0].rounds == 4
    assert (files_of(first), cloud.ontap.configuration(), cloud.leftovers()) == (before, original, {})
