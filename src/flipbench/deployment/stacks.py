"""CloudFormation: change sets, a stack's progress, and the first resource that failed."""

import time
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from flipbench.aws import sdk
from flipbench.core.errors import FlipbenchError

Say = Callable[[str], object]
_POLL_SECONDS = 3
# A stack in one of these states has no resources, and can only be deleted.
_NEVER_MADE = ("REVIEW_IN_PROGRESS", "ROLLBACK_COMPLETE")
_UPDATABLE = ("CREATE_COMPLETE", "UPDATE_COMPLETE", "UPDATE_ROLLBACK_COMPLETE", "IMPORT_COMPLETE")
_CHANGE_SET_PREFIX = "flipbench-"
_NO_CHANGES = ("didn't contain changes", "No updates are to be performed")


class StackFailed(FlipbenchError):
    """CloudFormation could not finish. The message has the first resource that failed, and why."""


@dataclass(frozen=True)
class ResourceChange:
    # Add, Modify, Replace or Remove; or "May replace", where CloudFormation knows only once it runs.
    action: str
    logical_id: str
    resource_type: str


@dataclass(frozen=True)
class ChangeSet:
    id: str
    stack_id: str
    creates_stack: bool
    changes: list[ResourceChange]


def find(name: str) -> dict[str, Any] | None:
    """Returns CloudFormation's description of a stack, or None if there is none."""
    try:
        (stack,) = sdk.client("cloudformation").describe_stacks(StackName=name)["Stacks"]
    except Exception as error:
        if sdk.error_code(error) == "ValidationError":
            return None
        raise
    return None if stack["StackStatus"] == "DELETE_COMPLETE" else dict(stack)


def outputs(name: str) -> dict[str, str]:
    """Returns a stack's outputs, or none if it is not deployed."""
    return {each["OutputKey"]: each["OutputValue"] for each in (find(name) or {}).get("Outputs", [])}


def template_description(name: str) -> str:
    template = sdk.client("cloudformation").get_template(StackName=name)["TemplateBody"]
    # botocore parses JSON, as ours are, and leaves YAML as text.
    return str(template.get("Description", "")) if isinstance(template, Mapping) else ""


def has_only_our_change_sets(name: str) -> bool:
    """Whether a stack has a change set, and `propose` made each one."""
    pages = sdk.client("cloudformation").get_paginator("list_change_sets").paginate(StackName=name)
    names = list(pages.search("Summaries[].ChangeSetName"))
    return bool(names) and all(each.startswith(_CHANGE_SET_PREFIX) for each in names)


def make_ready(name: str, say: Say) -> None:
    """Waits for what an earlier command began, and deletes a stack whose creation failed or was never agreed to."""
    stack = _at_rest(name, say)
    if stack is None or stack["StackStatus"] in _UPDATABLE:
        return
    if stack["StackStatus"] in _NEVER_MADE:
        delete(name, say)
    elif stack["StackStatus"] == "UPDATE_ROLLBACK_FAILED":
        fix = f"aws cloudformation continue-update-rollback --stack-name {name}"
        raise FlipbenchError(f"{name} could not roll back. Fix what its events name, and run `{fix}`.")
    else:
        raise FlipbenchError(f"{name} is {stack['StackStatus']}, and cannot be updated. Destroy it first.")


def propose(
    name: str, template: Mapping[str, str], parameters: Mapping[str, str], tags: Mapping[str, str]
) -> ChangeSet | None:
    """Makes a change set, or returns None if nothing would change. `template` has `TemplateBody` or `TemplateURL`."""
    cloudformation, creates = sdk.client("cloudformation"), find(name) is None
    made = cloudformation.create_change_set(
        StackName=name,
        ChangeSetName=f"{_CHANGE_SET_PREFIX}{uuid.uuid4()}",
        ChangeSetType="CREATE" if creates else "UPDATE",
        Capabilities=["CAPABILITY_IAM"],
        Parameters=[{"ParameterKey": key, "ParameterValue": value} for key, value in parameters.items()],
        Tags=[{"Key": key, "Value": value} for key, value in tags.items()],
        **template,
    )
    while (found := cloudformation.describe_change_set(ChangeSetName=made["Id"]))["Status"].startswith("CREATE_"):
        if found["Status"] == "CREATE_COMPLETE":
            pages = cloudformation.get_paginator("describe_change_set").paginate(ChangeSetName=made["Id"])
            changes = [_change_of(each) for each in pages.search("Changes[].ResourceChange") if each]
            return ChangeSet(made["Id"], made["StackId"], creates, changes)
        time.sleep(_POLL_SECONDS)
    reason = found.get("StatusReason", found["Status"])
    if any(words in reason for words in _NO_CHANGES):
        cloudformation.delete_change_set(ChangeSetName=made["Id"])
        return None
    raise StackFailed(
        f"CloudFormation refused the changes to {name}: {reason.rstrip('.')}. Nothing was changed. "
        f"For more, run `aws cloudformation describe-events --change-set-name {made['Id']}`."
    )


