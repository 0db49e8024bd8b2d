"""Finds a deployed stack from outside it, by its CloudFormation outputs."""

import dataclasses
import os
import time

from flipbench.aws import sdk
from flipbench.core.errors import FlipbenchError, NotFound, aws_cause
from flipbench.core.world import Stack, World
from flipbench.workflow.engines.cloud.dynamodb import DynamoTable
from flipbench.workflow.engines.cloud.fleets import Ec2Fleets
from flipbench.workflow.engines.cloud.s3 import S3Files
from flipbench.workflow.engines.cloud.services import cloud_world


def stack_name() -> str:
    return os.environ.get("FLIPBENCH_STACK") or "flipbench"


def outputs(stack: str, deploy_command: str) -> dict[str, str]:
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        cloudformation = sdk.client("cloudformation")
        (found,) = cloudformation.describe_stacks(StackName=stack)["Stacks"]
    except (BotoCoreError, ClientError) as error:
        if sdk.error_code(error) == "ValidationError":
            raise NotFound(
                f"There is no stack named {stack} in {cloudformation.meta.region_name}. Run `{deploy_command}`, "
                "or set FLIPBENCH_STACK and AWS_PROFILE to find the one that you deployed."
            ) from None
        raise FlipbenchError(
            f"Could not look up the stack {stack}: {aws_cause(error)}. "
            "Set AWS_PROFILE to a profile with its region and read access."
        ) from None
    if not found.get("Outputs"):
        raise NotFound(f"The stack {stack} is {found['StackStatus']}. Run `{deploy_command}`, or let it finish.")
    return {output["OutputKey"]: output["OutputValue"] for output in found["Outputs"]}


def output_key(field: str) -> str:
    """Returns the name of the stack output that holds a field of Stack."""
    return field.title().replace("_", "")


def world_of(service: dict[str, str]) -> World:
    """Builds the World that the stack's functions have, with this user's credentials, from the stack's outputs."""
    keys = {field.name: output_key(field.name) for field in dataclasses.fields(Stack)}
    # An empty field has no output.
    stack = Stack(**{name: service[key] for name, key in keys.items() if key in service})
    # Nobody outside the stack frees a lease, so there is never a study to wake.
    return cloud_world(DynamoTable(stack.table), Ec2Fleets(stack, time.time), S3Files, lambda _: None, stack, time.time)
