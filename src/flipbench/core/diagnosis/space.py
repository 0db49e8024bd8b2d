"""Whether the study's files fit on its targets, and leave room for the other users."""

from collections import defaultdict

from flipbench.core.diagnosis import fresh_space
from flipbench.core.errors import BadInput
from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.inventory import Inventory, TargetFacts
from flipbench.core.planning.extent import deadline_seconds
from flipbench.core.planning.plan import Plan
from flipbench.core.plugins.space import Space, StudyFiles
from flipbench.core.units import format_bytes

# AWS advises staying under the first. From the second, FSx for ONTAP stops caching, and at 98% it takes no writes.
_ADVISED_SHARE, _HIGHEST_SHARE = 0.8, 0.9


def check_space(plan: Plan, inventory: Inventory) -> list[Finding]:
    """Returns warnings about storage that the study would fill. Raises BadInput if it would fill it too far."""
    uses: dict[tuple[str, int | None], list[Space]] = defaultdict(list)
    warnings: list[Finding] = []
    seconds = deadline_seconds(plan)
    for number, target in enumerate(plan.rig.targets):
        facts = inventory.targets[number] if inventory.targets else TargetFacts()
        for space in target.spaces(facts, _files_on(plan, inventory, number, seconds)):
            uses[space.name, None if space.shared else number].append(space)
        warnings += [warning for warning in target.space_warnings(facts) if warning not in warnings]
    spaces = [_together(use) for use in uses.values()]
    for space in (_with_overlaps(each, spaces) for each in spaces):
        if not space.shared:
            _refuse_overflow(space)
        elif warning := _check_share(space):
            warnings.append(warning)
    return warnings


def _files_on(plan: Plan, inventory: Inventory, target: int, seconds: float) -> StudyFiles:
    sets = {number: files for number, files in enumerate(plan.file_sets) if files.target == target}
    fleets = [fleet for number, fleet in plan.rig.sites if number == target]
    # Fresh files are removed before the next trial.
    fresh_bytes = max(
        (fresh_space.fresh_bytes(plan, inventory, n) * files.clients for n, files in sets.items()), default=0
    )
    pools = [(pool.name, pool.total_bytes(files.clients)) for files in sets.values() for pool in files.pools]
    return StudyFiles(
        total_bytes=fresh_bytes + sum(size for _, size in pools),
        overwritten_bytes=fresh_bytes + sum(size for name, size in pools if "-read" not in name),
        clients=sum(spec.size for spec in plan.rig.client_specs(target)) or 1,
        client_bytes=max(fresh_space.client_bytes(plan, inventory, target, fleet) for fleet in fleets),
        seconds=seconds,
        settings=[arm.settings for arm in plan.arms if arm.target == target],
    )


def _together(uses: list[Space]) -> Space:
    """Returns one space with what all its targets need. The figures of the one that found it fullest count."""
    return max(uses, key=lambda use: use.used_bytes or 0)._replace(
        file_bytes=sum(use.file_bytes for use in uses),
        snapshot_bytes=sum(use.snapshot_bytes for use in uses),
        written_bytes=sum({use.volume: use.written_bytes for use in uses}.values()),
        accepted=all(use.accepted for use in uses),
    )


def _with_overlaps(space: Space, spaces: list[Space]) -> Space:
    """Returns an SSD tier with the part that lands on it of what the study writes to others of the same server.

    A volume's files are spread evenly over its aggregates. Where those are not known, they may be the same ones.
    """
    for other in spaces:
        if space.server and other.server == space.server and other.name != space.name:
            part = 1.0
            if space.aggregates and other.aggregates:
                part = len(space.aggregates & other.aggregates) / len(other.aggregates)
            space = space._replace(
                file_bytes=space.file_bytes + round(part * other.file_bytes),
                snapshot_bytes=space.snapshot_bytes + round(part * other.snapshot_bytes),
                written_bytes=space.written_bytes + round(part * (_total(other) - _still_to_write(other))),
            )
    return space


def _total(space: Space) -> int:
    return space.file_bytes + space.snapshot_bytes


def _still_to_write(space: Space) -> int:
    return max(_total(space) - space.written_bytes, 0)


def _refuse_overflow(space: Space) -> None:
    free_bytes = max(space.size_bytes - (space.used_bytes or 0), 0)
    if _still_to_write(space) > free_bytes:
        room = f"has {format_bytes(free_bytes)} free" if space.used_bytes else f"holds {format_bytes(free_bytes)}"
        raise BadInput("workloads", f"Too little space: {_need(space)}, and {space.name} {room}. {_remedy(space)}")


def _check_share(space: Space) -> Finding | None:
    share = ((space.used_bytes or 0) + _still_to_write(space)) / space.size_bytes
    if share <= _ADVISED_SHARE:
        return None
    level = f"{share:.0%}" if space.used_bytes is not None else f"at least {share:.0%}"
    outcome = f"{_need(space)}, which would leave {space.name} {level} full."
    if share > _HIGHEST_SHARE and not space.provisional:
        limit = f"No study may take it past {_HIGHEST_SHARE:.0%}, since its other users' writes would soon fail."
        raise BadInput("workloads", f"Too little space: {outcome} {limit} {_remedy(space)}")
    risk = f"Past {_ADVISED_SHARE:.0%} it may slow down, for its other users too."
    if not space.accepted and not space.provisional:
        way_on = f"To go up to {_HIGHEST_SHARE:.0%}, set target.accept_full_ssd: true."
        raise BadInput("workloads", f"Too little space: {outcome} {risk} {_remedy(space)} {way_on}")
    return new_finding("storage-filling", f"Space is short: {outcome} {risk}", _remedy(space))


def _need(space: Space) -> str:
    need = f"the study's files need {format_bytes(_total(space))}"
    if space.snapshot_bytes:
        need += f" with what snapshots could keep of their overwrites ({format_bytes(space.snapshot_bytes)})"
    return need


def _remedy(space: Space) -> str:
    if not space.snapshot_bytes:
        return space.remedy
    return f"{space.remedy} To count fewer snapshots, {space.fewer_snapshots}, or set a shorter stop.max_time."
