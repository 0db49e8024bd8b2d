"""`files: common`: one data set that all clients read. The clients share its writing, each in its own folder."""

from flipbench.core import units
from flipbench.core.errors import BadInput
from flipbench.core.fio.options import block_sizes, is_random, read_share
from flipbench.core.models import Options
from flipbench.core.planning.added_jobs import with_hot_spot
from flipbench.core.planning.arms import ResolvedArm
from flipbench.core.planning.files import PlacedJob
from flipbench.core.planning.plan import Arm, Cell, FileSet, Plan
from flipbench.core.plugins.target import Target


def check_common(cell: Cell, arm: ResolvedArm) -> None:
    """Refuses a cell on common files that writes, or whose clients cannot see each other's files."""
    if cell.files != "common":
        return
    if any(read_share(job) < 1 for job in cell.jobs):
        raise BadInput("files", "Common files are only read. Give the writes a workload of their own.")
    if arm.target.formats_disks and arm.clients and arm.clients.size > 1:
        own_disks = f"In the arm '{arm.name}', each client has disks of its own, so they cannot read the same files."
        raise BadInput("files", f"{own_disks} Give that arm `fio: {{files: prepared}}`.")


def writer_count(target: Target, arms: list[Arm]) -> int:
    """Returns how many clients write the common files of some arms. A resumed study may begin with any phase."""
    if target.formats_disks:
        return 1
    return min(max(other.clients for other in arms if other.phase == arm.phase) for arm in arms)


def on_common_files(jobs: list[PlacedJob], files: FileSet) -> list[PlacedJob]:
    """Returns the jobs with the paths of their files' writers. A skewed job has one hot spot on all clients."""
    writers = {pool.name: pool.writers for pool in files.pools}
    placed = []
    for job in jobs:
        path = f"../client-{job.slot % writers[job.pool]}/{job.options['filename_format']}"
        placed.append(job._replace(options=with_hot_spot(job.options, job.slot) | {"filename_format": path}))
    return placed


def common_notices(plan: Plan) -> list[str]:
    """Returns a notice for each workload whose clients would all read the same block at the same moment."""
    notices = []
    for workload in plan.workloads:
        cells = (cell for cell, arm in zip(workload.cells, plan.arms, strict=True) if arm.clients > 1)
        if any(cell.files == "common" and any(map(_reads_in_order, cell.jobs)) for cell in cells):
            notices.append(
                f"In '{workload.name}', all clients read the same blocks at the same time, so a server's cache serves "
                "all but the first. To shuffle, as training does, set nrfiles, and file_service_type: random:N, where "
                "N is the blocks in a file."
            )
    return notices


def _reads_in_order(job: Options) -> bool:
    """Returns whether clients keep in step. Files that are read in parts all advance alike, in whatever order."""
    service, _, blocks = str(job.get("file_service_type", "roundrobin")).partition(":")
    nrfiles, block_bytes = int(job.get("nrfiles", 1)), max(block_sizes(job))
    whole_files = int(blocks or 1) >= units.parse_size(job["size"]) // nrfiles // block_bytes
    return not is_random(job) and not (nrfiles > 1 and service == "random" and whole_files)
