"""What fio printed, in one shape for all its formats, before anything is summed or judged."""

import math
from dataclasses import dataclass, field
from typing import Literal

from flipbench.core.formats.flows import Direction, Histogram
from flipbench.results.imported.amounts import Amount

Form = Literal["json", "terse", "normal"]
# `unified_rw_reporting` prints all directions as one.
Way = Direction | Literal["mixed"]
WAYS: tuple[Way, ...] = ("read", "write", "trim", "mixed")
ALL_CLIENTS = "All clients"
SECTOR_BYTES = 512


@dataclass(slots=True)
class DirectionFigures:
    """One direction of one job."""

    seconds: float
    bytes: Amount
    ios: Amount
    # Exact, but some versions count the ramp in it.
    issued: int | None = None
    # How many completion latencies were taken. Only JSON has it, and for metadata it is the count of operations.
    timed_count: int = 0
    latency_mean_us: float | None = None
    latency_max_us: float = 0
    quickest_completion_us: float = math.inf
    # Only asynchronous engines time the submit call apart, and their percentiles leave it out unless told otherwise.
    submit_mean_us: float = 0
    submit_deviation_us: float = 0
    includes_submission: bool = False
    sampled_bytes_per_second: float = 0
    percentiles_us: dict[str, float] = field(default_factory=dict)
    histogram: Histogram = field(default_factory=dict)


@dataclass(slots=True)
class SyncFigures:
    """One job's calls of fsync, fdatasync and sync_file_range."""

    count: int = 0
    latency_mean_us: float = 0
    percentiles_us: dict[str, float] = field(default_factory=dict)
    histogram: Histogram = field(default_factory=dict)

    @property
    def total_us(self) -> float:
        return self.count * self.latency_mean_us


@dataclass(slots=True)
class DiskLine:
    """What Linux counted for one disk during a run. Requests are counted before they were merged."""

    name: str
    read_ios: int
    write_ios: int
    # The time of all its requests, added up.
    queued_ms: float
    busy_share: float
    has_members: bool = False
    # Only from fio 3.36 on, and not in terse output.
    read_bytes: int | None = None
    write_bytes: int | None = None


@dataclass(slots=True)
class ReportedJob:
    """One job or, under `group_reporting`, all of a group's."""

    name: str
    group: int = 0
    # How many jobs it stands for, where the format says.
    count: int | None = None
    error: int = 0
    error_text: str = ""
    host: str = ""
    pid: int = 0
    sides: dict[Way, DirectionFigures] = field(default_factory=dict)
    sync: SyncFigures = field(default_factory=SyncFigures)
    # The least depth of each of fio's buckets, to the share of I/Os in it.
    depth_shares: dict[int, float] = field(default_factory=dict)
    options: dict[str, str] | None = None
    # The run times of all the jobs that it stands for, added up.
    summed_seconds: float | None = None
    user_cpu_share: float = 0
    # It is a terse line that was added to the one before, though it could be another run of that job.
    may_be_repeat: bool = False

    @property
    def seconds(self) -> float:
        return max((side.seconds for side in self.sides.values()), default=0)

    @property
    def bytes(self) -> float:
        return sum(side.bytes.value for side in self.sides.values())


@dataclass(slots=True)
class Report:
    """One printing of the results. A run may have several: interim ones, and one per format."""

    form: Form
    version: str | None = None
    jobs: list[ReportedJob] = field(default_factory=list)
    # Seconds since 1970, and since fio started.
    printed_at: float | None = None
    elapsed_seconds: float | None = None
    # As fio printed it, in the machine's own time zone.
    time: str | None = None
    disks: list[DiskLine] = field(default_factory=list)
    # Why part of it is missing.
    cut: str | None = None
    # From the `Run status` lines, or the shares in terse lines, by group. None when there are none.
    group_bytes: dict[int, float] | None = None
    messages: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        longest: dict[int, float] = {}
        for job in self.jobs:
            longest[job.group] = max(longest.get(job.group, 0), job.seconds)
        return sum(longest.values())


@dataclass(slots=True)
class Heading:
    """The line that announces a job."""

    name: str
    options: dict[str, str]


@dataclass(slots=True)
class Opening:
    """What came before the results: the command, the jobs' headings and the progress lines."""

    command: str | None = None
    version: str | None = None
    headings: dict[int, list[Heading]] = field(default_factory=dict)
    started_jobs: int | None = None
    # Servers are greeted only in normal output, but each says that it is starting.
    servers_greeted: int = 0
    starts: int = 0
    # By job name, the size of the files that it laid out.
    laid_out_bytes: dict[str, int] = field(default_factory=dict)
    # Progress lines showed a job that had died, or one that had ended while others ran.
    job_died: bool = False
    lines_with_ended_job: int = 0

    @property
    def hosts(self) -> int:
        return max(self.servers_greeted, self.starts if self.starts > 1 else 0)


@dataclass(slots=True)
class Passage:
    """The text from one start of fio to the next."""

    opening: Opening = field(default_factory=Opening)
    reports: list[Report] = field(default_factory=list)
    # Those that no report followed.
    messages: list[str] = field(default_factory=list)
