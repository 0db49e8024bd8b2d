"""What a plan does on this machine besides running fio in a folder, for the user to agree to."""

from flipbench.core.models import Value, text_of
from flipbench.core.planning.commands import hook_lines, workload_lines
from flipbench.core.planning.plan import Plan


def side_effects(plan: Plan) -> list[str]:
    """Lists its shell commands, and each server that it mounts or logs in to, with that one's keys and settings."""
    return [*hook_lines(plan), *workload_lines(plan), *_server_lines(plan)]


def clean_up_effects(plan: Plan, study: str, originals: list[dict[str, Value]]) -> list[str]:
    """Lists what cleaning up after it uses and changes. `originals` has each target's settings before the study."""
    lines = [*hook_lines(plan), *_server_lines(plan)]
    for target, values in zip(plan.rig.targets, originals, strict=True):
        lines += [f"put {name} on {target.describe()} back to {text_of(value)}" for name, value in values.items()]
        lines.append(f"delete flipbench-{study} in {target.describe()}")
    return lines


def _server_lines(plan: Plan) -> list[str]:
    lines: list[str] = []
    if plan.rig.remote:
        return lines
    for number, target in enumerate(plan.rig.targets):
        keys = target.model_dump(mode="json", by_alias=True, exclude_defaults=True)
        # A plain folder has no other keys.
        if keys.keys() == {"kind", "path"}:
            continue
        lines.append(f"{'mount' if target.server_to_mount else 'log in to'} {target.describe()}")
        lines += [f"  {key}: {value}" for key, value in keys.items()]
        settings = (pair for arm in plan.arms if arm.target == number for pair in arm.settings.items())
        lines += dict.fromkeys(f"  set {name}: {text_of(value)}" for name, value in settings)
    return lines
