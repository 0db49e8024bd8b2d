"""Deleting and reindexing on the AWS backend. tests/cli/test_housekeeping.py has the local one."""

import json
from pathlib import Path

import pytest

from flipbench.core.state.leases import Leases
from flipbench.core.state.table import Write
from flipbench.results.bundle.folder import Folder
from flipbench.workflow.engines.cloud import housekeeping
from flipbench.workflow.engines.cloud.s3 import S3Files
from flipbench.workflow.engines.cloud.schedules import Delivery, Schedules
from functions import api
from tests.api.front import STUDY, Front

RELEASED = Folder(Path(__file__).parents[1] / "compatibility" / "format-1" / "bundle")
RELEASED_ID = json.loads(RELEASED.read("record.json"))["id"]
IDS = [f"20260101-00000{number}-0123abcd" for number in range(3)]
ENDED = {"status": "failed", "gate": "fail", "closed": True}


@pytest.fixture
def front(aws, monkeypatch):
    return Front(aws, monkeypatch)


def upload(bucket, study_id):
    """Puts a copy of the bundle that version 0.1 wrote in a bucket, under another id."""
    names = [name for name in RELEASED.names() if "/" not in name or name.startswith("blocks/00002")]
    files = {name: RELEASED.read(name).replace(RELEASED_ID.encode(), study_id.encode()) for name in names}
    S3Files(f"s3://{bucket}/bundles/{study_id}").write(files)


def reindex(front, **query):
    outcomes = []
    while True:
        status, page = front.request("POST", "/reindex", query=query or None)
        assert status == 200, page
        outcomes += page["bundles"]
        if not page["next"]:
            return outcomes
        query["after"] = page["next"]


def listed(front, **query):
    return [study["id"] for study in front.request("GET", "/studies", query=query or None)[1]["studies"]]


def points(front):
    return [point["study"] for point in front.request("GET", "/history/fixture")[1]["lines"][0]["points"]]


def test_studies_submitted_within_a_second_are_listed_in_that_order(front, monkeypatch):
    monkeypatch.setattr("flipbench.workflow.engines.cloud.world.now", lambda: 1_790_000_000.5)
    submitted = [front.request("POST", "/studies", STUDY)[1]["id"] for _ in range(7)]
    assert listed(front) == submitted[::-1]


def test_a_study_records_its_signer_and_gives_back_its_document(front):
    study, signer = STUDY | {"description": "Is it\nslower?"}, "arn:aws:sts::123456789012:assumed-role/ci/run-7"
    event = {"httpMethod": "POST", "path": "/studies", "body": json.dumps(study), "headers": {}}
    summary = json.loads(api.handler(event | {"requestContext": {"identity": {"userArn": signer}}}, None)["body"])
    assert (summary["submitted_by"], summary["description"]) == (signer, study["description"])
    assert front.request("GET", f"/studies/{summary['id']}/study")[1] == {"study": study}


def test_a_bucket_is_reindexed_in_pages_and_a_broken_bundle_holds_up_no_other(front, monkeypatch):
    monkeypatch.setattr(housekeeping, "_BUNDLES_PER_REQUEST", 2)
    for study_id in IDS:
        upload("bucket", study_id)
    S3Files(f"s3://bucket/bundles/{IDS[1]}").write({"result.json": b"{cut"})
    for _ in range(2):
        outcomes = reindex(front)
        assert [outcome["study"] for outcome in outcomes] == [IDS[0], None, IDS[2]]
    assert "result.json: This is damaged" in outcomes[1]["problem"]
    assert (listed(front, series="fixture", gate="fail"), points(front)) == ([IDS[2], IDS[0]], [IDS[0], IDS[2]])
    assert front.request("GET", f"/studies/{IDS[0]}/result")[1]["id"] == IDS[0]
    assert [series["name"] for series in front.request("GET", "/history")[1]["series"]] == ["fixture"]
    assert front.index.open_ids() == []


def test_deleting_leaves_no_row_or_object_of_the_study_and_all_of_the_others(front):
    for study_id in IDS[:2]:
        upload("bucket", study_id)
    reindex(front)
    assert front.request("DELETE", f"/studies/{IDS[0]}") == (200, {"id": IDS[0], "bundle_left": None})
    assert IDS[0] not in str(front.aws.client("dynamodb").scan(TableName="table")["Items"])
    assert {name.partition("/")[0] for name in S3Files("s3://bucket/bundles").names()} == {IDS[1]}
    assert listed(front) == points(front) == [IDS[1]]
    assert front.request("DELETE", f"/studies/{IDS[0]}")[0] == 404


def test_a_deletion_that_broke_off_can_be_repeated(front):
    upload("bucket", IDS[0])
    reindex(front)
    front.refuse_once("DeleteObjects", "SlowDown")
    assert [front.request("DELETE", f"/studies/{IDS[0]}")[0] for _ in range(2)] == [503, 200]
    assert S3Files("s3://bucket/bundles").names() == []


