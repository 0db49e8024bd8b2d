"""How much a timed trial can write to fresh files, where its storage's limits make that less than their size.

The space check counts these bytes, and each job is ended at its part of them.
"""

import math

from flipbench.core import units
from flipbench.core.diagnosis.arm_setup import setup_of
from flipbench.core.diagnosis.load import is_direct
from flipbench.core.fio.options import block_sizes
from flipbench.core.formats.inventory import Inventory
from flipbench.core.planning.blocks import DIAGNOSIS_RUNTIME_SECONDS
from flipbench.core.planning.files import data_options, fresh_bytes_of
from flipbench.core.planning.plan import Arm, Cell, Plan

# Jobs and clients do not get equal shares, and the limits are published figures.
_HEADROOM = 1.25
# A smaller write to a hole takes up a whole block of this size.
_ALLOCATION_BYTES = 4 * units.KIB


def job_limits(plan: Plan, inventory: Inventory, workload: int, arm: int) -> list[int] | None:
    """Returns the most bytes that each job of a cell may write in a trial and its ramp, in the order of the jobs.

    Returns None if the cell needs the whole of its files.
    """
    planned, chosen = plan.workloads[workload], plan.arms[arm]
    cell = planned.cells[arm]
    if planned.metric == "capacity" or not _takes_what_it_writes(cell):
        return None
    if (rate := _max_rate(plan, inventory, chosen)) is None:
        return None
    seconds = max(
        cell.ramp_seconds + max(cell.runtime_seconds or 0, DIAGNOSIS_RUNTIME_SECONDS, plan.soak_seconds),
        planned.sustain_seconds,
        *(sum(trial.timing) for trial in planned.short_trials),
    )
    limits = []
    for group in cell.jobs:
        # Any one group of jobs might get all that the storage gives.
        jobs, copies = int(group["numjobs"]), 2 if cell.ramp_seconds else 1
        share = math.ceil(_HEADROOM * rate * seconds / (chosen.clients * jobs))
        # The ramp and the rest each write at least a block.
        limits += [min(max(share, 2 * max(block_sizes(group))), copies * units.parse_size(group["size"]))] * jobs
    return limits if sum(limits) < fresh_bytes_of(cell) else None


def _max_rate(plan: Plan, inventory: Inventory, arm: Arm) -> float | None:
    """Returns the most bytes a second by which an arm's files can grow, or None if that does not bound their space."""
    setup = setup_of(plan, inventory, arm)
    # A device is sized for whole files. On Windows, fio gives a file its whole size as it opens it.
    if setup.storage is None or plan.target_of(arm).formats_disks or setup.system == "windows":
        return None
    return setup.storage.max_write_bytes_per_second


def _takes_what_it_writes(cell: Cell) -> bool:
    """Returns whether a cell is timed, and its fresh files grow only as fast as the storage takes their data."""
    if cell.files != "fresh" or not cell.runtime_seconds or not cell.jobs or cell.metadata_operation:
        return False
    return is_direct(cell) and all(
        job.get("fallocate", "none") == "none"
        and min(block_sizes(job)) >= _ALLOCATION_BYTES
        and not data_options(cell, job)
        for job in cell.jobs
    )


def fresh_bytes(plan: Plan, inventory: Inventory, file_set: int) -> int:
    """Returns the most that one client's fresh files of a file set take at a time."""
    planned_bytes = plan.file_sets[file_set].fresh_bytes
    arms = [number for number, arm in enumerate(plan.arms) if arm.file_set == file_set]
    if not planned_bytes or not any(_max_rate(plan, inventory, plan.arms[arm]) for arm in arms):
        return planned_bytes
    needs = [0]
    for arm in arms:
        for number, workload in enumerate(plan.workloads):
            limits = job_limits(plan, inventory, number, arm)
            needs.append(sum(limits) if limits else fresh_bytes_of(workload.cells[arm]))
    return min(max(needs), planned_bytes)


def client_bytes(plan: Plan, inventory: Inventory, target: int, fleet: int) -> int:
    """Returns the most space that one client's files take on a target."""
    sets = [number for number, files in enumerate(plan.file_sets) if (files.target, files.fleet) == (target, fleet)]
    prepared_bytes = sum(plan.file_sets[number].prepared_bytes for number in sets)
    return prepared_bytes + max(fresh_bytes(plan, inventory, number) for number in sets)
