"""The state machine's tasks."""

from typing import Any

from aws_lambda_powertools.utilities.parser import parse
from aws_lambda_powertools.utilities.typing import LambdaContext

from flipbench.workflow.engines.cloud.workflow import TaskInput, run_task
from flipbench.workflow.engines.cloud.world import stack_world


def handler(event: dict[str, Any], context: LambdaContext) -> dict[str, Any]:
    task = parse(event, TaskInput)
    return run_task(stack_world(), task, context.get_remaining_time_in_millis() / 1000).model_dump(exclude_none=True)
