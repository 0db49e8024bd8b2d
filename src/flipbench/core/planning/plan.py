"""A study with every list multiplied out and every default filled in. It is kept as `plan.json`."""

from functools import cached_property

from pydantic import JsonValue

from flipbench.core.errors import BadInput
from flipbench.core.fio.metadata import metadata_operation
from flipbench.core.fio.options import read_share
from flipbench.core.formats.commands import ShellCommand
from flipbench.core.formats.metrics import Metric, OutputFigure
from flipbench.core.formats.trials import Timing, TrialSummary
from flipbench.core.models import Options, StoredModel, Value
from flipbench.core.planning.resumption import Resumption
from flipbench.core.plugins.setting import Setting
from flipbench.core.plugins.setting_registry import setting_named
from flipbench.core.plugins.target import NewServer, Target
from flipbench.core.plugins.target_registry import parse_target
from flipbench.core.study.clients import Clients
from flipbench.core.study.model import Hook
from flipbench.core.study.workloads import Bound


class StudyResources(StoredModel):
    """What the study touches. It is kept with the originals, so clean-up does not need the bundle."""

    target_keys: list[dict[str, JsonValue]]
    # None is this machine.
    fleets: list[Clients | None]
    # Each (target, fleet) that some arm uses.
    sites: list[tuple[int, int]]
    setting_names: list[str]
    hooks: dict[str, Hook]

    @cached_property
    def targets(self) -> list[Target]:
        return [parse_target(keys) for keys in self.target_keys]

    @property
    def remote(self) -> bool:
        return self.fleets != [None]

    @cached_property
    def new_servers(self) -> list[NewServer]:
        """The file servers that the study creates, all at the same time."""
        return list(dict.fromkeys(server for target in self.targets if (server := target.new_server)))

    def client_specs(self, target: int) -> list[Clients]:
        """Returns the `clients` keys of the arms that use a target. This machine has none."""
        return [spec for number, fleet in self.sites if number == target and (spec := self.fleets[fleet])]

    def setting(self, name: str) -> Setting:
        return setting_named(name, self.hooks)

    def settings_on(self, target: int) -> list[Setting]:
        """Returns the settings whose originals are recorded for a target: all that any arm sets or resets."""
        settings = (self.setting(name) for name in self.setting_names)
        return [s for s in settings if not s.on_client and s.applies_to(self.targets[target])]


class Arm(StoredModel):
    name: str
    baseline: str | None
    target: int
    fleet: int
    clients: int
    settings: dict[str, Value]
    fio: Options
    varied: dict[str, Value]
    # Arms with the same slow settings share a phase, and take turns within it.
    phase: int
    file_set: int
    # Arms with the same number use the same device or server from the same clients, so they meet the same noise.
    storage: int
    env: dict[str, str] = {}


class ShortTrial(StoredModel):
    """A length that flipbench may choose, and the most rounds of it."""

    timing: Timing
    max_rounds: int


class Cell(StoredModel):
    """One workload under one arm, for one client."""

    # One entry per group of alike jobs, with `numjobs`.
    jobs: list[Options]
    files: str
    runtime_seconds: float | None
    ramp_seconds: float
    pause_seconds: float
    # Whether the percentiles of its stored trials leave out the wait for fsync.
    omits_sync_time: bool = False
    # Whether its prepared files hold the kind of data that its jobs state. In plans of 0.1.0, they never do.
    prepares_own_data: bool = False
    # Whether its latency includes being held back, and opening files. In plans of 0.1.0, it does not.
    counts_untimed_waits: bool = False
    # What it runs, if it has no jobs.
    command: ShellCommand | None = None

    def ramp_seconds_of(self, trial: TrialSummary) -> float:
        """Returns the ramp that one of its trials had: its own, or else the planned one."""
        return self.ramp_seconds if trial.ramp_seconds is None else trial.ramp_seconds

    @property
    def job_count(self) -> int:
        return sum(int(job["numjobs"]) for job in self.jobs)

    @property
    def metadata_operation(self) -> str | None:
        """`create`, `stat` or `delete`, or None for a cell that moves data."""
        return metadata_operation(self.jobs[0]) if self.jobs else None

    def of_job(self, name: str | None) -> "Cell":
        """Returns the cell with only one named job, or for None the whole of it."""
        if name is None:
            return self
        return self.model_copy(update={"jobs": [job for job in self.jobs if job.get("name") == name]})


class Workload(StoredModel):
    name: str
    metric: Metric
    fio: Options
    varied: Options
    preset: str | None
    bounds: list[Bound]
    # By arm.
    cells: list[Cell]
    # Whether its `runtime` is `auto`, whether the study gives none, and whether it gives a ramp.
    auto: bool = False
    runtime_left_out: bool = False
    ramp_stated: bool = False
    # Its cells have the full length. These are the other lengths that it may use, starting with the first to try.
    short_trials: list[ShortTrial] = []
    # Why it starts with the length that it does, where flipbench chose that.
    length_reason: str | None = None
    # Whether it has a question whose noise does not cancel between arms, so that its rounds must be spread in time.
    spaced: bool = False
    # The length of its long trials; 0 for none.
    sustain_seconds: float = 0
    # Where its metric is `capacity`, what that is within. Its cells have no rate: each block gives its own.
    latency_bound: Bound | None = None
    # For a command: what its `figure` is, and whether the study gives a pause, and so spaces its rounds itself.
    figure: OutputFigure | None = None
    pause_stated: bool = False

    @property
    def is_command(self) -> bool:
        return self.cells[0].command is not None

    @property
    def first_timing(self) -> Timing | None:
        """The timing of its first trials, if they are short."""
        return self.short_trials[0].timing if self.short_trials else None


