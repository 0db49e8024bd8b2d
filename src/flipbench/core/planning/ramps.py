"""When fio's `ramp_time` would spoil a trial, so that the ramp is a job of its own or ends job by job."""

from flipbench.core import units
from flipbench.core.fio.options import block_sizes, is_random
from flipbench.core.formats.trials import Timing
from flipbench.core.models import Options
from flipbench.core.planning.plan import Cell, Workload


def ramps_apart(workload: Workload, timing: Timing | None = None) -> bool:
    """Whether the workload's ramp must run as a job of its own. `timing` stands in for that of its cells.

    This holds for all arms or none, since a job that follows its ramp starts again, on data that the ramp has just
    touched.
    """
    # The cells of a capacity get their rates block by block.
    paced = workload.metric == "capacity"
    cells = [cell.model_copy(update=timing._asdict()) for cell in workload.cells] if timing else workload.cells
    return any(cell.ramp_seconds and _spoilt_by_ramp_time(cell, paced) for cell in cells)


def lead_in_seconds(workload: Workload, cell: Cell, timing: Timing | None = None) -> float:
    """Returns how much of a capacity's ramp its paced jobs run themselves, so that they do not all start at once.

    `cell` has the trial's timing. The rest of the ramp, if any, runs apart.
    """
    if not ramps_apart(workload, timing):
        return cell.ramp_seconds
    if any(each.files == "fresh" or _runs_in_passes(each.jobs[0]) for each in workload.cells):
        return 0
    return min(cell.ramp_seconds, (cell.runtime_seconds or 0) / 3)


def stagger_seconds(cell: Cell, lead_seconds: float) -> float:
    """Returns the time over which the ramps of a capacity's paced jobs end."""
    return min(lead_seconds / 2, (cell.runtime_seconds or 0) / 6)


def staggered(jobs: list[Options], cell: Cell, lead_seconds: float) -> list[Options]:
    """Returns paced jobs whose ramps end one after another, and which all end at the planned time.

    As its ramp ends, a job forgets its schedule and sends an I/O at once. Together, those would be a surge.
    """
    step_seconds = stagger_seconds(cell, lead_seconds) / len(jobs)
    timed = []
    for number, job in enumerate(jobs):
        early = round(number * step_seconds, 3)
        ramp, runtime = (round(each, 3) for each in (lead_seconds - early, (cell.runtime_seconds or 0) + early))
        timed.append(job | {"ramp_time": units.fio_duration(ramp), "runtime": units.fio_duration(runtime)})
    return timed


def _spoilt_by_ramp_time(cell: Cell, paced: bool) -> bool:
    # A ramp would fill fresh files, and leave the trial to overwrite them.
    if cell.files == "fresh":
        return True
    # fio holds a wait against `runtime` even during the ramp. One that passes it makes 3.33 report the ramp's I/O.
    long_ramp = 2 * cell.ramp_seconds > (cell.runtime_seconds or 0)
    return any(_runs_in_passes(job) or (long_ramp and (paced or _waits(job))) for job in cell.jobs)


def _waits(job: Options) -> bool:
    return "rate" in job or "rate_iops" in job or "thinktime" in job


def _runs_in_passes(job: Options) -> bool:
    """Whether fio ever runs out of offsets, and reopens the files.

    If `ramp_time` ends on the last I/O before that, fio takes the job for finished and measures nothing.
    """
    blocks, size = block_sizes(job), units.parse_size(job["size"])
    if is_random(job) and job.get("percentage_random", 100) == 100:
        return len(set(blocks)) > 1 and not job.get("norandommap")
    uneven = any(size % block or block % min(blocks) for block in blocks)
    return uneven or int(job.get("nrfiles", 1)) > 1 or (is_random(job) and "blockalign" in job)
