"""A running study's comparisons, each with a chart of its interval round by round."""

import math
from functools import lru_cache
from typing import NamedTuple

from flipbench.api.models import RoundEstimate, StudyRounds
from flipbench.client import Client, StudyStatus
from flipbench.core.formats.results import Comparison
from flipbench.results.history.chart_layout import ChartLayout, PlottedValue, lay_out, percent_tick
from flipbench.results.report import wording

_CHART_HEIGHT = 190
_MAX_POINTS = 40


class Narrowing(NamedTuple):
    margin: float | None
    # A comparison has no chart before its first round, or beyond those whose rounds the service gives.
    rows: list[tuple[Comparison, ChartLayout | None]]


def narrowing_of(client: Client, study: StudyStatus) -> Narrowing:
    if not any(comparison.rounds for comparison in study.comparisons):
        return Narrowing(None, [(comparison, None) for comparison in study.comparisons])
    rounds = _rounds(client, study.id, tuple(comparison.rounds for comparison in study.comparisons))
    earlier = {(each.workload, each.arm): each.estimates for each in rounds.comparisons}
    rows = [(c, _chart(c, earlier.get((c.workload, c.arm)), rounds.margin)) for c in study.comparisons]
    return Narrowing(rounds.margin, rows)


@lru_cache(maxsize=16)
def _rounds(client: Client, study_id: str, round_counts: tuple[int, ...]) -> StudyRounds:
    """Asks the service, which reads the study's blocks, only when `round_counts` shows that there is more to see."""
    return client.rounds(study_id)


def _chart(comparison: Comparison, earlier: list[RoundEstimate] | None, margin: float | None) -> ChartLayout | None:
    if earlier is None or comparison.change is None:
        return None
    estimates = [estimate for estimate in earlier if estimate.rounds < comparison.rounds]
    estimates.append(RoundEstimate(rounds=comparison.rounds, change=comparison.change, interval=comparison.interval))
    stride = math.ceil(len(estimates) / _MAX_POINTS)
    shown = estimates[::-stride][::-1]
    return lay_out([_point(estimate) for estimate in shown], percent_tick, _CHART_HEIGHT, margin)


def _point(estimate: RoundEstimate) -> PlottedValue:
    interval = wording.signed_interval(estimate.interval) or "no interval yet"
    description = f"After {wording.counted(estimate.rounds, 'round')}: {wording.signed(estimate.change)} ({interval})"
    return PlottedValue(estimate.change, estimate.interval, f"Round {estimate.rounds}", description)
