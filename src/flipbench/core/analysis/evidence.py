"""All that a result or a report is built from: a bundle's contents, in memory."""

from collections import defaultdict
from dataclasses import dataclass, field

from flipbench.core.formats.compact import PackedHistogram
from flipbench.core.formats.flows import Operation
from flipbench.core.formats.inventory import Inventory
from flipbench.core.formats.server_metrics import ServerMetrics
from flipbench.core.formats.trials import BlockSummary, TrialSummary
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
    # The trials whose figures are used: counted, proved and not failed.
    good: dict[CellKey, list[TrialSummary]] = field(default_factory=lambda: defaultdict(list))
    failed: dict[CellKey, list[TrialSummary]] = field(default_factory=lambda: defaultdict(list))
    histograms: dict[tuple[str, str, Operation], PackedHistogram] = field(default_factory=dict)
    # By name, each job's part of those trials and histograms.
    jobs: dict[str, "Evidence"] = field(default_factory=dict)

    def add(self, block: BlockSummary) -> None:
        """Takes in a block. Histograms are merged now, which keeps memory level however many trials there are."""
        self.blocks += block.turns()
        for trial in block.trials:
            good = block.counts and block.proved and not trial.failure
            if self.plan and block.counts and trial.ramp_seconds is None:
                # Within one study, a full-length trial follows short ones only if those misled.
                self.drop_short_trials((trial.workload, trial.arm))
            self._add_trial(trial, block.counts, good)
            for name, part in trial.jobs.items():
                part.workload, part.arm, part.ramp_seconds = trial.workload, trial.arm, trial.ramp_seconds
                self.jobs.setdefault(name, Evidence())._add_trial(part, block.counts, good)

    def of_job(self, name: str | None) -> "Evidence":
        """Returns the trials and histograms of one named job, or for None those of whole workloads."""
        return self if name is None else self.jobs.get(name, Evidence())

    def drop_short_trials(self, key: CellKey) -> None:
        """Discards a cell's short trials and their histograms, once those were found to mislead."""
        for job in self.jobs.values():
            job.drop_short_trials(key)
        trials = self.good.get(key)
        if trials and trials[-1].ramp_seconds is not None:
            trials.clear()
            self.histograms = {known: merged for known, merged in self.histograms.items() if known[:2] != key}

    def _add_trial(self, trial: TrialSummary, counts: bool, good: bool) -> None:
        if counts:
            (self.good if good else self.failed)[trial.workload, trial.arm].append(trial)
        for operation, flow in trial.operations.items():
            if good and flow.histogram:
                key = (trial.workload, trial.arm, operation)
                self.histograms.setdefault(key, PackedHistogram()).update(flow.histogram)
            flow.histogram = {}
