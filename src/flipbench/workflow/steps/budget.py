"""The limits on a study's time and money."""

from typing import NamedTuple

from flipbench.core import units
from flipbench.core.diagnosis import forecast
from flipbench.core.errors import FlipbenchError
from flipbench.core.formats.trials import BlockSummary
from flipbench.core.models import StoredModel
from flipbench.core.planning.blocks import block_seconds
from flipbench.core.planning.extent import clean_up_seconds
from flipbench.core.plugins.prices import CostCase
from flipbench.core.pricing.bill import metered_in
from flipbench.core.pricing.estimate import check_cost_limit, estimate, is_metered, items_needed
from flipbench.core.pricing.rates import Rates, workflow_usd
from flipbench.core.pricing.upcoming import MeteredCosts
from flipbench.workflow.steps.context import Context

_LEDGER = "spend"
_SHORTEST_WAIT_SECONDS = 5
_RAISE_THE_LIMIT = "Raise stop.max_cost_usd to go further."


class Ledger(StoredModel):
    """A running total, so that a check reads only the blocks that have ended since the last one."""

    limit_usd: float
    # By phase: all that is billed by the clock.
    usd_per_second: list[float]
    # By arm: what its load is metered at. Assumed at first, then as in its last block. Empty if none is.
    metered_usd_per_second: list[float] = []
    # The same by cell, as `MeteredCosts` keeps it; and what the present command's I/O is expected to cost.
    cell_usd_per_second: dict[str, float] = {}
    command_usd: float = 0
    usd: float = 0
    at: float | None = None
    phase: int = 0
    blocks: int = 0
    # Until the new file servers are ready, and clients are launched: what those servers alone cost.
    creating_usd_per_second: float | None = None

    @property
    def present_usd_per_second(self) -> float:
        creating = self.creating_usd_per_second
        return self.usd_per_second[self.phase] if creating is None else creating


class Spend(NamedTuple):
    usd: float
    limit_usd: float


def spend_so_far(context: Context) -> Spend | None:
    """Returns what a running study has spent, as its limit counts it, or None if it has no ledger. Changes nothing."""
    stored, started_at = context.index.document(context.id, _LEDGER), context.record.started_at
    if not stored or started_at is None:
        return None
    ledger = Ledger.model_validate_json(stored)
    usd = ledger.usd + ledger.present_usd_per_second * max(context.world.now() - (ledger.at or started_at), 0)
    if ledger.metered_usd_per_second and context.record.progress.updated_at:
        usd += _running_block(context, ledger)[0]
    return Spend(usd, ledger.limit_usd)


def meters_io(context: Context) -> bool:
    """Returns whether any of the study's I/O is billed by its amount."""
    stored = context.index.document(context.id, _LEDGER)
    return bool(stored and Ledger.model_validate_json(stored).metered_usd_per_second)


def approve(context: Context) -> None:
    """Stores today's prices before anything starts, and refuses a study that cannot finish within its cost limit."""
    plan, inventory, services = context.plan, context.inventory, context.world.services
    if not plan.rig.remote:
        return
    for facts in inventory.targets:
        services.locate(facts)
    inventory.prices = services.look_up_prices(items_needed(Rates(plan, inventory)))
    rates = Rates(plan, inventory)
    check_cost_limit(plan, estimate(rates, CostCase.BEST, checks=False))
    hourly = sum(rates.hourly().values())
    ledger = Ledger(
        limit_usd=plan.max_cost_usd,
        usd_per_second=[(hourly + rates.hourly_capacity(phase)) / 3600 for phase in range(plan.phases)],
        usd=workflow_usd(0, 0),
        blocks=plan.inherited_blocks,
    )
    if plan.rig.new_servers:
        ledger.creating_usd_per_second = sum(rates.hourly_servers().values()) / 3600
        # They are billed until they are gone, however the study ends.
        ledger.usd += ledger.creating_usd_per_second * clean_up_seconds(plan)
    if any(is_metered(rates, arm) for arm in plan.arms):
        ledger.metered_usd_per_second = [_assumed_usd_per_second(rates, arm) for arm in range(len(plan.arms))]
    context.index.keep(context.id, _LEDGER, ledger.model_dump_json())


def start_counting_clients(context: Context) -> None:
    """Closes the part of the ledger in which only new file servers were billed."""
    if not context.rig.new_servers:
        return
    ledger, now = Ledger.model_validate_json(context.index.document(context.id, _LEDGER) or ""), context.world.now()
    if ledger.creating_usd_per_second is not None:
        ledger.usd += ledger.creating_usd_per_second * (now - (ledger.at or context.record.started_at or now))
        ledger.at, ledger.creating_usd_per_second = now, None
        context.index.keep(context.id, _LEDGER, ledger.model_dump_json())


def seconds_allowed(context: Context) -> float:
    """Returns how long the study may go on before it is checked again. Raises once its time or money is used up."""
    record = context.record
    if record.deadline_at is None or record.started_at is None:
        return float("inf")
    if (left := record.deadline_at - context.world.now()) <= 0:
        allowed = units.format_duration(record.deadline_at - record.started_at)
        raise FlipbenchError(f"The study reached its deadline of {allowed}. Raise stop.max_time to go further.")
    stored = context.index.document(context.id, _LEDGER)
    if not stored or record.measured:
        return left
    return min(left, _seconds_affordable(context, Ledger.model_validate_json(stored), record.started_at))


