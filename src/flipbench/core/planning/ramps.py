"""When the ramp is a fio job of its own, because fio's `ramp_time` would spoil the trial."""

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
