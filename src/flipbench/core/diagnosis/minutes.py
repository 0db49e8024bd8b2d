"""Which of CloudWatch's minutes belong to a trial: only those that it ran through from end to end."""

import math
from collections.abc import Iterator

from flipbench.core.formats.trials import BlockSummary, TrialSummary


def covered_minutes(trial: TrialSummary) -> range:
    """Returns the start, in seconds since 1970, of each whole clock minute that the trial covers."""
    return range(math.ceil(trial.started_at / 60) * 60, math.floor(trial.ended_at / 60) * 60, 60)


def attributable(block: BlockSummary) -> Iterator[TrialSummary]:
    """Yields the block's trials that server metrics can be attributed to."""
    if block.kind in ("counted", "diagnose") and block.abandoned is None and block.proved:
        yield from (trial for trial in block.trials if not trial.failure and covered_minutes(trial))
