"""The answer of `plan`: low, likely and high estimates of what a study will take, and warnings about its design."""

import os
import time
from collections.abc import Callable
from typing import Any

from flipbench.core import units
from flipbench.core.diagnosis import forecast, fresh_space
from flipbench.core.diagnosis.space import check_space
from flipbench.core.diagnosis.windows import foresee_windows
from flipbench.core.formats.findings import Finding
from flipbench.core.formats.inventory import Inventory
from flipbench.core.formats.results import ArmFacts, WorkloadFacts
from flipbench.core.models import StoredModel
from flipbench.core.planning.blocks import TimeCase
from flipbench.core.planning.commands import ASSUMED_SECONDS
from flipbench.core.planning.extent import extent
from flipbench.core.planning.long_trials import has_long_trial
from flipbench.core.planning.looks import ROUND_SPACING_SECONDS
from flipbench.core.planning.plan import Plan, Workload
from flipbench.core.planning.time_budget import time_notices
from flipbench.core.plugins.prices import CostCase
from flipbench.core.pricing.estimate import check_cost_limit, estimate, likely_cost
from flipbench.core.pricing.likely import likely_extent
from flipbench.core.pricing.rates import Rates


class Span(StoredModel):
    min: int | float
    max: int | float


class CostSpan(StoredModel):
    item: str
    usd: Span
    likely_usd: float | None = None


class Outlook(StoredModel):
    name: str
    arms: list[ArmFacts]
    workloads: list[WorkloadFacts]
    rounds: Span
    trials: Span
    # Writing the files beforehand is apart, in `preparing_seconds`.
    seconds: Span
    preparing_seconds: Span
    space_bytes: int
    cost_usd: Span
    cost_lines: list[CostSpan] = []
    # A sentence on where the prices came from. None for a local study.
    prices: str | None = None
    findings: list[Finding] = []
    notices: list[str] = []
    # By workload, the named jobs, which keep their own figures.
    jobs: dict[str, list[str]] = {}
    # On quiet storage. The time includes writing the files.
    likely_rounds: int | None = None
    likely_seconds: float | None = None
    likely_cost_usd: float | None = None
    # What a study on AWS is stopped at.
    cost_limit_usd: float | None = None


def build_outlook(plan: Plan, aws: Callable[..., Any]) -> Outlook:
    """Estimates a plan's time, space and cost, and refuses a study that cannot keep within its cost limit.

    `aws` returns a boto3 client by service name.
    """
    inventory, notices = Inventory(), list[str]()
    if plan.rig.remote:
        from flipbench.aws.survey import survey

        inventory, notices = survey(plan, aws)
    else:
        lacks = dict.fromkeys(target.missing_local_requirement() for target in plan.rig.targets)
        notices += [f"The study cannot start yet. {lack}" for lack in lacks if lack]
    space_warnings = check_space(plan, inventory)
    rates = Rates(plan, inventory)
    cheapest, dearest = estimate(rates, CostCase.BEST), estimate(rates, CostCase.WORST)
    check_cost_limit(plan, estimate(rates, CostCase.BEST, checks=False))
    if any(rates.hides_zones(arm) for arm in plan.arms):
        notices.append(
            "If the server's zone cannot be found, all its traffic counts towards stop.max_cost_usd, as traffic "
            "between zones. If it is in this account, give its IPv4 address; otherwise allow for that in the limit."
        )
    least, most = extent(plan, TimeCase.BEST), extent(plan, TimeCase.WORST)
    likely = likely_extent(plan)
    likely_seconds = min(likely.seconds, most.seconds) + likely.preparing_seconds
    likely_usd = {item: min(usd, dearest.get(item, 0)) for item, usd in likely_cost(rates, likely).items()}
    window_warnings, window_notices = foresee_windows(inventory, time.time(), most.seconds + most.preparing_seconds)
    space_warnings += window_warnings
    notices += window_notices
    lengths = _length_notices(plan, any(case.has_long_trials for case in (least, likely, most)))
    return Outlook(
        name=plan.name,
        arms=[
            ArmFacts(**arm.model_dump(exclude={"target"}), target=plan.target_of(arm).describe()) for arm in plan.arms
        ],
        workloads=[_workload_facts(workload) for workload in plan.workloads],
        rounds=Span(min=least.rounds, max=most.rounds),
        trials=Span(min=least.trials, max=most.trials),
        seconds=_span(least.seconds, most.seconds, 1),
        preparing_seconds=_span(least.preparing_seconds, most.preparing_seconds, 1),
        space_bytes=sum(
            files.total_prepared_bytes + fresh_space.fresh_bytes(plan, inventory, number) * files.clients
            for number, files in enumerate(plan.file_sets)
        ),
        cost_usd=_span(sum(cheapest.values()), sum(dearest.values()), 4),
        cost_lines=[
            CostSpan(item=item, usd=_span(cheapest.get(item, 0), usd, 4), likely_usd=round(likely_usd.get(item, 0), 4))
            for item, usd in dearest.items()
            if usd
        ],
        prices=rates.tariff.source() if plan.rig.remote else None,
        findings=[*space_warnings, *forecast.warnings(plan, rates.setups, 0 if plan.rig.remote else _memory_bytes())],
        notices=[*plan.notices, *time_notices(plan), *lengths, *_command_notices(plan), *notices],
        jobs=_named_jobs(plan),
        likely_rounds=min(likely.rounds, most.rounds),
        likely_seconds=round(likely_seconds, 1),
        likely_cost_usd=round(sum(likely_usd.values()), 4),
        cost_limit_usd=plan.max_cost_usd if plan.rig.remote else None,
    )


