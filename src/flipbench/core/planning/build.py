"""Turns a study into its plan, and refuses one that exceeds a limit."""

import sys
from bisect import bisect_left
from collections.abc import Callable
from typing import TypeVar

from flipbench.core import units
from flipbench.core.errors import BadInput
from flipbench.core.planning.arms import ResolvedArm, resolve_arms
from flipbench.core.planning.blocks import TimeCase
from flipbench.core.planning.capacity import capacity_notices
from flipbench.core.planning.cells import plan_workload
from flipbench.core.planning.commands import check_commands, command_notices, plan_command
from flipbench.core.planning.common_files import writer_count
from flipbench.core.planning.cpu import cpu_notices
from flipbench.core.planning.extent import extent
from flipbench.core.planning.files import plan_files
from flipbench.core.planning.long_trials import sustain_seconds
from flipbench.core.planning.looks import FIRST_LOOK, USUAL_ROUNDS
from flipbench.core.planning.metadata import metadata_notices
from flipbench.core.planning.notices import option_notices, trial_notices, untimed_call_notices
from flipbench.core.planning.plan import Arm, Plan, StudyResources, Workload
from flipbench.core.planning.rates import pacing_notices
from flipbench.core.planning.short_trials import first_length_reason, may_shorten, plan_short_trials
from flipbench.core.planning.size_limits import limit_passed_by, refuse_too_many_entries, refuse_too_many_jobs
from flipbench.core.planning.time_budget import fit_rounds_to_time, plan_verdict_time, refuse_if_no_round_fits
from flipbench.core.planning.windows import multichannel_notices
from flipbench.core.planning.write_once import write_once_notices
from flipbench.core.plugins.setting_registry import setting_named
from flipbench.core.study.clients import MAX_CLIENTS, Clients
from flipbench.core.study.model import Study
from flipbench.core.study.workloads import ResolvedWorkload, resolve_workloads

THIS_PLATFORM = "windows" if sys.platform == "win32" else sys.platform
T = TypeVar("T")


def make_plan(study: Study, platform: str = "linux") -> Plan:
    """Turns a study into its plan. For a local study, `platform` is this machine's: `linux`, `windows` or another."""
    resolved = resolve_arms(study)
    _refuse_mixed(study, resolved)
    asked = resolve_workloads(study, [arm.fio for arm in resolved])
    refuse_too_many_entries(len(resolved), asked)
    check_commands(study, resolved, platform)
    workloads = [
        plan_command(each, resolved) if each.command else plan_workload(each, resolved, platform) for each in asked
    ]
    layers = [arm.fio for arm in resolved] + [keys for each in asked for keys in (each.options, *each.jobs)]
    shared_out = any(_shares_out(each, planned, resolved) for each, planned in zip(asked, workloads, strict=True))
    rig, arms = _place_arms(study, resolved, shared_out)
    refuse_too_many_jobs(arms, workloads, rig.remote)
    file_sets = []
    for number in range(max(arm.file_set for arm in arms) + 1):
        users = [i for i, arm in enumerate(arms) if arm.file_set == number]
        cells = (workload.cells[i] for workload in workloads for i in users)
        first, clients = arms[users[0]], max(arms[i].clients for i in users)
        writers = writer_count(rig.targets[first.target], [arms[i] for i in users])
        file_sets.append(plan_files(number, first.target, first.fleet, clients, writers, cells))
    notices = (rig.setting(name).notice(rig.targets[arm.target]) for arm in arms for name in arm.settings)
    plan = Plan(
        name=study.name,
        series=study.series or study.name,
        labels=study.labels,
        seed=study.seed,
        rig=rig,
        arms=arms,
        workloads=workloads,
        file_sets=file_sets,
        margin=study.stop.margin,
        precision=study.stop.precision,
        max_rounds=study.stop.rounds or study.stop.max_rounds,
        fixed_rounds=study.stop.rounds is not None,
        time_seconds=study.stop.time,
        warmup_rounds=study.trial.warmup_rounds,
        soak_seconds=study.trial.soak,
        settle=study.trial.settle is not None,
        diagnose_rounds=study.diagnose.rounds,
        max_seconds=study.stop.max_time,
        max_cost_usd=study.stop.max_cost_usd,
        notices=[notice for notice in dict.fromkeys(notices) if notice],
    )
    for workload in workloads:
        noise_stays = len({arm.storage for arm in arms}) > 1 or len(arms) == 1 or bool(workload.bounds)
        workload.spaced = noise_stays and not workload.pause_stated
        workload.sustain_seconds = sustain_seconds(plan, workload, study.trial.sustain)
    plan.notices.extend(option_notices([cell for workload in workloads for cell in workload.cells]))
    plan.notices.extend(pacing_notices(plan, stated=any("rate_process" in keys for keys in layers)))
    plan.notices.extend(untimed_call_notices(workloads))
    plan.notices.extend([*metadata_notices(workloads), *cpu_notices(workloads)])
    plan.notices.extend([*capacity_notices(plan), *write_once_notices(plan)])
    plan.notices.extend([*trial_notices(study), *command_notices(study, plan)])
    plan.notices.extend(multichannel_notices(resolved))
    _refuse_too_small(plan)
    _keep_within_limits(study, plan)
    plan_verdict_time(plan)
    refuse_if_no_round_fits(plan, "stop.time")
    return plan


