"""The study file's keys, as typed. Lists are multiplied out later, by `arms` and `workloads`."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    ModelWrapValidatorHandler,
    PlainSerializer,
    PrivateAttr,
    WithJsonSchema,
    model_validator,
)

from flipbench.core import units
from flipbench.core.models import (
    InputModel,
    Name,
    Seconds,
    Share,
    Switch,
    int_between,
    listed,
    one_of,
    parse_value,
    text_of,
)
from flipbench.core.study.clients import ClientsKey

FORMAT = 1
# The default, and the longest that `runtime: auto` chooses.
FULL_RUNTIME_SECONDS = 15.0
MAX_ROUNDS = 10_000
_LONGEST_TRIAL_SECONDS = 3000
_LONGEST_COMMAND_SECONDS, _LONGEST_COMMAND_BYTES = 12 * 3600, 64 * units.KIB
Keys = Annotated[dict[str, JsonValue], BeforeValidator(lambda keys: {} if keys is None else keys)]


def parse_runtime(value: object) -> float | Literal["auto"] | None:
    """Returns a trial's seconds, `auto`, or None for a trial that ends when its bytes are done."""
    if units.normalize(value) == "auto":
        return "auto"
    if value is None or units.normalize(value) == "none":
        return None
    try:
        seconds = units.parse_seconds(value)
    except ValueError as error:
        raise ValueError(f"{error} `auto` and `none` will do too.") from None
    if not 0.1 <= seconds <= _LONGEST_TRIAL_SECONDS:
        raise ValueError(f"{units.shown(value)} will not do. A trial runs for 100ms to 50m, or `none`.")
    return seconds


def format_runtime(runtime: float | Literal["auto"] | None) -> str:
    if runtime is None:
        return "none"
    return runtime if runtime == "auto" else units.fio_duration(runtime)


def _format(value: object) -> int:
    if units.parse_count(value, 1) > FORMAT:
        raise ValueError(f"This flipbench reads format {FORMAT}. Upgrade it to read format {value}.")
    return FORMAT


def _some_time(seconds: float) -> float:
    if not seconds:
        raise ValueError("No study fits in no time. Write a duration like 2h, or leave it out.")
    return seconds


def _long_trial(seconds: float) -> float:
    if seconds > _LONGEST_TRIAL_SECONDS:
        raise ValueError("A trial runs for at most 50m. Write less, or 0s for no long trial.")
    return seconds


Duration = Annotated[Seconds, AfterValidator(_some_time)]


def _named(arm: Any) -> Any:
    """Expands an arm's short form: `arms: [a, b]` means `[{name: a}, {name: b}]`."""
    return {"name": arm} if isinstance(arm, str) else arm


def _shell_text(value: object) -> str:
    if isinstance(value, list):
        raise ValueError("Write it as one text, as you would type it in a shell. For several, list more workloads.")
    text = text_of(parse_value(value))
    if not text.strip() or "\0" in text or len(text.encode()) > _LONGEST_COMMAND_BYTES:
        raise ValueError("Write a shell command of up to 64 KiB, with no NUL character.")
    return text


def _one_group(pattern: str) -> str:
    try:
        groups = re.compile(pattern).groups
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"This is not a regular expression ({error}). Correct it.") from None
    if groups != 1:
        raise ValueError(f"It has {groups} groups. Put one pair of brackets around the number, as in 'tps = (\\S+)'.")
    return pattern


def _unit(text: str) -> str:
    if not re.fullmatch(r"([\w%][\w%/. -]{0,19})?", text):
        raise ValueError(f"{units.shown(text)} is not a unit. Write up to 20 letters and digits, such as tps or MB/s.")
    return text


def _time_limit(seconds: float) -> float:
    if not 0 < seconds <= _LONGEST_COMMAND_SECONDS:
        raise ValueError("Write a duration of up to 12h.")
    return seconds


ShellText = Annotated[str, BeforeValidator(_shell_text)]


