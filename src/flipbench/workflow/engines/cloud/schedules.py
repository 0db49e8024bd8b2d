"""Schedules. EventBridge Scheduler keeps the time; the table keeps the study and what became of each run.

Scheduler delivers at least once. A run is noted in the same transaction that adds its study, so a second delivery
finds the note, or loses the race to write it.
"""

import contextlib
import json

from pydantic import ValidationError

from flipbench.aws.sdk import error_code
from flipbench.core.errors import BadInput, NotFound
from flipbench.core.formats.schedules import Schedule, SchedulePage, ScheduleRun
from flipbench.core.models import StoredModel
from flipbench.core.state.index import Index
from flipbench.core.state.records import Record
from flipbench.core.state.table import DamagedRow, Write, until_written
from flipbench.core.study.model import Study
from flipbench.core.world import World
from flipbench.results.bundle.result import timestamp
from flipbench.workflow.engines.cloud import executions
from flipbench.workflow.engines.cloud.admission import admit
from flipbench.workflow.engines.cloud.expressions import EXAMPLES
from flipbench.workflow.engines.cloud.repeats import ensure_started

_SCHEDULES, _STUDIES = "schedules", "scheduled-studies"
_PAGE, _RUNS_KEPT = 50, 20
_MAX_REASON_CHARACTERS = 1000
# A nightly study that starts by day measures something else.
_MAX_LATE_SECONDS = 3600
# All that Scheduler allows. Its API names no default.
_MAX_RETRIES = 185


class Delivery(StoredModel):
    """What Scheduler sends to the `scheduled` function."""

    schedule: str
    scheduled_at: str


