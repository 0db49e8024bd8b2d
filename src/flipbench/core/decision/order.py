"""The order of the trials in a round.

Rounds come in mirrored pairs: the first shuffles the arms and the second reverses that order, so that steady drift
falls on all alike. Arms that need no flip take turns at each workload; the others run all workloads in one go.
"""

import random

from flipbench.core.formats.trials import BlockKind
from flipbench.core.planning.plan import Plan
from flipbench.core.planning.turns import arm_groups

# Mostly an arm goes on from one workload to the next (ab ba ab), so that each arm follows itself as often as it can.
# In this pair, and in every fourth after it, each follows the other (ab ab ab), so that carry-over shows.
_CONTRAST_PAIR = 2
_PAIRS_PER_CONTRAST = 4


def trial_order(
    plan: Plan, phase: int, kind: BlockKind, round_number: int, wanted: dict[int, set[int]]
) -> list[tuple[int, int]]:
    """Returns each (arm, workload) of a round, in order. `wanted` has the workloads of each arm."""
    pair, mirrored = (round_number + 1) // 2, round_number % 2 == 0
    arms = [arm for arm in _arm_order(plan, phase, kind, pair) if arm in wanted]
    # A diagnosis compares nothing with its neighbour, and has a command to itself.
    groups = [[arm] for arm in arms] if kind == "diagnose" else arm_groups(plan, arms)
    # Shuffling or mirroring the workloads would bring one that ends a round close to its trials in the next.
    keeps_places = any(each.spaced and (each.short_trials or each.is_command) for each in plan.workloads)
    shuffle = 0 if keeps_places else round_number if len(groups) == len(arms) else pair
    workloads = _shuffled(len(plan.workloads), f"{plan.seed} workloads {phase} {kind} {shuffle}")
    if len(groups) == len(arms):
        if mirrored:
            arms.reverse()
        return [(arm, workload) for arm in arms for workload in workloads if workload in wanted[arm]]
    order = []
    for group in groups:
        for workload in workloads:
            turns = [(arm, workload) for arm in group if workload in wanted[arm]]
            order += turns
            if turns and pair % _PAIRS_PER_CONTRAST != _CONTRAST_PAIR:
                group.reverse()
    if mirrored:
        order.reverse()
    if mirrored and keeps_places:
        # The sort is stable, so the arms at each workload stay reversed.
        group_places = {arm: -number for number, group in enumerate(groups) for arm in group}
        workload_places = {workload: place for place, workload in enumerate(workloads)}
        order.sort(key=lambda trial: (group_places[trial[0]], workload_places[trial[1]]))
    return order


def _arm_order(plan: Plan, phase: int, kind: BlockKind, pair: int) -> list[int]:
    if pair == _CONTRAST_PAIR:
        return _arm_order(plan, phase, kind, pair - 1)[::-1]
    return _shuffled(len(plan.arms), f"{plan.seed} arms {phase} {kind} {pair}")


def _shuffled(count: int, seed: str) -> list[int]:
    if count == 1:
        return [0]
    return random.Random(seed).sample(range(count), count)
