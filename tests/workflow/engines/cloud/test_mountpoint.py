"""Studies on Mountpoint for S3, with folders as buckets. `tests/platforms` has them on real mounts."""

import json

import pytest

from flipbench.results.report.redact import redacted
from flipbench.results.report.sources import Sources
from flipbench.targets.mountpoint import bucket
from tests.cloud_template import ACCOUNT
from tests.workflow.engines.cloud.protocol_agent import ProtocolAgent
from tests.workflow.engines.cloud.simulated_agent import SimulatedAgent
from tests.workflow.engines.cloud.studies import SHORT

pytestmark = pytest.mark.slow
STUDY = {"name": "s3", "target": {"kind": "s3-mountpoint"}, "arms": ["a"], "workloads": [{"size": "3m"}]} | SHORT
ON_EXISTING = STUDY | {"target": {"kind": "s3-mountpoint", "bucket": "theirs", "prefix": "team/bench"}}
THEIR_KEYS = ["data/shard", "team/bench/notes"]


@pytest.fixture
def agent():
    return ProtocolAgent


def changes(cloud):
    calls = (call for call in cloud.aws.calls if call.parameters.get("Bucket") == "theirs")
    return {call.operation for call in calls if not call.operation.startswith(("Get", "List"))}


def test_a_new_bucket_is_tagged_metered_and_deleted_and_each_study_gets_a_secret_folder(cloud):
    seen = []
    cloud.agent.on_connect = lambda _, mount: seen.append((mount["prefix"], cloud.buckets.buckets[mount["bucket"]]))
    workloads = [{"rw": "randread", "size": "3m"}, {"rw": "write", "bs": "1m", "size": "8m", "files": "fresh"}]
    result = cloud.run(STUDY | {"workloads": workloads})
    cloud.run(STUDY)

    assert (result.status, [m.trials for m in result.measurements], cloud.leftovers()) == ("completed", [1, 1], {})
    assert (seen[0][1]["tags"]["flipbench:study"], seen[0][1]["metrics"]) == (result.id, "flipbench")
    secrets = {prefix.split("/")[3] for prefix, _ in seen}
    assert [len(secret) for secret in secrets] == [32, 32]
    reads = result.measurements[0]
    assert reads.monthly_usd == pytest.approx(reads.read.iops * 730 * 3600 * 0.0004 / 1000, rel=0.01)
    assert any(line.item == "S3 requests" and line.usd > 0 for line in result.cost.lines)


def test_with_no_client_left_only_the_studys_keys_and_uploads_go_from_an_existing_bucket(cloud, monkeypatch):
    monkeypatch.setattr(bucket, "_PAGES_AT_A_TIME", 1)
    cloud.buckets.add_existing("theirs", THEIR_KEYS)
    their_upload = ("theirs", "team/bench/large", "1")

    def lose_the_client(node, mount):
        for number in range(1200):
            cloud.buckets.put("theirs", f"{mount['prefix']}{number}")
        cloud.buckets.uploads[:] = [their_upload, ("theirs", f"{mount['prefix']}half", "2")]
        cloud.aws.client("ec2").terminate_instances(InstanceIds=[node])

    cloud.agent.on_connect = lose_the_client
    result = cloud.run(ON_EXISTING)

    assert (cloud.buckets.keys("theirs"), cloud.leftovers()) == (THEIR_KEYS, {"uploads": [their_upload]})
    assert changes(cloud) == {"AbortMultipartUpload", "DeleteObjects"}
    assert {"files-left", "not-restored"}.isdisjoint(finding.code for finding in result.findings)
    # A thousand keys of one folder would ask the same of IAM.
    cloud.aws.calls[:] = [call for call in cloud.aws.calls if call.operation != "DeleteObjects"]


@pytest.mark.parametrize("study", [STUDY, ON_EXISTING], ids=["new", "existing"])
def test_a_bucket_that_gains_versioning_keeps_no_version_of_the_studys_keys(cloud, study):
    cloud.buckets.add_existing("theirs", THEIR_KEYS)
    cloud.buckets.old_versions.append(their_version := ("theirs", "team/bench/notes", "1", "Versions"))

    def turn_versioning_on(_, mount):
        cloud.buckets.buckets[mount["bucket"]]["versioning"] = "Enabled"
        cloud.buckets.delete(mount["bucket"], f"{mount['prefix']}fresh.0")

    cloud.agent.on_connect = turn_versioning_on
    cloud.run(study)
    assert (cloud.buckets.old_versions, cloud.leftovers()) == ([their_version], {})


