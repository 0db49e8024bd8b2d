"""Workloads, multiplied out and named. Later wins: trial, the study's fio, the preset, the workload."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from pydantic import JsonValue

from flipbench.core import units
from flipbench.core.errors import BadInput
from flipbench.core.fio.metadata import metadata_operation
from flipbench.core.fio.options import parse_option
from flipbench.core.formats.commands import ShellCommand
from flipbench.core.formats.metrics import METRICS, Metric, OutputFigure, base_of, is_latency, parse_metric
from flipbench.core.models import Options, OptionValue, StoredModel, parse_name
from flipbench.core.study.commands import parse_command
from flipbench.core.study.model import Study, WorkloadEntry, format_runtime, parse_runtime
from flipbench.core.study.named_jobs import JOB_KEYS, job_names
from flipbench.core.study.presets import preset_named
from flipbench.core.study.sweeps import choices_of, combinations, ordered

MAX_WORKLOADS = 500


def _runtime(value: object) -> str:
    return format_runtime(parse_runtime(value))


def _positive_size(value: object) -> str:
    if not (size := units.parse_size(value)):
        raise ValueError("It is zero. Write a size like 64m.")
    return units.fio_size(size)


FILE_MODES = ("prepared", "shared", "common", "fresh")
# Our keys that go wherever fio options go, lists included.
OWN_KEYS: dict[str, Callable[[object], OptionValue]] = {
    "metric": parse_metric,
    "files": lambda value: units.parse_word(value, FILE_MODES),
    "working_set": _positive_size,
    "total_rate": _positive_size,
    "total_rate_iops": lambda value: units.parse_count(value, 1),
    "pause": lambda value: units.fio_duration(units.parse_seconds(value)),
    "runtime": _runtime,
}
OWN_KEY_DESCRIPTIONS = {
    "metric": "What gets the verdict. By default `iops` below 64 KiB; `bandwidth` from there up, or if the "
    "arms differ in block size.",
    "files": "`prepared`, the default: one per job, written in full once. `shared`: one for all of a client's "
    "jobs. `common`: one per job, and all clients read the same ones. `fresh`: new and empty for each trial, for "
    "writes only.",
    "working_set": "A total over all jobs and clients, in place of `size`. With `files: common`, it is the one data "
    "set that they share.",
    "total_rate": "Bytes a second to offer over all jobs and clients, in place of `rate`.",
    "total_rate_iops": "The same, in place of `rate_iops`.",
    "pause": "In place of `trial.pause`.",
    "runtime": "In place of `trial.runtime`, as fio's `ramp_time` is of `trial.ramp`.",
}
# Of each pair, a later layer's key displaces an earlier layer's other.
_ALTERNATIVES = [
    ("size", "working_set"),
    ("rate", "total_rate"),
    ("rate_iops", "total_rate_iops"),
    ("rwmixread", "rwmixwrite"),
    ("bs", "bssplit"),
    ("bs", "bsrange"),
    ("bssplit", "bsrange"),
]


class Bound(StoredModel):
    """One line of `expect`. `limit` is in the metric's unit."""

    metric: Metric
    at_least: bool
    limit: float
    text: str
    # The named job that it is on, if it is not on the whole workload.
    job: str | None = None


@dataclass
class ResolvedWorkload:
    name: str
    place: str
    options: Options
    jobs: list[Options]
    varied: Options
    bounds: list[Bound]
    preset: str | None
    seeks_capacity: bool = False
    # What its capacity is within. `capacity: peak` has none.
    latency_bound: Bound | None = None
    # Which of `runtime`, `ramp_time` and `pause` the study gives it, apart from its arms.
    stated_timing: frozenset[str] = frozenset()
    command: ShellCommand | None = None
    figure: OutputFigure | None = None


def parse_key(key: str, value: object, place: str) -> tuple[str, OptionValue]:
    try:
        if key in OWN_KEYS:
            return key, OWN_KEYS[key](value)
        return parse_option(key, value, also_known=[*OWN_KEYS, *WorkloadEntry.model_fields])
    except ValueError as error:
        raise BadInput(place, str(error)) from None


def overlay(under: Mapping[str, OptionValue], over: Mapping[str, OptionValue]) -> Options:
    """Returns `under` with `over` laid on it, less the options to which `over` has an alternative."""
    displaced = _displaced_by(over)
    return {key: value for key, value in under.items() if key not in displaced} | dict(over)


