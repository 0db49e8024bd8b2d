"""What a workload needs in order to be judged on the client's CPU time."""

from flipbench.core.errors import BadInput
from flipbench.core.fio.options import read_share
from flipbench.core.planning.plan import Cell, Workload

# The runner reads the idle load in the last two seconds of a pause this long.
_PAUSE_SECONDS = 2.5
_SHORTEST_RUNTIME_SECONDS = 2
# Other trials rest for this share of their length, if that is long enough to read the idle load at all.
_REST_SHARE = 0.01
_REST_SECONDS = (0.15, 2.5)


def judges_cpu(workload: Workload) -> bool:
    return workload.metric == "cpu" or any(bound.metric == "cpu" for bound in workload.bounds)


def make_room_for_cpu(workload: Workload, place: str) -> None:
    """Gives a workload that is judged on `cpu` the pause in which the idle load is read. Refuses too short a trial."""
    if not judges_cpu(workload):
        return
    for cell in workload.cells:
        if cell.runtime_seconds is not None and cell.runtime_seconds < _SHORTEST_RUNTIME_SECONDS:
            message = "CPU time is counted in ticks, so a trial this short cannot show it."
            raise BadInput(f"{place}.runtime", f"{message} Raise runtime to {_SHORTEST_RUNTIME_SECONDS}s or more.")
        cell.pause_seconds = max(cell.pause_seconds, _PAUSE_SECONDS)


def least_rest_seconds(cell: Cell) -> float:
    """Returns how long a trial with no pause waits, so that `cpu` is among its figures."""
    shortest, longest = _REST_SECONDS
    seconds = _REST_SHARE * (cell.ramp_seconds + (cell.runtime_seconds or 0))
    return min(seconds, longest) if seconds >= shortest else 0


def cpu_notices(workloads: list[Workload]) -> list[str]:
    """Returns what a study that judges `cpu` should know beforehand."""
    cells = [cell for workload in workloads if judges_cpu(workload) for cell in workload.cells]
    if not cells:
        return []
    notices = [
        f"cpu is the whole client's load less its idle load, which is read in a pause of {_PAUSE_SECONDS} s or more."
    ]
    writing = [job for cell in cells for job in cell.jobs if read_share(job) < 1]
    if any(not any(job.get(key) for key in ("direct", "sync", "fsync", "fdatasync")) for job in writing):
        notices.append(
            "cpu leaves out the work on buffered writes that are flushed after a trial. Use direct or fsync."
        )
    return notices
