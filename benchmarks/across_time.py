"""How often the interval of `compare` holds the truth, for two studies of unchanged storage at different times.

Each study is a run of trials replayed from a trace of real noise. Beside it stands Welch's interval over the
trials, which takes them for independent.
"""

import random
import sys
from pathlib import Path
from statistics import median

from flipbench.core.formats.trials import Reading
from flipbench.core.stats import intervals
from flipbench.core.stats.across_time import estimate_across_time

TRACES = Path(__file__).parents[2] / "shared" / "noise"
PAIRS = 1000
# The traces count I/Os in each 100 ms.
STEPS_PER_SECOND = 10


def study(trace: list[int], start: int, trials: int, steps: int) -> intervals.Sample:
    """Returns the trials of a study that starts at a step of the trace."""
    sample = intervals.Sample()
    for number in range(trials):
        ios = max(sum(trace[start + number * steps : start + (number + 1) * steps]), 1)
        sample.add(Reading(ios, 1 / ios))
    return sample


def main(folder: Path) -> None:
    if not folder.is_dir():
        print(f"Skipped: there are no traces in {folder}.")
        return
    print("trace, trials: share of intervals that hold the truth, and their median half-width")
    for path in sorted(folder.glob("*.txt")):
        trace = [int(word) for word in path.read_text().split()]
        for trials, seconds in ((4, 15), (16, 5), (32, 1)):
            draw, steps = random.Random(1), seconds * STEPS_PER_SECOND
            length = trials * steps
            found: dict[str, list[intervals.Estimate]] = {"compare": [], "Welch": []}
            while len(found["compare"]) < PAIRS:
                starts = [draw.randrange(len(trace) - length) for _ in range(2)]
                if abs(starts[0] - starts[1]) < length:
                    continue
                before, after = (study(trace, start, trials, steps) for start in starts)
                found["compare"].append(estimate_across_time([after], [before], intervals.STUDY_ALPHA))
                found["Welch"].append(intervals.welch(after, before, intervals.STUDY_ALPHA))
            cells = []
            for method, estimates in found.items():
                held = sum(abs(each.mean) <= (each.half_width or 0) for each in estimates) / PAIRS
                cells.append(f"{method} {held:.1%}, ±{median(each.half_width or 0 for each in estimates):.0%}")
            print(f"{path.stem}, {trials} of {seconds} s: {'; '.join(cells)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else TRACES)