def resolve_workloads(study: Study, arm_options: Sequence[Options] = ({},)) -> list[ResolvedWorkload]:
    """Returns every workload. One without a name is named for what it runs under all the `arm_options`."""
    trial: dict[str, list[OptionValue]] = {
        "runtime": [_runtime(study.trial.runtime)],
        "ramp_time": [units.fio_duration(study.trial.ramp)],
        "pause": [units.fio_duration(study.trial.pause)],
    }
    of_trial = ["ramp_time" if key == "ramp" else key for key in study.trial.model_fields_set]
    shared = _parse_lists(study.fio, "fio")
    workloads: list[ResolvedWorkload] = []
    unnamed: list[ResolvedWorkload] = []
    for index, entry in enumerate(study.workloads):
        place = f"workloads[{index}]"
        command = parse_command(entry, place)
        _refuse_unresolved(entry, place)
        own = _parse_lists(entry.model_extra or {}, place)
        jobs, job_bounds = _parse_jobs(entry.jobs or [], place)
        jobs = [_without_overridden(job, own) for job in jobs]
        _refuse_idle_lists(own, jobs, place)
        bounds = [_parse_bound(key, text, f"{place}.expect.{key}") for key, text in entry.expect.items()]
        bounds.sort(key=lambda bound: METRICS.index(bound.metric))
        bounds += job_bounds
        seeks_capacity = "capacity" in entry.model_fields_set
        within = _parse_capacity(entry.capacity, f"{place}.capacity") if seeks_capacity else None
        for case in preset_named(entry.preset, f"{place}.preset") if entry.preset else [{}]:
            supplied = _parse_lists({k: v for k, v in case.items() if k != "name"}, f"{place}.preset")
            choices: dict[str, list[OptionValue]] = {}
            common = {} if command else shared
            for layer in (trial, common, supplied, own):
                choices = {k: v for k, v in choices.items() if not _displaced(k, layer)} | layer
            stem = [parse_name(name) for name in (entry.name or (command and "command"), case.get("name")) if name]
            room = MAX_WORKLOADS - len(workloads)
            for options in combinations(choices, room, place, f"{MAX_WORKLOADS} workloads"):
                varied = {key: value for key, value in options.items() if len(choices[key]) > 1}
                name = (
                    _name(stem, varied)
                    if stem
                    else _name([], _shared_shape(options, jobs, arm_options) | varied) or "workload"
                )
                workloads.append(ResolvedWorkload(name, place, options, jobs, varied, bounds, entry.preset))
                workloads[-1].seeks_capacity, workloads[-1].latency_bound = seeks_capacity, within
                workloads[-1].command = command
                workloads[-1].figure = OutputFigure(**entry.figure.model_dump()) if entry.figure else None
                stated = {key for keys in (of_trial, common, supplied, own, *jobs) for key in keys}
                workloads[-1].stated_timing = frozenset(stated & {"runtime", "ramp_time", "pause"})
                if not stem:
                    unnamed.append(workloads[-1])
    _tell_apart(unnamed)
    _refuse_duplicates(workloads)
    return workloads


def _parse_jobs(entries: Sequence[Mapping[str, JsonValue]], place: str) -> tuple[list[Options], list[Bound]]:
    """Returns each job's options, with its `name` among them, and the bounds on named jobs."""
    jobs, bounds = [], []
    for number, (entry, name) in enumerate(zip(entries, job_names(entries, place), strict=True)):
        own = f"{place}.jobs[{number}]"
        for key, value in entry.items():
            if isinstance(value, list) and key not in JOB_KEYS:
                raise BadInput(f"{own}.{key}", "A job takes one value. To try several, put the list on the workload.")
        options = dict(parse_key(key, value, f"{own}.{key}") for key, value in entry.items() if key not in JOB_KEYS)
        jobs.append(options | {"name": name} if name else options)
        if isinstance(expect := entry.get("expect"), dict):
            found = [_parse_bound(key, text, f"{own}.expect.{key}") for key, text in expect.items()]
            found.sort(key=lambda bound: METRICS.index(bound.metric))
            bounds += [bound.model_copy(update={"job": name}) for bound in found]
    return jobs, bounds


def _without_overridden(job: Options, workload_keys: Mapping[str, object]) -> Options:
    """Returns the options that a job keeps. A named job keeps all; any other may be a job file's, and gives way."""
    if "name" in job:
        return job
    return {key: value for key, value in job.items() if key not in workload_keys and not _displaced(key, workload_keys)}


def _displaced(key: str, later: Mapping[str, object]) -> bool:
    return key in _displaced_by(later)


def _displaced_by(later: Mapping[str, object]) -> set[str]:
    return {other for keys in _ALTERNATIVES for key in keys if key in later for other in keys if other != key}


def _refuse_idle_lists(choices: Mapping[str, list[OptionValue]], jobs: list[Options], place: str) -> None:
    """Refuses a workload's list of values for an option that each of its jobs sets for itself."""
    for key, values in choices.items():
        if len(values) > 1 and jobs and all(key in job or _displaced(key, job) for job in jobs):
            message = "Every job sets this for itself, so the list changes nothing. Remove it from the jobs to vary."
            raise BadInput(f"{place}.{key}", message)


def _refuse_unresolved(entry: WorkloadEntry, place: str) -> None:
    if entry.job_file:
        message = "Job files are read on your side. Send this study with `flipbench run --api`."
        raise BadInput(f"{place}.job_file", message)
    if entry.sections:
        raise BadInput(f"{place}.sections", "This chooses from a job file. Add job_file, or remove it.")


