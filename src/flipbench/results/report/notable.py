"""What to show first where there is no room for everything."""

from flipbench.core.analysis.side_effects import log_size
from flipbench.core.formats.results import Comparison, Result

_VERDICT_ORDER = {"worse": 0, "better": 0, "invalid": 1, "undecided": 2, "same": 3}


def size_of(comparison: Comparison) -> float:
    return log_size(comparison.change or 0)


def notable_comparisons(result: Result, most: int) -> list[Comparison]:
    """Picks the largest changes and then the undecided ones, and returns them in the study's order."""
    found = result.comparisons
    ranked = sorted(range(len(found)), key=lambda n: (_VERDICT_ORDER[found[n].verdict], -size_of(found[n])))
    return [found[n] for n in sorted(ranked[:most])]


def notable_workloads(result: Result, most: int) -> list[str]:
    """Picks the workloads with the largest changes, and returns them in the study's order."""
    ranked = sorted(result.comparisons, key=lambda c: (_VERDICT_ORDER[c.verdict], -size_of(c)))
    measured = dict.fromkeys(m.workload for m in result.measurements if m.trials)
    chosen = [*dict.fromkeys([*(c.workload for c in ranked if c.workload in measured), *measured])][:most]
    return [name for name in measured if name in chosen]
