"""Deleting a study: its points in history, its bundle, and its rows in the index."""

from collections.abc import Callable

from flipbench.core.errors import FlipbenchError
from flipbench.core.state.index import Index
from flipbench.core.state.leases import Leases
from flipbench.core.state.records import Record
from flipbench.core.state.table import DamagedRow, Write
from flipbench.core.world import World
from flipbench.results.bundle import layout
from flipbench.results.history.series import SeriesStore
from flipbench.workflow.steps.takeover import forget_if_refused


class StillInUse(FlipbenchError):
    """A study cannot be deleted, since its record is all that knows what it has yet to put back."""


def delete_study(world: World, study_id: str, own_bundle: str, remove_bundle: Callable[[], None]) -> str | None:
    """Deletes a study that has finished. Returns where its bundle is, if that was left.

    `remove_bundle` is called only if the bundle is at `own_bundle`, where flipbench itself keeps it. The record goes
    last, so a deletion that broke off can be repeated.
    """
    index = Index(world.table)
    record = _deletable_record(world, index, study_id, own_bundle)
    SeriesStore(world.table, record.series).remove(study_id)
    bundle_left = None
    if record.bundle == own_bundle:
        remove_bundle()
    elif _has_bundle(world, record):
        bundle_left = record.bundle
    announced = f"announced/{study_id}"
    if news := [Write(announced, name, None) for name, _ in world.table.query(announced)]:
        world.table.write(*news)
    forget_if_refused(world.table, record)
    index.remove(study_id)
    return bundle_left


def _deletable_record(world: World, index: Index, study_id: str, own_bundle: str) -> Record:
    """Returns the study's record. Raises StillInUse unless nothing is left to do for it."""
    try:
        record = index.get(study_id)
    except DamagedRow:
        if index.is_open(study_id) or world.open_bundle(own_bundle).read(layout.RECORD):
            raise
        # Nothing is left to rebuild it from, so deleting is the only way to be rid of it.
        record = index.get_or_stand_in(study_id).model_copy(update={"closed": True, "bundle": own_bundle})
    if not record.finished:
        raise StillInUse(f"Study {study_id} is {record.status}. Cancel it, or let it finish, and then delete it.")
    if record.stuck or not record.closed or Leases(world.table).involves(study_id):
        fix = "The janitor keeps trying" if world.stack else "Run `flipbench cleanup`"
        raise StillInUse(f"Study {study_id} has not put everything back yet. {fix}; delete it after that.")
    if study_id in index.files_left_ids():
        raise StillInUse(f"Study {study_id} still has files on its target. Run `flipbench cleanup`, then delete it.")
    return record


def _has_bundle(world: World, record: Record) -> bool:
    """Whether the bundle is there. One in another stack's bucket is taken to be, since that may be out of reach."""
    return world.stack is not None or world.open_bundle(record.bundle).read(layout.MARKER) is not None
