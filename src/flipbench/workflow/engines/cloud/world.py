"""The World of a function in the deployed stack."""

import dataclasses
import os
import time
from functools import partial

from flipbench.aws import sdk
from flipbench.core.state.index import Index
from flipbench.core.world import Stack, World
from flipbench.workflow.engines.cloud.dynamodb import DynamoTable
from flipbench.workflow.engines.cloud.fleets import Ec2Fleets
from flipbench.workflow.engines.cloud.s3 import S3Files
from flipbench.workflow.engines.cloud.services import cloud_world

_STALE_TOKEN = ("TaskTimedOut", "TaskDoesNotExist", "InvalidToken")


def now() -> float:
    return time.time()


def stack_world() -> World:
    variables = {field.name: f"FLIPBENCH_{field.name.upper()}" for field in dataclasses.fields(Stack)}
    stack = Stack(**{name: os.environ[variable] for name, variable in variables.items() if variable in os.environ})
    table = DynamoTable(stack.table)
    return cloud_world(
        table=table,
        fleets=Ec2Fleets(stack, now),
        open_bundle=S3Files,
        wake=partial(_wake, Index(table)),
        stack=stack,
        now=now,
    )


def _wake(index: Index, study_id: str) -> None:
    """Wakes a queued study. One that has not stored its task token yet will check the queue itself when it does."""
    if token := index.get(study_id).wake_token:
        try:
            sdk.client("stepfunctions").send_task_success(taskToken=token, output="{}")
        except Exception as error:
            if sdk.error_code(error) not in _STALE_TOKEN:
                raise
