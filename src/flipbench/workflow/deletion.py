"""Deleting a study: its points in history, its bundle, and its rows in the index."""

import os
from collections.abc import Callable

from flipbench.core.errors import FlipbenchError
from flipbench.core.state.index import Index
from flipbench.core.state.leases import Leases
from flipbench.core.state.records import Record
from flipbench.core.state.table import DamagedRow, Write
from flipbench.core.world import World
from flipbench.results.bundle import layout
from flipbench.results.bundle.owner import has_bundle
from flipbench.results.history.series import SeriesStore
from flipbench.workflow import unrestored
from flipbench.workflow.steps.context import Context
from flipbench.workflow.steps.takeover import close_to_resuming, forget_if_refused


class StillInUse(FlipbenchError):
    """A study cannot be deleted, since its record is all that knows what it has yet to put back."""


def delete_study(
    world: World, study_id: str, own_bundle: str, remove_bundle: Callable[[], None], force: bool
) -> str | None:
    """Deletes a study that has finished. Returns where its bundle is, if that was left.

    `remove_bundle` is called only if the bundle is at `own_bundle`, where flipbench itself keeps it. The record goes
    last, so a deletion that broke off can be repeated. `force` passes over what only the user can see to.
    """
    index = Index(world.table)
    record = _deletable_record(world, index, study_id, own_bundle)
    if not force:
        _refuse_if_something_is_left(world, index, study_id)
    _refuse_if_resumed(world, study_id)
    SeriesStore(world.table, record.series).remove(study_id)
    bundle_left = None
    if record.bundle == own_bundle:
        remove_bundle()
    # One in another stack's bucket is taken to be there, since that may be out of reach.
    elif world.stack or has_bundle(world, record):
        bundle_left = record.bundle
    announced = f"announced/{study_id}"
    if news := [Write(announced, name, None) for name, _ in world.table.query(announced)]:
        world.table.write(*news)
    forget_if_refused(world.table, record)
    index.note_files_left(study_id, False)
    unrestored.note(world.table, study_id, [])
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
    return record


def _refuse_if_resumed(world: World, study_id: str) -> None:
    """Refuses a study that another goes on from. That one has neither its raw files nor its point in history."""
    if successor := close_to_resuming(world.table, study_id):
        raise StillInUse(
            f"Study {successor.id} resumes {study_id}, and needs its trials, its raw files and its point in history. "
            f"To delete both, once they have finished: flipbench delete {successor.id} {study_id}"
        )


def _refuse_if_something_is_left(world: World, index: Index, study_id: str) -> None:
    if findings := unrestored.noted(world.table).get(study_id):
        fix = "" if world.stack else f"run `flipbench cleanup {study_id}`, or "
        raise StillInUse(
            f"Study {study_id} is the last record of this: {' '.join(finding.message for finding in findings)} "
            f"To delete it, {fix}see to that yourself and add --force."
        )
    if study_id in index.files_left_ids():
        context = Context(world, study_id)
        paths = [target.local_path for target in context.rig.targets] if context.accepted else [None]
        if not all(path and _is_gone(path) for path in paths):
            fix = "Run `flipbench cleanup` and delete it then, or add --force to leave them."
            raise StillInUse(f"Study {study_id} still has files on its target. {fix}")


def _is_gone(path: str) -> bool:
    """Whether a folder is known not to exist. One that cannot be looked at may still have the files."""
    try:
        os.stat(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False
