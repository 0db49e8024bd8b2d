"""Running totals of one cell's counted trials, and whether they reached the rate that was offered."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from flipbench.core import units
from flipbench.core.fio.options import read_share
from flipbench.core.formats.findings import Finding, FindingCode, new_finding
from flipbench.core.formats.flows import Direction, Flow
from flipbench.core.formats.trials import TrialSummary
from flipbench.core.planning.plan import Cell
from flipbench.core.planning.rates import offered_bytes_per_second

_RATE_REACHED = 0.95


@dataclass
class CellTotals:
    trials: int = 0
    # Their I/Os, bytes, seconds and latencies, summed.
    flows: dict[Direction, Flow] = field(default_factory=dict)
    # By code, the first finding of the trials' own, and how many of them had one.
    findings: dict[str, Finding] = field(default_factory=dict)
    trials_with: dict[str, int] = field(default_factory=dict)
    # The same for each named job.
    jobs: dict[str, "CellTotals"] = field(default_factory=dict)
    # The whole time of the trials of a shell command.
    command_seconds: float = 0

    @classmethod
    def of(cls, trials: Iterable[TrialSummary]) -> "CellTotals":
        totals = cls()
        for trial in trials:
            totals.add(trial)
        return totals

    def add(self, trial: TrialSummary) -> None:
        self.trials += 1
        self.command_seconds += trial.command.trial_seconds if trial.command else 0
        for direction, flow in trial.flows.items():
            if direction not in self.flows:
                self.flows[direction] = Flow(ios=0, bytes=0, seconds=0)
            total = self.flows[direction]
            total.ios += flow.ios
            total.bytes += flow.bytes
            total.seconds += flow.seconds
            total.latency_total_us = (total.latency_total_us or 0) + (flow.latency_total_us or 0)
        for finding in trial.findings:
            self.findings.setdefault(finding.code, finding)
            self.trials_with[finding.code] = self.trials_with.get(finding.code, 0) + 1
        for name, part in trial.jobs.items():
            self.jobs.setdefault(name, CellTotals()).add(part)

    def of_job(self, name: str | None) -> "CellTotals":
        """Returns the totals of one named job, or for None these."""
        return self if name is None else self.jobs.get(name, CellTotals())

    def usual_finding(self, code: FindingCode) -> Finding | None:
        """Returns a finding of that code, if at least half of the trials had one."""
        return self.findings.get(code) if 2 * self.trials_with.get(code, 0) >= self.trials else None

    @property
    def latency_mean_us(self) -> float:
        ios = sum(flow.ios for flow in self.flows.values())
        return sum(flow.latency_total_us or 0 for flow in self.flows.values()) / max(ios, 1)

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
        """Returns a finding if a named job, the whole cell or any one job fell short of its rate.

        A busier job's I/O can hide one's shortfall in the total.
        """
        for name, job in self.jobs.items():
            if finding := job.shortfall(cell.of_job(name), clients):
                return finding.reworded(f"Job '{name}': {finding.message}")
        return self.own_shortfall(cell, clients) or self.usual_finding("rate-not-reached")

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
