"""Request bodies. They go through the command line's own reader, so the messages are the same."""

import contextlib
from collections.abc import Iterator
from typing import Annotated

from pydantic import AfterValidator, Field, JsonValue

from flipbench.core.errors import BadInput
from flipbench.core.models import InputModel
from flipbench.core.study.document import read_document
from flipbench.core.study.model import Study
from flipbench.workflow.engines.cloud.expressions import parse_expression, parse_time_zone


class ScheduleBody(InputModel):
    expression: Annotated[str, AfterValidator(parse_expression)] = Field(examples=["cron(0 2 * * ? *)"])
    time_zone: Annotated[str, AfterValidator(parse_time_zone)] = Field("UTC", examples=["Asia/Tokyo"])
    study: dict[str, JsonValue]


@contextlib.contextmanager
def study_in(body: bytes) -> Iterator[Study]:
    """Parses a request body as a study. A BadInput raised inside the block is given its line number in the body."""
    with _located(body) as data:
        yield _study(data)


@contextlib.contextmanager
def schedule_in(body: bytes) -> Iterator[tuple[ScheduleBody, Study]]:
    """Parses a request body as a schedule and its study.

    Any BadInput raised inside the block is taken to be about the study, unless it is about the expression.
    """
    with _located(body) as data:
        schedule = ScheduleBody.parse(data)
        try:
            yield schedule, _study(schedule.study)
        except BadInput as error:
            raise BadInput.of(
                p if p.place == "expression" else p._replace(place=f"study.{p.place}".rstrip("."))
                for p in error.problems
            ) from None


@contextlib.contextmanager
def _located(body: bytes) -> Iterator[JsonValue]:
    document = read_document(body)
    try:
        yield document.data
    except BadInput as error:
        raise document.locate(error) from None


def _study(data: JsonValue) -> Study:
    study = Study.parse(data)
    for number, workload in enumerate(study.workloads):
        if workload.job_file is not None:
            message = "The API reads no files. Send the study with `flipbench run --api`, which reads them first."
            raise BadInput(f"workloads[{number}].job_file", message)
    return study
