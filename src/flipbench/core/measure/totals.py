"""Running totals of one cell's counted trials, and whether they reached the rate that was offered."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from flipbench.core import units
from flipbench.core.fio.options import read_share
from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.flows import Direction, Flow
from flipbench.core.formats.trials import TrialSummary
from flipbench.core.planning.plan import Cell
from flipbench.core.planning.rates import offered_bytes_per_second

_RATE_REACHED = 0.95


@dataclass
class CellTotals:
    trials: int = 0
    # Their I/Os, bytes and seconds, summed.
    flows: dict[Direction, Flow] = field(default_factory=dict)
    # The first finding, from a trial itself, that one of its jobs fell short of its rate.
    slow_job: Finding | None = None
    # The same for each named job.
    jobs: dict[str, "CellTotals"] = field(default_factory=dict)

    @classmethod
    def of(cls, trials: Iterable[TrialSummary]) -> "CellTotals":
        totals = cls()
        for trial in trials:
            totals.add(trial)
        return totals

    def add(self, trial: TrialSummary) -> None:
        self.trials += 1
        for direction, flow in trial.flows.items():
            if direction not in self.flows:
                self.flows[direction] = Flow(ios=0, bytes=0, seconds=0)
            total = self.flows[direction]
            total.ios += flow.ios
            total.bytes += flow.bytes
            total.seconds += flow.seconds
        self.slow_job = self.slow_job or next((f for f in trial.findings if f.code == "rate-not-reached"), None)
        for name, part in trial.jobs.items():
            self.jobs.setdefault(name, CellTotals()).add(part)

    @property
    def iops(self) -> float:
        return sum(flow.iops for flow in self.flows.values())

    def bytes_per_second(self, direction: Direction | None = None) -> float:
        """Returns the throughput of one direction, or for None of all."""
        return sum(flow.bytes_per_second for own, flow in self.flows.items() if direction in (None, own))

    def offered_share(self, cell: Cell, clients: int) -> float | None:
        """Returns the share of the offered rate that was reached, or None if none was offered."""
        judged = self._judged_direction(cell, clients)
        return judged[0] if judged else None

    def shortfall(self, cell: Cell, clients: int) -> Finding | None:
        """Returns a finding if one job, or else the whole cell, fell short of its rate.

        Jobs come first, since a busier job's I/O can hide one's shortfall in the total.
        """
        if self.slow_job:
            return self.slow_job
        for name, job in self.jobs.items():
            if finding := job.own_shortfall(cell.of_job(name), clients):
                return finding.reworded(f"Job '{name}': {finding.message}")
        return self.own_shortfall(cell, clients)

    def own_shortfall(self, cell: Cell, clients: int) -> Finding | None:
        """Returns a finding if the trials fell short of the offered rate by more than chance explains.

        A few I/Os, or ones that arrive at random, often fall a little short. Only those of the direction that fell
        short count, since the other's say nothing of its chance.
        """
        judged = self._judged_direction(cell, clients)
        if judged is None:
            return None
        share, direction = judged
        flow = self.flows.get(direction) or Flow(ios=0, bytes=0, seconds=1)
        if flow.ios and share >= min(_RATE_REACHED, 1 - 3 / math.sqrt(flow.ios), 1 - self.trials / flow.ios):
            return None
        reached = f"{units.format_number(flow.iops)} IOPS, {units.format_bytes(round(flow.bytes_per_second))}/s"
        percent = f"{share:.0%}" if share >= 0.01 else "under 1%"
        offered = f"the rate that was offered{f' for {direction}s' if flow.iops < self.iops else ''}"
        return new_finding("rate-not-reached", f"It reached {percent} of {offered}: {reached}.")

    def _judged_direction(self, cell: Cell, clients: int) -> tuple[float, Direction] | None:
        """Returns the share of its offered rate that was reached, for the direction that fell furthest short.

        Where a job mixes them, it is the one that came nearest, since one direction's cap holds the other back.
        """
        offered = offered_bytes_per_second(cell)
        shares = [(self.bytes_per_second(side) / (rate * clients), side) for side, rate in offered.items()]
        if not (shares and self.bytes_per_second()):
            return None
        return max(shares) if any(0 < read_share(job) < 1 for job in cell.jobs) else min(shares)
