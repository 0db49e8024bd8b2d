"""`result.json`: what a study found. Every field here is public, and stays in later releases."""

from typing import Literal

from flipbench.core.formats.capacity import Capacity
from flipbench.core.formats.commands import CommandFigures
from flipbench.core.formats.cpu import CpuFigures
from flipbench.core.formats.findings import Finding
from flipbench.core.formats.metrics import Metric, OutputFigure, ios_needed
from flipbench.core.models import Options, StoredModel, Value

Status = Literal["queued", "running", "completed", "failed", "cancelled"]
Verdict = Literal["same", "better", "worse", "undecided", "invalid"]
ExpectationVerdict = Literal["met", "missed", "undecided"]
Interval = tuple[float, float]
# Why there is no verdict, or why it is not the one that the interval alone would give.
Reason = Literal[
    "noise",
    "too-few-rounds",
    "too-few-ios",
    "rounds-too-close",
    "failed-trial",
    "setting-not-proved",
    "lower-bound-only",
    "rate-not-reached",
    "pooled-miss",
    "fits-in-cache",
    "mix-differs",
    "target-untouched",
    "carry-over",
    "layout-differs",
    "not-sustained",
    "no-crossing",
    "bound-not-met",
    "depth-ceiling",
    "options-differ",
    "metrics-missing",
]
# A gap from the counted figure `differs` if it changes no answer, and is `unconfirmed` until it has been repeated.
LongTrialOutcome = Literal["agrees", "differs", "unconfirmed", "overturns"]


class LongTrials(StoredModel):
    """What the second half of the long trials showed."""

    # The length of each, and how many each arm had.
    seconds: float
    trials: int
    # A comparison's change, or an arm's own level.
    value: float
    outcome: LongTrialOutcome
    # Whether they show a loss beyond the margin, or a missed bound, that the counted trials do not. It fails the gate.
    is_loss: bool
    # The largest fall under lasting load that noise could have hidden from them.
    unseen_fall: float


class SideEffect(StoredModel):
    """A figure that clearly changed, in a way that its comparison's own change does not tell."""

    # The named job, if the figure is not the whole workload's.
    job: str | None = None
    metric: Metric
    baseline_value: float
    value: float
    change: float
    interval: Interval
    is_worse: bool


class Comparison(StoredModel):
    workload: str
    baseline: str
    arm: str
    metric: Metric
    # Arm over baseline, less one.
    change: float | None
    interval: Interval | None
    rounds: int
    verdict: Verdict
    reason: Reason | None = None
    # The cause and the cure in words, unless more rounds are all that it needs.
    explanation: str | None = None
    # Whether long trials were to check that the answers last, and have not.
    provisional: bool = False
    long_trials: LongTrials | None = None
    # For `undecided`: about how many rounds in all would decide it.
    rounds_to_decide: int | None = None
    # The change in every metric. These describe; only `metric` has a verdict.
    changes: dict[Metric, float] = {}
    # The same for each named job by itself.
    job_changes: dict[str, dict[Metric, float]] = {}
    # Each figure that clearly doubled, halved or moved against `change`. The headline names them.
    side_effects: list[SideEffect] = []
    # The metric on each side, in the rounds that were compared. A measurement may have further rounds.
    baseline_value: float | None = None
    value: float | None = None
    # The measured time of the side that had less, in those rounds. A rarer stall cannot have been seen.
    seconds_watched: float | None = None
    # Where the workload is a command with a `figure`: its unit, and which way is better.
    figure: OutputFigure | None = None
    findings: list[Finding] = []


class Figures(StoredModel):
    """One direction of I/O, or the syncs. Percentiles come from merged histograms."""

    iops: float
    bytes_per_second: float
    latency_mean_us: float | None = None
    latency_p50_us: float | None = None
    latency_p90_us: float | None = None
    latency_p99_us: float | None = None
    latency_p99_9_us: float | None = None
    latency_p95_us: float | None = None
    latency_p99_99_us: float | None = None
    # For writes: whether the percentiles include the wait for fsync and fdatasync.
    includes_sync: bool = False
    # For asynchronous engines: whether the percentiles include the time to submit.
    includes_submission: bool = False
    # How many I/Os these figures rest on, over all counted trials.
    ios: int | None = None

    def percentile_us(self, metric: Metric) -> float | None:
        """Returns the percentile that a metric such as `p99.9` names."""
        value: float | None = getattr(self, f"latency_{metric.replace('.', '_')}_us")
        return value

    def has_too_few_ios(self, metric: Metric) -> bool:
        """Returns whether its I/Os are too few to show a percentile."""
        return self.ios is not None and self.ios < ios_needed(metric)


class Expectation(StoredModel):
    metric: Metric
    bound: str
    value: float | None
    interval: Interval | None
    verdict: ExpectationVerdict
    # These four are as in a comparison.
    reason: Reason | None = None
    explanation: str | None = None
    provisional: bool = False
    long_trials: LongTrials | None = None
    # The named job that the bound is on, if it is not on the whole workload.
    job: str | None = None
    figure: OutputFigure | None = None


class Limit(StoredModel):
    """What held a measurement back: a named limit, `latency-bound` or `unknown`."""

    name: str
    evidence: str
    share_used: float | None = None