def seconds_under_load(context: Context) -> float:
    """Returns how long the study can go on, at its dearest load, before it fails on its deadline or its cost."""
    seconds, spend = seconds_allowed(context), spend_so_far(context)
    if spend is None:
        return seconds
    ledger = Ledger.model_validate_json(context.index.document(context.id, _LEDGER) or "")
    rate = max(ledger.usd_per_second[ledger.phase :]) + max(ledger.metered_usd_per_second, default=0)
    return min(seconds, (spend.limit_usd - spend.usd) / rate) if rate else seconds


def fit_next_command(context: Context) -> None:
    """Keeps the next command's metered I/O within the cost limit, by a probe before it or by leaving blocks out.

    Raises if not even its first block can be paid for.
    """
    spend = spend_so_far(context)
    if spend is None or not meters_io(context):
        return
    plan, schedule = context.plan, context.run_state.schedule
    ledger = Ledger.model_validate_json(context.index.document(context.id, _LEDGER) or "")
    costs = MeteredCosts(Rates(plan, context.inventory), ledger.cell_usd_per_second)
    left_usd = spend.limit_usd - spend.usd
    if probe := costs.probe(schedule.queue, left_usd):
        schedule.queue.insert(0, probe)
    ledger.command_usd, schedule.most_blocks = 0, None
    for number, block in enumerate(schedule.command(plan)):
        usd = costs.block_usd(block)
        left_usd -= usd + ledger.present_usd_per_second * block_seconds(plan, block)
        if usd and left_usd < 0:
            if number == 0:
                work = "writing its files" if block.kind == "prepare" else "its next trials"
                raise FlipbenchError(
                    f"The study stopped short of its cost limit of {ledger.limit_usd:,.2f} USD: it has spent about "
                    f"{spend.usd:,.2f}, and {work} would cost about {usd:,.2f}. {_RAISE_THE_LIMIT}"
                )
            schedule.most_blocks = number
            break
        ledger.command_usd += usd
    context.index.keep(context.id, _LEDGER, ledger.model_dump_json())


def _seconds_affordable(context: Context, ledger: Ledger, started_at: float) -> float:
    now, running_usd, running_rate = context.world.now(), 0.0, 0.0
    ledger.at = ledger.at or started_at
    if ledger.metered_usd_per_second or len(set(ledger.usd_per_second)) > 1:
        _catch_up(context, ledger, now - ledger.at)
        running_usd, running_rate = _running_block(context, ledger)
    rate = ledger.present_usd_per_second
    spent = ledger.usd + running_usd + rate * (now - ledger.at)
    if spent >= ledger.limit_usd:
        raise FlipbenchError(
            f"The study reached its cost limit of {ledger.limit_usd:,.2f} USD, having spent about {spent:,.2f}. "
            f"{_RAISE_THE_LIMIT}"
        )
    rate += running_rate
    return max((ledger.limit_usd - spent) / rate, _SHORTEST_WAIT_SECONDS) if rate else float("inf")


def _catch_up(context: Context, ledger: Ledger, elapsed_seconds: float) -> None:
    run_state = context.run_state
    ended = run_state.sequence - run_state.begun
    if (ended, run_state.schedule.phase) == (ledger.blocks, ledger.phase):
        return
    rates = Rates(context.plan, context.inventory)
    if ledger.metered_usd_per_second:
        for sequence in range(ledger.blocks + 1, ended + 1):
            if block := context.bundle.read_block(run_state.model_copy(update={"sequence": sequence}).block_name):
                usd = sum(metered_in(rates, block).values())
                ledger.usd += max(usd, ledger.command_usd) if _may_have_run_unseen(block) else usd
                MeteredCosts(rates, ledger.cell_usd_per_second).learn(block)
                if block.trials:
                    first = block.trials[0]
                    ramp_seconds = rates.plan.cell(first.workload, block.arm).ramp_seconds_of(first)
                    seconds = max(block.trials[-1].ended_at - first.started_at + ramp_seconds, 1)
                    for arm in {trial.arm for trial in block.trials}:
                        ledger.metered_usd_per_second[rates.plan.arm_numbers[arm]] = usd / seconds
    ledger.usd += ledger.usd_per_second[ledger.phase] * elapsed_seconds
    ledger.at, ledger.blocks, ledger.phase = (ledger.at or 0) + elapsed_seconds, ended, run_state.schedule.phase
    context.index.keep(context.id, _LEDGER, ledger.model_dump_json())


def _may_have_run_unseen(block: BlockSummary) -> bool:
    """Returns whether a block failed after its trials may have begun, so that its results leave out some I/O."""
    never_began = bool(block.clients) and all(report.ready_at is None for report in block.clients.values())
    return block.abandoned is not None and not never_began


def _running_block(context: Context, ledger: Ledger) -> tuple[float, float]:
    """Returns the running command's metered cost so far, and its cost per second from now. It can take an hour."""
    command, now = context.run_state.command, context.world.now()
    if command is None:
        return 0, 0
    if now >= command.due_at:
        return ledger.command_usd, 0
    rate = ledger.command_usd / (command.due_at - command.sent_at)
    return rate * (now - command.sent_at), rate


def _assumed_usd_per_second(rates: Rates, number: int) -> float:
    arm, cells = rates.plan.arms[number], [workload.cells[number] for workload in rates.plan.workloads]
    loads = (forecast.likely_load(cell, rates.setups[arm.name], forecast.SLOW) for cell in cells)
    lines = (rates.metered(arm, cell, load, CostCase.ACTUAL) for cell, load in zip(cells, loads, strict=True))
    return sum(sum(each.values()) for each in lines) / len(cells)
