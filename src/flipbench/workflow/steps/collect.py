"""Collect: takes in a block's results, and proves its settings while the connections are still open."""

from flipbench.core.diagnosis.windows import mark_windows
from flipbench.core.errors import FlipbenchError
from flipbench.core.formats.inventory import Command
from flipbench.core.formats.tasks import ClientReport
from flipbench.core.formats.trials import BlockSummary, Proof
from flipbench.core.measure import layouts
from flipbench.core.planning.blocks import cell_of, label_trial, preparing_blocks
from flipbench.core.planning.orders import trials_of
from flipbench.core.plugins.setting import BlockEvidence
from flipbench.core.world import ClientsFailed
from flipbench.workflow.steps import polling, start_times
from flipbench.workflow.steps.apply import wanted_by
from flipbench.workflow.steps.client_output import ClientOutput
from flipbench.workflow.steps.context import DONE, Context, Outcome
from flipbench.workflow.steps.counters import sampling_seconds, take_sample


def collect(context: Context) -> Outcome:
    if command := context.run_state.command:
        if not context.world.fleets.finished(context.id, command):
            if spacing_seconds := sampling_seconds(context):
                take_sample(context)
            wait_seconds = _poll_seconds(context, command)
            return Outcome(min(wait_seconds, spacing_seconds or wait_seconds))
        summary, client_output = _finished_block(context, command)
        _refuse_misprepared(context, summary)
        _keep(context, command, summary, client_output)
    return DONE


def keep_if_finished(context: Context) -> None:
    """Keeps the current block of a study that is ending, if the block finished and its settings can be proved."""
    command = context.run_state.command
    if command and context.world.fleets.finished(context.id, command):
        summary, client_output = _finished_block(context, command)
        if summary.proved:
            _keep(context, command, summary, client_output)


def keep_last_trials(context: Context, cause: str) -> None:
    """Keeps the finished trials of the unfinished command of a study that is ending.

    Those of a command that holds several turns still count, if their arms have no setting to prove.
    """
    if command := context.run_state.command:
        queued = context.run_state.schedule.command(context.plan)
        summary, client_output = _summarize(context, command)
        needs_proof = context.plan.arms[queued[0].arm].settings or wanted_by(context, queued[0].arm)
        if needs_proof or len(queued) == 1 or not summary.trials:
            summary.abandoned = cause
        client_output.copy_to(context.bundle)
        context.bundle.write_block(summary)


def keep_abandoned(context: Context, cause: str) -> None:
    """Keeps the trials of an unfinished block that all its clients got through."""
    if command := context.run_state.command:
        summary, client_output = _summarize(context, command)
        summary.abandoned = cause
        client_output.copy_to(context.bundle)
        context.bundle.write_block(summary)


def _poll_seconds(context: Context, command: Command) -> float:
    """Counts a poll that found the command running, and returns the wait for the next. Raises once it is too late."""
    if context.world.now() > command.timeout_at:
        raise ClientsFailed("The clients did not finish in time. Check that they can reach the target.")
    context.run_state.polls += 1
    context.save_run_state()
    return polling.next_poll_seconds(context, command)


def _finished_block(context: Context, command: Command) -> tuple[BlockSummary, ClientOutput]:
    summary, client_output = _summarize(context, command)
    client_output.require_whole()
    for client in command.clients:
        report = summary.clients.get(client)
        if report is None or report.status != "finished":
            said = report.error if report and report.error else "It did not finish its task. Run the study again."
            raise ClientsFailed(f"Client {client}: {said}" if context.rig.remote else said)
    if len(summary.trials) < len(trials_of(context.run_state.schedule.command(context.plan))):
        raise ClientsFailed("A client handed in too few trials. Run the study again.")
    summary.proofs = _prove(context, command, summary.clients)
    return summary, client_output


