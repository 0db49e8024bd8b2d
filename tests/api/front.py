"""The stack's table, bucket, bus and topic on moto, with executions that are only noted, and never run."""

import dataclasses
import json

from flipbench.core.state.index import Index
from flipbench.core.world import Stack
from flipbench.workflow.engines.cloud.world import stack_world
from functions import api
from tests.doubles.aws import Refusal
from tests.doubles.scheduler import Scheduler

STUDY = {
    "name": "nightly",
    "target": {"kind": "directory", "path": "/var/tmp"},
    "clients": {"instance_type": "c7i.large"},
    "workloads": [{"rw": "randread", "bs": "4k", "size": "1m"}],
}


class Executions:
    service = "stepfunctions"

    def __init__(self):
        self.names = []

    def StartExecution(self, request):
        if request["name"] in self.names:
            raise Refusal("ExecutionAlreadyExists")
        self.names.append(request["name"])
        return {"executionArn": f"{request['stateMachineArn']}:{request['name']}", "startDate": 0}


class Front:
    def __init__(self, aws, monkeypatch):
        self.aws = aws
        aws.client("dynamodb").create_table(
            TableName="table",
            KeySchema=[{"AttributeName": "pk", "KeyType": "HASH"}, {"AttributeName": "sk", "KeyType": "RANGE"}],
            AttributeDefinitions=[{"AttributeName": name, "AttributeType": "S"} for name in ("pk", "sk")],
            BillingMode="PAY_PER_REQUEST",
        )
        aws.client("s3").create_bucket(Bucket="bucket")
        values = {field.name: field.name for field in dataclasses.fields(Stack)} | {
            "name": "Flipbench",
            "max_cost_usd": "250",
            "max_running": "10",
            "event_bus": "default",
            "topic": aws.client("sns").create_topic(Name="alerts")["TopicArn"],
            "state_machine": "arn:aws:states:us-east-1:123456789012:stateMachine:study",
            "schedule_role": "arn:aws:iam::123456789012:role/schedules",
            "scheduled_function": "arn:aws:lambda:us-east-1:123456789012:function:scheduled",
        }
        for name, value in values.items():
            monkeypatch.setenv(f"FLIPBENCH_{name.upper()}", value)
        self.executions, self.scheduler = aws.add(Executions()), aws.add(Scheduler("schedule_group"))
        self.world = stack_world()
        self.index = Index(self.world.table)

    def request(self, method, path, body=None, headers=None, query=None):
        """As API Gateway calls the function. Returns the status and the parsed body."""
        event = {
            "httpMethod": method,
            "path": path,
            "headers": headers,
            "queryStringParameters": query,
            "multiValueQueryStringParameters": query and {name: [value] for name, value in query.items()},
            "requestContext": {"stage": "v1", "path": f"/v1{path}"},
            "body": body and json.dumps(body),
            "isBase64Encoded": False,
        }
        reply = api.handler(event, None)
        return reply["statusCode"], json.loads(reply["body"] or "null")

    def set(self, study_id, **fields):
        return self.index.update(study_id, lambda record: [setattr(record, *pair) for pair in fields.items()])

    def refuse_once(self, operation, code):
        def watch(call):
            if call.operation == operation:
                self.aws.watchers.remove(watch)
                raise Refusal(code)

        self.aws.watchers.append(watch)
