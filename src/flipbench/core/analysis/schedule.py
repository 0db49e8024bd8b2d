"""Which block comes next: files, soak and warm-up, then rounds until the questions are answered, then diagnosis."""

from itertools import groupby
from typing import Literal

from flipbench.core.analysis.order import trial_order
from flipbench.core.analysis.tally import Tally
from flipbench.core.formats.trials import BlockKind, BlockSummary
from flipbench.core.models import StoredModel
from flipbench.core.planning import blocks, turns
from flipbench.core.planning.blocks import Block
from flipbench.core.planning.plan import Plan


class BlockSchedule(StoredModel):
    tally: Tally
    phase: int = 0
    stage: Literal["start", "warmup", "counted", "diagnose", "finished"] = "start"
    round: int = 0
    # What is left of the rounds that have begun. Its first block is the one to run.
    queue: list[Block] = []
    trials_done: int = 0
    pilot_rounds: int = 0
    search_rounds: int = 0

    def next_block(self, plan: Plan) -> Block | None:
        """Returns the same block until `record` is called, and None when the study is over."""
        while not self.queue and self.stage != "finished":
            self._advance(plan)
        return self.queue[0] if self.queue else None

    def command(self, plan: Plan) -> list[Block]:
        """Returns the next block, and those after it that go to the clients with it."""
        return turns.first_command(plan, self.queue)

    def record(self, plan: Plan, summary: BlockSummary) -> None:
        """Takes in the results of the next block, or of its whole command."""
        trials = len(self.queue.pop(0).workloads)
        while trials < len(summary.trials):
            trials += len(self.queue.pop(0).workloads)
        self.trials_done += len(summary.trials)
        for turn in summary.turns():
            self.tally.add(plan, turn)

    def _advance(self, plan: Plan) -> None:
        if self.stage == "start" and plan.resumptions and not self.tally.wanted(plan, self.phase):
            self._next_phase(plan)
        elif self.stage == "start":
            self.queue = blocks.preparing_blocks(plan, self.phase) + blocks.soaking_blocks(plan, self.phase)
            self.stage, self.round = "warmup", 0
        elif self.stage == "warmup":
            if self.round < plan.warmup_rounds:
                self._queue_rounds(plan, "warmup", self.tally.wanted(plan, self.phase), plan.warmup_rounds)
            else:
                self.stage, self.round = "counted", plan.rounds_done_before(self.phase)
        elif self.stage == "counted":
            self._advance_counted(plan)
        elif self.round < blocks.diagnosis_rounds(plan):
            self.round += 1
            self.queue = self._blocks(plan, "diagnose", self.round, self._to_diagnose(plan))
        else:
            self._next_phase(plan)

    def _next_phase(self, plan: Plan) -> None:
        if self.phase + 1 < plan.phases:
            self.phase, self.stage = self.phase + 1, "start"
        else:
            self.stage = "finished"

    def _advance_counted(self, plan: Plan) -> None:
        self.tally.close_round(plan)
        if pilots := self.tally.pilots_wanted():
            self.pilot_rounds += 1
            self.queue = self._blocks(plan, "pilot", self.pilot_rounds, pilots)
        elif searches := self.tally.capacities.to_search(self.tally.wanted(plan, self.phase, self.round)):
            self.search_rounds += 1
            self.queue = self._blocks(plan, "search", self.search_rounds, searches)
        elif look := self.tally.next_look(plan, self.phase, self.round):
            self._queue_rounds(plan, "counted", self.tally.wanted(plan, self.phase, self.round), look)
        else:
            self.stage, self.round = "diagnose", 0

    def _queue_rounds(self, plan: Plan, kind: BlockKind, wanted: dict[int, set[int]], last: int) -> None:
        """Queues the next round, and as many after it, up to `last`, as share its command."""
        self.round += 1
        self.queue = self._blocks(plan, kind, self.round, wanted)
        last = min(last, self.round - 1 + turns.rounds_per_command(plan, self.queue))
        while self.round < last:
            self.round += 1
            self.queue += self._blocks(plan, kind, self.round, wanted)

    def _blocks(self, plan: Plan, kind: BlockKind, round_number: int, wanted: dict[int, set[int]]) -> list[Block]:
        """Returns one round: a block for each run of trials under one arm."""
        timings = self.tally.short_timings() if kind == "counted" else {}
        queue = []
        for arm, trials in groupby(trial_order(plan, self.phase, kind, round_number, wanted), lambda trial: trial[0]):
            workloads = [workload for _, workload in trials]
            block = Block(
                kind=kind,
                phase=self.phase,
                round=round_number,
                arm=arm,
                workloads=workloads,
                runtime_seconds=blocks.DIAGNOSIS_RUNTIME_SECONDS if kind == "diagnose" else None,
                timings={workload: timings[workload] for workload in workloads if workload in timings},
                rates=self.tally.capacities.rates(arm, workloads, round_number if kind == "counted" else 0),
            )
            queue += blocks.split(plan, block)
        return queue

    def _to_diagnose(self, plan: Plan) -> dict[int, set[int]]:
        """Returns the workloads to diagnose, by arm.

        Unless asked for more, an arm that was the same as its baseline is explained by the baseline.
        """
        skipped = self.tally.broken() | (set() if plan.diagnose_rounds else self.tally.same(plan))
        workloads = range(len(plan.workloads))
        return {
            number: {w for w in workloads if (w, number) not in skipped and blocks.can_diagnose(plan, w, number)}
            for number, arm in enumerate(plan.arms)
            if arm.phase == self.phase
        }