def _parse_lists(keys: Mapping[str, JsonValue], place: str) -> dict[str, list[OptionValue]]:
    parsed: dict[str, list[OptionValue]] = {}
    for key, value in keys.items():
        choices = choices_of(value, f"{place}.{key}")
        if len(choices) > MAX_WORKLOADS:
            raise BadInput(f"{place}.{key}", f"This passes the limit of {MAX_WORKLOADS} workloads. Cut it.")
        pairs = [parse_key(key, choice, f"{place}.{key}") for choice in choices]
        name = pairs[0][0]
        if name in parsed or _displaced(name, parsed):
            raise BadInput(f"{place}.{key}", "Another key here already sets this. Keep one of them.")
        parsed[name] = [choice for _, choice in pairs]
    return parsed


def _parse_bound(key: str, text: object, place: str) -> Bound:
    try:
        metric = parse_metric(key)
        match = re.fullmatch(r"([<>≤≥])=?\s*(.+)", units.normalize(text))
        if not match:
            raise ValueError(f'{units.shown(text)} is not a bound. Write it like ">= 10000" or "< 2ms".')
        if base_of(metric) in ("iops", "ops", "capacity"):
            # The unit may be written as the report writes it.
            amount = re.sub(r"\s*(iops|ops/s|ops|/s)$", "", match[2])
            thousands = re.fullmatch(r"(\d+(?:\.\d+)?)\s*k", amount)
            limit = float(thousands[1]) * 1000 if thousands else units.parse_count(amount)
        elif base_of(metric) == "bandwidth":
            limit = units.parse_size(match[2].removesuffix("/s"))
        elif metric == "seconds":
            limit = units.parse_seconds(match[2])
        elif metric == "figure":
            if not re.fullmatch(r"(\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d+)?", match[2]):
                raise ValueError(f'{units.shown(text)} is not a plain number. Write it like ">= 1500", with no unit.')
            limit = float(match[2].replace(",", ""))
        elif not match[2].endswith("s"):
            raise ValueError(f'{units.shown(text)} has no unit. Write it like "< 2ms" or "< 500us".')
        else:
            limit = units.parse_seconds(match[2]) * 1e6
        if not limit:
            raise ValueError("A bound of zero says nothing. Raise it, or remove it.")
    except ValueError as error:
        raise BadInput(place, str(error)) from None
    return Bound(metric=metric, at_least=match[1] in ">≥", limit=limit, text=str(text).strip())


def _parse_capacity(value: JsonValue, place: str) -> Bound | None:
    """Returns the latency that a capacity is within, or None for `peak`."""
    if units.normalize(value) == "peak":
        return None
    if not isinstance(value, dict) or len(value) != 1:
        raise BadInput(place, 'Write one bound on a latency, like {p99: "< 2ms"}, or else `peak`.')
    [(key, text)] = value.items()
    try:
        bounds_latency = is_latency(parse_metric(key))
    except ValueError as error:
        raise BadInput(f"{place}.{key}", str(error)) from None
    if not bounds_latency or (bound := _parse_bound(key, text, f"{place}.{key}")).at_least:
        raise BadInput(f"{place}.{key}", 'A capacity is within an upper bound on a latency, like {p99: "< 2ms"}.')
    return bound


def _shared_shape(options: Options, jobs: list[Options], arm_options: Sequence[Options]) -> Options:
    """Returns the pattern and the block size, each only if every arm runs the same."""
    first, *others = (_shape(overlay(options, arm), [overlay(job, arm) for job in jobs]) for arm in arm_options)
    return {key: value for key, value in first.items() if all(other.get(key) == value for other in others)}


def _shape(options: Options, jobs: list[Options]) -> Options:
    """Returns what a workload is named for: its pattern and block size, or its metadata operation."""
    if operation := metadata_operation(options | jobs[0] if jobs else options):
        return {"rw": operation}
    if jobs:
        return {"rw": "+".join(dict.fromkeys(str((options | job).get("rw", "read")) for job in jobs))}
    mixed = "bssplit" in options or "bsrange" in options
    return {"rw": options.get("rw", "read"), "bs": "mixed" if mixed else options.get("bs", "4k")}


def _name(stem: list[str], values: Options) -> str:
    words = (f"{values[key]}" if key in ("rw", "bs") else f"{key}{values[key]}" for key in ordered(values))
    return "-".join([*stem, *words])


def _tell_apart(unnamed: list[ResolvedWorkload]) -> None:
    """Makes the names of workloads distinct.

    Entries that would share a name get the options in which they differ.
    """
    by_name: dict[str, list[ResolvedWorkload]] = defaultdict(list)
    for workload in unnamed:
        by_name[workload.name].append(workload)
    for twins in by_name.values():
        if len(twins) > 1:
            for workload in twins:
                own = workload.options.items()
                differing = {k: v for k, v in own if any(other.options.get(k) != v for other in twins)}
                workload.name = _name([workload.name], differing)
                workload.varied = workload.varied | differing


def _refuse_duplicates(workloads: list[ResolvedWorkload]) -> None:
    seen: set[str] = set()
    for workload in workloads:
        if workload.name in seen:
            message = f"Duplicate workload '{workload.name}'. Remove one, or give each its own name."
            raise BadInput(workload.place, message)
        seen.add(workload.name)
