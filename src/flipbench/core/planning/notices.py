"""A plan's notices about keys that are ignored or overridden, or may not mean what the user intended."""

from collections.abc import Iterator

from flipbench.core import units
from flipbench.core.fio.options import has_untimed_calls, is_random, read_share
from flipbench.core.formats.metrics import is_latency, percentile_of
from flipbench.core.models import Options
from flipbench.core.planning.plan import Cell, Workload
from flipbench.core.planning.rates import is_paced
from flipbench.core.planning.traps import rate_overrides_mix
from flipbench.core.study.model import Study, WorkloadEntry
from flipbench.core.study.presets import PRESETS

# The keys of `trial`, to the fio option that each stands for.
_TRIAL_OPTIONS = {"runtime": "runtime", "ramp": "ramp_time", "pause": "pause"}


def option_notices(cells: list[Cell]) -> list[str]:
    capped = {
        key for cell in cells for job in cell.jobs for key in ("rate", "rate_iops") if rate_overrides_mix(job, key)
    }
    overridden = "{0} caps reads and writes each by itself, so once it is reached the mix is lost. Use total_{0}."
    notices = [*map(overridden.format, sorted(capped)), *_idle(cells)]
    if any("thinktime_spin" in job and "thinktime" in job for cell in cells for job in cell.jobs):
        notices.append("thinktime_spin is left out, since fio can hang on it. Jobs sleep for all of their thinktime.")
    return notices


def untimed_call_notices(workloads: list[Workload]) -> list[str]:
    """Returns a notice for each workload whose latency may get no verdict, because fio does not time some calls."""
    notices = []
    for workload in workloads:
        bounds = [*workload.bounds, *filter(None, [workload.latency_bound])]
        metrics = [each for each in (workload.metric, *(bound.metric for bound in bounds)) if is_latency(each)]
        for cell in workload.cells:
            jobs = (job | {"create_on_open": int(cell.files == "fresh")} for job in cell.jobs)
            if not metrics or cell.metadata_operation or not any(map(has_untimed_calls, jobs)):
                continue
            untimed = f"fio does not time the opening and closing of files in '{workload.name}'"
            if is_paced(cell) or workload.latency_bound:
                notices.append(f"{untimed}, and under a rate their time is unknown. So its latency gets no verdict.")
            elif any(map(percentile_of, metrics)):
                notices.append(f"{untimed}. If they take long, a percentile may get no verdict: judge latency or iops.")
    return list(dict.fromkeys(notices))


def trial_notices(study: Study) -> list[str]:
    """Returns a notice for each key of `trial`, `fio` or a job that is overridden, and for an empty `runtime:`."""
    notices = []
    stated = {f"trial.{key}": option for key, option in _TRIAL_OPTIONS.items() if key in study.trial.model_fields_set}
    stated |= {f"fio.{option}": option for option in study.fio}
    for number, entry in enumerate(study.workloads):
        own = entry.model_extra or {}
        cases = PRESETS.get(units.normalize(entry.preset), []) if entry.preset else []
        for place, option in stated.items():
            values = dict.fromkeys(_shown(case[option]) for case in cases if option in case)
            if values and option not in own:
                overridden = f"The preset {entry.preset} sets {option} to {' or '.join(values)}, in place of {place}."
                notices.append(f"{overridden} To change it, set {option} beside `preset`.")
        notices += _unnamed_job_notices(entry, f"workloads[{number}]")
        if "runtime" in own and own["runtime"] is None:
            notices.append(_empty_runtime(f"workloads[{number}].runtime"))
    if "runtime" in study.fio and study.fio["runtime"] is None:
        notices.append(_empty_runtime("fio.runtime"))
    if study.trial.runtime_is_empty:
        notices.append(_empty_runtime("trial.runtime"))
    return list(dict.fromkeys(notices))


def _unnamed_job_notices(entry: WorkloadEntry, place: str) -> list[str]:
    """Returns a notice for each key of a job without a name that would act otherwise if the job had one."""
    own, jobs, notices = entry.model_extra or {}, entry.jobs or [], []
    for job in jobs:
        if "name" in job:
            continue
        for key, value in job.items():
            if key in own and own[key] != value:
                notices.append(f"{place}.{key} wins over the {key} of its jobs. A job with a name keeps its own.")
            elif key in ("working_set", "total_rate", "total_rate_iops") and len(jobs) > 1:
                notices.append(f"In {place}, a job's {key} is divided among all the jobs, unless that job has a name.")
    return notices


def _empty_runtime(place: str) -> str:
    meaning = "which is read as `none`: a trial ends when its bytes are done, and has no ramp"
    return f"{place} is empty, {meaning}. For a timed trial, write a time such as 15s."


def _shown(value: object) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _idle(cells: list[Cell]) -> list[str]:
    """Returns a notice for each option that has no effect in any cell.

    In a study of several workloads, an option is often meant for only some of them.
    """
    needs: dict[str, str] = {}
    acting: set[str] = set()
    for cell in cells:
        for job in cell.jobs:
            for options, need, met in _conditions(job, cell):
                for option in filter(job.get, options):
                    needs[option] = need
                    acting |= {option} if met else set()
    return [
        f"{option} changes nothing here: it needs {need}." for option, need in needs.items() if option not in acting
    ]


def _conditions(job: Options, cell: Cell) -> Iterator[tuple[tuple[str, ...], str, bool]]:
    yield ("rwmixread", "rwmixwrite"), "rw: rw or randrw", job["rw"] in ("rw", "randrw")
    yield ("percentage_random", "random_distribution", "random_generator", "blockalign"), "a random rw", is_random(job)
    yield ("fsync", "fdatasync", "end_fsync", "fsync_on_close"), "writes", read_share(job) < 1
    yield ("fallocate",), "files: fresh", cell.files == "fresh"
    yield ("io_size",), "runtime: none", cell.runtime_seconds is None
    yield ("openfiles", "file_service_type"), "nrfiles", job.get("nrfiles", 1) != 1
    yield ("rate_process",), "a rate", "rate" in job or "rate_iops" in job
    yield ("thinktime_blocks", "thinktime_spin"), "thinktime", "thinktime" in job
