"""Before any file is written: whether the study's files fit on its targets."""

from collections import Counter

from flipbench.core.errors import BadInput
from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.inventory import Inventory, TargetFacts
from flipbench.core.planning.plan import Plan
from flipbench.core.plugins.space import Space
from flipbench.core.units import format_bytes

_SpaceKey = tuple[str, int | None]


def check_space(plan: Plan, inventory: Inventory) -> list[Finding]:
    """Returns warnings about storage that the study would fill. Raises BadInput if its files cannot fit."""
    spaces: dict[_SpaceKey, Space] = {}
    written: Counter[_SpaceKey] = Counter()
    staying: Counter[_SpaceKey] = Counter()
    warnings: list[Finding] = []
    for number, target in enumerate(plan.rig.targets):
        facts = inventory.targets[number] if inventory.targets else TargetFacts()
        size_bytes = _peak_bytes(plan, number)
        for space in target.spaces(facts, [arm.settings for arm in plan.arms if arm.target == number]):
            key = (space.name, None if space.shared else number)
            spaces[key] = space
            written[key] += size_bytes
            if not space.drains:
                staying[key] += size_bytes
        warnings += [warning for warning in target.space_warnings(facts) if warning not in warnings]
    for key, space in spaces.items():
        _refuse_overflow(space, staying[key])
        if warning := _filling(space, written[key], staying[key]):
            warnings.append(warning)
    return warnings


def _peak_bytes(plan: Plan, target: int) -> int:
    """Returns the most that all clients' files take on a target. Fresh files are removed before the next trial."""
    sets = [files for files in plan.file_sets if files.target == target]
    prepared_bytes = sum(files.prepared_bytes * files.clients for files in sets)
    return prepared_bytes + max((files.fresh_bytes * files.clients for files in sets), default=0)


def _refuse_overflow(space: Space, size_bytes: int) -> None:
    free_bytes = max(space.size_bytes - (space.used_bytes or 0), 0)
    if size_bytes > free_bytes:
        room = f"has {format_bytes(free_bytes)} free" if space.used_bytes else f"holds {format_bytes(free_bytes)}"
        message = f"Too little space: the study's files need {format_bytes(size_bytes)}, and {space.name} {room}."
        raise BadInput("workloads", f"{message} {space.remedy}")


def _filling(space: Space, written_bytes: int, staying_bytes: int) -> Finding | None:
    share = ((space.used_bytes or 0) + written_bytes) / space.size_bytes
    if share <= space.advised_share:
        return None
    level = f"{min(share, 1):.0%}" if space.used_bytes is not None else f"at least {min(share, 1):.0%}"
    condition = " if tiering falls behind" if written_bytes > staying_bytes else ""
    message = (
        f"The study's files, {format_bytes(written_bytes)}, would leave {space.name} {level} full{condition}. "
        f"Past {space.advised_share:.0%} it may slow down, for its other users too."
    )
    return new_finding("storage-filling", message, space.remedy)
