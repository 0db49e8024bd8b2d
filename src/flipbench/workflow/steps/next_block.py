"""Next block and retry block: choosing what runs, and running a failed block once more."""

from flipbench.core.analysis.remaining import remaining
from flipbench.core.errors import FlipbenchError
from flipbench.core.planning.blocks import Block, TimeCase, preparing_blocks
from flipbench.core.planning.plan import Plan
from flipbench.core.state.records import Progress
from flipbench.workflow.steps.collect import keep_abandoned
from flipbench.workflow.steps.context import DONE, Context, Outcome


def next_block(context: Context) -> Outcome:
    plan, run_state = context.plan, context.run_state
    if run_state.settling:
        return Outcome(branch="settle")
    block = run_state.schedule.next_block(plan)
    if block and not run_state.begun:
        run_state.sequence += 1
        run_state.begun = True
        run_state.pace.begin(plan, run_state.schedule.command(plan), context.world.now())
    context.save_run_state()
    least, most = (remaining(plan, run_state.schedule, run_state.pace, case) for case in TimeCase)
    progress = Progress(
        activity=_activity(plan, run_state.schedule.command(plan)) if block else "Cleaning up",
        trials_done=run_state.schedule.trials_done,
        trials_left=(least.trials, most.trials),
        seconds_left=(least.seconds, max(least.seconds, most.seconds)),
        updated_at=context.world.now(),
    )
    context.update(progress=progress, measured=block is None)
    return DONE if block else Outcome(branch="finished")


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
        "soak": "Soaking",
        "warmup": f"Warm-up {rounds}",
        "pilot": "Full-length pilot",
        "search": "Searching for the capacity",
        "counted": rounds.capitalize(),
        "diagnose": "Diagnosing",
    }
    arms = {block.arm for block in command}
    who = plan.arms[first.arm].name if len(arms) == 1 else f"{len(arms)} arms in turn"
    return f"{doing[first.kind]}: {who}"
