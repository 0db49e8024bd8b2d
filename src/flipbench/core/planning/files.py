"""Which files each job uses, and how they are written beforehand.

Unwritten files read many times too fast, so every byte is written first. Pure reads get files that no
trial writes.
"""

import math
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from flipbench.core import units
from flipbench.core.fio import jobs as job_files
from flipbench.core.fio import metadata
from flipbench.core.fio.options import read_share
from flipbench.core.formats.tasks import Preparation
from flipbench.core.models import Options
from flipbench.core.planning.metadata import FOLDER_PREFIX
from flipbench.core.planning.plan import Cell, FileSet, Plan, Pool

# The runner deletes files named like this before every trial.
FRESH = "fresh"
_DATA_OPTIONS = ("zero_buffers", "buffer_compress_percentage", "buffer_compress_chunk", "dedupe_percentage")

# Otherwise fio opens a file to create it, again to write it, and again for `end_fsync`.
_OPENING_ONCE: Options = {"create_on_open": 1, "fallocate": "none", "fsync_on_close": 1}


class PlacedJob(NamedTuple):
    options: Options
    pool: str
    slot: int
    needs_bytes: int
    # The options that its files are prepared with.
    data: Options


def place_jobs(cell: Cell, file_set: int) -> Iterator[PlacedJob]:
    """Yields every single job of a cell, with its files."""
    reads_only = all(read_share(group) == 1 for group in cell.jobs)
    number = 0
    for group in cell.jobs:
        size, nrfiles = units.parse_size(group["size"]), int(group.get("nrfiles", 1))
        role = "read" if reads_only or (read_share(group) == 1 and cell.files != "shared") else "write"
        pool = f"set{file_set}-{role}" + ("-common" if cell.files == "common" else "")
        if nrfiles > 1:
            pool += f"-{nrfiles}x{size // nrfiles}"
        if data := data_options(cell, group):
            pool += f"-{zlib.crc32(str(data).encode()):08x}"
        options = {k: v for k, v in group.items() if k not in ("numjobs", "offset_increment")}
        if cell.metadata_operation:
            pool, options = FRESH, options | metadata.JOB_OPTIONS
        elif cell.files == "fresh":
            # fio preallocates only the files that it makes before the clock starts.
            on_open = int(options.setdefault("fallocate", "none") == "none")
            pool, options = FRESH, options | {"create_on_open": on_open}
        else:
            options["allow_file_create"] = 0
        first, step = (units.parse_size(group.get(key, 0)) for key in ("offset", "offset_increment"))
        for clone in range(int(group["numjobs"])):
            slot, offset = 0 if cell.files == "shared" else number, first + clone * step
            own: Options = {"filename_format": f"{pool}.{slot}.$filenum"}
            if cell.metadata_operation:
                # Jobs in one folder would wait for its lock.
                own["filename_format"] = f"{FOLDER_PREFIX}.{slot}/$filenum"
            yield PlacedJob(options | own | ({"offset": offset} if offset else {}), pool, slot, offset + size, data)
            number += 1


def distinct_layouts(cells: Iterable[Cell]) -> list[Cell]:
    """Returns one cell for each set of files that the cells need."""
    return list({(cell.files, bool(cell.ramp_seconds), *map(_footprint, cell.jobs)): cell for cell in cells}.values())


def plan_files(number: int, target: int, fleet: int, clients: int, writers: int, cells: Iterable[Cell]) -> FileSet:
    """Returns the files that some cells need. `writers` clients share the writing of common ones."""
    pools: dict[str, Pool] = {}
    fresh_bytes = 0
    for cell in distinct_layouts(cells):
        placed = list(place_jobs(cell, number))
        if cell.files == "fresh":
            fresh_bytes = max(fresh_bytes, fresh_bytes_of(cell))
            continue
        for job in placed:
            nrfiles = int(job.options.get("nrfiles", 1))
            if job.pool not in pools:
                pools[job.pool] = Pool(name=job.pool, nrfiles=nrfiles, job_bytes=[], data=job.data)
                pools[job.pool].writers = writers if cell.files == "common" else 0
            sizes = pools[job.pool].job_bytes
            sizes += [0] * (job.slot + 1 - len(sizes))
            sizes[job.slot] = max(sizes[job.slot], _rounded(job.needs_bytes, nrfiles))
    return FileSet(target=target, fleet=fleet, clients=clients, pools=[*pools.values()], fresh_bytes=fresh_bytes)


