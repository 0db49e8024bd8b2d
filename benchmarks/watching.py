"""How often an interval is wrong for a user who watches a study, cancels it and resumes it.

python -m benchmarks.watching [STUDIES]
"""

import contextlib
import sys
from statistics import fmean

from benchmarks.resumable import ResumableStudy
from benchmarks.simulation import comparisons_of, normal, plan_of, simulate
from flipbench.core.decision.tally import Tally
from flipbench.core.errors import BadInput
from flipbench.core.formats.results import Comparison

_MAX_RESUMPTIONS = 3


def _misses(comparison: Comparison, change: float) -> bool:
    return comparison.interval is not None and not comparison.interval[0] <= change <= comparison.interval[1]


def ever_misses(rounds: int, seed: int) -> bool:
    """Returns whether the interval of identical arms missed zero after any round, for someone who watched them all."""
    # With `stop.rounds` the study runs to its end. It is then judged as one with the usual rule.
    blocks = simulate(plan_of(1, 2, stop={"rounds": rounds}), seed, normal(0.03), [0])[1]
    plan = plan_of(1, 2, stop={"max_rounds": rounds})
    tally = Tally.of(plan)
    for block in blocks:
        tally.add(plan, block)
        if tally.places == 2 and _misses(comparisons_of(plan, tally)[0], 0):
            return True
    return False


def follow(noise: float, change: float, stop: dict[str, int], cancel: bool, seed: int) -> tuple[bool, bool, bool]:
    """Returns whether any result's interval was wrong, and whether the study was undecided at first and in the end."""
    study = ResumableStudy(plan_of(1, 2, seed=seed, stop=stop), {"workload0": noise}, change, seed)
    wrong, undecided = False, []
    for attempt in range(_MAX_RESUMPTIONS + 1):
        study.run(counted_blocks=3 + (seed + 7 * attempt) % 30 if cancel and attempt < _MAX_RESUMPTIONS else 10_000)
        wrong |= _misses(study.comparisons()[0], change)
        undecided.append(study.verdicts() == ["undecided"])
        if not undecided[-1] or attempt == _MAX_RESUMPTIONS:
            break
        with contextlib.suppress(BadInput):
            study.resume()
    return wrong, undecided[0], undecided[-1]


def main() -> None:
    seeds = range(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
    for rounds in (64, 256):
        print(f"Watched for {rounds} rounds, some interval missed: {fmean(ever_misses(rounds, s) for s in seeds):.1%}")
    print("| Noise, change | First study | Wrong | Undecided at first | After resuming |\n|---|---|---|---|---|")
    cases: list[tuple[str, float, float, dict[str, int], bool]] = [
        ("Completed", 0.1, 0, {}, False),
        ("Cancelled three times", 0.06, 0, {}, True),
        ("Cancelled three times", 0.1, -0.06, {}, True),
        ("`stop.rounds: 6`", 0.06, 0, {"rounds": 6}, False),
    ]
    for name, noise, change, stop, cancel in cases:
        outcomes = [follow(noise, change, stop, cancel, seed) for seed in seeds]
        shares = " | ".join(f"{fmean(column):.1%}" for column in zip(*outcomes, strict=True))
        print(f"| {noise:.0%}, {change:+.0%} | {name} | {shares} |", flush=True)


if __name__ == "__main__":
    main()
