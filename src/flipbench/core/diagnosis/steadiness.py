"""Drift and outliers. Each must be both large and unlikely as noise, so that ordinary studies stay silent."""

import math
from statistics import median

from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.metrics import Metric, OutputFigure, format_metric
from flipbench.core.formats.trials import TrialSummary
from flipbench.core.stats.student import t_quantile

# Each test's chance of a false alarm. It is shared among a study's cells, but for gross effects.
_ALPHA = 0.01
_GROSS = math.log(1.3)
_COLLAPSE = math.log(2)
_LEAST = 0.05
_FEWEST_TRIALS = 4
_FEWEST_SECONDS = 6
# A stall is a second with less than this share of the usual throughput, and this many deviations below it.
_STALL_SHARE = 0.6
_STALL_DEVIATIONS = 6
_MIN_STALL_LOSS = 0.002
# With fewer I/Os than this, a second's count says little.
_FEWEST_IOPS = 20
_MIN_FADE = math.log(1.15)
_MAD_TO_DEVIATION = 1.4826


class Steadiness:
    """The tests for one cell's trials, which are in time order. `cells` is how many the study has."""

    def __init__(
        self, trials: list[TrialSummary], metric: Metric, margin: float, cells: int, figure: OutputFigure | None = None
    ) -> None:
        self._trials, self._metric, self._cells, self._figure = trials, metric, cells, figure
        self._least = math.log1p(max(margin, _LEAST))
        readings = [trial.readings[metric] for trial in trials if metric in trial.readings]
        self._logs = [math.log(reading.value) for reading in readings]
        self._least_variance = max([1e-4, *(reading.resolution / 2 for reading in readings)]) ** 2
        # The first and last seconds may be parts of one.
        series = (
            t.bytes_per_second[1:-1]
            for t in trials
            if "iops" in t.readings and t.readings["iops"].value >= _FEWEST_IOPS
        )
        self._seconds = [rates for rates in series if len(rates) >= _FEWEST_SECONDS // 2]

    def findings(self) -> list[Finding]:
        varied = len(self._logs) >= _FEWEST_TRIALS and max(self._logs) - min(self._logs) > self._least
        drift = (self._trend() or self._step()) if varied else None
        fade = self._fade()
        # The far end of a drift is no outlier, unless a few trials collapsed, which a stall would do too.
        apart = varied and (not drift or min(self._logs) < median(self._logs) - _COLLAPSE)
        odd = (None if fade else self._stalls()) or (self._odd_trials() if apart else None)
        return [found for found in (drift or fade, odd) if found]

    def _stands_out(self, size: float, error: float, degrees: int, tries: int = 1) -> bool:
        alpha = _ALPHA / tries / (1 if abs(size) >= _GROSS else self._cells)
        return abs(size) > self._least and abs(size) > t_quantile(alpha, degrees) * error

    def _variance(self, squares: float, degrees: int) -> float:
        return max(squares / degrees, self._least_variance)

    def _trend(self) -> Finding | None:
        logs, count = self._logs, len(self._logs)
        mean, middle, spread = sum(logs) / count, (count - 1) / 2, count * (count**2 - 1) / 12
        slope = sum((n - middle) * value for n, value in enumerate(logs)) / spread
        residual = self._variance(_squares(logs) - slope**2 * spread, count - 2)
        if not self._stands_out(slope * (count - 1), math.sqrt(residual / spread) * (count - 1), count - 2):
            return None
        return self._drift(mean - slope * middle, mean + slope * middle, f"over {count} trials")

    def _step(self) -> Finding | None:
        """Returns a finding if the trials step from one level to another, as after a warm-up or when credits run out.

        A single last trial that differs from the rest counts as an outlier instead.
        """
        logs, count = self._logs, len(self._logs)
        total, before, best = sum(logs), 0.0, (0.0, 1, 0.0, 0.0)
        for split, value in enumerate(logs[:-2], start=1):
            before += value
            early, late = before / split, (total - before) / (count - split)
            best = max(best, ((late - early) ** 2 * split * (count - split) / count, split, early, late))
        explained, split, early, late = best
        variance = self._variance(_squares(logs) - explained, count - 2)
        error = math.sqrt(variance * (1 / split + 1 / (count - split)))
        if not self._stands_out(late - early, error, count - 2, count - 2):
            return None
        return self._drift(early, late, f"after trial {split} of {count}")

    def _drift(self, early: float, late: float, when: str) -> Finding:
        moved = f"from {self._shown(early)} to {self._shown(late)} ({math.expm1(late - early):+.0%})"
        return new_finding("drift", f"It went {moved} {when}.")

    def _odd_trials(self) -> Finding | None:
        """Returns a finding if some trials are outliers.

        One outlier can hide another, so several are tested at once: up to three, or any minority that is far off.
        """
        middle, count = median(self._logs), len(self._logs)
        ordered = sorted(self._logs, key=lambda value: abs(value - middle))
        gross = sum(abs(value - middle) >= _GROSS for value in ordered)
        outlier_counts = list(range(min(count // 4, 3), 0, -1))
        if 0 < gross < count / 2:
            outlier_counts.insert(0, gross)
        for odd in outlier_counts:
            rest = ordered[:-odd]
            mean, degrees = sum(rest) / len(rest), len(rest) - 1
            error = math.sqrt(self._variance(_squares(rest), degrees) * (1 + 1 / len(rest)))
            if self._stands_out(ordered[-odd] - mean, error, degrees, count * odd):
                which = "was" if odd == 1 else "were as far out as"
                worst = f"{self._shown(ordered[-1])} ({math.expm1(ordered[-1] - mean):+.0%})"
                return new_finding(
                    "outlier", f"{odd} of {count} trials {which} {worst}, where the rest gave {self._shown(mean)}."
                )
        return None

    def _fade(self) -> Finding | None:
        """Returns a finding if every trial changed speed as it ran, so that its figure depends on its length."""
        thirds = [(r[: len(r) // 3], r[-(len(r) // 3) :]) for r in self._seconds if len(r) >= _FEWEST_SECONDS]
        moves = [math.log(sum(late) / sum(early)) for early, late in thirds if sum(early) and sum(late)]
        if len(moves) < _FEWEST_TRIALS or abs(mean := sum(moves) / len(moves)) < _MIN_FADE:
            return None
        degrees = len(moves) - 1
        if not self._stands_out(mean, math.sqrt(_squares(moves) / degrees / len(moves)), degrees):
            return None
        message = f"Within a trial, throughput changed by {math.expm1(mean):+.0%} from its first third to its last."
        return new_finding("drift", message, "Lengthen trial.ramp, so that counting starts in a steady state.")

    def _stalls(self) -> Finding | None:
        shares: list[float] = []
        for rates in self._seconds:
            usual = median(rates)
            shares += [rate / usual for rate in rates] if usual else []
        if not shares or min(shares) >= _STALL_SHARE:
            return None
        deviation = _MAD_TO_DEVIATION * median(abs(share - 1) for share in shares)
        # In logarithms, so that a dead second stands out however uneven the others are.
        bound = min(_STALL_SHARE, math.exp(-_STALL_DEVIATIONS * deviation))
        stalled = [share for share in shares if share < bound]
        if sum(1 - share for share in stalled) / len(shares) < _MIN_STALL_LOSS:
            return None
        return new_finding(
            "outlier",
            f"Throughput stalled in {len(stalled):,} of {len(shares):,} seconds, to as little as {min(stalled):.0%} of "
            "the usual. Rare stalls may cost more than the interval shows.",
        )

    def _shown(self, logarithm: float) -> str:
        return format_metric(self._metric, math.exp(logarithm), self._figure)


def _squares(values: list[float]) -> float:
    mean = sum(values) / len(values)
    return sum((value - mean) ** 2 for value in values)
