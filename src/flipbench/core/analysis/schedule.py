"""Which block comes next.

Arms take turns in mirrored pairs of rounds: one round shuffles them and the next reverses that order,
so that steady drift falls on all alike. Within a round, all arms share one shuffled order of workloads.
"""

import random
from typing import Literal, NamedTuple

from flipbench.core.analysis.tally import Tally
from flipbench.core.formats.trials import BlockKind, BlockSummary
from flipbench.core.models import StoredModel
from flipbench.core.planning import blocks
from flipbench.core.planning.blocks import Block
from flipbench.core.planning.extent import overhead_seconds
from flipbench.core.planning.plan import Plan


class Remaining(NamedTuple):
    trials: int
    seconds: float


class BlockSchedule(StoredModel):
    tally: Tally
    phase: int = 0
    stage: Literal["start", "warmup", "counted", "diagnose", "finished"] = "start"
    round: int = 0
    # What is left of this round. Its first block is the one to run.
    queue: list[Block] = []
    trials_done: int = 0

    def next_block(self, plan: Plan) -> Block | None:
        """The same block until `record` is called; None when the study is over."""
        while not self.queue and self.stage != "finished":
            self._advance(plan)
        return self.queue[0] if self.queue else None

    def record(self, plan: Plan, summary: BlockSummary) -> None:
        self.queue.pop(0)
        self.trials_done += len(summary.trials)
        self.tally.add(plan, summary)

    def remaining(self, plan: Plan, most: bool) -> Remaining:
        """Up to the next look or the last, for the questions that are open. Diagnosis is counted once due."""
        trials, seconds = 0, 0.0
        ahead = [(block, 1) for block in self.queue]
        for phase in range(self.phase, plan.phases if self.stage != "finished" else 0):
            stage, begun = (self.stage, self.round) if phase == self.phase else ("start", 0)
            if stage == "counted":
                rounds = (plan.looks[-1] if most else min(n for n in plan.looks if n >= begun)) - begun
            else:
                rounds = (stage != "diagnose") * (plan.warmup_rounds - begun + plan.looks[-1 if most else 0])
            for arm, workloads in self.tally.wanted(plan, phase).items():
                ahead.append((Block(kind="counted", phase=phase, arm=arm, workloads=[*workloads]), rounds))
        for block, times in ahead:
            trials += times * len(block.workloads)
            seconds += times * (blocks.block_seconds(plan, block, most) + overhead_seconds(plan, block.arm, most))
        return Remaining(trials, seconds)

    def _advance(self, plan: Plan) -> None:
        if self.stage == "start":
            self.queue = blocks.preparing_blocks(plan, self.phase) + blocks.soaking_blocks(plan, self.phase)
            self.stage, self.round = "warmup", 0
        elif self.stage == "warmup":
            if self.round < plan.warmup_rounds:
                self._start_round(plan, "warmup", self.tally.wanted(plan, self.phase))
            else:
                self.stage, self.round = "counted", 0
        elif self.stage == "counted":
            self.tally.close_round(plan)
            wanted = self.tally.wanted(plan, self.phase)
            if wanted and self.round < plan.looks[-1]:
                self._start_round(plan, "counted", wanted)
            else:
                self.stage, self.round = "diagnose", 0
        elif self.round < blocks.diagnosis_rounds(plan):
            self._start_round(plan, "diagnose", self._to_diagnose(plan))
        elif self.phase + 1 < plan.phases:
            self.phase, self.stage = self.phase + 1, "start"
        else:
            self.stage = "finished"

    def _start_round(self, plan: Plan, kind: BlockKind, wanted: dict[int, set[int]]) -> None:
        self.round += 1
        arms = _shuffled(len(plan.arms), f"{plan.seed} arms {self.phase} {kind} {(self.round + 1) // 2}")
        order = _shuffled(len(plan.workloads), f"{plan.seed} workloads {self.phase} {kind} {self.round}")
        for arm in arms if self.round % 2 else reversed(arms):
            block = Block(
                kind=kind,
                phase=self.phase,
                round=self.round,
                arm=arm,
                workloads=[workload for workload in order if workload in wanted.get(arm, ())],
                runtime_seconds=blocks.DIAGNOSIS_RUNTIME_SECONDS if kind == "diagnose" else None,
            )
            self.queue += blocks.split(plan, block)

    def _to_diagnose(self, plan: Plan) -> dict[int, set[int]]:
        """Unless asked for more, an arm that was the same as its baseline is explained by the baseline."""
        skipped = self.tally.broken() | (set() if plan.diagnose_rounds else self.tally.same(plan))
        workloads = range(len(plan.workloads))
        return {
            number: {w for w in workloads if (w, number) not in skipped and blocks.can_diagnose(plan, w, number)}
            for number, arm in enumerate(plan.arms)
            if arm.phase == self.phase
        }


def _shuffled(count: int, seed: str) -> list[int]:
    return random.Random(seed).sample(range(count), count)
