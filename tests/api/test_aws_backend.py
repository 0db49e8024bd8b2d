from urllib.parse import parse_qs, urlsplit

import pytest

from flipbench.api import routes
from flipbench.api.aws_backend import AwsBackend
from flipbench.api.idempotency import submit_once
from flipbench.aws import sdk
from flipbench.core.formats.results import Comparison, Result
from flipbench.core.formats.trials import BlockSummary, TrialSummary
from flipbench.core.study.model import Study
from flipbench.results.bundle import layout
from flipbench.workflow.engines.cloud.s3 import S3Files
from flipbench.workflow.steps.context import Context
from tests.api.front import STUDY, Front
from tests.planned import planned


@pytest.fixture
def front(aws, monkeypatch):
    return Front(aws, monkeypatch)


def submitted(front):
    status, study = front.request("POST", "/studies", STUDY)
    assert (status, study["status"]) == (202, "queued")
    return Context(front.world, study["id"])


def test_a_study_is_one_execution_of_its_own_id(front):
    study = submitted(front)
    assert front.executions.names == [study.id]
    assert front.request("GET", f"/studies/{study.id}")[1]["comparisons"] == []


def test_the_openapi_document_names_the_stage(front):
    assert front.request("GET", "/openapi.json")[1]["servers"] == [{"url": "/v1"}]


def test_hooks_and_local_studies_are_refused_and_nothing_starts(front):
    hooked = STUDY | {"hooks": {"x": {"get": "true", "set": "true"}}}
    local = {key: value for key, value in STUDY.items() if key != "clients"}
    for body, field in ((hooked, "hooks"), (local, "clients")):
        status, problem = front.request("POST", "/studies", body)
        assert (status, problem["errors"][0]["field"]) == (400, field)
    assert front.executions.names == []


def test_a_repeat_starts_the_study_that_a_throttled_request_could_not(front):
    front.refuse_once("StartExecution", "ThrottlingException")
    replies = [front.request("POST", "/studies", STUDY, {"idempotency-key": "k"}) for _ in range(3)]
    assert [status for status, _ in replies] == [503, 202, 202]
    assert front.executions.names == front.index.open_ids() == [replies[1][1]["id"]]


def test_two_requests_that_race_with_one_key_start_one_study(front):
    rival = []

    def overtake(call):
        if call.operation == "TransactWriteItems":
            front.aws.watchers.clear()
            rival.append(submit_once(AwsBackend(front.world), Study.parse(STUDY), "k"))

    front.aws.watchers.append(overtake)
    _, study = front.request("POST", "/studies", STUDY, {"Idempotency-Key": "k"})
    assert front.executions.names == front.index.open_ids() == rival == [study["id"]]


def test_an_unexpected_failure_keeps_its_details_in_the_log(front, caplog):
    front.refuse_once("Query", "AccessDeniedException")
    status, problem = front.request("GET", "/studies")
    assert (status, "AccessDenied" in str(problem), "AccessDenied" in caplog.text) == (500, False, True)


def test_a_bundle_is_listed_in_pages_of_short_lived_links_with_one_call_each(front, monkeypatch):
    monkeypatch.setattr(routes, "_PAGE_FILES", 3)
    study = submitted(front)
    names = [f"blocks/00001/{number}.json" for number in range(7)]
    study.bundle.files.write(dict.fromkeys(names, b"{}"))
    front.aws.calls.clear()
    links, query = [], None
    for _ in range(3):
        page = front.request("GET", f"/studies/{study.id}/bundle", query=query)[1]
        links, query = links + page["files"], {"after": page["next"]}
    assert ([link["name"] for link in links], page["next"]) == (names, None)
    assert [call.operation for call in front.aws.calls if call.service == "s3"] == ["ListObjectsV2"] * 3
    address = urlsplit(links[0]["url"])
    assert address.path.endswith(f"/bundles/{study.id}/{names[0]}")
    assert parse_qs(address.query)["X-Amz-Expires"] == ["900"]


def test_a_result_too_large_for_lambda_comes_by_link_and_its_status_stays_small(front):
    study = submitted(front)
    comparison = Comparison(
        workload="w" * 200, baseline="a", arm="b", metric="iops", change=0, interval=None, rounds=1, verdict="undecided"
    )
    keys = {"id": study.id, "name": "n", "status": "completed", "gate": "pass", "bundle": "", "margin": 0.05}
    study.bundle.write(layout.RESULT, Result(**keys, comparisons=[comparison] * 7500))
    front.set(study.id, status="completed", reported=True, gate="pass")
    status, link = front.request("GET", f"/studies/{study.id}/result")
    assert (status, link["name"]) == (303, "result.json")
    _, shown = front.request("GET", f"/studies/{study.id}")
    assert (len(shown["comparisons"]), shown["comparisons_left_out"]) == (500, 7000)


def test_trials_come_in_pages_of_whole_blocks_and_an_abandoned_one_is_not_counted(front):
    study = submitted(front)
    trials = [TrialSummary(name=str(n), workload=f"w{n}", arm="a", started_at=1, ended_at=2) for n in range(300)]
    for name, abandoned in (("00001", None), ("00002", None), ("00003", "A client was lost.")):
        study.bundle.write_block(BlockSummary(name=name, kind="counted", arm="a", trials=trials, abandoned=abandoned))
    first = front.request("GET", f"/studies/{study.id}/trials")[1]
    last = front.request("GET", f"/studies/{study.id}/trials", query={"after": first["next"]})[1]
    assert [trial["counted"] for trial in first["trials"]] == [True] * 600
    assert ([trial["counted"] for trial in last["trials"]], last["next"]) == ([False] * 300, None)


@pytest.mark.parametrize("region", ["ap-northeast-1", "eu-south-2"])
def test_a_link_names_its_buckets_own_region(region, monkeypatch):
    """The global address redirects for a new bucket, and the redirect's host is not the one that was signed."""
    s3 = sdk.client.__wrapped__("s3", region)
    monkeypatch.setattr(sdk, "client", lambda _: s3)
    assert (
        urlsplit(S3Files("s3://results/bundles/1").link("report.html")).netloc == f"results.s3.{region}.amazonaws.com"
    )


def test_a_trial_has_its_own_round_and_is_not_counted_once_it_is_dropped(front):
    study = submitted(front)
    plan = planned(trial={"runtime": "auto"})
    study.bundle.write(layout.PLAN, plan)
    arm = plan.arms[0].name
    full = TrialSummary(name="trial-000", workload=plan.workloads[0].name, arm=arm, started_at=1, ended_at=2)
    short = full.model_copy(update={"length": "short"} | plan.workloads[0].first_timing._asdict())
    later = short.model_copy(update={"name": "trial-001", "round": 2})
    study.bundle.write_block(BlockSummary(name="00001", kind="counted", arm=arm, round=1, trials=[short, later]))
    study.bundle.write_block(BlockSummary(name="00002", kind="counted", arm=arm, round=3, trials=[full]))
    trials = front.request("GET", f"/studies/{study.id}/trials")[1]["trials"]
    assert [(trial["round"], trial["counted"]) for trial in trials] == [(1, False), (2, False), (3, True)]
