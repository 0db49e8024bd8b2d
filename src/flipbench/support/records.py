"""What AWS itself recorded of a study, read with the user's own profile, so that a broken API hides nothing."""

import contextlib
import itertools
import json
from collections.abc import Callable
from functools import partial
from typing import Any

from flipbench.aws import sdk
from flipbench.core.formats.inventory import Inventory
from flipbench.core.state.index import Index
from flipbench.core.state.records import Record
from flipbench.core.world import World
from flipbench.workflow.engines.cloud import executions, faults

# The relay logs nothing, since its events hold passwords.
_FUNCTIONS = ("api", "scheduled", "step", "report", "janitor")
_MOST_STACK_EVENTS = 300
_LOG_MARGIN_SECONDS = 60


def readers(world: World, record: Record) -> dict[str, Callable[[], object]]:
    """Returns each file's name, and a function that reads its contents as JSON."""
    stack = executions.stack_of(world).name
    return {
        **{f"executions/{name}.json": partial(_history, world, name) for name in _execution_names(record)},
        **{f"logs/{function}.json": partial(_log_lines, f"{stack}-{function}", record) for function in _FUNCTIONS},
        "ssm-invocations.json": partial(_invocations, world, record),
        "stack-events.json": partial(_stack_events, stack),
    }


def _execution_names(record: Record) -> list[str]:
    """Returns the study's own execution, and the janitor's first and latest."""
    by = record.submitted_by or ""
    names = [by.removeprefix("execution ") if by.startswith("execution ") else record.id]
    if record.clean_ups:
        names += [f"{record.id}-clean-up-1", record.owner or names[0]]
    return list(dict.fromkeys(names))


def _history(world: World, name: str) -> list[Any]:
    paginator = sdk.client("stepfunctions").get_paginator("get_execution_history")
    return list(paginator.paginate(executionArn=executions.execution_arn(world, name)).search("events[]"))


def _log_lines(function: str, record: Record) -> list[Any]:
    group = sdk.client("lambda").get_function_configuration(FunctionName=function)["LoggingConfig"]["LogGroup"]
    since_ms = round((record.created_at - _LOG_MARGIN_SECONDS) * 1000)
    paginator = sdk.client("logs").get_paginator("filter_log_events")
    pages = paginator.paginate(logGroupName=group, startTime=since_ms, filterPattern=f'"{record.id}"')
    lines = []
    for line in pages.search("events[].message"):
        with contextlib.suppress(ValueError):
            line = json.loads(line)
        lines.append(line)
    return lines


def _invocations(world: World, record: Record) -> list[Any]:
    inventory = Inventory.model_validate_json(Index(world.table).document(record.id, "inventory") or "{}")
    clients = [client.id for fleet in inventory.fleets for client in (*fleet.present, *fleet.lost)]
    return [command for client in clients for command in faults.recent_commands(client, record.id)]


def _stack_events(stack: str) -> list[Any]:
    pages = sdk.client("cloudformation").get_paginator("describe_stack_events").paginate(StackName=stack)
    # The rest of an event has the resource's properties and names.
    kept = ("Timestamp", "LogicalResourceId", "ResourceType", "ResourceStatus", "ResourceStatusReason")
    latest = itertools.islice(pages.search("StackEvents[]"), _MOST_STACK_EVENTS)
    return [{key: event[key] for key in kept if key in event} for event in latest]
