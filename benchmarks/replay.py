"""Studies on a simulated clock: recorded noise, times a model of the storage, through the product's own schedule."""

import math
import os
import random
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from statistics import fmean, stdev
from typing import NamedTuple

from benchmarks.simulation import comparisons_of, empty_summary, made_up_trial
from flipbench.core.decision.allowance import Allowance
from flipbench.core.decision.schedule import BlockSchedule
from flipbench.core.decision.tally import Tally
from flipbench.core.formats.results import Comparison
from flipbench.core.formats.trials import BlockSummary, TrialSummary
from flipbench.core.planning.blocks import Block, cell_of
from flipbench.core.planning.plan import Plan

TRACE_STEP_SECONDS = 0.1
FIO_START_SECONDS = 0.1


class Trace:
    """The I/Os that one unchanging job finished in each 100 ms, played forwards and then backwards, for ever."""

    def __init__(self, counts: list[float]) -> None:
        self.counts = counts
        self._looped = counts + counts[::-1]
        self._totals = [0.0, *accumulate(self._looped)]
        self.seconds = len(self._looped) * TRACE_STEP_SECONDS

    @classmethod
    def read(cls, path: Path) -> "Trace":
        return cls([float(line) for line in path.read_text(encoding="utf-8").split()])

    @classmethod
    def white(cls, spread: float) -> "Trace":
        """Returns ten minutes at 10,000 IOPS, in which each second varies by `spread`, independently."""
        chance = random.Random(0)
        return cls([1000 * chance.gauss(1, spread * 10**0.5) for _ in range(6000)])

    @classmethod
    def wandering(cls, spread: float, memory_seconds: float) -> "Trace":
        """Returns an hour at about 10,000 IOPS, whose logarithm varies by `spread` and forgets in that time."""
        chance, kept = random.Random(0), math.exp(-TRACE_STEP_SECONDS / memory_seconds)
        steps = (chance.gauss(0, spread * math.sqrt(1 - kept**2)) for _ in range(36_000))
        levels = accumulate(steps, lambda level, step: kept * level + step)
        return cls([1000 * math.exp(level) * chance.gauss(1, 0.05) for level in levels])

    def scaled_to(self, spread: float, seconds: float) -> "Trace":
        """Returns the same noise, made larger or smaller so that trials of that length vary by `spread`."""
        mean = fmean(self.counts)
        windows = [self.ios(start, start + seconds) for start in range(int(self.seconds / 2 - seconds))]
        factor = spread * fmean(windows) / stdev(windows)
        return Trace([mean + factor * (count - mean) for count in self.counts])

    def ios(self, start: float, end: float) -> float:
        return self._until(end) - self._until(start)

    def _until(self, at: float) -> float:
        loops, within = divmod(at / TRACE_STEP_SECONDS, len(self._looped))
        step = int(within)
        return loops * self._totals[-1] + self._totals[step] + (within - step) * self._looped[step]


def recorded_traces() -> dict[str, Trace]:
    """Returns each trace in the folder that NOISE_TRACES names, or else in ../shared/noise, by its file's name."""
    folder = Path(os.environ.get("NOISE_TRACES") or Path(__file__).parents[2] / "shared" / "noise")
    return {path.stem: Trace.read(path) for path in sorted(folder.glob("*.txt"))}


class Speed(NamedTuple):
    """One trial's speed as a multiple of the trace's: `early` for its first seconds, and then `late`."""

    early: float
    early_seconds: float
    late: float


# Given a trial's arm, its start, and its seconds of load. Each study has one of its own, which may keep state.
Storage = Callable[[int, float, float], Speed]


def steady(change: float) -> Callable[[], Storage]:
    """Every arm but the first is `change` faster."""
    return lambda: lambda arm, start, seconds: Speed(1, 0, 1 + change if arm else 1)


def changes_after(seconds_of_load: float, early: float, late: float) -> Callable[[], Storage]:
    """The second arm runs at `early` times the first's speed, and after some seconds of each trial at `late` times."""

    def storage(arm: int, start: float, seconds: float) -> Speed:
        return Speed(early, seconds_of_load, late) if arm else Speed(1, 0, 1)

    return lambda: storage


def halves_after(burst_seconds: float) -> Callable[[], Storage]:
    """The second arm halves after some seconds of load, in every trial."""
    return changes_after(burst_seconds, 1, 0.5)