class Trial(InputModel):
    runtime: Annotated[
        float | Literal["auto"] | None,
        BeforeValidator(parse_runtime),
        PlainSerializer(format_runtime),
        WithJsonSchema({"type": ["string", "number"]}),
    ] = Field(
        FULL_RUNTIME_SECONDS,
        description="How long a trial is measured, from `100ms` to `50m`. `auto` takes short trials, usually of 1 s. "
        "`none`, or no value, ends a trial when its bytes are done, with no ramp.",
    )
    ramp: Seconds = Field(5.0, description="Load before each trial that is not measured.")
    pause: Seconds = Field(0.0, description="Rest before each trial.")
    soak: Seconds = Field(0.0, description="Load on each target before the first round, to spend its burst credits.")
    sustain: Annotated[Seconds, AfterValidator(_long_trial)] | None = Field(
        None,
        description="The long trial that checks that an answer lasts, up to `50m`. By default `2m` if no `runtime` "
        "is given anywhere, `20s` under `auto`, and otherwise `0s`, which is none.",
    )
    warmup_rounds: Annotated[int, int_between(0, 100)] = Field(0, description="Rounds kept but not counted.")
    settle: Annotated[Literal["tiered"], one_of("tiered")] | None = Field(
        None, description="`tiered` waits after each trial until tiering has drained."
    )
    _runtime_is_empty: bool = PrivateAttr(False)

    @property
    def runtime_is_empty(self) -> bool:
        """Whether the study has `runtime:` with nothing after it, which means `none`."""
        return self._runtime_is_empty

    @model_validator(mode="wrap")
    @classmethod
    def _note_empty_runtime(cls, keys: object, validate: ModelWrapValidatorHandler[Self]) -> Self:
        trial = validate(keys)
        if isinstance(keys, dict):
            trial._runtime_is_empty = "runtime" in keys and keys["runtime"] is None
        return trial


class Stop(InputModel):
    margin: Share = Field(0.05, description="The largest change that counts as the same.")
    max_rounds: Annotated[int, int_between(2, MAX_ROUNDS)] = Field(
        64,
        description="The most rounds to run. Left out, short trials get more, and so does a long `stop.time`.",
    )
    rounds: Annotated[int, int_between(1, MAX_ROUNDS)] | None = Field(None, description="Run exactly this many.")
    precision: Share | None = Field(
        None,
        description="The half-width that an interval must reach to stop early. By default the margin, or a third of "
        "the change.",
    )
    time: Duration | None = Field(
        None, description="Give the best answer within this time, and complete. `--time` sets it."
    )
    max_time: Duration | None = Field(
        None,
        description="The deadline, from when the study gets its targets. By default twice the plan's longest "
        "estimate (20 times if a trial has no `runtime`), plus eight times the time to write the files, "
        "plus one hour.",
    )
    max_cost_usd: float = Field(25.0, gt=0, description="The study ends when it has cost this much.")


class Diagnose(InputModel):
    rounds: Annotated[int, int_between(0, 100)] | None = Field(
        None,
        description="Whole-minute trials of every arm after the verdicts, for server metrics. 0 skips them. By "
        "default one, but for an arm that was `same` on its baseline's target and clients.",
    )


class Hook(InputModel):
    get: str = Field(min_length=1, description="A shell command that prints the present value.")
    set: str = Field(min_length=1, description="A shell command that applies `$FLIPBENCH_VALUE`.")
    cwd: str | None = Field(None, description="Where they run; by default the study file's folder.")
    changes_storage: Switch | None = Field(
        None, description="Whether it acts as files are written. If so, each of its values gets files of its own."
    )


class FigureEntry(InputModel):
    pattern: Annotated[str, AfterValidator(_one_group)] = Field(
        description="A regular expression with one group, around the number. Its last match counts."
    )
    better: Annotated[Literal["higher", "lower"], one_of("higher", "lower")] = Field(description="`higher` or `lower`.")
    unit: Annotated[str, AfterValidator(_unit)] = Field(
        "", description="What reports write after the number. A trial that prints another, as GB for MB, fails."
    )


class ArmEntry(InputModel):
    name: Name | None = Field(None, description="With lists, their values are added to it.")
    baseline: Name | None = Field(None, description="The arm to compare with; by default the first.")
    target: Keys = Field(
        {}, description="Overrides the study's `target`, key by key. One of another `kind` replaces it."
    )
    clients: Keys = Field({}, description="Overrides the study's `clients`, key by key.")
    settings: Keys = Field({}, description="Overrides the study's `settings`, key by key.")
    fio: Keys = Field({}, description="fio options that win over the workload's.")
    env: Keys = Field({}, description="Environment variables for each workload that is a command.")


