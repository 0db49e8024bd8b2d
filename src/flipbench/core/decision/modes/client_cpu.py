"""Whether a client was so short of CPU that a trial's latency may be its own. fio times a wait for a core as I/O."""

from statistics import fmean

from flipbench.core.formats.tasks import ClientLoad
from flipbench.core.formats.trials import TrialSummary
from flipbench.core.planning.plan import Cell

# Work that arrives at random starts to queue well before a processor is full.
_BUSY_SHARE = 0.8
_FULL_CORE_SHARE = 0.93


def is_short_of_cpu(trial: TrialSummary, cell: Cell, remote: bool) -> bool:
    """Returns whether a job, a client's cores together, or a core that the I/O may depend on had little to spare."""
    if (trial.job_cpu_share or 0) >= _FULL_CORE_SHARE or any(load.cpu_throttles > 0 for load in trial.loads):
        return True
    client_bytes_per_second = sum(flow.bytes_per_second for flow in trial.flows.values()) / max(len(trial.loads), 1)
    for load in trial.loads:
        if not load.cpu_busy_shares:
            continue
        allowed = [share for core, share in enumerate(load.cpu_busy_shares) if core in load.allowed_cores]
        # On a shared machine with a local disk, one full core is another program's, and fio runs on the others.
        any_core_matters = remote or "cpus_allowed" in cell.jobs[0] or _is_networked(load, client_bytes_per_second)
        if any_core_matters and max(load.cpu_busy_shares) >= _FULL_CORE_SHARE:
            return True
        if fmean(allowed or load.cpu_busy_shares) >= _BUSY_SHARE:
            return True
    return False


def _is_networked(load: ClientLoad, bytes_per_second: float) -> bool:
    moved = (load.network_sent_bytes or 0) + (load.network_received_bytes or 0)
    return moved > bytes_per_second * load.seconds / 2
