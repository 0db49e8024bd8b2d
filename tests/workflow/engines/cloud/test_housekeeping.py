"""Tags, reindexing and deleting, on the whole stack. The fixture also checks each call against its role."""

import pytest

from tests.workflow.engines.cloud.direct_agent import DirectAgent
from tests.workflow.engines.cloud.studies import SHORT, SMALL_READS, on_existing_volume

pytestmark = pytest.mark.slow


def tag_lists(call):
    """Yields the tags of each resource that a call creates."""
    for tags in (*call.parameters.get("TagSpecifications", []), call.parameters):
        if "Tags" in tags:
            yield {tag["Key"]: tag["Value"] for tag in tags["Tags"]}


@pytest.mark.parametrize("agent", [DirectAgent])
def test_tags_reach_all_that_a_study_creates_and_it_can_be_reindexed_and_deleted(cloud, monkeypatch):
    study = (
        on_existing_volume("smb-encryption")
        | SHORT
        | SMALL_READS
        | {"clients": {"tags": {"team": "storage", "pr": 12}}}
    )
    ontap = study.pop("target") | {"protocol": "nfs", "smb_secret": None}
    study["arms"] = [
        {"name": "ebs", "target": {"kind": "ebs"}},
        {"name": "efs", "target": {"kind": "efs"}},
        {"name": "fsx", "target": ontap},
    ]
    with monkeypatch.context() as patch:
        patch.setenv("FLIPBENCH_TAGS", "team=everyone,cost centre=7")
        study_id = cloud.submit(study)
        cloud.run_out()

    assert cloud.result(study_id).status == "completed"
    made = [(call.service, call.operation, tags) for call in cloud.aws.calls if call.role for tags in tag_lists(call)]
    creations = {("ec2", "RunInstances"), ("ec2", "CreateVolume"), ("efs", "CreateFileSystem"), ("fsx", "CreateVolume")}
    assert {each[:2] for each in made} == creations
    wanted = {"team": "storage", "pr": "12", "cost centre": "7", "flipbench:study": study_id}
    assert all(wanted.items() <= tags.items() for *_, tags in made)

    listed = cloud.request("GET", "/studies")[1]
    cloud.index.remove(study_id)
    assert cloud.request("POST", "/reindex")[1]["bundles"][0]["study"] == study_id
    assert cloud.request("GET", "/studies")[1] == listed
    assert cloud.request("DELETE", f"/studies/{study_id}")[0] == 200
    assert cloud.world.open_bundle(listed["studies"][0]["bundle"]).names() == []