def working_set_bytes(cell: Cell) -> int:
    """Returns the size of the data that one client works on."""
    sizes = [(units.parse_size(job["size"]), int(job["numjobs"]), "offset_increment" in job) for job in cell.jobs]
    if cell.files == "shared":
        return max(size * (jobs if apart else 1) for size, jobs, apart in sizes)
    return sum(size * jobs for size, jobs, _ in sizes)


def fresh_bytes_of(cell: Cell) -> int:
    """Returns the size of a cell's fresh files on one client. The ramp has files of its own."""
    if cell.files != "fresh":
        return 0
    return (2 if cell.ramp_seconds else 1) * sum(job.needs_bytes for job in place_jobs(cell, 0))


def preparations(pool: Pool, write_once: bool = False) -> list[Preparation]:
    """Returns the fio jobs that write a pool's files: one for every client, or a part for each of its writers."""
    sizes = {slot: size for slot, size in enumerate(pool.job_bytes) if size}
    if not pool.writers:
        return [_preparation(pool, sizes, None, write_once)]
    parts: dict[int, dict[int, int]] = defaultdict(dict)
    for slot, size in sizes.items():
        parts[slot % pool.writers][slot] = size
    return [_preparation(pool, part, writer, write_once) for writer, part in parts.items()]


def _preparation(pool: Pool, sizes: dict[int, int], writer: int | None, write_once: bool) -> Preparation:
    """Returns the fio job that writes the files of some slots.

    It is buffered, so that it works where direct I/O does not; `end_fsync` puts the data on the storage.
    """
    jobs: list[Options] = [
        {
            **pool.data,
            "rw": "write",
            "bs": math.gcd(size // pool.nrfiles, units.MIB),
            "size": size,
            "nrfiles": pool.nrfiles,
            "openfiles": 1,
            "file_service_type": "sequential",
            "refill_buffers": int(not pool.data.get("zero_buffers")),
            **(_OPENING_ONCE if write_once else {"end_fsync": 1}),
            "filename_format": f"{pool.name}.{slot}.$filenum",
        }
        for slot, size in sizes.items()
    ]
    # The last file of each job stands for all of them: there may be 100,000.
    last = {f"{pool.name}.{slot}.{pool.nrfiles - 1}": size // pool.nrfiles for slot, size in sizes.items()}
    return Preparation(name=pool.name, job=job_files.render(jobs), files=last, writer=writer)


def hook_on_same_files(plan: Plan, workload: int, arm: int, baseline: int) -> str | None:
    """Returns a hook in which two arms with the same files differ, if it does not say whether it changes storage."""
    one, other = plan.arms[arm], plan.arms[baseline]
    if one.file_set != other.file_set or plan.workloads[workload].cells[arm].files == "fresh":
        return None
    unstated = (f"hook.{name}" for name, hook in plan.rig.hooks.items() if hook.changes_storage is None)
    return next((name for name in unstated if one.settings.get(name) != other.settings.get(name)), None)


def data_options(cell: Cell, job: Options) -> Options:
    """Returns the options that shape the data in a job's prepared files. Jobs that share files take the first's."""
    own = cell.jobs[0] if cell.files == "shared" else job
    return {key: own[key] for key in _DATA_OPTIONS if own.get(key) and cell.prepares_own_data}


def _footprint(job: Options) -> tuple[object, ...]:
    keys = ("size", "numjobs", "nrfiles", "offset", "offset_increment", *_DATA_OPTIONS)
    return (read_share(job) == 1, *(job.get(key) for key in keys))


def _rounded(size_bytes: int, nrfiles: int) -> int:
    """Rounds a size up to one that large blocks can write exactly."""
    unit = 1 if nrfiles > 1 else units.MIB if size_bytes > units.MIB else 4 * units.KIB
    return math.ceil(size_bytes / unit) * unit
