"""Where each arm's writes landed, and how long they took to reach the capacity pool."""

from collections import defaultdict
from statistics import fmean

from flipbench.core.analysis.evidence import Evidence
from flipbench.core.formats.results import Tiering
from flipbench.core.formats.trials import BlockSummary, TierUse
from flipbench.core.planning.plan import Plan

# The object store's last few percent trickle in.
_DRAINED_SHARE = 0.98


def tiering(plan: Plan, evidence: Evidence) -> list[Tiering]:
    sampled: dict[str, list[BlockSummary]] = defaultdict(list)
    for block in evidence.blocks:
        if block.counts and block.proved and len(block.tier_use) > 1 and not any(t.failure for t in block.trials):
            sampled[block.arm].append(block)
    return [
        Tiering(
            arm=arm.name,
            trials=len(blocks),
            peak_ssd_growth_bytes=_mean([_peak_growth(block.tier_use) for block in blocks]),
            drain_seconds=_mean([_drain_seconds(plan, block) for block in blocks]),
        )
        for arm in plan.arms
        if (blocks := sampled.get(arm.name))
    ]


def _peak_growth(samples: list[TierUse]) -> float | None:
    """Returns the most that the use of SSD grew, in bytes, or None if it was not read.

    The aggregate's figure is preferred: a volume's footprint shows data as tiered before it has left the SSD.
    """
    for used in ([s.aggregate_ssd_bytes for s in samples], [s.ssd_bytes for s in samples]):
        if used[0] is not None and (later := [value for value in used[1:] if value is not None]):
            return max(max(later) - used[0], 0)
    return None


def _drain_seconds(plan: Plan, block: BlockSummary) -> float | None:
    """Returns how long tiering took after the trial, or None if the trial was cut short before the data had drained."""
    samples, target = block.tier_use, plan.target_of(plan.arms[plan.arm_numbers[block.arm]])
    written = sum(trial.flows["write"].bytes for trial in block.trials if "write" in trial.flows)
    if not target.drained(samples, written):
        return None
    for tiered in ([s.object_store_bytes for s in samples], [s.capacity_pool_bytes for s in samples]):
        known = [(sample.at, value) for sample, value in zip(samples, tiered, strict=True) if value is not None]
        if len(known) == len(samples) and (growth := known[-1][1] - known[0][1]) > 0:
            enough = known[0][1] + _DRAINED_SHARE * growth
            return next(at for at, value in known[1:] if value >= enough) - samples[1].at
    return samples[-1].at - samples[1].at


def _mean(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
