"""How fio paces a job that has a rate.

With `rate_process=poisson`, fio turns the rate into whole I/Os a second, and that into whole microseconds between them.
"""

import random
from collections.abc import Iterable, Iterator, Mapping
from statistics import fmean

from flipbench.core import units
from flipbench.core.fio.options import block_sizes, draws_block_sizes, read_share
from flipbench.core.models import Options, OptionValue

# One random gap in 500 million is longer than this many mean gaps.
_LONGEST_GAP = 20
# Above this, the whole microseconds of fio's random gaps are over 1% off. Jobs this fast do not stay in step.
MAX_SPREAD_IOPS = 10_000
# Evenly paced jobs get rates up to this share above or below their own, and so are out of step within five I/Os.
_DETUNING = 0.1
# The standard deviation of the logarithm of the rates of a capacity's evenly paced jobs. Rates that are spread over a
# range with sharp ends would make their total pulse for the whole trial.
_SCATTER = 0.15
# Its multiples fill a range evenly, yet at no regular spacing, which would bring the jobs back into step.
_GOLDEN_RATIO = (5**0.5 - 1) / 2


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


def offered_bytes_per_second(job: Mapping[str, OptionValue]) -> list[float]:
    """Returns one job's rates for reads and for writes. Like fio, it converts IOPS at the smallest block size."""
    return [iops * _block_bytes(job, side) for side, iops in enumerate(offered_iops(job))]


def longest_gap_seconds(job: Mapping[str, OptionValue]) -> float:
    """Returns how long a job with a rate may be idle. fio ends it early if a gap would pass its runtime."""
    rates = [rate for rate in offered_iops(job) if rate]
    gaps = _LONGEST_GAP if job.get("rate_process") == "poisson" else 1
    if rates and draws_block_sizes(dict(job)):
        sizes = block_sizes(dict(job))
        return gaps * max(sizes) / min(sizes) / min(rates)
    return gaps / min(rates) if rates else 0


def crashes_at_random(job: Options) -> bool:
    """Returns whether poisson would make fio divide by zero, as it does for any operation that has no rate."""
    reads, writes = offered_iops(job)
    if not reads and not writes:
        return False
    syncs = read_share(job) < 1 and (job.get("fsync") or job.get("fdatasync"))
    return bool(syncs) or (0 < read_share(job) < 1 and not (reads and writes))


def has_random_gaps(job: Options) -> bool:
    """Returns whether a job gets random gaps once a capacity gives it a rate in each direction."""
    return job.get("rate_process", "poisson") == "poisson" and not crashes_at_random(job | {"rate": 1})


def scattered_factors(count: int, seed: int) -> list[float]:
    """Returns a random factor on the rate of each of so many evenly paced jobs. Their mean is 1."""
    chance = random.Random(seed)
    factors = [chance.lognormvariate(0, _SCATTER) for _ in range(count)]
    mean = fmean(factors)
    return [factor / mean for factor in factors]


def with_scattered_rates(jobs: list[Options], seed: int) -> list[Options]:
    """Returns a capacity's evenly paced jobs with random differences in their `rate`. Their total is unchanged.

    The regular differences of `with_detuned_rates` would space the I/Os of many jobs more evenly than chance does.
    """
    return [
        job | {"rate": ",".join(str(round(int(rate) * factor)) for rate in str(job["rate"]).split(","))}
        for job, factor in zip(jobs, scattered_factors(len(jobs), seed), strict=True)
    ]


def with_detuned_rates(jobs: Iterable[Options]) -> list[Options]:
    """Returns the jobs, with slightly different rates for those that would fire together. Their total is unchanged.

    A job that states its `rate_process` is left as it is.
    """
    detuned = list(jobs)
    alike: dict[tuple[float, ...], list[int]] = {}
    for number, job in enumerate(detuned):
        rates = offered_iops(job)
        if "rate_process" not in job and 0 < max(rates) <= MAX_SPREAD_IOPS:
            alike.setdefault(tuple(rates), []).append(number)
    for shared_rates, numbers in alike.items():
        if len(numbers) < 2:
            continue
        shifts = [2 * _DETUNING * (place * _GOLDEN_RATIO % 1) for place in range(len(numbers))]
        middle = fmean(shifts)
        for number, shift in zip(numbers, shifts, strict=True):
            job = {key: value for key, value in detuned[number].items() if key != "rate_iops"}
            # Only a rate in bytes can be a fraction of an I/O.
            sides = (rate * (1 + shift - middle) * _block_bytes(job, side) for side, rate in enumerate(shared_rates))
            detuned[number] = job | {"rate": ",".join(str(round(rate)) for rate in sides)}
    return detuned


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
