"""What one trial of a capacity showed."""

import math
from dataclasses import dataclass

from flipbench.core.formats.metrics import Metric
from flipbench.core.formats.trials import TrialSummary

_MIN_SHORTFALL = 0.02


@dataclass
class Probe:
    """What one trial showed. `round` is 0 for a search trial."""

    round: int
    offered_iops: float | None
    iops: float
    # In the bound's metric.
    latency_us: float
    mean_latency_us: float
    # How far I/Os that arrive at random can fall short of their rate by chance, as a logarithm.
    chance_shortfall: float
    # Over all clients.
    jobs: int
    short_of_cpu: bool
    # `latency_us` over the median latency.
    tail_ratio: float = 1

    @classmethod
    def of(cls, trial: TrialSummary, metric: Metric, round_number: int, jobs: int, short_of_cpu: bool) -> "Probe":
        offered, seconds = trial.offered_iops, trial.ended_at - trial.started_at
        chance = 3 / math.sqrt(offered * seconds) if offered else 0
        iops, latency, mean = (trial.readings[name].value for name in ("iops", metric, "latency"))
        usual = trial.readings["p50"].value if "p50" in trial.readings else mean
        return cls(round_number, offered, iops, latency, mean, chance, jobs, short_of_cpu, latency / usual)

    @property
    def shortfall(self) -> float:
        """How far it fell short of its rate, as a logarithm."""
        return math.log(self.rate / self.iops)

    @property
    def reached(self) -> bool:
        return self.shortfall <= max(_MIN_SHORTFALL, self.chance_shortfall)

    @property
    def rate(self) -> float:
        return self.offered_iops or self.iops
