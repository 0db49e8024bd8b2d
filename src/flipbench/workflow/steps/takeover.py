"""Resuming: a new study takes over the plan and the finished trials of an earlier one, whose bundle is only read."""

import contextlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from flipbench.core import units
from flipbench.core.analysis.evidence import Evidence
from flipbench.core.analysis.resuming import resumed_plan
from flipbench.core.decision.allowance import Pace
from flipbench.core.decision.outstanding import Outstanding
from flipbench.core.decision.remaining import remaining
from flipbench.core.decision.schedule import BlockSchedule
from flipbench.core.errors import BadInput, FlipbenchError, NotFound
from flipbench.core.formats.results import Result
from flipbench.core.models import StoredModel
from flipbench.core.planning.build import THIS_PLATFORM, make_plan
from flipbench.core.planning.plan import Plan
from flipbench.core.planning.side_effects import side_effects
from flipbench.core.state.index import Index
from flipbench.core.state.records import Record
from flipbench.core.state.table import Table, Write, until_written
from flipbench.core.study.model import Study
from flipbench.core.study.workloads import parse_key
from flipbench.core.world import World
from flipbench.results.bundle import layout
from flipbench.results.bundle.layout import Bundle
from flipbench.workflow.steps.context import Context, RunState

_ORDER = "resumes"
# The document of a study whose `rig` came from its bundle, for clean-up alone.
REOPENED = "reopened"
# The document that a study has once its deletion has begun.
_DELETING = "deleting"
# The partition that has, for each study that was resumed, the id of its successor.
_RESUMED = "resumed"


class ResumeOrder(StoredModel):
    """The request to resume a bundle. It is stored beside the new study's record, for the accept step."""

    bundle: str
    rounds: int | None = None
    time_seconds: float | None = None


class StillRunning(BadInput):
    """Only a study that has ended can be resumed."""


class AlreadyResumed(FlipbenchError):
    """A second study from the same trials would be a second try at the same answer."""

    def __init__(self, study: str, successor_id: str, successor: Record | None) -> None:
        """`successor` is None if that study has been deleted."""
        if successor:
            advice = ". For more rounds, resume that one."
        else:
            advice = ", which was then deleted. Run the study again."
        super().__init__(f"Study {study} has been resumed as {successor_id}{advice}")
        self.successor = successor


class ResumeRequest(NamedTuple):
    study: Study
    # Given the new study's id, the rows to submit it with so that it takes over.
    rows: Callable[[str], list[Write]]
    # The least and the most that its trials will take.
    seconds: tuple[float, float]
    # The commands that it would run and the servers that it would use, unless a study that ran here had the same.
    foreign_side_effects: list[str]


@dataclass
class _Earlier:
    """The study that is resumed, as its bundle has it."""

    bundle: Bundle
    record: Record
    study: Study
    plan: Plan


def require_ended(record: Record) -> None:
    if not record.finished:
        raise StillRunning(record.id, "This study is still running. Let it finish, or cancel it, and then resume it.")


def request_resume(world: World, order: ResumeOrder) -> ResumeRequest:
    """Checks that a study can be resumed, and returns what to submit."""
    earlier, index = _open_earlier(world, order), Index(world.table)
    earlier_id = earlier.record.id
    # A bundle that this index does not know is from another machine or stack, and is taken as ended.
    if record := _find(index, earlier_id):
        require_ended(record)
    if index.document(earlier_id, _DELETING):
        raise FlipbenchError(f"Study {earlier_id} is being deleted. If that broke off, run `flipbench delete` again.")
    successor_id = world.table.get(_RESUMED, earlier_id)
    if successor_id:
        successor = _find(index, successor_id)
        if successor is None or not _was_refused(index, successor):
            raise AlreadyResumed(earlier_id, successor_id, successor)
    # The accept step plans the rounds again, since they may not fit a row of the table.
    evidence = earlier.bundle.evidence()
    plan, schedule = _resumed(earlier, evidence, order), BlockSchedule(tally=evidence.tally)
    least, most = (left.seconds for left in remaining(plan, schedule, Outstanding(plan, evidence.tally), Pace()))
    allowed = order.time_seconds or most

    def rows(study_id: str) -> list[Write]:
        return [
            Write(_RESUMED, earlier_id, study_id, expect=successor_id),
            index.document_row(earlier_id, _DELETING, "")._replace(value=None, expect=None),
            index.document_row(study_id, _ORDER, order.model_dump_json()),
        ]

    return ResumeRequest(earlier.study, rows, (min(least, allowed), min(most, allowed)), _foreign_lines(index, earlier))


def _foreign_lines(index: Index, earlier: _Earlier) -> list[str]:
    """Returns a bundle's side effects, unless this index accepted a study of that id with the very same ones.

    A bundle can be edited, and an index that was rebuilt from bundles has no `rig`.
    """
    lines, study_id = side_effects(earlier.plan), earlier.record.id
    ran_here = index.document(study_id, "rig") and not index.document(study_id, REOPENED)
    if lines and ran_here and (study := index.study(study_id)):
        with contextlib.suppress(BadInput):
            return [] if side_effects(make_plan(study, THIS_PLATFORM)) == lines else lines
    return lines


def successor_of(table: Table, study_id: str) -> str | None:
    """Returns the id of the study that resumes this one, even if that has been deleted since."""
    index, successor_id = Index(table), table.get(_RESUMED, study_id)
    successor = _find(index, successor_id) if successor_id else None
    return None if successor and _was_refused(index, successor) else successor_id


