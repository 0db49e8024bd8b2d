"""Next block and retry block: choosing what runs, and running a failed block once more."""

import math

from flipbench.core.decision.allowance import Allowance
from flipbench.core.decision.outstanding import Outstanding
from flipbench.core.decision.remaining import remaining
from flipbench.core.errors import FlipbenchError
from flipbench.core.planning.blocks import Block, TimeCase, preparing_blocks
from flipbench.core.planning.extent import clean_up_seconds
from flipbench.core.planning.plan import Plan
from flipbench.core.state.records import Progress
from flipbench.results.report.provisional import provisional_lines
from flipbench.workflow.steps import budget
from flipbench.workflow.steps.collect import keep_abandoned
from flipbench.workflow.steps.context import DONE, Context, Outcome


def next_block(context: Context) -> Outcome:
    plan, run_state, now = context.plan, context.run_state, context.world.now()
    if run_state.settling:
        return Outcome(branch="settle")
    schedule, pace = run_state.schedule, run_state.pace
    if not run_state.begun:
        pace.end(now)
    wanted_seconds = math.inf
    if plan.time_seconds and context.record.started_at:
        wanted_seconds = context.record.started_at + plan.time_seconds - clean_up_seconds(plan) - now
    if not schedule.queue:
        limit_seconds = budget.seconds_under_load(context)
        is_assumed = not schedule.trials_done and budget.meters_io(context)
        schedule.next_block(plan, Allowance(wanted_seconds, limit_seconds, pace.factor(TimeCase.BEST), is_assumed))
    if schedule.queue and not run_state.begun:
        budget.fit_next_command(context)
    command = schedule.command(plan) if schedule.queue else []
    if command and not run_state.begun:
        run_state.sequence += 1
        run_state.begun = True
        pace.begin(plan, command, now)
    context.save_run_state()
    left = Outstanding(plan, schedule.tally)
    least, most = remaining(plan, schedule, left, pace)
    progress = Progress(
        activity=_activity(plan, command) if command else "Cleaning up",
        trials_done=schedule.trials_done,
        trials_left=(least.trials, most.trials),
        seconds_left=(min(least.seconds, max(wanted_seconds, 0)), min(most.seconds, max(wanted_seconds, 0))),
        provisional=provisional_lines(plan, left) if command and command[0].long else [],
        updated_at=now,
    )
    context.update(progress=progress, measured=not command)
    return DONE if command else Outcome(branch="finished")


def retry_block(context: Context, cause: str) -> Outcome:
    run_state = context.run_state
    if not run_state.begun:
        return DONE
    if run_state.failed:
        raise FlipbenchError(f"A block failed twice. {cause}")
    keep_abandoned(context, cause)
    block = run_state.schedule.queue[0]
    number = context.plan.arms[block.arm].fleet
    fleet = context.inventory.fleets[number]
    if lost := context.world.fleets.lost(fleet.present):
        fleet.lost += lost
        fleet.clients = [None if client in lost else client for client in fleet.clients]
        context.save_inventory()
    if None in fleet.clients and block.kind != "prepare":
        # A new client may come with an empty disk. Files that are already whole are not written again.
        run_state.schedule.queue[:0] = preparing_blocks(context.plan, block.phase, [number])
    run_state.begun, run_state.command, run_state.failed = False, None, block
    run_state.pace.running = None
    context.save_run_state()
    return DONE


def _activity(plan: Plan, command: list[Block]) -> str:
    first, last = command[0], command[-1]
    rounds = f"round {first.round}" if first.round == last.round else f"rounds {first.round} to {last.round}"
    doing = {
        "prepare": "Writing files",
        "soak": "Checking what the I/O costs" if first.is_probe else "Soaking",
        "warmup": f"Warm-up {rounds}",
        "search": "Searching for the capacity",
        "counted": rounds.capitalize(),
        "diagnose": "Checking that it lasts" if first.long else "Diagnosing",
    }
    if len(plan.arms) == 1:
        return doing[first.kind]
    arms = {block.arm for block in command}
    who = plan.arms[first.arm].name if len(arms) == 1 else f"{len(arms)} arms in turn"
    return f"{doing[first.kind]}: {who}"