def _shares_out(asked: ResolvedWorkload, planned: Workload, arms: list[ResolvedArm]) -> bool:
    """Returns whether a workload divides a working set among its clients."""
    stated = any("working_set" in keys for keys in (asked.options, *asked.jobs, *(arm.fio for arm in arms)))
    return stated and any(cell.files != "common" for cell in planned.cells)


def _refuse_mixed(study: Study, arms: list[ResolvedArm]) -> None:
    local = [arm for arm in arms if arm.clients is None]
    if local and len(local) < len(arms):
        message = "This arm would run on this machine, and others on AWS. Add `clients` to the study."
        raise BadInput(local[0].place, message)
    if study.hooks and not local:
        raise BadInput("hooks", "Hooks run only in local studies. Remove them.")
    if study.trial.settle and not any(arm.target.can_settle for arm in arms):
        raise BadInput("trial.settle", "No target of this study has tiers to settle. Remove it.")


def _number(known: list[T], item: T) -> int:
    if item not in known:
        known.append(item)
    return known.index(item)


def _place_arms(study: Study, resolved: list[ResolvedArm], shared_out: bool) -> tuple[StudyResources, list[Arm]]:
    """Arms share a target, a fleet, a phase or files wherever they are alike in what decides it.

    Where a working set is `shared_out`, the number of clients decides the size of each one's files.
    """
    rig = StudyResources(target_keys=[], fleets=[], sites=[], setting_names=[], hooks=study.hooks)
    kinds: list[Clients | None] = []
    targets: list[object] = []
    phases: list[object] = []
    file_sets: list[object] = []
    storages: list[object] = []
    arms = []
    for arm in resolved:
        settings = {name: setting_named(name, study.hooks) for name in arm.settings}
        keys = arm.target.model_dump(mode="json", by_alias=True)
        # A setting that reaches data already stored would reach the other arms' files too.
        apart = {n: v for n, v in arm.settings.items() if settings[n].reaches_old_data and arm.target.disposable}
        target = _number(targets, (arm.target.identity, apart))
        rig.target_keys[target : target + 1] = [keys]
        fleet = _number(kinds, arm.clients and arm.clients.model_copy(update={"count": None}))
        _number(rig.sites, (target, fleet))
        for name, setting in settings.items():
            for touched in (name, *setting.resets):
                _number(rig.setting_names, touched)
        effects = {name: settings[name].effect_on_storage(value) for name, value in arm.settings.items()}
        stored = {name: effect for name, effect in effects.items() if effect is not None}
        slow = {name: value for name, value in arm.settings.items() if settings[name].slow_seconds}
        clients = arm.clients.size if arm.clients else 1
        device = None if arm.clients else arm.target.local_device()
        arms.append(
            Arm(
                name=arm.name,
                baseline=arm.baseline,
                target=target,
                fleet=fleet,
                clients=clients,
                settings=arm.settings,
                fio=arm.fio,
                env=arm.env,
                varied=arm.varied,
                phase=_number(phases, slow),
                file_set=_number(file_sets, (target, fleet, stored, shared_out and clients)),
                storage=_number(storages, (target, fleet) if device is None else device),
            )
        )
    sizes = [max(arm.clients for arm in arms if arm.fleet == number) for number in range(len(kinds))]
    if sum(sizes) > MAX_CLIENTS:
        raise BadInput("clients", f"The arms need {sum(sizes)} clients in all. Keep to {MAX_CLIENTS}.")
    rig.fleets = [kind and kind.model_copy(update={"count": n}) for kind, n in zip(kinds, sizes, strict=True)]
    return rig, arms


