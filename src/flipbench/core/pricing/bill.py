"""What a study did cost, and what each arm would cost a month. Both are estimates from list prices."""

from dataclasses import replace
from statistics import fmean

from flipbench.core.analysis.evidence import Evidence
from flipbench.core.diagnosis.client_gauges import client_gauges
from flipbench.core.diagnosis.load import all_have_rates, handling_load, is_direct, measured_load, starting_look_ups
from flipbench.core.diagnosis.metadata import uncached_share
from flipbench.core.formats.metrics import higher_is_better, is_latency
from flipbench.core.formats.results import Choice, Cost, CostLine, Measurement, Result
from flipbench.core.formats.trials import BlockSummary, TrialSummary
from flipbench.core.planning.plan import Arm, Cell, Plan
from flipbench.core.planning.rates import is_paced
from flipbench.core.plugins.load import Load
from flipbench.core.plugins.prices import CostCase, CostLines
from flipbench.core.plugins.server_view import ServerView
from flipbench.core.pricing.estimate import is_metered, preparing_cost
from flipbench.core.pricing.rates import CAPACITY, WORKFLOW, Rates, add, workflow_usd
from flipbench.core.state.records import Record


def price(result: Result, plan: Plan, evidence: Evidence, record: Record) -> None:
    if not plan.rig.remote or record.started_at is None:
        return
    rates = Rates(plan, evidence.inventory)
    measured = [measurement for measurement in result.measurements if measurement.trials]
    judged = [measurement for measurement in measured if measurement.expectations]
    missed = {m.arm for m in judged if any(expectation.verdict == "missed" for expectation in m.expectations)}
    not_met = {m.arm for m in judged if not _meets_all(m)}
    meeting: dict[str, list[Measurement]] = {}
    for measurement in measured:
        if measurement.arm not in not_met:
            meeting.setdefault(measurement.workload, []).append(measurement)
    for measurement in measured:
        may_be_ranked = measurement.expectations and measurement.arm not in missed
        rivals = meeting.get(measurement.workload, []) if may_be_ranked else []
        share = _expected_share(plan, measurement) or _common_share(plan, measurement, rivals)
        _price_month(rates, measurement, share, evidence)
    result.ranking = _ranking(result.measurements)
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


def _price_month(rates: Rates, measurement: Measurement, share: float, evidence: Evidence) -> None:
    """Prices a month at that share of an arm's load, and any capacity for each 1,000 IOPS.

    At the rate that it reached, storage that charges for each I/O would rank lower for being able to carry more.
    """
    plan, capacity = rates.plan, measurement.capacity
    arm, cell = plan.arms[plan.arm_numbers[measurement.arm]], plan.cell(measurement.workload, measurement.arm)
    load = measured_load(measurement, cell)
    if cell.metadata_operation == "stat":
        load = load.times(fmean(map(uncached_share, evidence.good[measurement.workload, measurement.arm])))
    if capacity and capacity.iops:
        load = load.times(capacity.iops / load.iops)
        if (full := rates.monthly(arm, cell, load)) is not None:
            capacity.monthly_usd_per_1000_iops = round(full / capacity.iops * 1000, 4)
    measured, load = load, load.times(share)
    monthly = rates.monthly(arm, cell, load)
    measurement.monthly_usd = None if monthly is None else round(monthly, 2)
    loads = (load, measured.times(_latency_share(plan, measurement)))
    measurement.needs_burst = bool(measurement.expectations) and any(
        _needs_burst(rates, arm, cell, measurement, needed) for needed in loads
    )


def _expected_share(plan: Plan, measurement: Measurement) -> float | None:
    """Returns the share of the measured load that meets every lower bound on a rate, if the workload has one."""
    bounds = plan.workloads[plan.workload_numbers[measurement.workload]].bounds
    shares = [
        (bound.job, bound.limit / expectation.value)
        for bound, expectation in zip(bounds, measurement.expectations, strict=True)
        if bound.at_least and higher_is_better(bound.metric, measurement.figure) and expectation.value
    ]
    # A bound on one job of several says nothing of how much the others must do.
    jobs = {job for job, _ in shares}
    if None not in jobs and len(jobs) < len(plan.cell(measurement.workload, measurement.arm).jobs):
        return None
    return min(max(share for _, share in shares), 1)


def _common_share(plan: Plan, measurement: Measurement, rivals: list[Measurement]) -> float:
    """Returns the share of an arm's load that equals the lowest of its own and its rivals'.

    A rate that every job is offered is the study's own choice, so that is priced whole.
    """
    cell = plan.cell(measurement.workload, measurement.arm)
    if not rivals or (is_paced(cell) and all_have_rates(cell)):
        return 1
    own = measured_load(measurement, cell)
    loads = [own, *(measured_load(each, plan.cell(each.workload, each.arm)) for each in rivals)]
    if own.bytes:
        return min(load.bytes for load in loads) / own.bytes
    return min(load.operations for load in loads) / own.operations if own.operations else 1


def _meets_all(measurement: Measurement) -> bool:
    return {expectation.verdict for expectation in measurement.expectations} == {"met"}


def _latency_share(plan: Plan, measurement: Measurement) -> float:
    """Returns the share of the measured load that the storage must sustain to keep every upper bound on latency.

    Under an offered rate, that is all of it. Otherwise latency rises as the rate falls, by Little's law.
    """
    bounds = plan.workloads[plan.workload_numbers[measurement.workload]].bounds
    paced = is_paced(plan.cell(measurement.workload, measurement.arm))
    shares = (
        1 if paced else min(expectation.value / bound.limit, 1)
        for bound, expectation in zip(bounds, measurement.expectations, strict=True)
        if is_latency(bound.metric) and not bound.at_least and bound.limit and expectation.value
    )
    return max(shares, default=0)


def _needs_burst(rates: Rates, arm: Arm, cell: Cell, measurement: Measurement, needed: Load) -> bool:
    """Returns whether a load is above the rate that its storage sustains, or its clients where those are priced."""
    setup, measured = rates.setups_alone[arm.name], measured_load(measurement, cell)
    view = ServerView(values={figure.name: figure.value for figure in measurement.server})
    # Buffered I/O may never reach the storage, so there only the server's own figures can show a burst.
    stored = measured if is_direct(cell) else None
    gauges = setup.target_gauges(stored, view)
    if rates.counts_clients:
        gauges += client_gauges(setup, stored, view, [], None)
    share = needed.operations / measured.operations if measured.operations else 0
    return any(gauge.baseline and round(share * gauge.used / gauge.baseline, 2) > 1 for gauge in gauges)


def _ranking(measurements: list[Measurement]) -> list[Choice]:
    """Ranks the arms that meet the expectations without burst credits, by monthly price, cheapest first.

    An arm must carry every workload that has expectations, so it is priced at the most expensive of them.
    """
    judged: dict[str, list[Measurement]] = {}
    for measurement in measurements:
        if measurement.expectations:
            judged.setdefault(measurement.arm, []).append(measurement)
    choices = [
        Choice(arm=arm, monthly_usd=max(m.monthly_usd or 0 for m in own))
        for arm, own in judged.items()
        if all(m.monthly_usd is not None and not m.needs_burst and _meets_all(m) for m in own)
    ]
    return sorted(choices, key=lambda choice: choice.monthly_usd)
