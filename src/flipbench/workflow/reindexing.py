"""Rebuilding the list and the history from bundles."""

import re
from collections.abc import Iterable

from flipbench.aws.sdk import error_code
from flipbench.core.errors import BadInput, FlipbenchError, NotFound, describe
from flipbench.core.formats.housekeeping import ReindexedBundle
from flipbench.core.formats.results import Result
from flipbench.core.planning.plan import Plan
from flipbench.core.state.index import Index
from flipbench.core.state.records import ID_PATTERN, Record
from flipbench.core.state.table import DamagedRow
from flipbench.core.world import World
from flipbench.results.bundle import layout
from flipbench.results.bundle.layout import Bundle
from flipbench.results.bundle.owner import has_bundle
from flipbench.results.history.entries import entry_of
from flipbench.results.history.series import SeriesStore
from flipbench.results.report.gate import has_expectations
from flipbench.results.report.sentences import lead_sentence
from flipbench.workflow import unrestored
from flipbench.workflow.steps.takeover import note_successor

_NO_RESULT = "Its bundle has no result. `flipbench report` shows the trials that it finished."
_LONGEST_CAUSE = 4000


def reindex(world: World, locations: Iterable[str]) -> list[ReindexedBundle]:
    """Enters each bundle's study in the index and its series. One that cannot be read holds up no other."""
    outcomes = []
    for location in locations:
        try:
            study_id = _enter(world, Bundle(world.open_bundle(location), location))
            outcomes.append(ReindexedBundle(bundle=location, study=study_id))
        except BadInput as error:
            outcomes.append(ReindexedBundle(bundle=location, problem=str(error).removeprefix(f"{location}: ")))
        except PermissionError as error:
            outcomes.append(ReindexedBundle(bundle=location, problem=f"{error.strerror}. Make it readable."))
        except Exception as error:
            # AWS's errors are not this bundle's fault, and would be the same for the rest.
            if error_code(error):
                raise
            outcomes.append(ReindexedBundle(bundle=location, problem=f"{describe(error)} Copy the bundle again."))
    return outcomes


def _enter(world: World, bundle: Bundle) -> str:
    """Returns the study's id. Doing it again changes nothing."""
    bundle.check()
    index = Index(world.table)
    stored = bundle.read(layout.RECORD, Record)
    if stored is None or not re.fullmatch(ID_PATTERN, stored.id):
        reason = f"This is not a study's bundle: it has no {layout.RECORD} with an id, as one from `compare` has not."
        raise BadInput(bundle.location, f"{reason} Leave it out.")
    result, plan = bundle.read(layout.RESULT, Result), bundle.read(layout.PLAN, Plan)
    known = _known_record(index, stored.id)
    if known and not known.closed:
        return known.id
    if index.is_open(stored.id):
        record = _to_clean_up(stored, bundle.location)
    else:
        record = _ended_record(world, known, stored, result, bundle)
        # An index that ran the study knows better than its bundle what is still changed.
        if record.bundle == bundle.location and index.document(record.id, "rig") is None:
            findings = unrestored.left_changed(bundle, plan)
            unrestored.note(world.table, record.id, findings)
            if findings and not result:
                record.cause = " ".join([_NO_RESULT, *(finding.message for finding in findings)])[:_LONGEST_CAUSE]
    if result and plan:
        SeriesStore(world.table, record.series).put(entry_of(result, plan))
    if plan:
        note_successor(world.table, plan, record.id)
    if _lacks_document(index, record.id) and (document := bundle.files.read(layout.STUDY)):
        index.keep(record.id, "study", document.decode(errors="replace"))
    index.put(record)
    return record.id


def _ended_record(world: World, known: Record | None, stored: Record, result: Result | None, bundle: Bundle) -> Record:
    """Returns the record of a study that is not open here. A result in its bundle is newer than what the index knew."""
    # A copy does not take the place of a bundle that is still where the index says, unless only it has a result.
    if known and known.bundle != bundle.location and _is_there(world, known, bundle) and (known.reported or not result):
        return known
    record = known if known and not result else _as_ended(stored, result)
    record.bundle = bundle.location
    if result:
        record.answer = lead_sentence(result)
    return record


def _known_record(index: Index, study_id: str) -> Record | None:
    try:
        return index.get(study_id)
    except (NotFound, DamagedRow):
        return None


def _is_there(world: World, known: Record, found: Bundle) -> bool:
    """Whether the bundle is where the index says. The service always prefers a copy in its own bucket."""
    if world.stack:
        own = f"s3://{world.stack.bucket}/"
        if found.location.startswith(own) or not known.bundle.startswith(own):
            return False
    return has_bundle(world, known)


def _lacks_document(index: Index, study_id: str) -> bool:
    try:
        return index.study(study_id) is None
    except FlipbenchError:
        return True


def _as_ended(stored: Record, result: Result | None) -> Record:
    """Returns the record of a study for which this index has nothing to clean up."""
    record = stored.model_copy(update={"closed": True, "stuck": False, "owner": None, "wake_token": None}, deep=True)
    if result:
        record.status, record.cause, record.gate, record.reported = result.status, result.cause, result.gate, True
        record.has_expectations = has_expectations(result)
    else:
        record.status, record.cause, record.gate, record.reported = "failed", _NO_RESULT, "fail", False
    record.progress.activity = record.status.capitalize()
    record.progress.trials_left, record.progress.seconds_left = (0, 0), (0, 0)
    return record


def _to_clean_up(stored: Record, location: str) -> Record:
    """Returns a record in place of the damaged one of an open study, from which clean-up can put things back."""
    started_at = stored.started_at or stored.created_at
    return stored.model_copy(update={"bundle": location, "closed": False, "started_at": started_at})
