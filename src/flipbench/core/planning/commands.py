"""Workloads that are shell commands: their cells, where they can run, and what a plan says of them."""

import shlex
from typing import cast

from flipbench.core import units
from flipbench.core.errors import BadInput
from flipbench.core.formats.metrics import Metric
from flipbench.core.models import text_of
from flipbench.core.planning.arms import ResolvedArm
from flipbench.core.planning.plan import Cell, Plan, Workload
from flipbench.core.study.commands import COMMAND_METRICS
from flipbench.core.study.model import Study
from flipbench.core.study.workloads import ResolvedWorkload

# What a trial is taken to last, at least and at most, until one has run.
ASSUMED_SECONDS = (0.1, 60.0)


def plan_command(workload: ResolvedWorkload, arms: list[ResolvedArm]) -> Workload:
    assert workload.command
    metric = cast(Metric, workload.options.get("metric", "figure" if workload.figure else "seconds"))
    for key, named in (("metric", metric), *((f"expect.{bound.metric}", bound.metric) for bound in workload.bounds)):
        if named not in COMMAND_METRICS:
            raise BadInput(f"{workload.place}.{key}", f"A command has no {named}. Use seconds, or figure.")
        if named == "figure" and not workload.figure:
            raise BadInput(f"{workload.place}.{key}", "This workload has no `figure`. Add one, or use seconds.")
    cells = [
        Cell(
            jobs=[],
            command=workload.command.model_copy(update={"env": arm.env}),
            files="fresh",
            runtime_seconds=None,
            ramp_seconds=0,
            pause_seconds=units.parse_seconds(workload.options["pause"]),
        )
        for arm in arms
    ]
    return Workload(
        name=workload.name,
        metric=metric,
        figure=workload.figure,
        fio={},
        varied=workload.varied,
        preset=None,
        bounds=workload.bounds,
        cells=cells,
        pause_stated="pause" in workload.stated_timing,
    )


def check_commands(study: Study, arms: list[ResolvedArm], platform: str) -> None:
    """Refuses commands where they cannot run, and an arm's keys that no workload would use."""
    commands = [number for number, entry in enumerate(study.workloads) if entry.command]
    for arm in arms:
        if arm.env and not commands:
            raise BadInput(f"{arm.place}.env", "Only a workload with a `command` gets these. Add one, or remove them.")
        if arm.fio and len(commands) == len(study.workloads):
            raise BadInput(f"{arm.place}.fio", "No workload runs fio. To vary a command, use `env`.")
    if not commands:
        return
    place = f"workloads[{commands[0]}].command"
    if any(arm.clients for arm in arms):
        raise BadInput(place, "Commands run only in local studies. Use a target on this machine, or fio.")
    if platform != "linux":
        raise BadInput(place, "Commands need Linux, to empty the cache and to end their processes. Use fio here.")
    if study.trial.soak:
        raise BadInput("trial.soak", "A command cannot be run for a given time. Use trial.warmup_rounds.")


def command_notices(study: Study, plan: Plan) -> list[str]:
    """Returns what a study of commands should know beforehand."""
    commands = [workload for workload in plan.workloads if workload.is_command]
    if not commands:
        return []
    notices = []
    idle = [f"trial.{key}" for key in ("runtime", "ramp", "sustain") if key in study.trial.model_fields_set]
    idle += ["fio"] if study.fio else []
    if idle and len(commands) == len(plan.workloads):
        notices.append(f"A command runs until it ends, so this changes nothing: {', '.join(idle)}.")
    return notices


def hook_lines(plan: Plan) -> list[str]:
    """Returns a plan's hooks, with their folders and values."""
    lines = []
    for name, hook in plan.rig.hooks.items():
        lines += [f"hook.{name}, in {hook.cwd}", f"  get: {hook.get}", f"  set: {hook.set}"]
        values = (arm.settings[f"hook.{name}"] for arm in plan.arms if f"hook.{name}" in arm.settings)
        lines += dict.fromkeys(f"  FLIPBENCH_VALUE={shlex.quote(text_of(value))}" for value in values)
    return lines


def workload_lines(plan: Plan) -> list[str]:
    """Returns the commands of a plan's workloads, with their variables."""
    lines: list[str] = []
    for workload in plan.workloads:
        own: dict[str, None] = {}
        for command in filter(None, (cell.command for cell in workload.cells)):
            own[f"workload {workload.name}"] = None
            own |= dict.fromkeys([f"  prepare: {command.prepare}"] if command.prepare else [])
            own[f"  command: {command.run}"] = None
            variables = {"FLIPBENCH_STUDY_DIR": command.study_dir} | command.env
            own |= dict.fromkeys(f"  {name}={shlex.quote(value)}" for name, value in variables.items())
        lines += own
    return lines