def test_an_old_bucket_is_adopted_where_it_is_and_never_deleted_from(front):
    front.aws.client("s3").create_bucket(Bucket="old")
    upload("old", IDS[0])
    reindex(front, bundle="s3://old")
    assert points(front) == [IDS[0]]
    assert front.request("DELETE", f"/studies/{IDS[0]}")[1]["bundle_left"] == f"s3://old/bundles/{IDS[0]}"
    assert S3Files(f"s3://old/bundles/{IDS[0]}").read("bundle.json")
    front.refuse_once("ListObjectsV2", "AccessDenied")
    status, problem = front.request("POST", "/reindex", query={"bundle": "s3://old"})
    assert (status, "--old-bucket old" in problem["detail"]) == (400, True)


@pytest.mark.parametrize(
    ("fields", "holds_lease"),
    [({}, False), ({"status": "running"}, False), (ENDED | {"closed": False, "stuck": True}, False), (ENDED, True)],
)
def test_a_study_that_runs_or_still_holds_something_is_not_deleted(front, fields, holds_lease):
    study_id = front.request("POST", "/studies", STUDY)[1]["id"]
    front.set(study_id, **fields)
    if holds_lease:
        Leases(front.world.table).take(study_id, ["fs-1"])
    assert (front.request("DELETE", f"/studies/{study_id}")[0], listed(front)) == (409, [study_id])


def test_the_key_of_a_deleted_study_starts_nothing(front):
    study_id = front.request("POST", "/studies", STUDY, {"Idempotency-Key": "k"})[1]["id"]
    front.set(study_id, **ENDED)
    front.request("DELETE", f"/studies/{study_id}")
    status, problem = front.request("POST", "/studies", STUDY, {"Idempotency-Key": "k"})
    assert (status, "deleted" in problem["detail"], front.executions.names) == (422, True, [study_id])


def test_a_schedule_goes_on_after_its_last_study_is_deleted(front):
    front.request("PUT", "/schedules/nightly", {"expression": "rate(1 day)", "study": STUDY})
    first, second = (Delivery(schedule="nightly", scheduled_at=f"2026-01-0{day}T00:00:00Z") for day in (1, 2))
    study_id = Schedules(front.world).fire(first).study
    assert front.set(study_id, **ENDED).submitted_by == "schedule nightly"
    front.request("DELETE", f"/studies/{study_id}")
    assert Schedules(front.world).fire(first) is None
    assert Schedules(front.world).fire(second).outcome == "started"


def test_only_raw_output_is_tagged_to_expire(front):
    upload("bucket", IDS[0])
    s3, folder = front.aws.client("s3"), f"bundles/{IDS[0]}"
    names = S3Files(f"s3://bucket/{folder}").names()
    tagged = [name for name in names if s3.get_object_tagging(Bucket="bucket", Key=f"{folder}/{name}")["TagSet"]]
    assert tagged == [f"blocks/00002/local/{name}" for name in ("report.json", "trial-000.json", "trial-000.run.json")]


def test_a_damaged_schedule_spoils_no_other_and_can_be_set_again(front):
    body = {"expression": "rate(1 day)", "study": STUDY}
    for name in "ab":
        front.request("PUT", f"/schedules/{name}", body)
    front.world.table.write(Write("schedules", "a", "{cut"))
    assert ["damaged" in each["expression"] for each in front.request("GET", "/schedules")[1]["schedules"]] == [
        True,
        False,
    ]
    assert "'a' is damaged (Invalid JSON" in front.request("GET", "/schedules/a")[1]["detail"]
    assert front.request("PUT", "/schedules/a", body)[0] == front.request("GET", "/schedules/a")[0] == 200


class ShortPages:
    """S3 after a run of delete markers: a page may have fewer keys than were asked for, or none, and be truncated."""

    service, passes_on = "s3", True

    def ListObjectsV2(self, request):
        if "ContinuationToken" not in request:
            return {"IsTruncated": True, "KeyCount": 0, "NextContinuationToken": "start"}
        rest = {key: value for key, value in request.items() if (key, value) != ("ContinuationToken", "start")}
        return self.aws.moto("s3", "ListObjectsV2", rest | {"MaxKeys": 2})


def test_a_short_page_from_s3_is_not_taken_for_the_last(front):
    for study_id in IDS:
        upload("bucket", study_id)
    front.aws.add(ShortPages())
    assert [outcome["study"] for outcome in reindex(front)] == IDS
    page = front.request("GET", f"/studies/{IDS[0]}/bundle")[1]
    assert [link["name"] for link in page["files"]] == S3Files(f"s3://bucket/bundles/{IDS[0]}").names()


def test_deleting_takes_the_clients_own_copy_of_the_output_too(front):
    upload("bucket", IDS[0])
    reindex(front)
    for prefix in ("incoming", "tasks"):
        S3Files(f"s3://bucket/{prefix}").write({f"{study_id}/00001/client.zip": b"" for study_id in IDS[:2]})
    assert front.request("DELETE", f"/studies/{IDS[0]}")[0] == 200
    for prefix in ("incoming", "tasks"):
        assert S3Files(f"s3://bucket/{prefix}").names() == [f"{IDS[1]}/00001/client.zip"]
