"""Resuming: a new study takes over the plan and the finished trials of an earlier one, whose bundle is only read."""

from collections.abc import Callable
from dataclasses import dataclass

from flipbench.core.analysis.evidence import Evidence
from flipbench.core.analysis.resuming import replay, resumption_of
from flipbench.core.analysis.schedule import BlockSchedule
from flipbench.core.errors import BadInput, FlipbenchError, NotFound
from flipbench.core.models import StoredModel
from flipbench.core.planning.build import limit_passed
from flipbench.core.planning.plan import Plan
from flipbench.core.state.index import Index
from flipbench.core.state.records import Record
from flipbench.core.state.table import Write
from flipbench.core.study.model import Study
from flipbench.core.world import World
from flipbench.results.bundle import layout
from flipbench.results.bundle.layout import Bundle
from flipbench.workflow.steps.context import Context, RunState

_ORDER = "resumes"
_RESUMED = "resumed"


class ResumeOrder(StoredModel):
    """The request to resume a bundle. It is stored beside the new study's record, for the accept step."""

    bundle: str
    rounds: int | None = None


class AlreadyResumed(FlipbenchError):
    """A second study from the same trials would spend the same share of the 5% again."""

    def __init__(self, study: str, successor: Record) -> None:
        super().__init__(f"Study {study} has been resumed as {successor.id}. For more rounds, resume that one.")
        self.successor = successor


@dataclass
class Takeover:
    """An earlier study, and the plan that goes on from it."""

    record: Record
    study: Study
    plan: Plan
    evidence: Evidence
    bundle: Bundle


def request_resume(world: World, order: ResumeOrder) -> tuple[Study, Callable[[str], list[Write]]]:
    """Checks that a study can be resumed. Returns it, and the rows to submit it with so that it takes over."""
    takeover, index = _take_over(world, order), Index(world.table)
    earlier = takeover.record.id
    successor_id = world.table.get(_RESUMED, earlier)
    if successor_id and index.document(successor_id, "record"):
        successor = index.get(successor_id)
        # One that was refused before it had a plan has spent nothing.
        if not successor.finished or index.document(successor_id, "rig"):
            raise AlreadyResumed(earlier, successor)

    def rows(study_id: str) -> list[Write]:
        return [
            Write(_RESUMED, earlier, study_id, expect=successor_id),
            index.document_row(study_id, _ORDER, order.model_dump_json()),
        ]

    return takeover.study, rows


def inherit(context: Context) -> tuple[Plan, RunState] | None:
    """Copies the earlier study's trials into this one's bundle. Returns None for a study that resumes none."""
    stored = context.index.document(context.id, _ORDER)
    if stored is None:
        return None
    takeover = _take_over(context.world, ResumeOrder.model_validate_json(stored))
    plan = takeover.plan
    # Server figures are fetched for a study's own minutes, so the diagnosis is run again.
    for name in dict.fromkeys(block.name for block in takeover.evidence.blocks if block.kind != "diagnose"):
        if summary := takeover.bundle.read_block(name):
            context.bundle.write_block(summary)
    tally = replay(plan, takeover.evidence)
    tally.resume(plan)
    return plan, RunState(schedule=BlockSchedule(tally=tally), sequence=plan.inherited_blocks)


def _take_over(world: World, order: ResumeOrder) -> Takeover:
    bundle = Bundle(world.open_bundle(order.bundle), order.bundle)
    bundle.check()
    evidence, record = bundle.evidence(), bundle.read(layout.RECORD, Record)
    document = bundle.read(layout.STUDY, Study)
    if not (evidence.plan and record and document):
        raise BadInput(order.bundle, "This bundle has no study that was planned, so nothing can be resumed. Run one.")
    _require_ended(Index(world.table), record.id)
    plan = evidence.plan
    resumption = resumption_of(plan, evidence, record.id, record.status == "completed", order.rounds)
    notice = f"This study resumes {record.id}: it counts that study's trials, whose fio files are in that bundle."
    plan.resumptions.append(resumption)
    plan.notices.append(notice)
    if passed := limit_passed(plan):
        raise BadInput("rounds", f"{resumption.more_rounds:,} more rounds may need {passed}. Ask for fewer.")
    return Takeover(record, document, plan, evidence, bundle)


def _require_ended(index: Index, study_id: str) -> None:
    """Raises BadInput if the study is still running.

    A bundle that this index does not know is from another machine or stack, and is taken as ended.
    """
    try:
        record = index.get(study_id)
    except NotFound:
        return
    if not record.finished:
        raise BadInput(study_id, "This study is still running. Let it finish, or cancel it, and then resume it.")