def _keep(context: Context, command: Command, summary: BlockSummary, client_output: ClientOutput) -> None:
    run_state = context.run_state
    client_output.copy_to(context.bundle)
    client_output.require_whole()
    context.bundle.write_block(summary)
    if summary.trials:
        polling.note_overrun(context, command, summary)
        start_times.note_readiness(context, command, summary)
    if run_state.schedule.queue[0] == run_state.failed:
        run_state.failed = None
    run_state.schedule.record(context.plan, summary)
    if summary.kind == "prepare":
        _note_layouts(context, summary)
    run_state.settling = summary.name if summary.tier_use else None
    run_state.begun, run_state.command, run_state.tier_use = False, None, []
    run_state.counters = []
    context.save_run_state()


def _note_layouts(context: Context, summary: BlockSummary) -> None:
    """Chooses the pools that each trial writes anew, and queues the blocks that delete their first copies.

    Otherwise the arm that goes first would find the other's files still holding the best space.
    """
    plan, run_state = context.plan, context.run_state
    files = layouts.prepared_files(summary.clients.values())
    if files is None:
        return
    run_state.prepared.setdefault(plan.arms[plan.arm_numbers[summary.arm]].file_set, files)
    added = set(layouts.pools_to_rewrite(plan, run_state.prepared)) - set(run_state.rewritten_pools)
    run_state.rewritten_pools += sorted(added)
    for block in preparing_blocks(plan, summary.phase):
        if any(pool.name in added for pool in plan.file_sets[plan.arms[block.arm].file_set].pools):
            run_state.schedule.queue.insert(0, block)


def _summarize(context: Context, command: Command) -> tuple[BlockSummary, ClientOutput]:
    """Returns the block with its trials, up to the first that some client did not hand in whole."""
    plan, block = context.plan, context.run_state.schedule.queue[0]
    arm = plan.arms[block.arm]
    client_output = ClientOutput(context.world.fleets, context.id, command)
    summary = BlockSummary(
        name=command.task,
        kind=block.kind,
        phase=block.phase,
        round=block.round,
        arm=arm.name,
        tier_use=context.run_state.tier_use,
        counters=context.run_state.counters,
        clients=client_output.reports(),
    )
    for name, turn, number in trials_of(context.run_state.schedule.command(plan)):
        workload, cell = plan.workloads[number], cell_of(plan, turn, number)
        trial = client_output.trial(name, workload.name, plan.arms[turn.arm].name, cell)
        if trial is None:
            break
        if turn.round != block.round:
            trial.round = turn.round
        label_trial(trial, turn, number)
        if trial.offered_iops:
            # Jobs whose ramps ended early have more seconds than the rest.
            del trial.bytes_per_second[round(cell.runtime_seconds or 0) :]
        summary.trials.append(trial)
    mark_windows(summary.trials, context.inventory.targets[arm.target])
    return summary, client_output


def _prove(context: Context, command: Command, reports: dict[str, ClientReport]) -> list[Proof]:
    number = context.run_state.schedule.queue[0].arm
    arm = context.plan.arms[number]
    own = ((context.rig.setting(name), value) for name, value in arm.settings.items())
    wanted = [*wanted_by(context, number), *(pair for pair in own if pair[0].on_client)]
    access, evidence = (
        context.access(arm.target),
        BlockEvidence(command.sent_at, context.clients_of(number), reports, arm.settings),
    )
    left_out = (setting for setting in context.plan.guarded_settings if setting.name not in arm.settings)
    disproofs = filter(None, (setting.disprove_left_out(evidence) for setting in left_out))
    return [*(setting.prove(access, value, evidence) for setting, value in wanted), *disproofs]


def _refuse_misprepared(context: Context, summary: BlockSummary) -> None:
    """Fails the study if a setting that shapes the files did not hold while they were written.

    Files written under the wrong setting would spoil every later trial, however well that was proved.
    """
    if summary.kind == "prepare":
        for proof in summary.proofs:
            if not proof.proved and context.rig.setting(proof.setting).effect_on_storage(proof.wanted) is not None:
                raise FlipbenchError(
                    f"{proof.setting} did not hold while the files were written: {proof.evidence}. "
                    "Check that nobody else changes it."
                )
