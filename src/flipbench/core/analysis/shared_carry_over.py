"""Carry-over that one workload shows, held against the others of the same two arms.

Where arms take turns block by block, only a block's first trial follows the other arm. So a workload that seldom
came first cannot see a carry-over, although nearly every one of its ratios is moved by it.
"""

from flipbench.core.analysis.question import Carried, Question
from flipbench.core.planning.plan import Plan
from flipbench.core.planning.turns import arm_groups


def share_carry_over(plan: Plan, questions: list[Question]) -> None:
    """Gives each comparison the largest carry-over that its arms show on any workload, unless its own rule it out."""
    by_arms: dict[tuple[int, ...], list[Question]] = {}
    for question in questions:
        if question.carry_overs:
            by_arms.setdefault(question.arms, []).append(question)
    for arms, alike in by_arms.items():
        if len(alike) == 1 or len(arm_groups(plan, list(arms))) == 1:
            continue
        seen: list[Carried] = [carried for question in alike if (carried := question.own_carry_over())]
        for question in alike:
            possible = [carried for carried in seen if not question.rules_out(carried)]
            question.carried_elsewhere = max(possible, key=lambda carried: abs(carried.effect), default=None)
