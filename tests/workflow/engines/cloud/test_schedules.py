import json
from urllib.parse import quote

import pytest
from botocore.exceptions import ClientError
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from flipbench import FlipbenchError
from flipbench.api.aws_backend import AwsBackend
from flipbench.api.listening import Listener
from flipbench.api.server import api_application
from flipbench.core.state.table import Write
from functions import scheduled
from tests.api.front import STUDY, Front
from tests.doubles.scheduler import Scheduler
from tests.workflow.engines.cloud.studies import on_a_nas

NIGHTLY = {"expression": "cron(0 2 * * ? *)", "time_zone": "Asia/Tokyo", "study": STUDY}


@pytest.fixture
def front(aws, monkeypatch):
    front = Front(aws, monkeypatch)
    assert front.request("PUT", "/schedules/nightly", NIGHTLY)[0] == 200
    return front


def fire(front, night):
    scheduled.handler(front.scheduler.delivery("nightly", f"2030-01-{night:02}T17:00:00Z"), None)


def outcomes(front):
    return [run["outcome"] for run in front.request("GET", "/schedules/nightly")[1]["runs"]]


def test_a_delivery_that_fails_is_tried_again_for_an_hour(front):
    policy = front.scheduler.schedules["nightly"]["Target"]["RetryPolicy"]
    assert policy == {"MaximumEventAgeInSeconds": 3600, "MaximumRetryAttempts": 185}


def test_a_double_delivery_starts_one_study_even_after_it_has_finished(front):
    fire(front, 1)
    fire(front, 1)
    front.set(front.executions.names[0], status="completed")
    fire(front, 1)
    assert (len(front.executions.names), outcomes(front)) == (1, ["started"])


def test_two_deliveries_at_once_start_one_study(front):
    def overtake(call):
        if call.operation == "TransactWriteItems":
            front.aws.watchers.clear()
            fire(front, 1)

    front.aws.watchers.append(overtake)
    fire(front, 1)
    assert (len(front.index.open_ids()), len(front.executions.names), outcomes(front)) == (1, 1, ["started"])


def test_a_delivery_that_broke_off_is_finished_by_its_retry(front):
    front.refuse_once("StartExecution", "ThrottlingException")
    with pytest.raises(ClientError):
        fire(front, 1)
    fire(front, 1)
    assert front.executions.names == front.index.open_ids() != []


def test_a_run_is_skipped_visibly_while_the_last_is_going_even_if_the_schedule_was_replaced(front):
    fire(front, 1)
    front.request("PUT", "/schedules/nightly", NIGHTLY | {"study": STUDY | {"name": "renamed"}})
    fire(front, 2)
    (first,) = front.executions.names
    assert first in front.request("GET", "/schedules")[1]["schedules"][0]["runs"][0]["reason"]
    front.set(first, status="failed")
    fire(front, 3)
    assert outcomes(front) == ["started", "skipped", "started"]
    assert front.index.get(front.executions.names[1]).name == "renamed"


def test_a_delivery_older_than_the_runs_that_are_kept_starts_nothing(front):
    for night in range(1, 23):
        fire(front, night)
    front.set(front.executions.names[0], status="completed")
    fire(front, 1)
    assert (len(front.executions.names), len(outcomes(front))) == (1, 20)


def test_a_stored_study_that_is_no_longer_valid_is_noted_and_fails_the_function(front):
    front.world.table.write(Write("scheduled-studies", "nightly", json.dumps(STUDY | {"format": 2})))
    with pytest.raises(FlipbenchError, match="format"):
        fire(front, 1)
    assert outcomes(front) == ["refused"]


def test_a_deleted_schedule_starts_nothing_from_a_late_delivery(front):
    late = front.scheduler.delivery("nightly", "2030-01-01T17:00:00Z")
    assert [front.request("DELETE", "/schedules/nightly")[0] for _ in range(2)] == [204, 404]
    scheduled.handler(late, None)
    assert (front.executions.names, front.scheduler.schedules) == ([], {})


@pytest.mark.parametrize(
    ("keys", "field"),
    [
        ({"expression": "cron(0 2 * * *)"}, "expression"),
        ({"time_zone": "JST"}, "time_zone"),
        ({"study": STUDY | {"hooks": {"x": {"get": "true", "set": "true"}}}}, "study.hooks"),
        ({"study": STUDY | {"workloads": [{"rw": "sideways"}]}}, "study.workloads[0].rw"),
    ],
)
def test_a_bad_schedule_names_its_field_and_changes_nothing(front, keys, field):
    before = dict(front.scheduler.schedules), front.request("GET", "/schedules")
    status, problem = front.request("PUT", "/schedules/nightly", NIGHTLY | keys)
    assert (status, problem["errors"][0]["field"]) == (400, field)
    assert (front.scheduler.schedules, front.request("GET", "/schedules")) == before


