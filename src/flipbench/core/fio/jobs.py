"""The job files that fio is given.

Each job has its own section, and there is no `group_reporting`, which would hide a job that did nothing.
File names are ours and relative: fio runs inside the study's folder, so no user's path is ever in a job.
"""

from collections.abc import Iterable
from urllib.parse import quote

from flipbench.core.fio.metadata import metadata_operation
from flipbench.core.fio.options import SYNC_ENGINES
from flipbench.core.fio.pacing import with_detuned_rates, with_whole_rates
from flipbench.core.models import Options

ALWAYS: Options = {
    # Forked jobs outlive a killed fio; threads do not.
    "thread": 1,
    # With the default, fio 3.33 ignores the seed that the runner adds, and repeats its offsets.
    "randrepeat": 0,
}


# How the sections are named whose figures are not used. The runner knows this name too.
RAMP = "ramp"


def render(jobs: Iterable[Options], ramps: Iterable[Options] = ()) -> str:
    """Returns a job file, with the options that all jobs share under `[global]`. The jobs wait for any `ramps`."""
    jobs, ramps = (map(_without_spin, each) for each in (jobs, ramps))
    jobs, ramps = (map(_with_whole_latency, with_whole_rates(with_detuned_rates(each))) for each in (jobs, ramps))
    sections = {f"{RAMP}{number}": ALWAYS | _described(job) for number, job in enumerate(ramps)}
    wait: Options = {"stonewall": 1} if sections else {}
    for number, job in enumerate(jobs):
        sections[f"job{number}"] = ALWAYS | _described(job) | ({} if number else wait)
    shared = {k: v for k, v in sections["job0"].items() if all(other.get(k) == v for other in sections.values())}
    lines = ["[global]", *(f"{key}={value}" for key, value in shared.items())]
    for name, section in sections.items():
        lines += ["", f"[{name}]", *(f"{k}={v}" for k, v in section.items() if k not in shared)]
    return "\n".join(lines) + "\n"


def _described(job: Options) -> Options:
    """Returns a job with any name as its `description`, which fio gives back. It is escaped, being a user's text."""
    options = dict(job)
    if "name" in options:
        options["description"] = quote(str(options.pop("name")), safe="")
    return options


def _without_spin(job: Options) -> Options:
    """Returns a job that sleeps for all of its `thinktime`. fio 3.33 hangs if it is kept off the CPU while it spins."""
    return {key: value for key, value in job.items() if key != "thinktime_spin"}


def _with_whole_latency(job: Options) -> Options:
    """Returns a job whose percentiles include the time to submit, which for buffered libaio is all of the latency."""
    if job.get("ioengine", "psync") in SYNC_ENGINES or metadata_operation(job):
        return job
    return job | {"lat_percentiles": 1, "clat_percentiles": 0}