def discard(change_set: ChangeSet) -> None:
    """Deletes a change set, with the empty stack that CloudFormation made for it."""
    if change_set.creates_stack:
        sdk.client("cloudformation").delete_stack(StackName=change_set.stack_id)
    else:
        sdk.client("cloudformation").delete_change_set(ChangeSetName=change_set.id)


def execute(change_set: ChangeSet, say: Say) -> None:
    """Carries out a change set, and follows it to its end. Raises StackFailed if it was rolled back."""
    before = _newest_event(change_set.stack_id)
    sdk.client("cloudformation").execute_change_set(ChangeSetName=change_set.id)
    _require(change_set.stack_id, ("CREATE_COMPLETE", "UPDATE_COMPLETE"), before, say)


def delete(name: str, say: Say) -> None:
    if stack := _at_rest(name, say):
        before = _newest_event(stack["StackId"])
        sdk.client("cloudformation").delete_stack(StackName=stack["StackId"])
        _require(stack["StackId"], ("DELETE_COMPLETE",), before, say)


def _change_of(change: Mapping[str, str]) -> ResourceChange:
    action = {"True": "Replace", "Conditional": "May replace"}.get(change.get("Replacement", ""), change["Action"])
    return ResourceChange(action, change["LogicalResourceId"], change["ResourceType"])


def _at_rest(name: str, say: Say) -> dict[str, Any] | None:
    """Returns a stack's description once no operation is under way, or None if there is then no such stack."""
    if (stack := find(name)) and _is_busy(stack):
        say(f"{name} is {stack['StackStatus']}. Waiting for that to end.")
    while stack and _is_busy(stack):
        time.sleep(_POLL_SECONDS)
        stack = find(name)
    return stack


def _is_busy(stack: Mapping[str, Any]) -> bool:
    status: str = stack["StackStatus"]
    return status.endswith("_IN_PROGRESS") and status != "REVIEW_IN_PROGRESS"


def _require(stack_id: str, wanted: tuple[str, ...], after: str | None, say: Say) -> None:
    events = _follow(stack_id, after, say)
    name, status = events[-1]["StackName"], events[-1]["ResourceStatus"]
    if status in wanted:
        return
    # One failure makes CloudFormation cancel the others that are under way.
    failed = [e for e in events if e["ResourceStatus"].endswith("_FAILED") and "cancelled" not in _reason(e)]
    first = next(iter(failed or [event for event in events if "ROLLBACK" in event["ResourceStatus"]]), events[-1])
    raise StackFailed(
        f"{first['LogicalResourceId']} ({first['ResourceType']}) failed first: {_reason(first).rstrip('.')}.\n"
        f"{name} is now {status}. Fix that, and run the command again."
    )


def _follow(stack_id: str, after: str | None, say: Say) -> list[dict[str, Any]]:
    """Tells of each event after the one named, until the stack itself comes to rest. Returns them, oldest first.

    The stack's own event ends the wait, since its status may still be the old one just after a request.
    """
    events: list[dict[str, Any]] = []
    while True:
        for event in _events_after(stack_id, events[-1]["EventId"] if events else after):
            events.append(event)
            if not event["ResourceStatus"].endswith("_IN_PROGRESS") or _is_of_stack(event):
                reason = _reason(event) if event["ResourceStatus"].endswith("_FAILED") else ""
                say(f"  {event['ResourceStatus']:<18} {event['LogicalResourceId']} {reason}".rstrip())
        if events and _is_of_stack(events[-1]) and not events[-1]["ResourceStatus"].endswith("_IN_PROGRESS"):
            return events
        time.sleep(_POLL_SECONDS)


def _events_after(stack_id: str, event_id: str | None) -> list[dict[str, Any]]:
    pages = sdk.client("cloudformation").get_paginator("describe_stack_events").paginate(StackName=stack_id)
    newest_first = []
    for event in pages.search("StackEvents[]"):
        if event["EventId"] == event_id:
            break
        newest_first.append(event)
    return newest_first[::-1]


def _newest_event(stack_id: str) -> str | None:
    events = sdk.client("cloudformation").describe_stack_events(StackName=stack_id)["StackEvents"]
    return events[0]["EventId"] if events else None


def _is_of_stack(event: Mapping[str, Any]) -> bool:
    return bool(event["ResourceType"] == "AWS::CloudFormation::Stack")


def _reason(event: Mapping[str, Any]) -> str:
    return str(event.get("ResourceStatusReason") or "no reason was given")
