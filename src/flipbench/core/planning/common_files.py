"""`files: common`: one data set that all clients read. The clients share its writing, each in its own folder.

Clients that read the same blocks at the same moment would be served from the server's cache, as a training job's are
not. So unless a job's order is random, each client reads its own part of every file.
"""

from flipbench.core import units
from flipbench.core.errors import BadInput
from flipbench.core.fio.options import block_sizes, is_sequential, offset_unit, read_share
from flipbench.core.models import Options
from flipbench.core.planning.added_jobs import with_hot_spot
from flipbench.core.planning.arms import ResolvedArm
from flipbench.core.planning.files import PlacedJob
from flipbench.core.planning.plan import Arm, Cell, FileSet
from flipbench.core.plugins.target import Target

# Read-ahead passes the end of a part, and Mountpoint keeps up to 2 MiB of an open file in memory.
_SMALLEST_PART_BYTES = 4 * units.MIB
# With so many shuffled files for each other client, at most 5% of reads are of a file that another has just begun.
_FILES_FOR_EACH_OTHER_CLIENT = 10


def check_common(cell: Cell, arm: ResolvedArm) -> None:
    """Refuses a cell on common files that writes, or whose clients can neither share them nor be kept apart."""
    if cell.files != "common":
        return
    if any(read_share(job) < 1 for job in cell.jobs):
        raise BadInput("files", "Common files are only read. Give the writes a workload of their own.")
    if arm.target.formats_disks and arm.clients and arm.clients.size > 1:
        own_disks = f"In the arm '{arm.name}', each client has disks of its own, so they cannot read the same files."
        raise BadInput("files", f"{own_disks} Give that arm `fio: {{files: prepared}}`.")
    clients = arm.clients.size if arm.clients else 1
    for job in cell.jobs:
        if _keeps_in_step(job, clients) and _file_bytes(job) // clients < max(_SMALLEST_PART_BYTES, offset_unit(job)):
            least = units.fio_size(clients * max(_SMALLEST_PART_BYTES, offset_unit(job)))
            raise BadInput(
                "files",
                f"{clients} clients would read the same blocks at the same time, so a server's cache would serve all "
                f"but the first. Make each file at least {least}, so that each client gets a part; or shuffle whole "
                f"files, with nrfiles of {_files_to_shuffle(clients)} or more and file_service_type: "
                f"random:{_blocks_in_a_file(job)}.",
            )


def with_one_pass(cell: Cell, clients: int) -> Cell:
    """Returns a cell whose jobs, if they end when their bytes are done, end after the client's own parts."""
    if cell.files != "common" or cell.runtime_seconds:
        return cell
    jobs = [{"io_size": _own_bytes(job, clients)} | job if _keeps_in_step(job, clients) else job for job in cell.jobs]
    return cell.model_copy(update={"jobs": jobs})


def of_one_client(cell: Cell, clients: int) -> Cell:
    """Returns a cell with the size of what one client reads of it."""
    if cell.files != "common":
        return cell
    jobs = [job | {"size": _own_bytes(job, clients)} if _keeps_in_step(job, clients) else job for job in cell.jobs]
    return cell.model_copy(update={"jobs": jobs})


def writer_count(target: Target, arms: list[Arm]) -> int:
    """Returns how many clients write the common files of some arms. A resumed study may begin with any phase."""
    if target.formats_disks:
        return 1
    return min(max(other.clients for other in arms if other.phase == arm.phase) for arm in arms)


def on_common_files(jobs: list[PlacedJob], files: FileSet, clients: int) -> list[PlacedJob]:
    """Returns the jobs with the paths of their files' writers. A skewed job has one hot spot on all clients."""
    writers = {pool.name: pool.writers for pool in files.pools}
    placed = []
    for job in jobs:
        path = f"../client-{job.slot % writers[job.pool]}/{job.options['filename_format']}"
        options = with_hot_spot(job.options, job.slot) | {"filename_format": path}
        placed.append(
            job._replace(options=_in_parts(options, clients) if _keeps_in_step(options, clients) else options)
        )
    return placed


def _in_parts(job: Options, clients: int) -> Options:
    """Returns a job with an offset for each client, of which the runner takes its own. fio applies it to every file."""
    first, unit = units.parse_size(job.get("offset", 0)), offset_unit(job)
    offsets = (first + _file_bytes(job) // unit * place // clients * unit for place in range(clients))
    return job | {"size": _own_bytes(job, clients), "offset": "|".join(map(str, offsets))}


def _keeps_in_step(job: Options, clients: int) -> bool:
    """Returns whether clients would meet at the same blocks. Files that are read bit by bit all advance alike."""
    if clients == 1 or not is_sequential(job):
        return False
    service, _, blocks = str(job.get("file_service_type", "roundrobin")).partition(":")
    shuffles_whole_files = service == "random" and int(blocks or 1) >= _blocks_in_a_file(job)
    return not shuffles_whole_files or int(job.get("nrfiles", 1)) < _files_to_shuffle(clients)


def _files_to_shuffle(clients: int) -> int:
    return _FILES_FOR_EACH_OTHER_CLIENT * (clients - 1)


def _own_bytes(job: Options, clients: int) -> int:
    """Returns the size of one client's parts of all of a job's files."""
    unit = offset_unit(job)
    return max(_file_bytes(job) // unit // clients, 1) * unit * int(job.get("nrfiles", 1))


def _file_bytes(job: Options) -> int:
    return units.parse_size(job["size"]) // int(job.get("nrfiles", 1))


def _blocks_in_a_file(job: Options) -> int:
    return _file_bytes(job) // min(block_sizes(job))
