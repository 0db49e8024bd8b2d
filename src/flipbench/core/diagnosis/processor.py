"""Whether a client's processor held a measurement back. On a shared machine, a busy core may be another's."""

from statistics import median
from typing import NamedTuple

from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.trials import TrialSummary
from flipbench.core.plugins.gauge import Gauge

_SATURATED = 0.93
# With every core saturated, fio's jobs are the cause if they can account for this share of the time.
_MOSTLY_FIO = 0.7


class Processor(NamedTuple):
    gauges: list[Gauge]
    finding: Finding | None = None


def processor_use(trials: list[TrialSummary], jobs: int, ours: bool, networked: bool) -> Processor:
    """Returns the gauges of the client's CPU, and a finding if other programs kept it busy.

    `ours` says that the client runs nothing else. On a `networked` mount the kernel works outside fio's jobs.
    """
    # For each trial and client, every core's busy share.
    cores = [load.cpu_busy_shares for trial in trials for load in trial.loads if load.cpu_busy_shares]
    job_shares = [trial.job_cpu_share for trial in trials if trial.job_cpu_share is not None]
    busiest_job = median(job_shares) if job_shares else 0
    busiest_core = median(map(max, cores)) if cores else 0
    all_saturated = bool(cores) and median(map(min, cores)) >= _SATURATED
    load_is_ours = ours or (all_saturated and busiest_job * jobs >= _MOSTLY_FIO * len(cores[0]))
    if load_is_ours and busiest_core > busiest_job:
        return Processor([Gauge("client-cpu", "the client's busiest core", "%", 100 * busiest_core, 100)])
    gauges = [Gauge("client-cpu", "the core of fio's busiest job", "%", 100 * busiest_job, 100)]
    if load_is_ours or busiest_job >= _SATURATED:
        return Processor(gauges)
    though = f", though fio's busiest job used only {busiest_job:.0%} of one" if job_shares else ""
    if networked and busiest_core >= _SATURATED:
        cause = "That may be the kernel's work for the mount, such as signing, or another program."
        message = f"{'Every' if all_saturated else 'One'} core of the client was busy{though}. {cause}"
        remedy = "Run it when the machine is otherwise idle. If the core stays busy, use more connections or clients."
        return Processor(gauges, new_finding("client-bound", message, remedy))
    if all_saturated:
        message = f"Every core of the client was busy{though}. Other programs may have slowed fio."
        return Processor(gauges, new_finding("client-bound", message, "Run it when the machine is otherwise idle."))
    return Processor(gauges)
