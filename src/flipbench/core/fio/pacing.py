"""How fio paces a job that has a rate.

With `rate_process=poisson`, fio turns the rate into whole I/Os a second, and that into whole microseconds between them.
"""

from collections.abc import Iterable, Iterator, Mapping

from flipbench.core import units
from flipbench.core.fio.options import block_sizes, read_share
from flipbench.core.models import Options, OptionValue

# One random gap in 500 million is longer than this many mean gaps.
_LONGEST_GAP = 20


def offered_iops(job: Mapping[str, OptionValue]) -> list[float]:
    """Returns one job's rates for reads and for writes, in blocks of its smallest size. Zero is no rate, or no I/O."""
    option = "rate" if "rate" in job else "rate_iops"
    words = str(job.get(option, "")).split(",")
    rates = []
    for side, word in enumerate((words[0], words[-1])):
        if not word or read_share(dict(job)) == side:
            rates.append(0.0)
        elif option == "rate":
            rates.append(units.parse_size(word) / _block_bytes(job, side))
        else:
            rates.append(units.parse_size(word))
    return rates


def longest_gap_seconds(job: Mapping[str, OptionValue]) -> float:
    """Returns how long a job with random gaps may be idle by chance. fio ends it if a gap would pass its runtime."""
    if job.get("rate_process") != "poisson":
        return 0
    rates = [rate for rate in offered_iops(job) if rate]
    return _LONGEST_GAP / min(rates) if rates else 0


def with_whole_rates(jobs: Iterable[Options]) -> Iterator[Options]:
    """Yields the jobs, with each random rate in whole blocks. What one job's loses by that, the next one's gains."""
    owed = [0.0, 0.0]
    for job in jobs:
        if job.get("rate_process") != "poisson" or "rate" not in job:
            yield job
            continue
        rates = offered_iops(job)
        if all(rate == int(rate) for rate in rates):
            yield job
            continue
        words = []
        for side, rate in enumerate(rates):
            # fio would divide by zero at less than one block a second.
            whole = max(round(rate + owed[side]), 1) if rate else 0
            owed[side] += rate - whole
            words.append(str(whole * _block_bytes(job, side)))
        yield job | {"rate": ",".join(words)}


def _block_bytes(job: Mapping[str, OptionValue], side: int) -> int:
    sizes = block_sizes(dict(job))
    return sizes[side] if "," in str(job.get("bs", "")) else min(sizes)