def _workload_facts(workload: Workload) -> WorkloadFacts:
    command = workload.cells[0].command
    return WorkloadFacts(**workload.model_dump(exclude={"cells"}), command=command.run if command else None)


def _command_notices(plan: Plan) -> list[str]:
    """Returns what the estimates assume of shell commands."""
    commands = [workload for workload in plan.workloads if workload.is_command]
    if not commands:
        return []
    least, most = map(units.fio_duration, ASSUMED_SECONDS)
    notices = [
        f"The time assumes that a command takes {least} to {most}, and the space leaves out what it writes. "
        "It is stopped before the target is full."
    ]
    if any(workload.spaced for workload in commands):
        notices.append(
            f"Rounds start at least {ROUND_SPACING_SECONDS} s apart, since closer ones share noise that does not "
            "cancel here. To space them yourself, set trial.pause."
        )
    return notices


def _named_jobs(plan: Plan) -> dict[str, list[str]]:
    names = {w.name: [str(job["name"]) for job in w.cells[0].jobs if "name" in job] for w in plan.workloads}
    return {workload: own for workload, own in names.items() if own}


def _length_notices(plan: Plan, long_trials_fit: bool) -> list[str]:
    """Returns the lengths that flipbench chose for trials, and what the long trials add."""
    alike: dict[str, list[str]] = {}
    for workload in plan.workloads:
        if workload.length_reason:
            timing = workload.first_timing
            seconds = timing.runtime_seconds if timing else workload.cells[0].runtime_seconds or 0
            length = f"{units.fio_duration(seconds)}, because {workload.length_reason}"
            alike.setdefault(length, []).append(workload.name)
    notices = []
    for length, names in alike.items():
        which = "" if len(names) == len(plan.workloads) else f" of {names[0]}{' and others' if names[1:] else ''}"
        notices.append(f"Trials{which} last {length}.")
    checked = [w for number, w in enumerate(plan.workloads) if has_long_trial(plan, number, w.first_timing)]
    if checked and long_trials_fit:
        each = "under each arm " if len(plan.arms) > 1 else ""
        notices.append(
            f"One trial of {units.format_duration(checked[0].sustain_seconds)} {each}checks that the answer "
            "lasts (trial.sustain). The longest time allows for repeating those."
        )
    return notices


def _span(least: float, most: float, digits: int) -> Span:
    return Span(min=round(least, digits), max=round(most, digits))


def _memory_bytes() -> int:
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else 0
