"""What the API answers. Every field here is public, and stays in later releases."""

from typing import Literal, get_args

from pydantic import Field, JsonValue

from flipbench.core.formats.findings import Finding
from flipbench.core.formats.metrics import Metric
from flipbench.core.formats.results import Comparison, Interval, Status
from flipbench.core.formats.schedules import NEXT
from flipbench.core.formats.trials import BlockKind
from flipbench.core.models import StoredModel
from flipbench.results.outlook import Span


class StudyProgress(StoredModel):
    activity: str
    trials_done: int
    trials_left: Span
    seconds_left: Span
    provisional: list[str] = Field([], description="While long trials check them: the verdicts so far, a line each.")


class StudySummary(StoredModel):
    id: str
    name: str
    series: str
    labels: dict[str, str]
    status: Status
    cause: str | None = Field(description="Why it failed or was cancelled.")
    gate: Literal["pass", "fail"] | None = Field(description="Null until it has finished.")
    cancel_requested: bool
    progress: StudyProgress
    bundle: str = Field(description="The bundle's folder or S3 address.")
    created_at: str
    started_at: str | None
    finished_at: str | None
    description: str | None = None
    submitted_by: str | None = Field(None, description="An IAM identity, a schedule, an execution or a login name.")
    answer: str | None = Field(None, description="The result in a sentence. Null until it has finished.")
    has_expectations: bool = Field(False, description="Whether it has finished, and had an `expect`.")

    @property
    def finished(self) -> bool:
        """Whether it has ended. With a status that only a later release knows, its `finished_at` tells."""
        if self.status in get_args(Status):
            return self.status not in ("queued", "running")
        return self.finished_at is not None


class StudyStatus(StudySummary):
    comparisons: list[Comparison] = Field(description="The verdicts so far. They may change until it has finished.")
    comparisons_left_out: int = Field(description="How many more there are. The result has them all.")
    spent_usd: float | None = Field(None, description="An estimate, while it runs on AWS. The result has its cost.")
    cost_limit_usd: float | None = Field(None, description="What it is stopped at. Given with `spent_usd`.")
    execution_url: str | None = Field(None, description="On AWS: its latest execution, in the Step Functions console.")
    resumes: str | None = Field(None, description="The study whose trials this one took over, once it has begun.")
    resumed_by: str | None = Field(None, description="The study that took over its trials. There is at most one.")


class ResumePlan(StoredModel):
    seconds: Span = Field(description="The least and the most that the added trials would take.")


class RoundEstimate(StoredModel):
    rounds: int
    change: float
    interval: Interval | None


class ComparisonRounds(StoredModel):
    workload: str
    arm: str
    estimates: list[RoundEstimate] = Field([], description="Oldest first. The latest is in the study's status.")


class StudyRounds(StoredModel):
    margin: float | None = Field(description="Null until the study has a plan.")
    comparisons: list[ComparisonRounds] = Field(description="The first 24, over the study's first 200 blocks.")


class StudyPage(StoredModel):
    studies: list[StudySummary] = Field(description="Newest first.")
    next: str | None = Field(description=NEXT)


class StudyDocument(StoredModel):
    study: dict[str, JsonValue] = Field(
        description="Its keys as submitted. Send them to `POST /studies` to run it again."
    )


class TrialRow(StoredModel):
    block: str
    kind: BlockKind
    round: int
    workload: str
    arm: str
    started_at: str | None
    seconds: float
    counted: bool = Field(description="Whether the result uses its figures.")
    values: dict[Metric, float] = Field(description="In I/Os a second, bytes a second or microseconds.")
    findings: list[Finding]


class TrialPage(StoredModel):
    trials: list[TrialRow] = Field(description="In the order that they ran.")
    next: str | None = Field(description=NEXT)


class Link(StoredModel):
    name: str = Field(description="The file's path in the bundle.")
    url: str = Field(description="Get it soon, and without a signature.")


class FilePage(StoredModel):
    files: list[Link]
    next: str | None = Field(description=NEXT)


class FieldError(StoredModel):
    field: str = Field(description="Such as `arms[1].fio.bs`. Empty for the body as a whole.")
    message: str
    line: int | None = Field(None, description="In a YAML body.")


class ProblemDetails(StoredModel):
    """An error, as RFC 9457 describes."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    errors: list[FieldError] = []
