"""Studies as callers see them, read from the index and the bundles. Nothing here changes a study."""

import contextlib
import json
import re
from http import HTTPStatus
from pathlib import PurePosixPath

from flipbench.api.models import (
    StudyDocument,
    StudyPage,
    StudyProgress,
    StudyRounds,
    StudyStatus,
    StudySummary,
    TrialPage,
    TrialRow,
)
from flipbench.api.problems import Refused
from flipbench.api.queries import StudiesQuery
from flipbench.api.rounds import read_rounds
from flipbench.core import units
from flipbench.core.analysis import verdicts
from flipbench.core.decision.outstanding import Outstanding
from flipbench.core.errors import BadInput, FlipbenchError, NotFound
from flipbench.core.formats.results import Comparison, Result
from flipbench.core.formats.trials import BlockSummary, TrialSummary
from flipbench.core.planning.plan import Plan
from flipbench.core.state.index import Index
from flipbench.core.state.records import ID_PATTERN, Record
from flipbench.core.world import World
from flipbench.results.bundle import layout
from flipbench.results.bundle.layout import Bundle
from flipbench.results.bundle.owner import BundleReplaced, bundle_of
from flipbench.results.bundle.result import timestamp
from flipbench.results.outlook import Span
from flipbench.workflow.engines.cloud.executions import execution_url
from flipbench.workflow.steps.budget import spend_so_far
from flipbench.workflow.steps.context import Context, RunState
from flipbench.workflow.steps.takeover import successor_of

_MAX_COMPARISONS = 500
# A page of trials ends with the block that reaches either.
_PAGE_TRIALS, _PAGE_BLOCKS = 500, 50


