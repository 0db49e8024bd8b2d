"""Query strings. A misspelt filter is an error, since ignoring it would answer another question."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema

from flipbench.core import units
from flipbench.core.formats.results import Status
from flipbench.core.models import InputModel, int_between, parse_name
from flipbench.core.state.records import ID_PATTERN


def _label(text: str) -> str:
    if not re.fullmatch("[^=]+=.+", text):
        raise ValueError(f"{units.shown(text)} is not a label. Write it like team=storage.")
    return text


Word = Annotated[str, BeforeValidator(parse_name), WithJsonSchema({"type": "string", "minLength": 1})]
_AFTER = "The `next` of the page before."
_NUMBER = "^[0-9]{1,9}$"


class NoQuery(InputModel):
    pass


class StudiesQuery(InputModel):
    name: Word | None = Field(None, description="Only studies of this name.")
    status: Status | None = Field(None, description="Only studies with this status.")
    label: Annotated[str, AfterValidator(_label)] | None = Field(None, description="Only those with this KEY=VALUE.")
    limit: Annotated[int, Field(ge=1, le=100), int_between(1, 100)] = Field(20, description="The most on a page.")
    after: str | None = Field(None, pattern=f"^{ID_PATTERN}$", description=_AFTER)


class TrialsQuery(InputModel):
    after: str | None = Field(None, pattern=_NUMBER, description=_AFTER)


class PageQuery(InputModel):
    after: str | None = Field(None, pattern="^[ -~]{1,500}$", description=_AFTER)


class HistoryQuery(InputModel):
    workload: Word | None = Field(None, description="Only the lines of this workload.")
    arm: Word | None = Field(None, description="Only the lines of this arm.")
    limit: Annotated[int, Field(ge=1, le=200), int_between(1, 200)] = Field(30, description="How many studies back.")
    after: str | None = Field(None, pattern=_NUMBER, description=_AFTER)
