"""The golden studies: each is a study's keys, and what its storage does."""

import errno
import math
from collections.abc import Callable
from typing import NamedTuple

from flipbench.core import units
from tests.golden.made_up import Figures

# The option only tells the made-up storage which arm a trial is of.
ARMS = [{"name": "before"}, {"name": "after", "fio": {"norandommap": 1}}]
READS = {"rw": "randread", "bs": "4k", "size": "1m"}


class Golden(NamedTuple):
    storage: Callable
    keys: dict = {}
    cancel_after_trials: float = math.inf


def is_after(options):
    return "norandommap" in options


def steady(change, noise=0.01, iops=10_000):
    """Returns storage on which the second arm is faster by `change`."""

    def storage(trial):
        return Figures(iops * (1 + change * is_after(trial.options)) * trial.chance.lognormvariate(0, noise))

    return storage


def failing_once(trial):
    return steady(-0.2)(trial)._replace(errno=errno.EIO if trial.number == 3 else 0)


def slow_after_the_second_arm(trial):
    return steady(0, iops=6_000 if is_after(trial.options_before) else 10_000)(trial)


def queue(trial):
    """One M/M/1 server, whose peak is a fifth lower under the second arm."""
    peak_iops = steady(-0.2, iops=40_000)(trial).iops
    iops = min(trial.offered_iops or math.inf, peak_iops)
    return Figures(iops, latency_us=200 / max(1 - iops / peak_iops, 1 / 64))


def by_block_size(trial):
    """The second arm gains on small reads, loses on large ones, and leaves writes alone."""
    kib = units.parse_size(trial.options["bs"]) // 1024
    change = {4: 0.15, 16: 0, 64: -0.1, 256: -0.3}[kib] if trial.options["rw"] == "randread" else 0
    return steady(change, iops=1e6 / (80 + 2 * kib))(trial)


STUDIES = {
    "same": Golden(steady(0)),
    "better": Golden(steady(0.25)),
    "worse": Golden(steady(-0.2)),
    "undecided": Golden(steady(-0.03, noise=0.25)),
    "expectation-met": Golden(
        steady(0), {"arms": ["only"], "workloads": [READS | {"expect": {"iops": ">= 8000", "p99": "< 1ms"}}]}
    ),
    "expectation-missed": Golden(steady(-0.3), {"workloads": [READS | {"expect": {"iops": ">= 8000"}}]}),
    "failed-trial": Golden(failing_once),
    # The arms have 3,000 and 300 I/Os in a trial, and p99.9 needs 5,000.
    "too-few-ios": Golden(steady(-0.9, iops=200), {"workloads": [READS | {"metric": "p99.9"}]}),
    "carry-over": Golden(slow_after_the_second_arm),
    "auto": Golden(steady(-0.1), {"trial": {"runtime": "auto"}}),
    "capacity": Golden(queue, {"workloads": [READS | {"numjobs": 4, "iodepth": 16, "capacity": {"p99": "< 2ms"}}]}),
    "many-workloads": Golden(
        by_block_size, {"workloads": [READS | {"rw": ["randread", "randwrite"], "bs": ["4k", "16k", "64k", "256k"]}]}
    ),
    "cancelled": Golden(steady(-0.03, noise=0.1), cancel_after_trials=6),
}
