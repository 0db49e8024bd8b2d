"""The low, the likely and the high estimate of a plan's cost, line by line."""

from flipbench.core.diagnosis import forecast
from flipbench.core.diagnosis.load import handling_load, starting_look_ups
from flipbench.core.errors import BadInput
from flipbench.core.formats.prices import PriceItem
from flipbench.core.planning import blocks
from flipbench.core.planning.blocks import TimeCase
from flipbench.core.planning.extent import Extent, extent, new_server_seconds
from flipbench.core.planning.plan import Arm, Plan
from flipbench.core.plugins.load import USUAL_SPEED, Load, Speed
from flipbench.core.plugins.prices import CostCase, CostLines
from flipbench.core.pricing.rates import CAPACITY, WORKFLOW, Rates, add, workflow_usd
from flipbench.core.units import MIB


def estimate(rates: Rates, case: CostCase, checks: bool = True) -> CostLines:
    """Returns what the plan costs in the best or the worst case. Without `checks`, it leaves out the long trials."""
    if not rates.plan.rig.remote:
        return {}
    time_case = TimeCase.WORST if case is CostCase.WORST else TimeCase.BEST
    return _cost(rates, extent(rates.plan, time_case, checks), case, time_case.pick(forecast.SLOW, forecast.FAST))


def likely_cost(rates: Rates, size: Extent) -> CostLines:
    """Returns what a study of that size costs if each kind of storage has its usual speed."""
    return _cost(rates, size, CostCase.BEST, None) if rates.plan.rig.remote else {}


def _cost(rates: Rates, size: Extent, case: CostCase, speed: Speed | None) -> CostLines:
    plan, lines = rates.plan, CostLines()
    hours = (size.seconds + size.preparing_seconds) / 3600
    time_case = TimeCase.WORST if case is CostCase.WORST and not plan.time_seconds else TimeCase.BEST
    hours_without_clients = min(new_server_seconds(plan, time_case) / 3600, hours)
    add(lines, rates.hourly(), hours - hours_without_clients)
    add(lines, rates.hourly_servers(), hours_without_clients)
    if any(added := [rates.hourly_capacity(phase) for phase in range(plan.phases)]):
        lines[CAPACITY] = sum(added) * hours / plan.phases
        if case is CostCase.WORST:
            lines[CAPACITY] += max(added) * _hours_until_restored(plan)
    for phase in range(plan.phases if case is CostCase.WORST else 1):
        for block in blocks.preparing_blocks(plan, phase):
            add(lines, preparing_cost(rates, plan.arms[block.arm], case))
    for number, arm in enumerate(plan.arms):
        if not is_metered(rates, arm):
            continue
        for workload in range(len(plan.workloads)):
            cell = plan.workloads[workload].cells[number]
            add(lines, rates.metered(arm, cell, _moved(rates, size, workload, number, speed), case))
    lines[WORKFLOW] = workflow_usd(size.blocks, size.fio_runs)
    return lines


def preparing_cost(rates: Rates, arm: Arm, case: CostCase) -> CostLines:
    """Returns the metered cost of writing an arm's files. However small, each is a create and a write."""
    written_bytes, files, writes = 0, 0, 0.0
    for pool in rates.plan.file_sets[arm.file_set].pools:
        own_files = pool.nrfiles * sum(map(bool, pool.job_bytes)) * (1 if pool.writers else arm.clients)
        written_bytes += pool.total_bytes(arm.clients)
        files += own_files
        writes += max(pool.total_bytes(arm.clients) / MIB, own_files)
    return rates.metered(arm, None, Load(write_iops=writes, write_bytes=written_bytes, metadata_writes=files), case)


def is_metered(rates: Rates, arm: Arm) -> bool:
    return bool(rates.metered(arm, None, Load(), CostCase.WORST))


def items_needed(rates: Rates) -> dict[str, PriceItem]:
    """Returns every item whose price the plan's estimate, its spending or its monthly prices may need."""
    estimate(rates, CostCase.WORST)
    for number, arm in enumerate(rates.plan.arms):
        rates.monthly(arm, rates.plan.workloads[0].cells[number], Load())
    return {name: rates.tariff.item(name) for name in sorted(rates.tariff.asked)}


def check_cost_limit(plan: Plan, least: CostLines) -> None:
    if (total := sum(least.values())) > plan.max_cost_usd:
        dearest = max(least, key=lambda item: least[item])
        raise BadInput(
            "stop.max_cost_usd",
            f"This study costs at least {total:,.2f} USD, over its limit of {plan.max_cost_usd:,.2f}. "
            f"The largest line, '{dearest}', is {least[dearest]:,.2f}. "
            "Make the study smaller, or raise stop.max_cost_usd.",
        )


def _hours_until_restored(plan: Plan) -> float:
    """Returns the hours for which a raised capacity may still be billed, since a cooldown delays lowering it."""
    slow = [setting for name in plan.rig.setting_names if (setting := plan.rig.setting(name)).slow_seconds]
    return max(setting.cooldown_seconds + setting.slow_seconds for setting in slow) / 3600


def _moved(rates: Rates, size: Extent, workload: int, number: int, speed: Speed | None) -> Load:
    """Returns all the I/O of one workload under one arm, at that speed or else at its storage's usual one."""
    plan, arm = rates.plan, rates.plan.arms[number]
    cell = plan.workloads[workload].cells[number]
    trials = size.cell_trials[workload, number]
    setup = rates.setups[arm.name]
    load = forecast.likely_load(cell, setup, speed or (setup.storage.usual_speed if setup.storage else USUAL_SPEED))
    if cell.metadata_operation:
        handled = handling_load(cell, arm.clients)
        stats = load.metadata_reads * (cell.runtime_seconds or 0)
        return handled._replace(metadata_reads=handled.metadata_reads + stats).times(trials)
    if cell.runtime_seconds is None:
        seconds = trials * blocks.trial_bytes(cell) * arm.clients / load.bytes
    else:
        seconds = size.load_seconds.get((workload, number), 0)
    return load.times(seconds)._replace(metadata_reads=trials * starting_look_ups(cell, arm.clients))
