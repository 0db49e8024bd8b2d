"""Schedules, as the API shows them. Every field here is public, and stays in later releases."""

from typing import Literal

from pydantic import Field

from flipbench.core.models import StoredModel

NEXT = "Pass it as `after` for the next page. Null on the last."


class ScheduleRun(StoredModel):
    scheduled_at: str
    outcome: Literal["started", "skipped", "refused"]
    study: str | None = Field(None, description="The study that it started.")
    reason: str | None = Field(None, description="Why it started none.")


class Schedule(StoredModel):
    name: str
    expression: str
    time_zone: str
    study_name: str
    series: str
    updated_at: str | None
    last_study: str | None = None
    runs: list[ScheduleRun] = Field([], description="The latest, newest first.")


class SchedulePage(StoredModel):
    schedules: list[Schedule] = Field(description="By name.")
    next: str | None = Field(description=NEXT)
