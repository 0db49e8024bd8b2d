"""Which arms take turns trial by trial, and which blocks share one command to the clients."""

from flipbench.core.planning import blocks
from flipbench.core.planning.blocks import Block, TimeCase
from flipbench.core.planning.plan import Plan

# A command of several rounds is lost whole if it fails, and shows no progress while it runs.
_REMOTE_ROUNDS_SECONDS = 600
# One step reads the output of all of them.
_MAX_FIO_RUNS_IN_ROUNDS = 400


def arm_groups(plan: Plan, arms: list[int]) -> list[list[int]]:
    """Returns the arms in groups that need no flip or reconnection among themselves, in the order given."""
    groups: list[list[int]] = []
    for arm in arms:
        for group in groups:
            if _are_neighbours(plan, group[0], arm):
                group.append(arm)
                break
        else:
            groups.append([arm])
    return groups


def rounds_per_command(plan: Plan, round_blocks: list[Block]) -> int:
    """Returns how many rounds like this one go into one command.

    Arms that flip get one, so that no two rounds share a connection and its luck. An arm that goes on after its
    neighbours are done still shares, as the plan's count of blocks assumes.
    """
    arms = sorted({block.arm for block in round_blocks})
    if not plan.rig.remote or not _has_neighbour(plan, arms[0]) or len(arm_groups(plan, arms)) > 1:
        return 1
    # Each search trial follows from the one before, and each long trial decides whether there is another.
    if round_blocks[0].kind in ("search", "diagnose") or len(first_command(plan, round_blocks)) < len(round_blocks):
        return 1
    seconds = sum(blocks.block_seconds(plan, block, TimeCase.WORST) for block in round_blocks)
    fio_runs = sum(len(block.workloads) for block in round_blocks) * plan.arms[arms[0]].clients
    room = sum(blocks.room_needed(plan, block, workload) for block in round_blocks for workload in block.workloads)
    limits = (_REMOTE_ROUNDS_SECONDS / seconds, _MAX_FIO_RUNS_IN_ROUNDS / fio_runs, blocks.LONGEST_BLOCK_SECONDS / room)
    return max(int(min(limits)), 1)


def first_command(plan: Plan, queue: list[Block]) -> list[Block]:
    """Returns the blocks at the head of a queue that go to the clients as one command."""
    first = queue[0]
    if not (plan.rig.remote and first.kind in ("warmup", "search", "counted")):
        return [first]
    command: list[Block] = []
    seconds = 0.0
    for block in queue:
        seconds += sum(blocks.room_needed(plan, block, workload) for workload in block.workloads)
        alike = block.kind == first.kind and _are_neighbours(plan, first.arm, block.arm)
        if not alike or seconds > blocks.LONGEST_BLOCK_SECONDS:
            break
        command.append(block)
    return command or [first]


def _has_neighbour(plan: Plan, arm: int) -> bool:
    return any(_are_neighbours(plan, arm, other) for other in range(len(plan.arms)) if other != arm)


def _are_neighbours(plan: Plan, first: int, second: int) -> bool:
    one, other = plan.arms[first], plan.arms[second]
    if one.settings != other.settings:
        return False
    # Only a new command brings clients back into step.
    if plan.clients_may_drift and one.clients > 1:
        return False
    # A command reaches one mount on one set of clients. On this machine a command costs next to nothing.
    return not plan.rig.remote or (one.file_set, one.clients) == (other.file_set, other.clients)
