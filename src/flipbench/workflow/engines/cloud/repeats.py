"""Lets a repeated request start the execution of a study that the first request only recorded."""

from flipbench.core.state.index import Index
from flipbench.core.world import World
from flipbench.workflow.engines.cloud import executions


def ensure_started(world: World, study_id: str) -> None:
    """Starts the execution of a study that was recorded but has not begun.

    An execution's name can be used only once, so this never starts a second.
    """
    index = Index(world.table)
    record = index.get(study_id)
    waiting = record.status == "queued" and record.owner == study_id and not record.cancel_requested
    if waiting and index.document(study_id, "rig") is None:
        executions.start(world, study_id, {"id": study_id})