class ServerFigure(StoredModel):
    name: str
    label: str
    unit: str
    value: float
    interval: Interval | None = None


class JobMeasurement(StoredModel):
    """One named job by itself. Its `metric` is that of its first bound, or else the workload's."""

    name: str
    metric: Metric
    value: float | None = None
    interval: Interval | None = None
    read: Figures | None = None
    write: Figures | None = None
    sync: Figures | None = None
    metadata: Figures | None = None


class Measurement(StoredModel):
    workload: str
    arm: str
    trials: int
    failed_trials: int = 0
    metric: Metric
    # The geometric mean of the trials, in I/Os a second, bytes a second, microseconds, seconds or a figure's own unit.
    value: float | None = None
    interval: Interval | None = None
    read: Figures | None = None
    write: Figures | None = None
    trim: Figures | None = None
    sync: Figures | None = None
    # Creates, stats or deletes; `iops` there is operations a second.
    metadata: Figures | None = None
    cpu: CpuFigures | None = None
    command: CommandFigures | None = None
    figure: OutputFigure | None = None
    jobs: list[JobMeasurement] = []
    expectations: list[Expectation] = []
    capacity: Capacity | None = None
    # Where it is the level itself that the study is after.
    long_trials: LongTrials | None = None
    limit: Limit | None = None
    server: list[ServerFigure] = []
    # At the rate that `expect` asks for, or else at the lowest of the ranked arms, or else at its own.
    monthly_usd: float | None = None
    # Whether its bounds take burst credits, so that they cannot last a month. Such an arm is not ranked.
    needs_burst: bool = False
    findings: list[Finding] = []


class ArmFacts(StoredModel):
    name: str
    baseline: str | None = None
    target: str = ""
    clients: int = 1
    settings: dict[str, Value] = {}
    fio: Options = {}
    env: dict[str, str] = {}
    # The values that a list gave it, such as `{"clients.count": 5}`.
    varied: dict[str, Value] = {}
    # Each key in which the study's arms differ, such as `target.filesystem`, if this arm has it.
    factors: dict[str, Value] = {}
    # Arms with the same number use the same device or server.
    storage: int | None = None
    # Versions, images, file systems and protocols that it ran on.
    environment: dict[str, str] = {}


class TrialLength(StoredModel):
    """How long the trials behind a workload's verdicts were."""

    ramp_seconds: float
    # None for trials that end when their bytes are done.
    runtime_seconds: float | None


class AutoRuntime(StoredModel):
    """What `runtime: auto`, or fitting the trials to `stop.time`, chose for a workload."""

    runtime_seconds: float
    ramp_seconds: float
    reason: str


class WorkloadFacts(StoredModel):
    name: str
    metric: Metric
    fio: Options = {}
    varied: Options = {}
    preset: str | None = None
    trial: TrialLength | None = None
    auto_runtime: AutoRuntime | None = None
    # What it runs in place of fio.
    command: str | None = None
    figure: OutputFigure | None = None


class Tiering(StoredModel):
    """Where one arm's data landed, per trial on average."""

    arm: str
    trials: int
    peak_ssd_growth_bytes: float | None = None
    drain_seconds: float | None = None


class CostLine(StoredModel):
    item: str
    usd: float


class Cost(StoredModel):
    usd: float
    lines: list[CostLine]
    prices: str


class Choice(StoredModel):
    """An arm that met every expectation, at its monthly price."""

    arm: str
    monthly_usd: float


class Regression(StoredModel):
    """A line of the history that is worse than its usual level."""

    workload: str
    arm: str
    baseline: str | None = None
    metric: Metric
    change: float
    message: str
    # An earlier study has already reported this same drop.
    repeated: bool = False
    # The latest figure and the usual one. On a comparison's line, both are changes.
    value: float | None = None
    usual: float | None = None
    # How many studies running have shown it; and the first of them, with its start.
    studies: int | None = None
    since: str | None = None
    since_at: str | None = None
    # Whether `usual` is the level of the line's earliest studies, since the recent ones are all this bad.
    long_term: bool = False
    figure: OutputFigure | None = None


class Result(StoredModel):
    format: int = 1
    id: str
    name: str
    status: Status
    # Why it failed or was cancelled.
    cause: str | None = None
    gate: Literal["pass", "fail"]
    bundle: str
    description: str | None = None
    series: str | None = None
    labels: dict[str, str] = {}
    seed: int | None = None
    margin: float
    started_at: str | None = None
    finished_at: str | None = None
    arms: list[ArmFacts] = []
    workloads: list[WorkloadFacts] = []
    # The study whose trials this one took over; and the `--rounds` with which `resume` is likely to decide the rest.
    resumes: str | None = None
    rounds_to_resume: int | None = None
    # The longest that those rounds should take.
    seconds_to_resume: float | None = None
    comparisons: list[Comparison] = []
    measurements: list[Measurement] = []
    tiering: list[Tiering] = []
    # Cheapest first.
    ranking: list[Choice] = []
    regressions: list[Regression] = []
    # Lines that may have regressed, on weaker evidence. These do not fail the gate.
    suspected: list[Regression] = []
    # How many of its lines have too few earlier studies to be judged.
    lines_without_history: int | None = None
    cost: Cost | None = None
    # What the plan said of how the study was read.
    notices: list[str] = []
    findings: list[Finding] = []