def inherit(context: Context) -> tuple[Plan, RunState] | None:
    """Copies the earlier study's trials into this one's bundle, and returns the plan that goes on from them.

    Returns None for a study that resumes none.
    """
    stored = context.index.document(context.id, _ORDER)
    if stored is None:
        return None
    order = ResumeOrder.model_validate_json(stored)
    earlier = _open_earlier(context.world, order)
    if context.world.table.get(_RESUMED, earlier.record.id) != context.id:
        raise FlipbenchError(f"{order.bundle} now holds another study than the one to resume. Resume a copy of that.")
    evidence = Evidence(plan=earlier.plan)
    for block in earlier.bundle.blocks():
        # Server figures are fetched for a study's own minutes, so the diagnosis is run again.
        if block.kind != "diagnose" or any(trial.length == "long" for trial in block.trials):
            context.bundle.write_block(block)
        evidence.add(block)
    plan = _resumed(earlier, evidence, order)
    resumption = plan.resumptions[-1]
    if result := earlier.bundle.read(layout.RESULT, Result):
        resumption.regressions = [each.model_copy(update={"repeated": True}) for each in result.regressions]
        resumption.suspected = result.suspected
    plan.notices.append(
        f"This study resumes {resumption.study}: it counts that study's trials, whose fio files are in that bundle."
    )
    return plan, RunState(schedule=BlockSchedule(tally=evidence.tally), sequence=plan.inherited_blocks)


def note_successor(table: Table, plan: Plan, study_id: str) -> None:
    """Records that a study resumed another, in an index that is being rebuilt."""
    if plan.resumptions and table.get(_RESUMED, plan.resumptions[-1].study) is None:
        table.write(Write(_RESUMED, plan.resumptions[-1].study, study_id))


def close_to_resuming(table: Table, study_id: str) -> Record | None:
    """Lets nothing resume a study that is about to be deleted.

    If a study that still exists has taken over its trials, or is about to, this returns that one and changes nothing.
    """
    index = Index(table)

    def attempt() -> Record | None:
        successor_id = table.get(_RESUMED, study_id)
        successor = _find(index, successor_id) if successor_id else None
        if successor and not _was_refused(index, successor):
            return successor
        unchanged = Write(_RESUMED, study_id, successor_id, expect=successor_id)
        table.write(unchanged, index.document_row(study_id, _DELETING, "begun"))
        return None

    return until_written(table, attempt)


def forget_if_refused(table: Table, record: Record) -> None:
    """Lets the study that this one was to resume be resumed again, if this one spent nothing. Call it on deleting."""
    index = Index(table)
    if index.document(record.id, _ORDER) and _was_refused(index, record):
        for earlier_id, successor_id in table.query(_RESUMED):
            if successor_id == record.id:
                table.write(Write(_RESUMED, earlier_id, None))


def _resumed(earlier: _Earlier, evidence: Evidence, order: ResumeOrder) -> Plan:
    completed = earlier.record.status == "completed"
    return resumed_plan(earlier.plan, evidence, earlier.record.id, completed, order.rounds, order.time_seconds)


def _open_earlier(world: World, order: ResumeOrder) -> _Earlier:
    bundle = Bundle(world.open_bundle(order.bundle), order.bundle)
    bundle.check()
    record, study = bundle.read(layout.RECORD, Record), bundle.read(layout.STUDY, Study)
    plan = bundle.read(layout.PLAN, Plan)
    if not (record and study and plan):
        raise BadInput(order.bundle, "This bundle has no study that was planned, so nothing can be resumed. Run one.")
    _check_jobs(plan, order.bundle)
    _check_mounts(plan, study, order.bundle)
    return _Earlier(bundle, record, study, plan)


def _check_jobs(plan: Plan, location: str) -> None:
    """Refuses fio options that are not on the allow-list, and files outside the study's folder.

    A plan can be edited, and some options run commands.
    """
    pools = [pool for file_set in plan.file_sets for pool in file_set.pools]
    for pool in pools:
        if not re.fullmatch(r"[\w-]+", pool.name):
            message = f"Its plan has a file name, {units.shown(pool.name)}, that no study file could have given it."
            raise BadInput(location, f"{message} Run the study again.")
    jobs = [job for workload in plan.workloads for cell in workload.cells for job in cell.jobs]
    jobs += [pool.data for pool in pools]
    for key, value in {option for job in jobs for option in job.items() if option[0] != "name"}:
        try:
            parse_key(key, value, location)
        except BadInput:
            message = f"Its plan has a fio option, {units.shown(key)}, that no study file could have given it."
            raise BadInput(location, f"{message} Run the study again.") from None


def _check_mounts(plan: Plan, study: Study, location: str) -> None:
    """Refuses a plan that would use other storage than its study, or mount it with options that are not allowed.

    It is the plan that runs, but the study that is checked against this machine.
    """
    checked = make_plan(study, THIS_PLATFORM).rig
    if plan.rig.remote != checked.remote or (not checked.remote and plan.rig.targets != checked.targets):
        message = f"Its {layout.PLAN} has other targets or clients than its {layout.STUDY}."
        raise BadInput(location, f"{message} Make them alike, or run the study again.")
    for arm in plan.arms:
        plan.client_settings(arm)


def _find(index: Index, study_id: str) -> Record | None:
    try:
        return index.get(study_id)
    except NotFound:
        return None


def _was_refused(index: Index, record: Record) -> bool:
    """Returns whether a study ended before it was accepted. An index that was rebuilt has its start, but no rig."""
    return record.finished and record.started_at is None and not index.document(record.id, "rig")
