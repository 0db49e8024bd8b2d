"""How often a capacity's interval is wrong, how narrow it gets and what it takes, on simulated queues.

python -m benchmarks.capacity [STUDIES]
"""

import random
import sys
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


def ladder(queue: Queue, chance: random.Random) -> float:
    """Returns the highest of ten even steps at which two of three trials are within the bound."""
    peak_iops, found = queue.trial(None, 0, chance)[0], 0.0
    for rate in (peak_iops * tenths / 10 for tenths in range(1, 11)):
        trials = [queue.trial(rate, 0, chance) for _ in range(3)]
        if sum(iops >= 0.98 * rate and p99_us <= BOUND_US for iops, p99_us in trials) >= 2:
            found = rate
    return found


def main() -> None:
    count, plan = int(sys.argv[1]) if len(sys.argv) > 1 else 1000, plan_of(1)
    print("| Queue | Wrong | Within ±5% in 30 trials | Half-width | Trials | Error | Ladder's error |")
    for name, queue in QUEUES.items():
        truth, wrong, narrow, widths, errors, trials = queue.capacity(), 0, 0, [], [], []
        for seed in range(count):
            result, evidence = simulate(plan, seed, [queue])
            found = result.measurements[0]
            trials.append(len(evidence.blocks))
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


if __name__ == "__main__":
    main()
