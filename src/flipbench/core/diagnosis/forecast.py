"""Before a study runs: the load that each cell may reach, and what would spoil its answer."""

from collections import defaultdict

from flipbench.core.diagnosis import cell_findings
from flipbench.core.diagnosis.arm_setup import ArmSetup
from flipbench.core.diagnosis.client_gauges import client_gauges
from flipbench.core.diagnosis.limits import LIMITS, remedy_for
from flipbench.core.diagnosis.load import load_at_latency
from flipbench.core.diagnosis.metadata import cached_stats_warning
from flipbench.core.diagnosis.shortages import too_few_ios_warnings
from flipbench.core.formats.findings import Finding, Severity, new_finding
from flipbench.core.planning.plan import Cell, Plan
from flipbench.core.plugins.gauge import Gauge
from flipbench.core.plugins.load import USUAL_SPEED, Load, Speed
from flipbench.core.plugins.server_view import ServerView
from flipbench.core.units import MIB

# A warning needs the load to ask this much more than a limit allows, since its speed is assumed.
_CLEARLY_OVER = 1.25
_NAMES_SHOWN = 3


SLOW = Speed(0.012, 20 * MIB)
FAST = Speed(0.00025, 600 * MIB)


def likely_load(cell: Cell, setup: ArmSetup, speed: Speed) -> Load:
    """Estimates a cell's load at the given speed, reduced to fit every known limit."""
    asked = load_at_latency(cell, setup.clients, *speed)
    gauges = (*_of_target(setup, asked), *_of_client(setup, asked))
    return asked.times(1 / max([1, *(gauge.share for gauge in gauges if not gauge.soft)]))


def warnings(plan: Plan, setups: dict[str, ArmSetup], memory_bytes: float = 0) -> list[Finding]:
    """Returns the warnings that `plan` shows. Cells with the same problem share one.

    `memory_bytes` is this machine's memory, for a local study.
    """
    found: dict[tuple[str, Severity, str, str], list[tuple[str, str]]] = defaultdict(list)
    every_setup = list(setups.values())
    for number, arm in enumerate(plan.arms):
        for workload in plan.workloads:
            cell, setup = workload.cells[number], setups[arm.name]
            findings = [
                cell_findings.in_client_cache(
                    cell, arm.clients, memory_bytes or setup.client.get("memory_gib", 0) * 1024 * MIB
                ),
                cell_findings.in_server_cache(cell, setup),
                cell_findings.shallow_depth(cell, setup, []),
                cached_stats_warning(cell, arm),
                *too_few_ios_warnings(workload, cell, arm.clients),
            ]
            if setup.storage or setup.client:
                findings += _held_back(plan, cell, setup, every_setup)
            for finding in findings:
                # To sit at the storage's limit is what a capacity search is for, and it hides no cost in CPU time.
                if finding and not (finding.code == "capped" and workload.metric in ("capacity", "cpu")):
                    found[finding.code, finding.severity, finding.message, finding.remedy].append(
                        (workload.name, arm.name)
                    )
    return [
        Finding(code=code, severity=severity, message=f"{_where(plan, cells)}: {text}", remedy=remedy)
        for (code, severity, text, remedy), cells in found.items()
    ]


def _held_back(plan: Plan, cell: Cell, setup: ArmSetup, setups: list[ArmSetup]) -> list[Finding]:
    """Returns a warning for each limit that the cell may meet. A ceiling that the arms differ in is what they test."""
    speed = setup.storage.usual_speed if setup.storage else USUAL_SPEED
    asked = load_at_latency(cell, setup.clients, *speed)
    tightest = max(_of_target(setup, asked), key=lambda gauge: gauge.share, default=None)
    found = []
    for gauge in _of_client(setup, asked.times(1 / max(tightest.share, 1) if tightest else 1)):
        if gauge.share >= _CLEARLY_OVER:
            message = f"It may be held by {gauge.subject}, {gauge.shown(gauge.ceiling)}, before the target is."
            return [new_finding("client-bound", message, LIMITS[gauge.name])]
        if gauge.baseline and gauge.used >= _CLEARLY_OVER * gauge.baseline:
            message = f"It may ask more than {gauge.subject} sustains, {gauge.shown(gauge.baseline)}, and a burst ends."
            found.append(new_finding("client-bound", message, LIMITS[gauge.name]))
    if tightest and tightest.name == "qos-limit" and len({each.throttle for each in setups}) > 1:
        return found
    if tightest and tightest.share >= _CLEARLY_OVER and not _is_varied(tightest, asked, setups):
        hides = ", which can hide a difference" if len(plan.arms) > 1 else ""
        # The throughput capacity's subject has its figure already.
        figure = f", {tightest.shown(tightest.ceiling)}" if tightest.name != "throughput-capacity" else ""
        message = f"It is likely to sit at {tightest.subject}{figure}{hides}."
        found.append(new_finding("capped", message, remedy_for(tightest.name, setup.storage)))
    return found


def _is_varied(limit: Gauge, load: Load, setups: list[ArmSetup]) -> bool:
    """Returns whether each of several arms has this limit at a level of its own."""
    levels = set()
    for setup in setups:
        level = next((gauge.ceiling for gauge in _of_target(setup, load) if gauge.name == limit.name), None)
        if level is None or level in levels:
            return False
        levels.add(level)
    return len(levels) > 1


def _of_target(setup: ArmSetup, load: Load) -> list[Gauge]:
    return setup.target_gauges(load, ServerView())


def _of_client(setup: ArmSetup, load: Load) -> list[Gauge]:
    return [*client_gauges(setup, load, ServerView(), [], None)]


def _where(plan: Plan, cells: list[tuple[str, str]]) -> str:
    workloads, arms = ([*dict.fromkeys(names)] for names in zip(*cells, strict=True))
    which = "Every workload" if len(workloads) == len(plan.workloads) > 1 else _listed(workloads)
    return which if len(arms) == len(plan.arms) else f"{which} under {_listed(arms)}"


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more