class WorkloadEntry(InputModel):
    """Our keys; all others are fio options."""

    model_config = ConfigDict(extra="allow")

    name: Name | None = Field(
        None,
        description="By default its pattern and block size, unless arms differ in them. With lists, their values are "
        "added to it.",
    )
    preset: Name | None = Field(None, description="A built-in set of workloads.")
    job_file: str | None = Field(None, description="A fio job file, relative to the study file, or a fio command.")
    sections: Annotated[list[Name], BeforeValidator(listed)] | None = Field(
        None, description="The sections of `job_file` to use; by default all."
    )
    jobs: Annotated[list[Keys], Field(min_length=1, max_length=64)] | None = Field(
        None,
        description="fio options for different jobs that run together. A job with a `name` keeps its own figures. "
        "The workload's keys win over those of a job without one.",
    )
    capacity: JsonValue = Field(
        None, description='Finds the highest rate within a latency, such as `{p99: "< 2ms"}`, or else the `peak`.'
    )
    expect: Keys = Field({}, description='Bounds on metrics, such as `{iops: ">= 10000", p99: "< 2ms"}`.')
    command: ShellText | None = Field(None, description="A shell command to time, in place of fio. Local studies only.")
    prepare: ShellText | None = Field(None, description="A shell command that runs before it in each trial, untimed.")
    flush: Switch = Field(True, description="Whether the time includes writing back what it left in the cache.")
    figure: FigureEntry | None = Field(None, description="A number in its output, to judge in place of its time.")
    time_limit: Annotated[Seconds, AfterValidator(_time_limit)] = Field(
        3600.0, description="When `prepare` or the command is stopped, and its trial fails."
    )
    study_dir: str | None = Field(
        None,
        pattern=r"^[^\x00]+$",
        description="The command's `$FLIPBENCH_STUDY_DIR`; by default the study file's folder.",
    )


class Study(InputModel):
    format: Annotated[int, BeforeValidator(_format)] = Field(FORMAT, description="The study format.")
    name: Name = Field(description="What the study is called.")
    description: str | None = Field(None, max_length=2000, description="What it is for, in up to 2,000 characters.")
    series: Name | None = Field(None, description="The history to join; by default the name.")
    labels: dict[Name, Name] = Field({}, max_length=16, description="Up to 16 of your own, to list studies by.")
    seed: Annotated[int, int_between(0, 2**53)] | None = Field(
        None, description="Fixes the order of trials. By default it is random, and in the result."
    )
    target: Keys = Field({}, description="The storage under test.")
    clients: ClientsKey = Field(
        {}, description="The machines on AWS that run fio. With `local`, this machine mounts the target itself."
    )
    settings: Keys = Field({}, description="Settings for every arm.")
    hooks: dict[Name, Hook] = Field({}, description="Your own settings, as commands. Local studies only.")
    fio: Keys = Field({}, description="fio options for every workload.")
    arms: Annotated[
        list[Annotated[ArmEntry, BeforeValidator(_named)]], Field(min_length=1), BeforeValidator(listed)
    ] = Field(
        default_factory=lambda: [ArmEntry(name="measured")],
        description="The alternatives. One alone, the default, is a plain measurement with intervals.",
    )
    workloads: Annotated[list[WorkloadEntry], Field(min_length=1), BeforeValidator(listed)] = Field(
        description="What fio does, or a command of your own."
    )
    trial: Trial = Field(default_factory=lambda: Trial(), description="How each trial runs.")
    stop: Stop = Field(default_factory=lambda: Stop(), description="When to stop.")
    diagnose: Diagnose = Field(default_factory=lambda: Diagnose(), description="How to explain numbers.")

    @property
    def names_aws_clients(self) -> bool:
        """Whether the study or one of its arms asks for clients on AWS."""
        stated = "clients" in self.model_fields_set or any(arm.clients for arm in self.arms)
        return stated and self.clients != "local"

    def within(self, seconds: float | None) -> Self:
        """Returns the study with that `stop.time`, or for None as it is."""
        if seconds is None:
            return self
        return self.model_copy(update={"stop": self.stop.model_copy(update={"time": seconds})})

    def first_shell_place(self) -> str | None:
        """Returns the place of the first key that would run a shell command, if there is one."""
        commands = (f"workloads[{number}].command" for number, entry in enumerate(self.workloads) if entry.command)
        return "hooks" if self.hooks else next(commands, None)

    def as_json(self) -> str:
        """Returns the study as JSON that reads back the same, without the defaults that it never stated."""
        return self.model_dump_json(exclude_unset=True, indent=1)
