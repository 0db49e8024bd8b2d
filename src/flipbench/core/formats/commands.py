"""A user's shell command as a workload: what the runner is told, what it answers, and what is kept of a trial."""

from typing import Literal

from flipbench.core.models import StoredModel


class ShellCommand(StoredModel):
    """One command workload under one arm."""

    run: str
    prepare: str | None = None
    env: dict[str, str] = {}
    # Whether writing back what it left in the cache is timed.
    flush: bool = True
    figure_pattern: str | None = None
    figure_unit: str = ""
    # For `prepare` and for the command, each.
    time_limit_seconds: float
    study_dir: str


class CommandReport(StoredModel):
    # How far it came, and why it failed there, if it did.
    stage: Literal["prepare", "command"]
    problem: Literal["exit-code", "time-limit", "left-running", "no-space", "io-error", "stopped"] | None = None
    # The exit code, the name of the process that was left, or the system's message.
    detail: str = ""
    # The end of that stage's standard output and standard error.
    output: str = ""
    started_at: float
    ended_at: float
    # What `prepare` left in the folder, and how much of it could not be evicted.
    prepared_entries: int = 0
    prepared_bytes: int = 0
    cached_bytes: int = 0
    run_seconds: float = 0
    flush_seconds: float = 0
    cpu_seconds: float = 0
    read_bytes: int | None = None
    written_bytes: int | None = None
    changed_folder: bool = False


class CommandFigures(StoredModel):
    """What one run of a command took; in a measurement, the mean of its trials."""

    # Until it ended; and then to write back what it left in the cache, whether or not that is judged.
    run_seconds: float
    flush_seconds: float
    # Of all its processes, with any server that `prepare` started.
    cpu_seconds: float
    # What the target's device or mount saw, from any program. None where Linux does not count that.
    read_bytes: float | None = None
    written_bytes: float | None = None
    # With `prepare`, and with removing the folder.
    trial_seconds: float
