import dataclasses
import json
import re
from pathlib import Path

import pytest
from botocore.exceptions import ClientError

from flipbench.core.analysis.evidence import Evidence
from flipbench.core.errors import Transient
from flipbench.core.formats.results import Regression
from flipbench.results.bundle import layout
from flipbench.results.bundle.result import build_result
from flipbench.workflow.engines.cloud.events import Detail
from flipbench.workflow.steps.announce import announce
from flipbench.workflow.steps.context import Context
from flipbench.workflow.steps.ending import CANCELLED, concluded
from tests.api.front import STUDY, Front

REGRESSION = Regression(workload="w", arm="a", metric="iops", change=-0.2, message="w under 'a' fell.")
REPEATED = REGRESSION.model_copy(update={"repeated": True})


class Ending:
    """A study that is ready to be announced, with queues on the bus and the topic."""

    def __init__(self, front):
        self.front, client = front, front.aws.client
        self.queues = {name: client("sqs").create_queue(QueueName=name)["QueueUrl"] for name in ("bus", "topic")}
        arn = "arn:aws:sqs:us-east-1:123456789012:"
        client("sns").subscribe(TopicArn=front.world.stack.topic, Protocol="sqs", Endpoint=f"{arn}topic")
        client("events").put_rule(Name="all", EventPattern=json.dumps({"source": ["flipbench"]}))
        client("events").put_targets(Rule="all", Targets=[{"Id": "queue", "Arn": f"{arn}bus"}])
        self.id = front.request("POST", "/studies", STUDY | {"name": "夜間" * 90})[1]["id"]

    def report(self, regressions=(), **fields):
        self.front.set(self.id, **{"measured": "cause" not in fields, "reported": True, "gate": "fail"} | fields)
        context = Context(self.front.world, self.id)
        result = build_result(concluded(context), Evidence())
        context.bundle.write(layout.RESULT, result.model_copy(update={"regressions": list(regressions)}))

    def announce(self, later_seconds=0):
        world = self.front.world
        announce(Context(dataclasses.replace(world, now=lambda: world.now() + later_seconds), self.id))

    def received(self, queue):
        reply = self.front.aws.client("sqs").receive_message(QueueUrl=self.queues[queue], MaxNumberOfMessages=10)
        return [json.loads(message["Body"]) for message in reply.get("Messages", [])]

    @property
    def closed(self):
        return self.front.index.get(self.id).closed


@pytest.fixture
def ending(aws, monkeypatch):
    return Ending(Front(aws, monkeypatch))


@pytest.mark.parametrize(
    ("keys", "alerts", "metrics"),
    [
        ({}, [], []),
        ({"cause": CANCELLED}, [], []),
        ({"regressions": [REGRESSION]}, ["Regressed"], []),
        ({"regressions": [REPEATED]}, [], []),
        ({"regressions": [*[REPEATED] * 10, REGRESSION]}, ["Regressed"], []),
        ({"cause": "No capacity."}, ["Failed"], ["StudiesFailed"]),
        ({"started_at": 1}, ["Not Restored", "Failed"], ["NotRestored", "StudiesFailed", "NotRestored"]),
    ],
)
def test_each_piece_of_news_goes_out_once_however_often_announce_runs(ending, capsys, keys, alerts, metrics):
    ending.report(**keys)
    ending.announce()
    ending.announce()
    events, messages = ending.received("bus"), ending.received("topic")
    assert [event["detail-type"] for event in events] == [f"Study {kind}" for kind in (*alerts, "Finished")]
    assert all(Detail.model_validate(event["detail"]).id == ending.id for event in events)
    assert [message["Subject"].split(": ")[1] for message in messages] == [f"study {kind.lower()}" for kind in alerts]
    assert all(m["Subject"].isascii() and len(m["Subject"]) < 100 and ending.id in m["Message"] for m in messages)
    lines = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    declared = [line["_aws"]["CloudWatchMetrics"][0] for line in lines]
    assert [each["Metrics"][0]["Name"] for each in declared] == metrics
    assert all((each["Namespace"], each["Dimensions"]) == ("flipbench", [["service"]]) for each in declared)
    assert all(line["service"] == "Flipbench" for line in lines)
    assert ending.closed == ("started_at" not in keys)


@pytest.mark.parametrize("operation", ["Publish", "PutEvents"])
def test_a_failure_to_publish_keeps_the_study_open_until_a_retry_sends_only_what_is_missing(ending, operation):
    ending.report([REGRESSION])
    ending.front.refuse_once(operation, "InternalError")
    with pytest.raises(ClientError):
        ending.announce()
    assert (ending.front.index.get(ending.id).status, ending.closed) == ("completed", False)
    ending.announce()
    (message,) = ending.received("topic")
    assert (len(ending.received("bus")), REGRESSION.message in message["Message"], ending.closed) == (2, True, True)


def test_an_entry_that_eventbridge_drops_is_not_taken_as_sent(ending):
    class Dropping:
        service = "events"

        def PutEvents(self, request):
            return {"FailedEntryCount": 1, "Entries": [{"ErrorCode": "InternalFailure"}]}

    ending.report()
    double = ending.front.aws.add(Dropping())
    with pytest.raises(Transient):
        ending.announce()
    double.service = None
    ending.announce()
    assert len(ending.received("bus")) == 1


def test_a_function_that_dies_before_sending_holds_others_back_only_for_a_while(ending):
    def die(call):
        if call.operation == "PutEvents":
            ending.front.aws.watchers.clear()
            raise SystemExit

    ending.report()
    ending.front.aws.watchers.append(die)
    with pytest.raises(SystemExit):
        ending.announce()
    with pytest.raises(Transient):
        ending.announce()
    assert (ending.received("bus"), ending.closed) == ([], False)
    ending.announce(later_seconds=300)
    assert (len(ending.received("bus")), ending.closed) == (1, True)


def test_the_manual_lists_every_field_of_an_event():
    manual = (Path(__file__).parents[4] / "docs/api.md").read_text().partition("## Events")[2].partition("\n## ")[0]
    assert set(Detail.model_fields) <= set(re.findall(r"`(\w+)`", manual))
