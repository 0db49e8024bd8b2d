"""EventBridge Scheduler's target: starts a schedule's study, or notes why not."""

from aws_lambda_powertools import Logger

from flipbench.core.errors import FlipbenchError
from flipbench.workflow.engines.cloud.schedules import Delivery, Schedules
from flipbench.workflow.engines.cloud.world import stack_world

_log = Logger(service="flipbench")


def handler(event: object, context: object) -> None:
    delivery = Delivery.model_validate(event)
    run = Schedules(stack_world()).fire(delivery)
    _log.info("A schedule fired", schedule=delivery.schedule, run=run and run.model_dump())
    if run and run.outcome == "refused":
        raise FlipbenchError(f"The study of schedule '{delivery.schedule}' was refused. {run.reason}")