def test_a_new_buckets_name_that_another_account_has_is_explained_and_left_alone(cloud, monkeypatch):
    monkeypatch.setattr(bucket, "new_name", lambda _: taken)
    cloud.buckets.add_existing(taken := f"flipbench-data-{ACCOUNT}-taken", THEIR_KEYS, owner="999999999999")
    result = cloud.run(STUDY)
    assert (result.status, "Another account" in result.cause) == ("failed", True), result.cause
    assert (cloud.buckets.keys(taken), "not-restored" in result.model_dump_json()) == (THEIR_KEYS, False)


def test_a_redacted_report_names_neither_the_bucket_nor_the_prefix(cloud):
    cloud.buckets.add_existing("theirs")
    result = cloud.run(ON_EXISTING)
    sources = Sources(json.dumps(ON_EXISTING), [], 0)
    hidden, _, shown = redacted(result, cloud.bundle(result.id).evidence(), sources)
    assert [word for word in ("theirs", "team/bench") if word in hidden.model_dump_json() + shown.study] == []


def test_keys_that_s3_will_not_delete_are_named_and_go_once_it_will(cloud):
    theirs = cloud.buckets.add_existing("theirs", THEIR_KEYS, denies_deleting=True)
    cloud.on_wait = lambda _: cloud.clock.advance(300 if changes(cloud) else 0)
    study_id = cloud.submit(ON_EXISTING)
    cloud.join()
    assert f"s3://theirs/team/bench/flipbench-data/flipbench/{study_id}/" in cloud.result(study_id).model_dump_json()

    theirs["denies_deleting"] = False
    cloud.run_out()
    assert (cloud.buckets.keys("theirs"), cloud.leftovers()) == (THEIR_KEYS, {})


def test_an_existing_bucket_is_refused_before_any_client_starts(cloud):
    for fault, message in [
        ({"tags": {}}, "aws s3control tag-resource"),
        ({"abac": False}, "put-bucket-abac"),
        ({"versioning": "Suspended"}, "has or had versioning"),
        ({"encryption": "aws:kms"}, "KMS"),
        ({"location": "EU"}, "is in eu-west-1"),
        ({"owner": "999999999999"}, "This account has no bucket theirs"),
    ]:
        cloud.buckets.add_existing("theirs", **fault)
        result = cloud.run(ON_EXISTING)
        assert (result.status, message in result.cause) == ("failed", True), result.cause
    assert (cloud.ec2.launches, changes(cloud), cloud.leftovers()) == ({}, set(), {})


def test_clients_behind_a_nat_gateway_are_refused_before_they_move_any_data(cloud):
    ec2 = cloud.aws.client("ec2")
    (table,) = ec2.describe_route_tables(Filters=[{"Name": "vpc-id", "Values": [cloud.vpc]}])["RouteTables"]
    nat = ec2.create_nat_gateway(SubnetId=cloud.subnets[0], ConnectivityType="private")["NatGateway"]["NatGatewayId"]
    ec2.create_route(RouteTableId=table["RouteTableId"], DestinationCidrBlock="0.0.0.0/0", NatGatewayId=nat)
    result = cloud.run(STUDY)

    assert (result.status, "NAT gateway" in result.cause, cloud.leftovers()) == ("failed", True, {})
    assert "SendCommand" not in {call.operation for call in cloud.aws.calls}


def test_a_resumed_study_gets_a_bucket_of_its_own_and_deletes_it(cloud):
    buckets = set()
    cloud.agent.on_connect = lambda _, mount: buckets.add(mount["bucket"])
    first = cloud.run(STUDY | {"arms": ["a", "b"]})
    second = cloud.request("POST", f"/studies/{first.id}/resume")[1]["id"]
    cloud.run_out()

    assert (cloud.result(second).status, len(buckets), cloud.leftovers()) == ("completed", 2, {})


@pytest.mark.parametrize("agent", [SimulatedAgent])
def test_requests_count_towards_the_cost_limit_while_the_study_runs(cloud):
    # At 0.40 USD a million, each trial's requests cost 4 USD, which is far more than any plan would expect.
    cloud.agent.iops = lambda options, place: 1e6
    keys = {"trial": {"runtime": "10s", "ramp": "0s"}, "stop": {"rounds": 8, "max_cost_usd": 5}}
    result = cloud.run(STUDY | keys | {"arms": ["a", "b"], "workloads": [{"rw": "randread"}]})

    assert (result.status, "max_cost_usd" in result.cause, cloud.leftovers()) == ("failed", True, {})
    assert sum(measurement.trials for measurement in result.measurements) <= 3