def _refuse_too_small(plan: Plan) -> None:
    for target, fleet in plan.rig.sites:
        room, needed = plan.rig.targets[target].usable_bytes, plan.space_bytes(target, fleet)
        if room is not None and needed > room:
            sizes = f"need {units.format_bytes(needed)}, and it has room for {units.format_bytes(room)}"
            raise BadInput("target.size", f"Too little space: each client's files {sizes}. Raise it.")


def _keep_within_limits(study: Study, plan: Plan) -> None:
    """Lowers the rounds that the study left to flipbench until it fits the limits on size, or else refuses it."""
    stated = [key for key in ("rounds", "max_rounds") if key in study.stop.model_fields_set]
    if not stated:
        fit_rounds_to_time(plan)

    def with_rounds(rounds: int) -> str | None:
        plan.max_rounds = rounds
        return limit_passed(plan)

    budget = plan.max_rounds
    if reason := limit_passed(plan):
        passed = reason if stated else _first_that_fits([*range(budget - 2, FIRST_LOOK - 1, -2)], with_rounds)
        if passed:
            place = f"stop.{stated[0]}" if stated else "workloads"
            raise BadInput(place, f"This study may need {passed}. Use fewer workloads, arms, clients or rounds.")
        if plan.max_rounds < USUAL_ROUNDS:
            plan.notices.append(f"stop.max_rounds is {plan.max_rounds}: {budget} may need {reason}.")
    plan_short_trials(plan, plan.max_rounds if stated else None)
    _limit_short_rounds(plan)
    for workload in plan.workloads:
        if may_shorten(plan, workload):
            workload.length_reason = first_length_reason(plan, workload)


def _limit_short_rounds(plan: Plan) -> None:
    """Cuts the rounds of short trials to fit the limits. Where too few would be left, trials keep full length."""
    trials = [(trial, trial.max_rounds) for workload in plan.workloads for trial in workload.short_trials]
    if not trials or not limit_passed(plan):
        return

    def with_rounds(rounds: int) -> str | None:
        for trial, wanted in trials:
            trial.max_rounds = min(wanted, rounds)
        return limit_passed(plan)

    most = max(wanted for _, wanted in trials)
    if passed := _first_that_fits([*range(most, plan.max_rounds - 1, -2)], with_rounds):
        for workload in plan.workloads:
            workload.short_trials = []
        plan.notices.append(f"Trials keep their full length: short ones may need {passed}.")


def _first_that_fits(choices: list[int], with_rounds: Callable[[int], str | None]) -> str | None:
    """Leaves the plan with the first of some falling numbers of rounds that fits, or returns the limit that all pass.

    It bisects, since each try walks every cell of the plan.
    """
    if passed := with_rounds(choices[-1]):
        return passed
    first = bisect_left(choices, True, hi=len(choices) - 1, key=lambda rounds: not with_rounds(rounds))
    return with_rounds(choices[first])


def limit_passed(plan: Plan) -> str | None:
    """Returns the limit on a study's size that the plan may pass, as words, if there is one."""
    most = extent(plan, TimeCase.WORST, checks=False)
    return limit_passed_by(most.fio_runs, most.blocks, plan.rig.remote)
