"""What in a study can move a line's figure without being that line's own work: its rests, and what else it runs."""

import hashlib
import json
from functools import lru_cache

from flipbench.core.errors import BadInput
from flipbench.core.models import StoredModel, text_of
from flipbench.core.planning.build import THIS_PLATFORM, make_plan
from flipbench.core.planning.plan import Plan
from flipbench.core.study.model import Study


class Conditions(StoredModel):
    # The keys under `trial` that apply to every workload, by name.
    trial: dict[str, str]
    # By workload, for those that have one.
    pauses: dict[str, str]
    # A digest of all the study's work and hooks.
    whole: str

    def trial_keys(self, workload: str) -> dict[str, str]:
        """Returns the keys under `trial` for a line's workload. A named job, `workload/job`, has its workload's."""
        pause = self.pauses.get(workload) or self.pauses.get(workload.rpartition("/")[0], "0s")
        return {"trial.pause": pause} | self.trial


def conditions_of(plan: Plan) -> Conditions:
    pauses = {
        workload.name: ", ".join(dict.fromkeys(f"{cell.pause_seconds:g}s" for cell in workload.cells))
        for workload in plan.workloads
        if any(cell.pause_seconds for cell in workload.cells)
    }
    work = sorted(work_digest(plan, workload.name, arm.name) for workload in plan.workloads for arm in plan.arms)
    return Conditions(
        trial={
            "trial.soak": f"{plan.soak_seconds:g}s",
            "trial.warmup_rounds": str(plan.warmup_rounds),
            "trial.settle": "tiered" if plan.settle else "unset",
        },
        pauses=pauses,
        whole=digest([work, pauses, {name: hook.set for name, hook in plan.rig.hooks.items()}]),
    )


# Every night of a series has the same document.
@lru_cache(maxsize=8)
def conditions_of_document(document: str) -> Conditions | None:
    """Returns the conditions of a stored study, or None if this release cannot plan it."""
    try:
        return conditions_of(make_plan(Study.parse(json.loads(document)), THIS_PLATFORM))
    except (BadInput, ValueError):
        return None


def trial_edits(workload: str, before: Conditions | None, now: Conditions | None) -> list[str]:
    """Returns each key under `trial` that differs, with its two values. What is unknown counts as unchanged."""
    if before is None or now is None or before == now:
        return []
    old, new = before.trial_keys(workload), now.trial_keys(workload)
    return [f"{key}: {old[key]} → {value}" for key, value in new.items() if old.get(key, value) != value]


def differ(before: Conditions | None, now: Conditions | None) -> bool:
    return before is not None and now is not None and before != now


def work_digest(plan: Plan, workload: str, arm: str) -> str:
    """Returns a digest of what fio is asked to do. Stored lines are keyed by it, so what goes in may never change."""
    cell, chosen = plan.cell(workload, arm), plan.arms[plan.arm_numbers[arm]]
    # Naming a job does not change its work.
    jobs = [{key: value for key, value in job.items() if key != "name"} for job in cell.jobs]
    work: list[object] = [jobs, cell.files, cell.runtime_seconds, chosen.settings, chosen.clients]
    if bound := plan.workloads[plan.workload_numbers[workload]].latency_bound:
        work += [bound.metric, bound.limit]
    if cell.command:
        work.append(describe_command(plan, workload, arm))
    return digest(work)


def describe_command(plan: Plan, workload: str, arm: str) -> dict[str, str]:
    """Returns what decides a command's work, by key, or nothing for fio.

    Text that may be secret is a digest. That is for matching only: shown, it would let a short password be guessed.
    """
    command, figure = plan.cell(workload, arm).command, plan.workloads[plan.workload_numbers[workload]].figure
    if command is None:
        return {}
    described = {"command": digest(command.run), "prepare": digest(command.prepare), "flush": text_of(command.flush)}
    if figure:
        described["figure"] = digest([command.figure_pattern, figure.better, figure.unit])
    return described | {f"env.{name}": digest(value) for name, value in command.env.items()}


def is_digest(key: str) -> bool:
    """Returns whether `describe_command` gives a digest under this key."""
    return key in ("command", "prepare", "figure") or key.startswith("env.")


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:8]
