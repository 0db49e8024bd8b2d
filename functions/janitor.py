"""Woken when an execution ends badly, and every few minutes."""

from aws_lambda_powertools.utilities.typing import LambdaContext

from flipbench.workflow.engines.cloud.janitor import sweep
from flipbench.workflow.engines.cloud.world import stack_world


def handler(event: object, context: LambdaContext) -> list[str]:
    return sweep(stack_world())