class Schedules:
    def __init__(self, world: World) -> None:
        self._world, self._stack, self._table = world, executions.stack_of(world), world.table

    def page(self, after: str | None) -> SchedulePage:
        rows = self._table.query(_SCHEDULES, after=after, limit=_PAGE + 1)
        schedules = [_parse(name, stored) or _stand_in(name) for name, stored in rows[:_PAGE]]
        return SchedulePage(schedules=schedules, next=schedules[-1].name if len(rows) > _PAGE else None)

    def get(self, name: str) -> Schedule:
        if (stored := self._table.get(_SCHEDULES, name)) is None:
            raise NotFound(f"There is no schedule named '{name}'. See `flipbench schedule list`.")
        return _parse_whole(name, stored)

    def documents(self) -> dict[str, str]:
        """Returns each schedule's study, as it was stored."""
        return dict(self._table.query(_STUDIES))

    def put(self, name: str, expression: str, time_zone: str, study: Study) -> Schedule:
        """Creates or replaces a schedule.

        The rows are written first, since a `rate(...)` fires at once. They are taken back if Scheduler refuses.
        """
        admit(self._stack, study)
        wanted = Schedule(
            name=name,
            expression=expression,
            time_zone=time_zone,
            study_name=study.name,
            series=study.series or study.name,
            updated_at=timestamp(self._world.now()),
        )
        stored, old_study = self._table.get(_SCHEDULES, name), self._table.get(_STUDIES, name)
        schedule = self._store(wanted, study.model_dump_json(exclude_unset=True))
        try:
            self._set_timer(schedule)
        except Exception as error:
            if old := _parse(name, stored):
                self._store(old, old_study)
            else:
                self._forget(name)
            if error_code(error) == "ValidationException":
                raise BadInput("expression", f"EventBridge Scheduler refused it: {error} {EXAMPLES}") from None
            raise
        return schedule

    def delete(self, name: str) -> None:
        with contextlib.suppress(DamagedRow):
            self.get(name)
        scheduler = self._world.aws("scheduler")
        with contextlib.suppress(scheduler.exceptions.ResourceNotFoundException):
            scheduler.delete_schedule(Name=name, GroupName=self._stack.schedule_group)
        self._forget(name)

    def fire(self, delivery: Delivery) -> ScheduleRun | None:
        """Handles one scheduled run. Returns None if it was already handled, or the schedule has been deleted."""
        return until_written(self._table, lambda: self._fire(delivery.schedule, delivery.scheduled_at))

    def _fire(self, name: str, scheduled_at: str) -> ScheduleRun | None:
        stored, document = self._table.get(_SCHEDULES, name), self._table.get(_STUDIES, name)
        if stored is None or document is None:
            return None
        schedule = _parse_whole(name, stored)
        times = [run.scheduled_at for run in schedule.runs]
        if scheduled_at in times or (len(times) == _RUNS_KEPT and scheduled_at < times[-1]):
            if schedule.last_study:
                with contextlib.suppress(NotFound, DamagedRow):
                    ensure_started(self._world, schedule.last_study)
            return None

        def noted(run: ScheduleRun) -> Write:
            runs = sorted([run, *schedule.runs], key=lambda each: each.scheduled_at, reverse=True)[:_RUNS_KEPT]
            changed = schedule.model_copy(update={"runs": runs, "last_study": run.study or schedule.last_study})
            return Write(_SCHEDULES, name, changed.model_dump_json(), expect=stored)

        def started(study_id: str) -> ScheduleRun:
            return ScheduleRun(scheduled_at=scheduled_at, outcome="started", study=study_id)

        if last := self._unfinished(schedule.last_study):
            reason = f"Study {last.id} was still {last.status}. Schedule it less often, or shorten it."
            run = ScheduleRun(scheduled_at=scheduled_at, outcome="skipped", reason=reason)
        else:
            try:
                study = Study.parse(json.loads(document))
                submitter = f"schedule {name}"
                return started(executions.submit(self._world, study, lambda new: [noted(started(new))], submitter))
            except BadInput as error:
                reason = str(error)[:_MAX_REASON_CHARACTERS]
                run = ScheduleRun(scheduled_at=scheduled_at, outcome="refused", reason=reason)
        self._table.write(noted(run))
        return run

    def _unfinished(self, study_id: str | None) -> Record | None:
        """Returns the study's record if it is queued or running. It may have been deleted since."""
        if study_id is None:
            return None
        try:
            record = Index(self._table).get_or_stand_in(study_id)
        except NotFound:
            return None
        return None if record.finished else record

    def _store(self, wanted: Schedule, study: str | None) -> Schedule:
        """Writes a schedule's rows, keeping its earlier runs so that two of its studies never overlap."""

        def attempt() -> Schedule:
            stored = self._table.get(_SCHEDULES, wanted.name)
            old = _parse(wanted.name, stored) or wanted
            schedule = wanted.model_copy(update={"runs": old.runs, "last_study": old.last_study})
            self._table.write(
                Write(_SCHEDULES, wanted.name, schedule.model_dump_json(), expect=stored),
                Write(_STUDIES, wanted.name, study),
            )
            return schedule

        return until_written(self._table, attempt)

    def _forget(self, name: str) -> None:
        self._table.write(Write(_SCHEDULES, name, None), Write(_STUDIES, name, None))

    def _set_timer(self, schedule: Schedule) -> None:
        delivery = Delivery(schedule=schedule.name, scheduled_at="<aws.scheduler.scheduled-time>")
        # UpdateSchedule resets whatever it is not told, so both calls say everything.
        request = {
            "Name": schedule.name,
            "GroupName": self._stack.schedule_group,
            "ScheduleExpression": schedule.expression,
            "ScheduleExpressionTimezone": schedule.time_zone,
            "FlexibleTimeWindow": {"Mode": "OFF"},
            "Target": {
                "Arn": self._stack.scheduled_function,
                "RoleArn": self._stack.schedule_role,
                "Input": delivery.model_dump_json(),
                "RetryPolicy": {"MaximumEventAgeInSeconds": _MAX_LATE_SECONDS, "MaximumRetryAttempts": _MAX_RETRIES},
            },
        }
        scheduler = self._world.aws("scheduler")
        try:
            scheduler.create_schedule(**request)
        except scheduler.exceptions.ConflictException:
            scheduler.update_schedule(**request)


def _parse_whole(name: str, stored: str) -> Schedule:
    try:
        return Schedule.model_validate_json(stored)
    except ValidationError as error:
        fix = "Set it again with `flipbench schedule set`, or delete it."
        raise DamagedRow(f"The schedule '{name}' is damaged ({error.errors()[0]['msg']}). {fix}") from None


def _parse(name: str, stored: str | None) -> Schedule | None:
    """Returns the schedule, or None if it has no row or a damaged one."""
    with contextlib.suppress(DamagedRow):
        return _parse_whole(name, stored) if stored else None
    return None


def _stand_in(name: str) -> Schedule:
    """Returns what a list shows in place of a damaged schedule."""
    return Schedule(
        name=name, expression="(damaged: set it again)", time_zone="", study_name="", series="", updated_at=None
    )
