"""Refuses the jobs that Mountpoint cannot run, or on which fio would not time S3."""

import math
from collections.abc import Sequence

from flipbench.core import units
from flipbench.core.errors import BadInput
from flipbench.core.fio.metadata import metadata_operation
from flipbench.core.fio.options import is_random, read_share
from flipbench.core.models import Options

_MOST_PARTS = 10_000
# fio looks each file up before a trial, and a trial that is two minutes late has stalled.
_MOST_FILES = 2000
# Mountpoint fetches 1.125 MiB at first, and keeps the last 1 MiB that was read from each open file.
_KEPT_BYTES = 2 * units.MIB
# With an engine that queues its closing sync, fio drops that sync's error.
_WRITING_ENGINES = ("sync", "psync", "pvsync", "pvsync2")
_SEQUENTIAL = "Writes to Mountpoint must be sequential, once, from the start of a new file."


def check(groups: Sequence[Options], files: str, write_part_bytes: int) -> None:
    """Raises BadInput, placed at the option to change."""
    for job in groups:
        if metadata_operation(job):
            reason = "Mountpoint uploads an empty file some time after it is closed, which fio cannot time."
            raise BadInput("ioengine", f"{reason} Move this workload to a study without Mountpoint.")
        if read_share(job) < 1:
            _check_writes(job, files)
        else:
            _check_reads(job)
        _check_parts(job, write_part_bytes)
    if (count := sum(int(job["numjobs"]) * int(job.get("nrfiles", 1)) for job in groups)) > _MOST_FILES:
        reason = f"fio would ask S3 about each of {count:,} files before every trial."
        raise BadInput("nrfiles", f"{reason} Keep to {_MOST_FILES:,} on a client, over all its jobs.")


def file_bytes(job: Options) -> int:
    return units.parse_size(job["size"]) // int(job.get("nrfiles", 1))


def _check_writes(job: Options, files: str) -> None:
    if job["rw"] != "write":
        raise BadInput("rw", f"{_SEQUENTIAL} Use rw: write with files: fresh, and give reads a workload of their own.")
    if files != "fresh":
        raise BadInput("files", f"{_SEQUENTIAL} Add files: fresh.")
    for key in ("offset", "offset_increment"):
        if units.parse_size(job.get(key, 0)):
            raise BadInput(key, f"{_SEQUENTIAL} Remove {key}.")
    if units.parse_size(job.get("io_size", 0)) > units.parse_size(job["size"]):
        raise BadInput("io_size", f"{_SEQUENTIAL} Remove io_size, and raise size.")
    if int(job["iodepth"]) > 1:
        raise BadInput("iodepth", f"{_SEQUENTIAL} Use iodepth: 1, and more jobs.")
    if job["ioengine"] not in _WRITING_ENGINES:
        raise BadInput("ioengine", f"With {job['ioengine']}, fio may not notice a failed upload. Use ioengine: psync.")
    if job.get("fallocate", "none") != "none":
        raise BadInput("fallocate", "Mountpoint cannot reserve space. Remove fallocate.")
    for key in ("fsync", "fdatasync", "sync"):
        if job.get(key, 0) not in (0, "none"):
            raise BadInput(key, f"On Mountpoint, a sync ends the file's upload, and no write can follow. Remove {key}.")
    if int(job.get("nrfiles", 1)) > 1:
        reason = "With several files in a job, fio would not time their uploads truly."
        raise BadInput("nrfiles", f"{reason} Remove nrfiles, and use numjobs for several files.")


def _check_reads(job: Options) -> None:
    # Reading several files in order closes each at its end.
    stays_open = is_random(job) or int(job.get("nrfiles", 1)) == 1
    if stays_open and file_bytes(job) <= _KEPT_BYTES:
        reason = "Mountpoint keeps so small a file in memory while it is open, even under direct I/O."
        raise BadInput("size", f"{reason} Make each file larger than {units.fio_size(_KEPT_BYTES)}.")


def _check_parts(job: Options, part_bytes: int) -> None:
    first, step = (units.parse_size(job.get(key, 0)) for key in ("offset", "offset_increment"))
    largest_bytes = file_bytes(job) + first + step * (int(job["numjobs"]) - 1)
    # Prepared files are rounded up to a whole MiB.
    if (mib := math.ceil(largest_bytes / units.MIB)) * units.MIB > _MOST_PARTS * part_bytes:
        reason = (
            f"An upload has at most {_MOST_PARTS:,} parts, too few for a file of {units.format_bytes(largest_bytes)}."
        )
        raise BadInput(
            "size", f"{reason} Lower size, or set mountpoint.write_part_size: {math.ceil(mib / _MOST_PARTS)}m."
        )
