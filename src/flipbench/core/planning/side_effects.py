"""What a plan does on this machine besides running fio in a folder, for the user to agree to."""

from flipbench.core.models import text_of
from flipbench.core.planning.commands import shell_lines
from flipbench.core.planning.plan import Plan


def side_effects(plan: Plan) -> list[str]:
    """Lists its shell commands, and each server that it mounts or logs in to, with that one's keys and settings."""
    lines = shell_lines(plan)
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
