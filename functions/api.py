"""API Gateway's proxy target."""

from typing import Any

from flipbench.api.aws_backend import AwsBackend
from flipbench.api.resolver import Resolver
from flipbench.workflow.engines.cloud.world import stack_world


def handler(event: dict[str, Any], context: object) -> dict[str, Any]:
    return Resolver(AwsBackend(stack_world())).resolve(event, context)
