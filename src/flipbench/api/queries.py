"""The models of query strings. A misspelt filter is an error, since ignoring it would return the wrong studies."""

import re
import unicodedata
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema

from flipbench.core import units
from flipbench.core.errors import BadInput
from flipbench.core.formats.results import Status
from flipbench.core.models import InputModel, Switch, int_between, parse_name
from flipbench.core.state.listings import StudyFilter
from flipbench.core.state.records import ID_PATTERN, first_id_at
from flipbench.core.study.model import Duration


def _label(text: str) -> str:
    if not re.fullmatch("[^=]+=.+", text):
        raise ValueError(f"{units.shown(text)} is not a label. Write it like team=storage.")
    return text


def _first_second(text: str) -> datetime:
    """Returns the start of a date or a time, in UTC unless it gives an offset."""
    try:
        at = datetime.fromisoformat(unicodedata.normalize("NFKC", text).strip().upper())
    except ValueError:
        raise ValueError(f"{units.shown(text)} is not a date. Write it like 2026-03-31 or 2026-03-31T14:00Z.") from None
    if not 1970 <= at.year <= 9000:
        raise ValueError(f"{units.shown(text)} is out of range. Write a year from 1970 to 9000.")
    return at if at.tzinfo else at.replace(tzinfo=UTC)


def _second_after(text: str) -> datetime:
    """Returns the first second beyond a time or, for a date alone, beyond that whole day."""
    date_alone = len(text.strip()) <= len("2026-03-31")
    return _first_second(text) + (timedelta(days=1) if date_alone else timedelta(seconds=1))


def _moment(text: str) -> str:
    _first_second(text)
    return text


Moment = Annotated[str, AfterValidator(_moment)]
Word = Annotated[str, BeforeValidator(parse_name), WithJsonSchema({"type": "string", "minLength": 1})]
_AFTER = "The `next` of the page before."
_NUMBER = "^[0-9]{1,9}$"


class NoQuery(InputModel):
    pass


class StudiesQuery(InputModel):
    name: Word | None = Field(None, description="Only studies of this name.")
    status: Status | None = Field(None, description="Only studies with this status.")
    label: Annotated[str, AfterValidator(_label)] | None = Field(None, description="Only those with this KEY=VALUE.")
    search: Word | None = Field(None, description="Only studies whose name contains this, in any case.")
    series: Word | None = Field(None, description="Only studies of this series.")
    gate: Literal["pass", "fail"] | None = Field(None, description="Only finished studies with this gate.")
    since: Moment | None = Field(None, description="Only those submitted on or after this ISO date or time; UTC.")
    until: Moment | None = Field(None, description="Only those submitted on or before this ISO date or time; UTC.")
    limit: Annotated[int, Field(ge=1, le=100), int_between(1, 100)] = Field(20, description="The most on a page.")
    after: str | None = Field(None, pattern=f"^{ID_PATTERN}$", description=_AFTER)

    def study_filter(self) -> StudyFilter:
        """Returns the filters as the index takes them."""
        first_id = first_id_at(_first_second(self.since)) if self.since else ""
        before_id = first_id_at(_second_after(self.until)) if self.until else None
        if before_id and before_id <= first_id:
            raise BadInput("until", f"This is before `since`, {self.since}, so nothing could match. Swap them.")
        key, _, value = (self.label or "").partition("=")
        return StudyFilter(
            name=self.name,
            series=self.series,
            label=(key.strip(), value.strip()) if self.label else None,
            status=self.status,
            gate=self.gate,
            search=self.search,
            first_id=first_id,
            before_id=before_id,
        )


class SeriesQuery(InputModel):
    after: str | None = Field(None, min_length=1, max_length=200, description=_AFTER)


class DeleteQuery(InputModel):
    force: Switch = Field(False, description="Also if it left files, or its bundle shows a setting as not restored.")


class ReindexQuery(InputModel):
    bundle: str | None = Field(
        None,
        min_length=1,
        max_length=200,
        description="An id or, on AWS, `s3://BUCKET` or `s3://BUCKET/bundles/ID`. By default, all of its own bundles.",
    )
    after: str | None = Field(None, min_length=1, max_length=255, description=_AFTER)


class TrialsQuery(InputModel):
    after: str | None = Field(None, pattern=_NUMBER, description=_AFTER)


class PageQuery(InputModel):
    after: str | None = Field(None, pattern="^[ -~]{1,500}$", description=_AFTER)


class HistoryQuery(InputModel):
    workload: Word | None = Field(None, description="Only the lines of this workload.")
    arm: Word | None = Field(None, description="Only the lines of this arm.")
    limit: Annotated[int, Field(ge=1, le=200), int_between(1, 200)] = Field(30, description="How many studies back.")
    after: str | None = Field(None, pattern=_NUMBER, description=_AFTER)


class ResumeQuery(InputModel):
    rounds: Annotated[int, int_between(1, 10_000)] | None = Field(
        None, description="The most rounds to add. By default, the rest of the plan, or what is likely to decide."
    )
    time: Duration | None = Field(None, description="Give the best answer within this time, such as `10m`.")
