"""A study on made-up readings that can be cancelled and resumed, through the product's own schedule and result."""

import math
import random

from benchmarks.simulation import comparisons_of
from flipbench.core.analysis.evidence import Evidence
from flipbench.core.analysis.resuming import resumed_plan
from flipbench.core.decision.schedule import BlockSchedule
from flipbench.core.formats.results import Comparison, Result, Status
from flipbench.core.formats.trials import BlockSummary, Reading, TrialSummary
from flipbench.core.planning.blocks import label_trial
from flipbench.core.planning.plan import Plan
from flipbench.core.planning.resumption import Resumption
from flipbench.core.state.records import Record
from flipbench.results.bundle.result import build_result


class ResumableStudy:
    """`noise` is each workload's spread, and `change` what arms after the first do to IOPS."""

    def __init__(self, plan: Plan, noise: dict[str, float], change: float = 0, seed: int = 1) -> None:
        self.plan, self.noise, self.change = plan, noise, change
        self.evidence, self._chance = Evidence(plan=plan), random.Random(seed)
        self.status: Status = "queued"

    def run(self, counted_blocks: float = math.inf) -> list[BlockSummary]:
        """Goes on from the blocks so far, for at most `counted_blocks`. Returns the counted ones that it added."""
        plan, added = self.plan, list[BlockSummary]()
        schedule = BlockSchedule(tally=self.evidence.tally.model_copy(deep=True))
        while len(added) < counted_blocks and (block := schedule.next_block(plan)):
            arm, number = plan.arms[block.arm].name, len(self.evidence.blocks) + 1
            summary = BlockSummary(name=f"{number:05}", kind=block.kind, phase=block.phase, round=block.round, arm=arm)
            for workload in block.workloads:
                name, level = plan.workloads[workload].name, 1000 * (1 + self.change if block.arm else 1)
                reading = Reading(level * self._chance.lognormvariate(0, self.noise[name]), 1e-5)
                trial = TrialSummary(
                    name="t", workload=name, arm=arm, started_at=0, ended_at=1, readings={"iops": reading}
                )
                label_trial(trial, block, workload)
                summary.trials.append(trial)
            schedule.record(plan, summary)
            self.evidence.add(summary)
            if summary.counts:
                added.append(summary)
        self.status = "completed" if len(added) < counted_blocks else "cancelled"
        return added

    def resume(self, rounds: int | None = None, seconds: float | None = None) -> Resumption:
        self.plan = resumed_plan(self.plan, self.evidence, "first", self.status == "completed", rounds, seconds)
        self.evidence.plan = self.plan
        return self.plan.resumptions[-1]

    def result(self) -> Result:
        record = Record(id="first", name="t", series="t", bundle="", created_at=0, status=self.status)
        return build_result(record, self.evidence)

    def comparisons(self) -> list[Comparison]:
        return comparisons_of(self.plan, self.evidence.tally)

    def verdicts(self) -> list[str]:
        return [comparison.verdict for comparison in self.comparisons()]
