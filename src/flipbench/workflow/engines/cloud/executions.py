"""Starts and stops studies on the deployed stack. One study is one execution, named by its id."""

import json
from collections.abc import Callable

from flipbench.aws import sdk
from flipbench.core.state.index import Index
from flipbench.core.state.records import Record
from flipbench.core.state.table import Write
from flipbench.core.study.model import Study
from flipbench.core.world import Stack, World
from flipbench.workflow.engines.cloud.admission import admit
from flipbench.workflow.steps.accept import new_record
from flipbench.workflow.steps.ending import CANCELLED, request_cancel


def stack_of(world: World) -> Stack:
    assert world.stack, "only the AWS engine has executions"
    return world.stack


def enter(
    world: World, study_id: str, study: Study, execution: str, *also: Write, submitted_by: str | None = None
) -> None:
    """Puts a study in the index, for one execution to run."""
    study, _ = admit(stack_of(world), study)
    bundle = f"s3://{stack_of(world).bucket}/bundles/{study_id}"
    record = new_record(study_id, study, bundle, world.now(), submitted_by)
    record.owner, record.owner_since = execution, record.created_at
    Index(world.table).add(record, study, *also)


def submit(
    world: World, study: Study, also: Callable[[str], list[Write]] | None = None, submitted_by: str | None = None
) -> str:
    """Records a study, starts its execution and returns its id.

    If the execution cannot be started, the janitor marks the study failed.
    """
    study_id = Index(world.table).next_id(world.now())
    extra_rows = also(study_id) if also else []
    enter(world, study_id, study, study_id, *extra_rows, submitted_by=submitted_by)
    start(world, study_id, {"id": study_id})
    return study_id


def start(world: World, name: str, order: dict[str, str]) -> None:
    try:
        machine = stack_of(world).state_machine
        world.aws("stepfunctions").start_execution(stateMachineArn=machine, name=name, input=json.dumps(order))
    except Exception as error:
        if sdk.error_code(error) != "ExecutionAlreadyExists":
            raise


def cancel(world: World, study_id: str) -> Record:
    """Cancels a study by stopping its execution, and returns its record.

    Stopping wakes the janitor, which cleans up. A study that is already cleaning up is left to finish.
    """
    record = Index(world.table).update(study_id, request_cancel)
    if record.owner and not (record.finished or record.measured or record.cause or record.clean_ups):
        try:
            arn = execution_arn(world, record.owner)
            world.aws("stepfunctions").stop_execution(executionArn=arn, error="Cancelled", cause=CANCELLED)
        except Exception as error:
            if sdk.error_code(error) != "ExecutionDoesNotExist":
                raise
    return record


def execution_arn(world: World, name: str) -> str:
    return f"{stack_of(world).state_machine.replace(':stateMachine:', ':execution:')}:{name}"


def execution_url(world: World, name: str) -> str:
    """Returns an execution's page in AWS's console."""
    arn = execution_arn(world, name)
    _, partition, _, region, *_ = arn.split(":")
    console = {"aws-cn": "amazonaws.cn", "aws-us-gov": "amazonaws-us-gov.com"}.get(partition, "aws.amazon.com")
    return f"https://console.{console}/states/home?region={region}#/v2/executions/details/{arn}"
