"""All that a result or a report is built from: a bundle's contents, in memory."""

from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass, field

from flipbench.core.decision.outstanding import Outstanding
from flipbench.core.decision.tally import Tally
from flipbench.core.formats.compact import PackedHistogram
from flipbench.core.formats.flows import OPERATIONS, Operation
from flipbench.core.formats.inventory import Inventory
from flipbench.core.formats.metrics import Metric, operations_of
from flipbench.core.formats.server_metrics import ServerMetrics
from flipbench.core.formats.trials import BlockSummary, Timing, TrialSummary
from flipbench.core.measure.tails import Tail
from flipbench.core.planning.plan import Plan

# (workload, arm)
CellKey = tuple[str, str]


@dataclass
class Evidence:
    # None for fio output that was imported.
    plan: Plan | None = None
    inventory: Inventory = field(default_factory=Inventory)
    server: ServerMetrics = field(default_factory=ServerMetrics)
    # In time order, each with one arm and round; those of one command share its name. Their trials'
    # histograms have been moved to `histograms`.
    blocks: list[BlockSummary] = field(default_factory=list)
    # The trials whose figures are used: counted, proved, not failed, and not dropped when their workload started again.
    good: dict[CellKey, list[TrialSummary]] = field(default_factory=lambda: defaultdict(list))
    failed: dict[CellKey, list[TrialSummary]] = field(default_factory=lambda: defaultdict(list))
    histograms: dict[tuple[str, str, Operation], PackedHistogram] = field(default_factory=dict)
    # By name, each job's part of those trials and histograms.
    jobs: dict[str, "Evidence"] = field(default_factory=dict)
    # By workload, the timing of its good trials, if they are short.
    timings: dict[str, Timing | None] = field(default_factory=dict)
    # Of these blocks. It is empty where there is no plan.
    tally: Tally = field(default_factory=Tally)

    def __post_init__(self) -> None:
        if self.plan and not self.tally.workloads:
            self.tally = Tally.of(self.plan)

    def add(self, block: BlockSummary) -> None:
        """Takes in a block, and gives it to the tally."""
        for turn in block.turns():
            if self.plan:
                self.tally.add(self.plan, turn)
            self.keep(turn, self._follow_tally(self.plan, turn) if self.plan and turn.counts else ())

    def keep(self, turn: BlockSummary, dropped: Container[int] = ()) -> None:
        """Keeps the trials of one arm and round. Those at the `dropped` places are not used, though they worked.

        Histograms are merged now, so memory stays level however many trials there are.
        """
        self.blocks.append(turn)
        for place, trial in enumerate(turn.trials):
            worked = turn.proved and not trial.failure
            counts = turn.counts and not (worked and place in dropped)
            if self.plan and turn.counts:
                self.timings[trial.workload] = trial.short_timing
            self._add_trial(trial, counts, counts and worked)
            for name, part in trial.jobs.items():
                part.workload, part.arm, part.length = trial.workload, trial.arm, trial.length
                self.jobs.setdefault(name, Evidence())._add_trial(part, counts, counts and worked)

    def good_ids(self) -> set[int]:
        """Returns the `id` of each trial whose figures are used."""
        return {id(trial) for trials in self.good.values() for trial in trials}

    def outstanding(self) -> Outstanding:
        """Returns the judgements of a study that has no more blocks, and what it left to do."""
        assert self.plan
        self.tally.close_round(self.plan)
        return Outstanding(self.plan, self.tally)

    def tail(self, workload: str, arm: str, metric: Metric) -> Tail:
        """Returns the I/Os behind one metric of a cell."""
        tail = Tail(metric)
        for trial in self.good.get((workload, arm), []):
            tail.add(trial)
        tail.merge(
            *(dict(self.histograms.get((workload, arm, operation)) or {}) for operation in operations_of(metric))
        )
        return tail

    def of_job(self, name: str | None) -> "Evidence":
        """Returns the trials and histograms of one named job, or for None those of whole workloads."""
        return self if name is None else self.jobs.get(name, Evidence())

    def _follow_tally(self, plan: Plan, turn: BlockSummary) -> list[int]:
        """Drops the trials that the tally has just dropped, and returns the places in `turn` that it did not take."""
        not_taken = []
        for place, trial in enumerate(turn.trials):
            totals = self.tally.workloads[plan.workload_numbers[trial.workload]].totals
            for number, arm in enumerate(plan.arms):
                key, taken = (trial.workload, arm.name), totals[number].trials if number in totals else 0
                if not taken or self.timings.get(trial.workload) != trial.short_timing:
                    self._drop_trials(key)
                if arm.name == turn.arm and taken == len(self.good.get(key, ())):
                    not_taken.append(place)
        return not_taken

    def _drop_trials(self, key: CellKey) -> None:
        if self.good.get(key):
            self.good[key] = []
            for operation in OPERATIONS:
                self.histograms.pop((*key, operation), None)
            for job in self.jobs.values():
                job._drop_trials(key)

    def _add_trial(self, trial: TrialSummary, counts: bool, good: bool) -> None:
        if counts:
            (self.good if good else self.failed)[trial.workload, trial.arm].append(trial)
        for operation, flow in trial.operations.items():
            if good and flow.histogram:
                key = (trial.workload, trial.arm, operation)
                self.histograms.setdefault(key, PackedHistogram()).update(flow.histogram)
            flow.histogram = {}
        trial.parts = {}
