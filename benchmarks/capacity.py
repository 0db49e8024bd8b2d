"""How often a capacity's interval is wrong, how narrow it gets and what it takes, on simulated queues.

python -m benchmarks.capacity [STUDIES]
"""

import random
import sys
from collections import Counter
from statistics import fmean, median

from benchmarks.capacity_model import BOUND_US, Queue, many_servers, one_server, plan_of, simulate, step, with_hump

QUEUES = {
    "one server": Queue(one_server(500)),
    "32 servers": Queue(many_servers(1000)),
    "a sheer step": Queue(step(0.63)),
    "humps": Queue(with_hump(one_server(400))),
    "slower when overloaded": Queue(many_servers(1000), overloaded=0.9),
    "bound near idle latency": Queue(one_server(1400)),
    "10% noise, and 20% in latency": Queue(one_server(500), speed_noise=0.1, latency_noise=0.2),
    "one trial in ten stalls": Queue(many_servers(1000), speed_noise=0.01, latency_noise=0.1, stalls=0.1),
    "level, 1% over the bound": Queue(lambda _: 2020),
}
# The noise in each trial's speed, and what overload leaves of the peak.
PEAKS = [(noise, left) for noise in (0.003, 0.03, 0.06) for left in (1, 0.96, 0.9, 0.7)]
ARMS = (("one server",) * 3, ("32 servers",) * 3, ("one server", "32 servers", "a sheer step"))


def ladder(queue: Queue, chance: random.Random) -> float:
    """Returns the highest of ten even steps at which two of three trials are within the bound."""
    peak_iops, found = queue.trial(None, 0, chance)[0], 0.0
    for rate in (peak_iops * tenths / 10 for tenths in range(1, 11)):
        trials = [queue.trial(rate, 0, chance) for _ in range(3)]
        if sum(iops >= 0.98 * rate and p99_us <= BOUND_US for iops, p99_us in trials) >= 2:
            found = rate
    return found


def with_arms(names: tuple[str, ...], count: int) -> str:
    """Returns a row for studies with an arm on each queue. One is wrong if any capacity or change is missed."""
    queues, plan = [QUEUES[name] for name in names], plan_of(len(names))
    truths = [queue.capacity() for queue in queues]
    changes = [truth / truths[0] - 1 for truth in truths[1:]]
    wrong, verdicts = 0, Counter[str]()
    for seed in range(count):
        result = simulate(plan, seed, queues)[0]
        intervals = [m.interval for m in result.measurements] + [c.interval for c in result.comparisons]
        claims = zip(intervals, truths + changes, strict=True)
        wrong += any(interval and not interval[0] <= truth <= interval[1] for interval, truth in claims)
        verdicts.update(c.verdict for c in result.comparisons)
    said = ", ".join(f"{times / verdicts.total():.0%} {verdict}" for verdict, times in verdicts.most_common())
    return f"| {'; '.join(names)} | {wrong / count:.1%} | {said} |"


def peak(noise: float, overloaded: float, count: int) -> str:
    """Returns a row for `capacity: peak` on storage that may do less when it is overloaded."""
    queue, plan = Queue(one_server(500), speed_noise=noise, overloaded=overloaded), plan_of(1, capacity="peak")
    studies = [simulate(plan, seed, [queue]) for seed in range(count)]
    intervals = [interval for result, _ in studies if (interval := result.measurements[0].interval)]
    wrong = sum(not low <= queue.peak_iops <= high for low, high in intervals)
    width = median((high - low) / (high + low) for low, high in intervals)
    trials = fmean(sum(block.kind in ("search", "counted") for block in evidence.blocks) for _, evidence in studies)
    return f"| {noise:.1%} | {1 - overloaded:.0%} | {wrong / count:.1%} | {width:.1%} | {trials:.0f} |"


def main() -> None:
    count, plan = int(sys.argv[1]) if len(sys.argv) > 1 else 100, plan_of(1)
    print("| Queue | Wrong | Within ±5% in 30 trials | Half-width | Trials | Error | Ladder's error |")
    for name, queue in QUEUES.items():
        truth, wrong, narrow, widths, errors, trials = queue.capacity(), 0, 0, [], [], []
        for seed in range(count):
            result, evidence = simulate(plan, seed, [queue])
            found = result.measurements[0]
            trials.append(sum(block.kind in ("search", "counted") for block in evidence.blocks))
            if found.value and found.interval:
                low, high = found.interval
                wrong += not low <= truth <= high
                widths.append((high - low) / 2 / found.value)
                narrow += widths[-1] <= 0.05 and trials[-1] <= 30
                errors.append(abs(found.value - truth))
        cells = [name, f"{wrong / count:.1%}", f"{narrow / count:.0%}", "", f"{fmean(trials):.0f}", "", ""]
        if truth:
            ladder_error = fmean(abs(ladder(queue, random.Random(seed)) - truth) for seed in range(count))
            cells[3] = f"{median(widths):.1%}"
            cells[5:] = f"{fmean(errors) / truth:.1%}", f"{ladder_error / truth:.1%}"
        print(f"| {' | '.join(cells)} |", flush=True)
    print("| Arms | Wrong | Verdicts |")
    for names in ARMS:
        print(with_arms(names, count), flush=True)
    print("| Noise | Lost to overload | Wrong | Half-width | Trials |")
    for noise, overloaded in PEAKS:
        print(peak(noise, overloaded, count), flush=True)


if __name__ == "__main__":
    main()
