"""Next block and retry block: choosing what runs, and running a failed block once more."""

from flipbench.core.errors import FlipbenchError
from flipbench.core.planning.blocks import Block, preparing_blocks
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
    context.save_run_state()
    least, most = (run_state.schedule.remaining(plan, most) for most in (False, True))
    progress = Progress(
        activity=_activity(plan, block) if block else "Cleaning up",
        trials_done=run_state.schedule.trials_done,
        trials_left=(least.trials, most.trials),
        seconds_left=(least.seconds, most.seconds),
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
    context.save_run_state()
    return DONE


def _activity(plan: Plan, block: Block) -> str:
    doing = {
        "prepare": "Writing files",
        "soak": "Soaking",
        "warmup": f"Warm-up round {block.round}",
        "counted": f"Round {block.round}",
        "diagnose": "Diagnosing",
    }
    return f"{doing[block.kind]}: {plan.arms[block.arm].name}"
