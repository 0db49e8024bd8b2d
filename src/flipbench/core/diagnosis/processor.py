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
    cores = [load.cpu_busy_shares for trial in trials for load in trial.loads if load.cpu_busy_shares]
    own = [trial.job_cpu_share for trial in trials if trial.job_cpu_share is not None]
    job = median(own) if own else 0
    busiest, idlest = (median(map(pick, cores)) if cores else 0 for pick in (max, min))
    crowded = idlest >= _SATURATED
    if ours or (crowded and job * jobs >= _MOSTLY_FIO * len(cores[0])):
        job, subject = max((job, "the core of fio's busiest job"), (busiest, "the client's busiest core"))
        return Processor([Gauge("client-cpu", subject, "%", 100 * job, 100)])
    gauges = [Gauge("client-cpu", "the core of fio's busiest job", "%", 100 * job, 100)]
    if job >= _SATURATED or not (crowded or (networked and busiest >= _SATURATED)):
        return Processor(gauges)
    share = f", though fio's busiest job used only {job:.0%} of one" if own else ""
    if networked:
        cause = "That may be the kernel's work for the mount, such as signing, or another program."
        message = f"{'Every' if crowded else 'One'} core of the client was busy{share}. {cause}"
        remedy = "Run it when the machine is otherwise idle. If the core stays busy, use more connections or clients."
        return Processor(gauges, new_finding("client-bound", message, remedy))
    message = f"Every core of the client was busy{share}. Other programs may have slowed fio."
    return Processor(gauges, new_finding("client-bound", message, "Run it when the machine is otherwise idle."))
