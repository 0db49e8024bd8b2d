"""Measure: sends the present blocks to their clients, and says how long they are likely to take."""

import math
from functools import partial

from flipbench.core import units
from flipbench.core.diagnosis import fresh_space
from flipbench.core.formats.inventory import Command
from flipbench.core.formats.tasks import Task
from flipbench.core.planning import blocks
from flipbench.core.planning.files import preparations
from flipbench.core.planning.orders import command_orders
from flipbench.workflow.steps import polling, start_times
from flipbench.workflow.steps.context import Context, Outcome
from flipbench.workflow.steps.counters import sampling_seconds

_CONNECT_SECONDS = 900
_CRAWL_BYTES_PER_SECOND = units.MIB
# SSM allows a command 48 hours.
_LONGEST_TASK_SECONDS = 47 * 3600


def measure(context: Context) -> Outcome:
    context.require_lease()
    command = context.run_state.command or _send(context)
    poll_at = min(polling.first_poll_at(context, command), command.timeout_at)
    wait_seconds = max(poll_at - context.world.now(), 0)
    return Outcome(min(wait_seconds, sampling_seconds(context) or wait_seconds))


def _send(context: Context) -> Command:
    plan, run_state, inventory = context.plan, context.run_state, context.inventory
    queued = run_state.schedule.command(plan)
    # The blocks of one command share their clients, mount, settings and files.
    block = queued[0]
    arm = plan.arms[block.arm]
    target, spec = plan.target_of(arm), plan.rig.fleets[arm.fleet]
    if arm.fleet not in inventory.used_fleets:
        inventory.used_fleets.append(arm.fleet)
        context.save_inventory()
    if plan.settle and target.can_settle and block.workloads:
        run_state.tier_use = [target.tier_use(context.access(arm.target))]
    now = context.world.now()
    ready_at = now + start_times.lead_seconds(context, arm)
    trials = command_orders(
        plan, queued, run_state.block_name, ready_at, partial(fresh_space.job_limits, plan, inventory)
    )
    for trial in trials:
        trial.rewrites = [pool for pool in trial.needs if pool in run_state.rewritten_pools]
        # Of files that were just written, the beginning is the least likely to be in a cache.
        trial.spans = [span for span in trial.spans if span.files.split(".")[0] not in trial.rewrites]
    files = plan.file_sets[arm.file_set]
    needed = {pool for trial in trials for pool in trial.needs}
    pools = [pool for pool in files.pools if block.kind == "prepare" or pool.name in needed]
    limit = _CONNECT_SECONDS + sum(trial.pause_seconds + trial.timeout_seconds for trial in trials)
    if block.kind == "prepare":
        limit += files.total_prepared_bytes / _CRAWL_BYTES_PER_SECOND
    task = Task(
        study=context.id,
        name=run_state.block_name,
        sequence=run_state.sequence,
        action="run",
        mounts={c.id: [target.mount(inventory.targets[arm.target], c)] for c in context.clients_of(block.arm)},
        settings=plan.client_settings(arm),
        preparations=[part for pool in pools for part in preparations(pool, target.writes_files_once)],
        discards=run_state.rewritten_pools if block.kind == "prepare" else [],
        trials=trials,
        space_bytes=fresh_space.client_bytes(plan, inventory, arm.target, arm.fleet),
        timeout_seconds=math.ceil(min(limit, _LONGEST_TASK_SECONDS)),
    )
    due_at = now + sum(blocks.block_seconds(plan, each) for each in queued)
    if trials and trials[-1].start_at:
        cell = blocks.cell_of(plan, queued[-1], queued[-1].workloads[-1])
        due_at = trials[-1].start_at + cell.ramp_seconds + (cell.runtime_seconds or 0)
    run_state.command = Command(
        task=task.name,
        fleet=arm.fleet,
        clients=[*task.mounts],
        handles=context.world.fleets.send(task, spec),
        sent_at=now,
        due_at=due_at,
        timeout_at=now + task.timeout_seconds + _CONNECT_SECONDS,
    )
    context.save_run_state()
    return run_state.command
