"""Storage on which a file is written once and then uploaded, as an object is."""

from flipbench.core.errors import BadInput
from flipbench.core.fio.options import read_share
from flipbench.core.models import Options
from flipbench.core.planning.arms import ResolvedArm
from flipbench.core.planning.plan import Cell, Plan
from flipbench.core.study.workloads import ResolvedWorkload


def with_uploads_timed(groups: list[list[Options]], arms: list[ResolvedArm]) -> list[list[Options]]:
    """Returns each arm's jobs. If any arm uploads its files, the writers of all arms end with a sync, which fio times.

    Otherwise the upload would end as the file is closed, after fio's clock has stopped.
    """
    if not any(arm.target.writes_files_once for arm in arms):
        return groups
    return [[job | {"end_fsync": 1} if read_share(job) < 1 else job for job in jobs] for jobs in groups]


def check_target_runs(workload: ResolvedWorkload, cell: Cell, arm: ResolvedArm) -> None:
    """Refuses a workload that an arm's target cannot run, and names both."""
    try:
        arm.target.check_jobs(cell.jobs, cell.files, arm.settings)
        if workload.seeks_capacity and arm.target.writes_files_once and _writes(cell):
            reason = "Each trial would end with an upload that no rate paces, and so fall short of every rate."
            raise BadInput("capacity", f"{reason} Remove capacity, and sweep numjobs.")
    except BadInput as error:
        key, message, _ = error.problems[0]
        raise BadInput(key, f"The arm '{arm.name}' cannot run '{workload.name}'. {message}") from None


def write_once_notices(plan: Plan) -> list[str]:
    """Returns what a study that writes to such storage should know beforehand."""
    uploading = [number for number, arm in enumerate(plan.arms) if plan.target_of(arm).writes_files_once]
    if not any(_writes(workload.cells[number]) for workload in plan.workloads for number in uploading):
        return []
    return [
        f"On {plan.target_of(plan.arms[uploading[0]]).describe()}, writes must be sequential, and a ramp, a soak or a "
        "trial ends when its files are full. Every arm's writes end with a timed sync, so they include the upload."
    ]


def _writes(cell: Cell) -> bool:
    return any(read_share(job) < 1 for job in cell.jobs)
