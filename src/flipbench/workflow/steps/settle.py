"""Settle: waits until a trial's writes have tiered, so that one arm's backlog never drains into the next."""

from flipbench.core.errors import FlipbenchError, Transient
from flipbench.workflow.steps.context import DONE, Context, Outcome

_POLL_SECONDS = 15
_LONGEST_SECONDS = 2 * 3600


def settle(context: Context) -> Outcome:
    run_state = context.run_state
    summary = context.bundle.read_block(run_state.settling) if run_state.settling else None
    if summary is None:
        return DONE
    context.say(f"Waiting for tiering: {summary.arm}")
    access = context.access(context.plan.arms[context.plan.arm_numbers[summary.arm]].target)
    try:
        summary.tier_use.append(access.target.tier_use(access))
    except Transient:
        # The next block must not begin on a backlog just because one look failed.
        if context.world.now() > summary.tier_use[-1].at + _LONGEST_SECONDS:
            raise FlipbenchError("Tiering could not be watched for two hours. Check that the server is up.") from None
        return Outcome(4 * _POLL_SECONDS)
    context.bundle.write_block(summary)
    written = sum(trial.flows["write"].bytes for trial in summary.trials if "write" in trial.flows)
    waited = summary.tier_use[-1].at - summary.tier_use[1].at
    drained = access.target.drained(summary.tier_use, written)
    if not drained and waited > _LONGEST_SECONDS:
        raise FlipbenchError("Tiering had not drained after two hours. Write less per trial, or check the policy.")
    run_state.polls += 1
    run_state.settling = None if drained else run_state.settling
    context.save_run_state()
    if drained:
        return DONE
    return Outcome(max(_POLL_SECONDS, waited / 10) if run_state.polls_closely else max(600, 3 * waited))