class Views:
    def __init__(self, world: World) -> None:
        self._world = world
        self._index = Index(world.table)

    def record(self, study_id: str) -> Record:
        return self._index.get(checked_id(study_id))

    def document(self, study_id: str) -> StudyDocument:
        """Returns the study's keys, as they were submitted."""
        study = self._index.study(self.record(study_id).id)
        if study is None:
            raise NotFound(f"Study {study_id} has no document. Start from a study file instead.")
        return StudyDocument(study=json.loads(study.as_json()))

    def summary(self, record: Record) -> StudySummary:
        progress = record.progress
        passed = max(self._world.now() - progress.updated_at, 0)
        least, most = (round(max(seconds - passed, 0), 1) for seconds in progress.seconds_left)
        return StudySummary.model_validate(
            record.model_dump(include={"id", "name", "series", "labels", "status", "cause", "bundle"})
            | {
                "gate": record.gate if record.finished else None,
                "has_expectations": record.has_expectations,
                "description": record.description,
                "submitted_by": record.submitted_by,
                "answer": self._answer(record),
                "cancel_requested": record.cancel_requested,
                "progress": StudyProgress(
                    activity=progress.activity,
                    trials_done=progress.trials_done,
                    trials_left=Span(min=progress.trials_left[0], max=progress.trials_left[1]),
                    seconds_left=Span(min=least, max=most),
                    provisional=[] if record.finished else progress.provisional,
                ),
                "created_at": timestamp(record.created_at),
                "started_at": timestamp(record.started_at),
                "finished_at": timestamp(record.finished_at) if record.finished else None,
            }
        )

    def page(self, query: StudiesQuery) -> StudyPage:
        records, after = self._index.find(query.study_filter(), query.limit, query.after)
        return StudyPage(studies=[self.summary(record) for record in records], next=after)

    def status(self, study_id: str) -> StudyStatus:
        record = self.record(study_id)
        try:
            found, resumes = self._so_far(record)
        except BundleReplaced:
            found, resumes = [], None
        spend = spend_so_far(Context(self._world, record.id)) if record.status == "running" else None
        return StudyStatus(
            **dict(self.summary(record)),
            comparisons=found[:_MAX_COMPARISONS],
            comparisons_left_out=max(len(found) - _MAX_COMPARISONS, 0),
            spent_usd=round(spend.usd, 4) if spend else None,
            cost_limit_usd=spend.limit_usd if spend else None,
            execution_url=execution_url(self._world, record.owner) if self._world.stack and record.owner else None,
            resumes=resumes,
            resumed_by=successor_of(self._world.table, record.id) if record.finished else None,
        )

    def rounds(self, study_id: str) -> StudyRounds:
        return read_rounds(self._bundle(self.record(study_id)))

    def reported(self, study_id: str) -> Record:
        """Returns the record of a study that has a result and a report, and refuses any other."""
        record = self.record(study_id)
        if not record.finished:
            raise Refused(HTTPStatus.CONFLICT, f"Study {study_id} is {record.status}. Ask again when it has finished.")
        if not record.reported:
            message = f"Study {study_id} has no result. {record.cause} Fetch its bundle for what it did finish."
            raise Refused(HTTPStatus.CONFLICT, message)
        return record

    def result(self, study_id: str) -> Result:
        record = self.reported(study_id)
        if (result := self._bundle(record).read(layout.RESULT, Result)) is None:
            raise gone(record)
        return result

    def trials(self, study_id: str, after: str | None) -> TrialPage:
        bundle = self._bundle(self.record(study_id))
        stems = (PurePosixPath(name).stem for name in bundle.files.names("summaries/"))
        names = [name for name in stems if after is None or name > after]
        rows: list[TrialRow] = []
        dropped = _dropped_trials(bundle)
        for count, name in enumerate(names, 1):
            if block := bundle.read_block(name):
                rows += (_row(block, trial, (block.name, trial.name) in dropped) for trial in block.trials)
            if count < len(names) and (len(rows) >= _PAGE_TRIALS or count == _PAGE_BLOCKS):
                return TrialPage(trials=rows, next=name)
        return TrialPage(trials=rows, next=None)

    def _answer(self, record: Record) -> str | None:
        """Returns a finished study's result in a sentence."""
        if not record.finished:
            return None
        if record.answer is None and record.reported:
            return self._word_answer(record)
        return record.answer or record.cause

    def _word_answer(self, record: Record) -> str | None:
        """Words the answer of a study whose record has none, and keeps it, so that its result is read only once."""
        from flipbench.results.report.sentences import lead_sentence

        try:
            result = self._bundle(record).read(layout.RESULT, Result)
        except (BadInput, BundleReplaced, OSError):
            result = None
        if result is None:
            return record.cause
        answer = lead_sentence(result)
        # A list still works where the index cannot be written.
        with contextlib.suppress(FlipbenchError):
            self._index.update(record.id, lambda stored: setattr(stored, "answer", answer))
        return answer

    def _so_far(self, record: Record) -> tuple[list[Comparison], str | None]:
        """Returns a study's comparisons, and the study that it resumes."""
        bundle = self._bundle(record)
        if record.reported:
            result = bundle.read(layout.RESULT, Result)
            return (result.comparisons, result.resumes) if result else ([], None)
        if not record.started_at:
            return [], None
        plan, run_state = bundle.read(layout.PLAN, Plan), bundle.read(layout.PROGRESS, RunState)
        if plan is None or run_state is None:
            return [], None
        run_state.schedule.tally.close_round(plan)
        resumes = plan.resumptions[-1].study if plan.resumptions else None
        return verdicts.comparisons(plan, Outstanding(plan, run_state.schedule.tally)), resumes

    def _bundle(self, record: Record) -> Bundle:
        return bundle_of(self._world, record)


def checked_id(study_id: str) -> str:
    """Returns the id. Raises NotFound if it does not have the form of one."""
    if not re.fullmatch(ID_PATTERN, study_id):
        raise NotFound(f"There is no study with the id {units.shown(study_id)}. See `flipbench list`.")
    return study_id


def gone(record: Record) -> NotFound:
    return NotFound(f"The bundle of study {record.id} is no longer at {record.bundle}. Put it back, or use a copy.")


def _dropped_trials(bundle: Bundle) -> set[tuple[str, str]]:
    """Returns the block and name of each trial of a counted round that the result does not use.

    That takes every block, so it is worked out only for a study whose workloads can start again.
    """
    plan = bundle.read(layout.PLAN, Plan)
    if not (plan and any(workload.short_trials or workload.metric == "capacity" for workload in plan.workloads)):
        return set()
    evidence = bundle.evidence()
    good = evidence.good_ids()
    return {(b.name, trial.name) for b in evidence.blocks if b.counts for trial in b.trials if id(trial) not in good}


def _row(block: BlockSummary, trial: TrialSummary, dropped: bool) -> TrialRow:
    return TrialRow(
        block=block.name,
        kind=block.kind,
        round=trial.round or block.round,
        workload=trial.workload,
        arm=trial.arm,
        started_at=timestamp(trial.started_at),
        seconds=round(trial.ended_at - trial.started_at, 3),
        counted=block.counts and block.proved and not trial.failure and not dropped,
        values={metric: reading.value for metric, reading in trial.readings.items()},
        findings=[finding for finding in (trial.failure, *trial.findings) if finding],
    )