class Pool(StoredModel):
    """Prepared files that workloads share: `nrfiles` files for each job, `job_bytes` in all."""

    name: str
    nrfiles: int
    job_bytes: list[int]
    # The options that make their data compressible or repeated. Without any, it is neither.
    data: Options = {}
    # If all clients read these same files, how many of them share the writing. Otherwise 0: each has its own.
    writers: int = 0

    @property
    def client_bytes(self) -> int:
        """The most that one client writes of them."""
        step = self.writers or 1
        return max(sum(self.job_bytes[writer::step]) for writer in range(step))

    def total_bytes(self, clients: int) -> int:
        return sum(self.job_bytes) * (1 if self.writers else clients)


class FileSet(StoredModel):
    """The files of the arms that store data alike, on each of their clients."""

    target: int
    fleet: int
    clients: int
    pools: list[Pool]
    fresh_bytes: int

    @property
    def prepared_bytes(self) -> int:
        """The most that one client writes beforehand."""
        return sum(pool.client_bytes for pool in self.pools)

    @property
    def total_prepared_bytes(self) -> int:
        """What all the clients write beforehand."""
        return sum(pool.total_bytes(self.clients) for pool in self.pools)


class Plan(StoredModel):
    name: str
    series: str
    labels: dict[str, str]
    seed: int | None
    rig: StudyResources
    arms: list[Arm]
    workloads: list[Workload]
    file_sets: list[FileSet]
    margin: float
    precision: float | None
    # The budget of full-length rounds, and whether `stop.rounds` asks for exactly those.
    max_rounds: int
    fixed_rounds: bool
    # `stop.time`, and the least of it that should give a verdict.
    time_seconds: float | None = None
    verdict_seconds: float = 0
    warmup_rounds: int
    soak_seconds: float
    settle: bool
    diagnose_rounds: int | None
    max_seconds: float | None
    max_cost_usd: float
    notices: list[str]
    # One for each time that the study was resumed, oldest first.
    resumptions: list[Resumption] = []

    @property
    def inherited_blocks(self) -> int:
        """How many block numbers belong to the studies that this one resumes."""
        return self.resumptions[-1].last_block if self.resumptions else 0

    @property
    def keeps_to_plan(self) -> bool:
        """Whether its rounds are those of the study file, and not ones that `resume` added."""
        return not self.resumptions or self.resumptions[-1].finishes_plan

    def rounds_done_before(self, phase: int) -> int:
        """Returns the rounds of a phase that the resumed studies ran."""
        return self.resumptions[-1].rounds_done.get(phase, 0) if self.resumptions else 0

    @cached_property
    def arm_numbers(self) -> dict[str, int]:
        return {arm.name: number for number, arm in enumerate(self.arms)}

    @cached_property
    def workload_numbers(self) -> dict[str, int]:
        return {workload.name: number for number, workload in enumerate(self.workloads)}

    @cached_property
    def clients_may_drift(self) -> bool:
        """Whether several clients make buffered writes. Syncing those takes each client its own, unknown time."""
        several = [number for number, arm in enumerate(self.arms) if arm.clients > 1]
        jobs = (job for workload in self.workloads for arm in several for job in workload.cells[arm].jobs)
        return any(not job.get("direct") and read_share(job) < 1 for job in jobs)

    @property
    def phases(self) -> int:
        return max(arm.phase for arm in self.arms) + 1

    def arms_in(self, phase: int) -> list[int]:
        return [number for number, arm in enumerate(self.arms) if arm.phase == phase]

    def cell(self, workload: str, arm: str) -> Cell:
        return self.workloads[self.workload_numbers[workload]].cells[self.arm_numbers[arm]]

    def target_of(self, arm: Arm) -> Target:
        return self.rig.targets[arm.target]

    @cached_property
    def guarded_settings(self) -> list[Setting]:
        """The settings that must have their usual value in an arm that leaves them out: all that some arm sets.

        Where arms connect differently, so must `nfs.nconnect`: only some of them might get it from another mount.
        """
        connections = set()
        for arm in self.arms:
            target = self.target_of(arm)
            server = target.server_to_mount or arm.target
            connections.add((arm.fleet, server, target.network_protocol, arm.settings.get("nfs.version")))
        implied = ["nfs.nconnect"] if len(connections) > 1 else []
        return [self.rig.setting(name) for name in dict.fromkeys([*self.rig.setting_names, *implied])]

    def client_settings(self, arm: Arm) -> dict[str, Value]:
        """Returns the settings that an arm's clients mount with. They are checked again, as a file can be edited."""
        own = {name: value for name, value in arm.settings.items() if self.rig.setting(name).on_client}
        for name, value in own.items():
            try:
                self.rig.setting(name).check(self.target_of(arm), self.rig.fleets[arm.fleet], value)
            except ValueError as error:
                raise BadInput(f"plan.json, {name}", str(error)) from None
        return own

    def space_bytes(self, target: int, fleet: int) -> int:
        """Returns the most space that one client's files take on a target."""
        sets = [files for files in self.file_sets if (files.target, files.fleet) == (target, fleet)]
        return sum(files.prepared_bytes for files in sets) + max(files.fresh_bytes for files in sets)
