"""Studies on seeded synthetic trials, run through the product's own schedule and stopping rule."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass

from flipbench.core.analysis import verdicts
from flipbench.core.decision.outstanding import Outstanding
from flipbench.core.decision.schedule import BlockSchedule
from flipbench.core.decision.tally import Tally
from flipbench.core.formats.flows import Flow
from flipbench.core.formats.results import Comparison
from flipbench.core.formats.trials import BlockSummary, Reading, TrialSummary
from flipbench.core.planning.blocks import Block, label_trial
from flipbench.core.planning.build import make_plan
from flipbench.core.planning.plan import Plan
from flipbench.core.study.model import Study

IOPS = 10_000
RUNTIME_SECONDS = 15
# Copying these takes a fraction of the time of making new ones. The copies share their empty lists.
_BLOCK = BlockSummary(name="", kind="counted", arm="")
_TRIAL = TrialSummary(name="trial", workload="", arm="", started_at=0, ended_at=0)


@dataclass
class Moment:
    """One trial's place in its study. `per_round` is the trials in a full round."""

    trial: int
    per_round: int
    arm: int
    arm_before: int | None
    # Drawn once for the study, from 0 to 1.
    fate: float
    chance: random.Random


# A trial's result as a multiple of its true value.
Noise = Callable[[Moment], float]


def normal(spread: float) -> Noise:
    return lambda moment: moment.chance.gauss(1, spread)


NOISES: dict[str, tuple[str, Noise]] = {
    "normal": ("3% normal", normal(0.03)),
    "skewed": ("an exponential loss, 3% on average", lambda m: math.exp(-m.chance.expovariate(1 / 0.03))),
    "low outliers": (
        "1% normal; one trial in 20 loses 30%",
        lambda m: m.chance.gauss(1, 0.01) * (0.7 if m.chance.random() < 0.05 else 1),
    ),
    "drift": ("1% normal; each trial 1% slower", lambda m: m.chance.gauss(1, 0.01) * 0.99**m.trial),
    "warm-up": (
        "1% normal; 30% slow at first, fading over a round",
        lambda m: m.chance.gauss(1, 0.01) * (1 - 0.3 * math.exp(-m.trial / m.per_round)),
    ),
    "burst": (
        "1% normal; speed halves at a random point in the first 8 rounds",
        lambda m: m.chance.gauss(1, 0.01) * (0.5 if m.trial > m.fate * 8 * m.per_round else 1),
    ),
}


def plan_of(workloads: int, arms: int, /, flip: bool = False, **keys: object) -> Plan:
    """Returns a local plan. With `flip`, each arm has a setting of its own, so arms take turns block by block."""
    named: list[dict[str, object]] = [{"name": f"arm{number}"} for number in range(arms)]
    if flip:
        named = [arm | {"settings": {"hook.mode": arm["name"]}} for arm in named]
        keys["hooks"] = {"mode": {"get": "true", "set": "true"}}
    study = {
        "name": "simulated",
        "target": {"kind": "directory", "path": "/data"},
        "arms": named,
        "workloads": [{"name": f"workload{number}", "rw": "randread"} for number in range(workloads)],
    }
    # Noise is drawn for each trial whatever its length, so these studies have no long trials unless they ask.
    return make_plan(Study.parse(study | {"trial": {"sustain": "0s"}} | keys))


def comparisons_of(plan: Plan, tally: Tally) -> list[Comparison]:
    """Returns the verdicts as the live status and the result have them."""
    tally.close_round(plan)
    return verdicts.comparisons(plan, Outstanding(plan, tally))


def empty_summary(plan: Plan, block: Block, name: str) -> BlockSummary:
    facts = {"name": name, "kind": block.kind, "round": block.round, "arm": plan.arms[block.arm].name, "trials": []}
    return _BLOCK.model_copy(update=facts)


def made_up_trial(plan: Plan, block: Block, workload: int, began: float, seconds: float, iops: float) -> TrialSummary:
    facts = {
        "workload": plan.workloads[workload].name,
        "arm": plan.arms[block.arm].name,
        "started_at": began,
        "ended_at": began + seconds,
        "readings": {"iops": Reading(iops, max(1 / (iops * seconds), 0.001 / seconds))},
    }
    trial = _TRIAL.model_copy(update=facts)
    trial.flows = {"read": Flow(ios=round(iops * seconds), bytes=round(4096 * iops * seconds), seconds=seconds)}
    label_trial(trial, block, workload)
    return trial


def simulate(plan: Plan, seed: int, noise: Noise, effects: list[float]) -> tuple[Tally, list[BlockSummary]]:
    """`effects` has each workload's true change, for every arm but the first."""
    plan.seed, chance = seed, random.Random(seed)
    moment = Moment(0, len(plan.workloads) * len(plan.arms), 0, None, chance.random(), chance)
    schedule = BlockSchedule(tally=Tally.of(plan))
    blocks: list[BlockSummary] = []
    while block := schedule.next_block(plan):
        summary = empty_summary(plan, block, f"{len(blocks):05}")
        for workload in block.workloads:
            moment.arm = block.arm
            iops = IOPS * (1 + effects[workload] * bool(block.arm)) * noise(moment)
            began = moment.trial * RUNTIME_SECONDS
            summary.trials.append(made_up_trial(plan, block, workload, began, RUNTIME_SECONDS, iops))
            moment.trial, moment.arm_before = moment.trial + 1, block.arm
        schedule.record(plan, summary)
        blocks.append(summary)
    return schedule.tally, blocks


def studies(count: int, arms: int, noise: Noise, effects: list[float], flip: bool = False) -> list[list[Comparison]]:
    plan = plan_of(len(effects), arms, flip)
    return [comparisons_of(plan, simulate(plan, seed, noise, effects)[0]) for seed in range(count)]


def in_sequence(seed: int, workloads: int, arms: int, runs: int, noise: Noise) -> list[list[list[float]]]:
    """The usual method under the same noise: all of one arm's runs, then the next. By arm, workload and run."""
    chance = random.Random(seed)
    moment = Moment(0, workloads * arms, 0, None, chance.random(), chance)
    results: list[list[list[float]]] = [[[] for _ in range(workloads)] for _ in range(arms)]
    for arm in range(arms):
        for workload in [*range(workloads)] * runs:
            moment.arm = arm
            results[arm][workload].append(IOPS * noise(moment))
            moment.trial, moment.arm_before = moment.trial + 1, arm
    return results