@dataclass
class Stalls:
    """The second arm nearly stops for some seconds, at regular times."""

    every_seconds: float
    stall_seconds: float
    # Its speed in a stall.
    crawl: float = 0.03

    @property
    def change(self) -> float:
        """The change in the I/Os that it does over a long time."""
        return (self.crawl - 1) * self.stall_seconds / self.every_seconds

    def __call__(self, arm: int, start: float, seconds: float) -> Speed:
        if not arm:
            return Speed(1, 0, 1)
        stalled = self._stalled_until(start + seconds) - self._stalled_until(start)
        return Speed(1, 0, 1 - (1 - self.crawl) * stalled / seconds)

    def _stalled_until(self, at: float) -> float:
        periods, within = divmod(at, self.every_seconds)
        return periods * self.stall_seconds + min(within, self.stall_seconds)


@dataclass
class Credits:
    """The second arm runs at full speed while it has credits, and at half without. They refill while it rests."""

    capacity_seconds: float
    refill_per_second: float
    left_seconds: float
    rested_from: float | None = None

    def __call__(self, arm: int, start: float, seconds: float) -> Speed:
        if not arm:
            return Speed(1, 0, 1)
        rest = 0 if self.rested_from is None else start - self.rested_from
        available = min(self.left_seconds + rest * self.refill_per_second, self.capacity_seconds)
        self.left_seconds, self.rested_from = max(available - seconds, 0), start + seconds
        return Speed(1, available, 0.5)


@dataclass
class Tires:
    """The second arm slows after some seconds of unbroken load, and recovers whenever it rests for a while."""

    after_seconds: float
    early: float
    late: float
    recover_seconds: float = 10
    loaded_seconds: float = 0
    rested_from: float = -math.inf

    def __call__(self, arm: int, start: float, seconds: float) -> Speed:
        if not arm:
            return Speed(1, 0, 1)
        loaded = self.loaded_seconds if start - self.rested_from < self.recover_seconds else 0
        self.loaded_seconds, self.rested_from = loaded + seconds, start + seconds
        return Speed(self.early, max(self.after_seconds - loaded, 0), self.late)


class Replayed(NamedTuple):
    comparisons: list[Comparison]
    seconds: float
    tally: Tally
    blocks: list[BlockSummary]
    # When the first long trial began, and with it the showing of provisional verdicts.
    shown_seconds: float


def replay(
    plan: Plan, seed: int, trace: Trace, storage: Storage, tally: Tally | None = None, separate: bool = False
) -> Replayed:
    """Runs a study from a random point of the trace. Ramps and fio's start use up the trace too.

    A resumed study gives the `tally` that it took over. If the arms are `separate`, each has a point of its own.
    """
    plan.seed, chance = seed, random.Random(seed)
    began = now = chance.uniform(0, trace.seconds)
    offsets = [chance.uniform(0, trace.seconds) if separate else 0 for _ in plan.arms]
    schedule = BlockSchedule(tally=tally or Tally.of(plan))
    blocks: list[BlockSummary] = []
    shown_at = math.inf
    while block := schedule.next_block(plan, Allowance(began + (plan.time_seconds or math.inf) - now)):
        summary = empty_summary(plan, block, f"{plan.inherited_blocks + len(blocks) + 1:05}")
        shown_at = min(shown_at, now) if block.long else shown_at
        for workload in block.workloads:
            summary.trials.append(_trial(plan, block, workload, now, trace, storage, offsets[block.arm]))
            now = summary.trials[-1].ended_at
        schedule.record(plan, summary)
        blocks.append(summary)
    return Replayed(
        comparisons_of(plan, schedule.tally), now - began, schedule.tally, blocks, min(shown_at, now) - began
    )


def _trial(
    plan: Plan, block: Block, workload: int, now: float, trace: Trace, storage: Storage, offset_seconds: float
) -> TrialSummary:
    cell = cell_of(plan, block, workload)
    runtime, start = cell.runtime_seconds or 0, now + cell.pause_seconds + FIO_START_SECONDS
    speed = storage(block.arm, start, cell.ramp_seconds + runtime)
    first = start + cell.ramp_seconds
    change = min(max(start + speed.early_seconds, first), first + runtime)
    begins, changes, ends = (at + offset_seconds for at in (first, change, first + runtime))
    ios = speed.early * trace.ios(begins, changes) + speed.late * trace.ios(changes, ends)
    return made_up_trial(plan, block, workload, first, runtime, ios / runtime)
