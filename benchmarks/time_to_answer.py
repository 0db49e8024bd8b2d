"""How soon studies reach a verdict on recorded noise, with `runtime: auto` and with the first method's 15 s trials."""

import argparse
from collections.abc import Callable
from statistics import fmean

from benchmarks.replay import (
    Credits,
    Replayed,
    Stalls,
    Storage,
    Trace,
    changes_after,
    halves_after,
    recorded_traces,
    replay,
    steady,
)
from benchmarks.simulation import FIRST_METHOD, plan_of
from flipbench.core.planning.plan import Plan

# Each case's storage, and the change that full-length trials would show on it.
Case = tuple[Callable[[], Storage], float]
STEADY: dict[str, Case] = {
    "identical arms": (steady(0), 0),
    "a 10% loss": (steady(-0.1), -0.1),
    "a 20% loss": (steady(-0.2), -0.2),
}
STALLS = Stalls(every_seconds=7.3, stall_seconds=1.5)
MISLEADING: dict[str, Case] = {
    "halves after 3 s": (halves_after(3), -0.5),
    # With none at the start, the first pilot can look steady.
    "credits refill": (lambda: Credits(capacity_seconds=4, refill_per_second=1, left_seconds=0), -0.5),
    "stalls for 1.5 s in 7.3": (lambda: STALLS, STALLS.change),
}
# Gaps between short and full-length trials that noise can hide, or that turn a verdict round.
SUBTLE: dict[str, Case] = {
    "loses 10% after 3 s": (changes_after(3, 1, 0.9), -0.1),
    "loses 30% after 3 s": (changes_after(3, 1, 0.7), -0.3),
    "+10%, then -10%": (changes_after(3, 1.1, 0.9), -0.1),
    "+30%, then -35%": (changes_after(3, 1.3, 0.65), -0.35),
}


def replay_many(plan: Plan, count: int, trace: Trace, storage: Callable[[], Storage]) -> list[Replayed]:
    return [replay(plan, seed, trace, storage())._replace(blocks=[]) for seed in range(count)]


def share_undecided(studies: list[Replayed]) -> float:
    return fmean(study.comparisons[0].verdict == "undecided" for study in studies)


def share_missed(studies: list[Replayed], change: float) -> float:
    intervals = (study.comparisons[0].interval for study in studies)
    return fmean(not (interval and interval[0] <= change <= interval[1]) for interval in intervals)


def share_wrong(studies: list[Replayed], change: float) -> float:
    """Returns the share of studies with a false verdict, for a true change of zero or of a loss beyond the margin."""
    right = ("undecided", "worse" if change else "same")
    return fmean(study.comparisons[0].verdict not in right for study in studies)


def mean_seconds(studies: list[Replayed]) -> float:
    return fmean(study.seconds for study in studies)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200)
    count = parser.parse_args().studies
    traces = recorded_traces()
    if not traces:
        print("No recorded noise was found. Set NOISE_TRACES to a folder of traces.")
    plans = [plan_of(1, 2, FIRST_METHOD), plan_of(1, 2, trial={"runtime": "auto"})]
    print(f"{count} studies a case: undecided, interval missed, wrong verdict, mean length. The first method | auto")
    for trace_name, trace in (traces | {"white, 2% a second": Trace.white(0.02)}).items():
        for name, (storage, change) in (STEADY | MISLEADING | SUBTLE).items():
            columns = []
            for plan in plans:
                studies = replay_many(plan, count, trace, storage)
                shares = (share_undecided(studies), share_missed(studies, change), share_wrong(studies, change))
                columns.append(" ".join([*(f"{share:6.1%}" for share in shares), f"{mean_seconds(studies):5.0f} s"]))
            print(f"  {trace_name:20}{name:26}", " | ".join(columns), flush=True)


if __name__ == "__main__":
    main()
