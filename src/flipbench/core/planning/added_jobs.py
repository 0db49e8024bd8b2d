"""The jobs that a capacity adds. They are copies of the planned ones, and use the same data and the same space."""

import math
from collections.abc import Iterator

from flipbench.core import units
from flipbench.core.fio.options import is_random, offset_unit
from flipbench.core.models import Options
from flipbench.core.planning.files import PlacedJob, place_jobs
from flipbench.core.planning.plan import Cell

# All the jobs of one fio share its limit on open files.
_MOST_OPEN_FILES = 8192
_GOLDEN_RATIO = (5**0.5 - 1) / 2


def most_copies(cell: Cell) -> int:
    """Returns into how many jobs each of a cell's can be divided."""
    job = cell.jobs[0]
    nrfiles = int(job.get("nrfiles", 1))
    if _can_be_sliced(job):
        return max(units.parse_size(job["size"]) // offset_unit(job), 1)
    # Sequential copies of a whole job would each read what another had just read.
    if cell.files == "fresh" or not is_random(job):
        return 1
    return max(_MOST_OPEN_FILES // (nrfiles * cell.job_count), 1)


def with_jobs(cell: Cell, jobs: int) -> Cell:
    """Returns a cell with that many jobs on each client. Only `place_copies` gives it the right files."""
    return cell.model_copy(update={"jobs": [cell.jobs[0] | {"numjobs": jobs}]})


def place_copies(cell: Cell, planned: Cell, file_set: int) -> list[PlacedJob]:
    """Returns every single job of a cell that may have more jobs than were planned, on the planned files."""
    copies = cell.job_count // planned.job_count
    if copies == 1:
        return list(place_jobs(cell, file_set))
    placed = []
    for number, job in enumerate(place_jobs(with_jobs(cell, planned.job_count), file_set)):
        if not _can_be_sliced(job.options):
            # Jobs on the same files keep different hot spots.
            options = with_hot_spot(job.options, number if cell.files == "shared" else 0) | {"norandommap": 1}
            placed += [job._replace(options=options)] * copies
        elif cell.files == "fresh":
            placed += (job._replace(options=options) for options in _on_smaller_files(job.options, copies))
        else:
            placed += (job._replace(options=options) for options in _slices(job.options, copies))
    return placed


def _can_be_sliced(job: Options) -> bool:
    """Returns whether jobs that each have a part of its file would together do what it does."""
    uniform = job.get("random_distribution", "random") == "random" and job.get("random_generator") != "lfsr"
    return int(job.get("nrfiles", 1)) == 1 and (uniform or not is_random(job))


def _slices(job: Options, copies: int) -> Iterator[Options]:
    """Yields jobs on equal parts of a job's data. They overlap a little where it does not divide evenly."""
    unit, offset = offset_unit(job), units.parse_size(job.get("offset", 0))
    whole = units.parse_size(job["size"]) // unit
    part = math.ceil(whole / copies)
    for copy in range(copies):
        yield job | {"offset": offset + (whole - part) * copy // (copies - 1) * unit, "size": part * unit}


def _on_smaller_files(job: Options, copies: int) -> Iterator[Options]:
    """Yields jobs with a fresh file each, since slices of one would fill holes where the planned job appends."""
    unit = offset_unit(job)
    size = units.parse_size(job["size"]) // unit // copies * unit
    for copy in range(copies):
        yield job | {"offset": 0, "size": size, "filename_format": f"{job['filename_format']}.{copy}"}


def with_hot_spot(job: Options, number: int) -> Options:
    """Returns a skewed job with its hot spot fixed by `number`, where fio would draw one for each copy of the job."""
    distribution = str(job.get("random_distribution"))
    if not distribution.startswith(("zipf", "pareto")) or distribution.count(":") > 1:
        return job
    return job | {"random_distribution": f"{distribution}:{(number + 1) * _GOLDEN_RATIO % 1:.4f}"}