def test_what_scheduler_refuses_is_taken_back(front):
    before = front.request("GET", "/schedules")
    for name, operation in (("nightly", "UpdateSchedule"), ("new", "CreateSchedule")):
        front.refuse_once(operation, "ValidationException")
        changed = {"expression": "cron(0 2 * * ? 1999)", "study": STUDY | {"name": "other"}}
        assert front.request("PUT", f"/schedules/{name}", changed)[0] == 400
    assert front.request("GET", "/schedules") == before
    fire(front, 1)
    assert front.index.get(front.executions.names[0]).name == "nightly"


@settings(max_examples=30, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(
    name=st.just("x") | st.text(min_size=1),
    expression=st.from_regex(r"cron\(([0-9*?/,LW#-]{1,3} ){5}\*\)", fullmatch=True) | st.text() | st.integers(),
    zone=st.just("UTC") | st.text() | st.none(),
)
def test_no_schedule_is_a_server_error(front, name, expression, zone):
    body = {"expression": expression, "time_zone": zone, "study": STUDY}
    assert front.request("PUT", f"/schedules/{quote(name, safe='')}", body)[0] in (200, 400)


@pytest.mark.slow
def test_the_command_sets_shows_lists_and_deletes_over_http(front, flipbench, tmp_path):
    (tmp_path / "good.json").write_text(json.dumps(STUDY))
    (tmp_path / "bad.yaml").write_text("name: x\ntarget: {kind: directory, path: /x}\nworkloads: {rw: read, size: 1m}")
    server = Listener(0)
    with server.serving(api_application(AwsBackend(front.world), page=None)):

        def schedule(*arguments):
            return flipbench("schedule", *arguments, "--api", server.url)

        schedule("set", "nightly", "good.json", "rate(1 days)", "--time-zone", "europe/paris").check_returncode()
        timer = front.scheduler.schedules["nightly"]
        assert (timer["ScheduleExpression"], timer["ScheduleExpressionTimezone"]) == ("rate(1 day)", "Europe/Paris")
        assert schedule("set", "x", "bad.yaml", "rate(1 day)").stderr.startswith("Error: bad.yaml: clients: ")
        assert schedule("set", "x", "good.json", "daily").stderr.startswith("Error: expression: ")
        fire(front, 1)
        fire(front, 2)
        assert f"skipped  Study {front.executions.names[0]} was still queued" in schedule("show", "nightly").stdout
        assert "2030-01-02T17:00:00Z skipped" in schedule("list").stdout
        assert json.loads(schedule("delete", "nightly", "--json").stdout) == {"deleted": "nightly"}


@pytest.mark.slow
def test_a_schedule_leads_to_a_result_a_history_and_an_event_with_only_the_calls_that_its_roles_allow(cloud):
    scheduler = cloud.aws.add(Scheduler(cloud.world.stack.schedule_group))
    assert cloud.request("POST", "/plans", on_a_nas())[0] == 200
    for _ in ("create", "replace"):
        assert cloud.request("PUT", "/schedules/nightly", NIGHTLY | {"study": on_a_nas()})[0] == 200
    assert scheduler.schedules["nightly"]["Target"]["Arn"] == cloud.template.functions["scheduled"].arn
    cloud.invoke("scheduled", delivery := scheduler.delivery("nightly", "2030-01-01T17:00:00Z"))
    cloud.run_out()
    cloud.invoke("scheduled", delivery)

    (run,) = cloud.request("GET", "/schedules/nightly")[1]["runs"]
    assert [(each["name"], each["status"]) for each in cloud.executions()] == [(run["study"], "SUCCEEDED")]
    assert cloud.request("GET", f"/studies/{run['study']}/result")[1]["status"] == "completed"
    files = cloud.request("GET", f"/studies/{run['study']}/bundle")[1]["files"]
    assert "report.html" in [file["name"] for file in files]
    assert cloud.request("GET", f"/studies/{run['study']}/trials")[1]["trials"]
    lines = cloud.request("GET", "/history/nas")[1]["lines"]
    assert [point["study"] for line in lines for point in line["points"]] == [run["study"]] * 3
    events = [call.parameters["Entries"][0] for call in cloud.aws.calls if call.operation == "PutEvents"]
    assert [event["DetailType"] for event in events] == ["Study Finished"]
    assert cloud.request("DELETE", "/schedules/nightly")[0] == 204
