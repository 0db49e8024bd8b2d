"""What a study did cost, and what each arm would cost a month. Both are estimates from list prices."""

from dataclasses import replace

from flipbench.core.analysis.evidence import Evidence
from flipbench.core.diagnosis.load import handling_load, starting_look_ups
from flipbench.core.diagnosis.metadata import uncached_share
from flipbench.core.formats.results import Cost, CostLine, Result
from flipbench.core.formats.trials import BlockSummary, TrialSummary
from flipbench.core.planning.plan import Cell, Plan
from flipbench.core.plugins.load import Load
from flipbench.core.plugins.prices import CostCase, CostLines
from flipbench.core.pricing.estimate import is_metered, preparing_cost
from flipbench.core.pricing.ranking import price_months
from flipbench.core.pricing.rates import CAPACITY, WORKFLOW, Rates, add, workflow_usd
from flipbench.core.state.records import Record


def price(result: Result, plan: Plan, evidence: Evidence, record: Record) -> None:
    if not plan.rig.remote or record.started_at is None:
        return
    rates = Rates(plan, evidence.inventory)
    result.ranking = price_months(rates, result.measurements, evidence)
    if plan.resumptions:
        # The study that was resumed paid for its own blocks.
        evidence = replace(evidence, blocks=[b for b in evidence.blocks if int(b.name) > plan.inherited_blocks])
    ends = [trial.ended_at for block in evidence.blocks for trial in block.trials]
    spent = _spent(rates, evidence, record.started_at, record.finished_at or max(ends, default=record.started_at))
    lines = [CostLine(item=item, usd=round(usd, 4)) for item, usd in spent.items() if usd]
    result.cost = Cost(usd=round(sum(line.usd for line in lines), 4), lines=lines, prices=rates.tariff.source())


def metered_in(rates: Rates, block: BlockSummary) -> CostLines:
    """Returns what a block's I/O cost on storage that is billed by use."""
    plan, lines = rates.plan, CostLines()
    arm = plan.arms[plan.arm_numbers[block.arm]]
    if block.kind == "prepare":
        return preparing_cost(rates, arm, CostCase.ACTUAL)
    if is_metered(rates, arm):
        for trial in block.trials:
            cell = plan.cell(trial.workload, trial.arm)
            add(lines, rates.metered(arm, cell, reached_storage(trial, cell, arm.clients), CostCase.ACTUAL))
    return lines


def reached_storage(trial: TrialSummary, cell: Cell, clients: int) -> Load:
    """Returns all that a trial asked of its storage, timed or not.

    fio reports nothing of a ramp, which is taken to have run as fast as the rest. Stats that the client's cache
    answered are left out.
    """
    if cell.metadata_operation:
        handled = handling_load(cell, clients)
        if cell.metadata_operation == "stat" and trial.metadata:
            stats = trial.metadata.ios * uncached_share(trial)
            return handled._replace(metadata_reads=handled.metadata_reads + stats)
        return handled
    read, write = trial.flows.get("read"), trial.flows.get("write")
    moved = Load(
        read_iops=read.ios if read else 0,
        write_iops=write.ios if write else 0,
        read_bytes=read.bytes if read else 0,
        write_bytes=write.bytes if write else 0,
    )
    seconds = max((flow.seconds for flow in trial.flows.values()), default=1)
    ramp_seconds = cell.ramp_seconds_of(trial)
    return moved.times(1 + ramp_seconds / seconds)._replace(metadata_reads=starting_look_ups(cell, clients))


def _spent(rates: Rates, evidence: Evidence, started_at: float, finished_at: float) -> CostLines:
    inventory, lines = evidence.inventory, CostLines()
    clients = [client for fleet in inventory.fleets for client in (*fleet.present, *fleet.lost)]
    gone_at = inventory.torn_down_at or finished_at
    if clients or evidence.blocks:
        launched_at = min((client.launched_at for client in clients if client.launched_at), default=started_at)
        add(lines, rates.hourly(), max(gone_at - launched_at, 60) / 3600)
    for target, facts in zip(rates.plan.rig.targets, inventory.targets, strict=False):
        if (server := target.new_server) and "file_system" in facts.resources:
            lines[server.name] = rates.hourly_servers().get(server.name, 0) * max(gone_at - started_at, 60) / 3600
    phase_ends = {block.phase: trial.ended_at for block in evidence.blocks for trial in block.trials}
    begun_at = started_at
    for phase, ended_at in phase_ends.items():
        ended_at = finished_at if phase == max(phase_ends) else ended_at
        add(lines, {CAPACITY: rates.hourly_capacity(phase)}, max(ended_at - begun_at, 0) / 3600)
        begun_at = ended_at
    for block in evidence.blocks:
        add(lines, metered_in(rates, block))
    for setup in rates.setups.values():
        counted = setup.storage.counted_usd(evidence.server.series, rates.tariff) if setup.storage else {}
        lines |= {item: usd for item, usd in counted.items() if item in lines}
    fio_runs = sum(len(block.trials) * max(len(block.clients), 1) for block in evidence.blocks)
    return lines | {WORKFLOW: workflow_usd(len({block.name for block in evidence.blocks}), fio_runs)}
