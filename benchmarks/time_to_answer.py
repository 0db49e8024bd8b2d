"""How soon and how surely studies reach a verdict on recorded noise, and whether they see an answer that does not last.

python -m benchmarks.time_to_answer [--studies N] [--first-seed N] [SECTION...]
"""

import argparse
from collections.abc import Callable, Iterable
from statistics import fmean
from typing import NamedTuple

from benchmarks.replay import (
    Credits,
    Replayed,
    Stalls,
    Storage,
    Tires,
    Trace,
    changes_after,
    halves_after,
    recorded_traces,
    replay,
    steady,
)
from benchmarks.simulation import plan_of
from flipbench.core.planning.plan import Plan

_DEFAULTS: dict[str, str] = {}
AUTO = {"runtime": "auto"}
SEPARATE = [{"name": name, "target": {"kind": "directory", "path": f"/{name}"}} for name in ("old", "new")]
STALLS = Stalls(every_seconds=7.3, stall_seconds=1.5)


class Case(NamedTuple):
    storage: Callable[[], Storage]
    # The true change in short trials, and in full-length ones.
    short: float
    full: float


STEADY = {
    "identical arms": Case(steady(0), 0, 0),
    "a 10% loss": Case(steady(-0.1), -0.1, -0.1),
    "a 20% loss": Case(steady(-0.2), -0.2, -0.2),
    "stalls for 1.5 s in 7.3": Case(lambda: STALLS, STALLS.change, STALLS.change),
}
# Storage whose short trials mislead.
FADING = {
    "halves after 3 s": Case(halves_after(3), 0, -0.5),
    "credits refill": Case(lambda: Credits(capacity_seconds=4, refill_per_second=1, left_seconds=4), 0, -0.5),
    "loses 30% after 3 s": Case(changes_after(3, 1, 0.7), 0, -0.3),
    "loses 10% after 3 s": Case(changes_after(3, 1, 0.9), 0, -0.1),
    "+30%, then -35%": Case(changes_after(3, 1.3, 0.65), 0.3, -0.35),
}
# Storage whose 15 s trials mislead. An arm runs twice in a row where a pair of rounds turns, for 40 s.
TIRING = {
    "halves after 45 s": Case(lambda: Tires(45, 1, 0.5), 0, 0),
    "+33%, then -67%": Case(lambda: Tires(45, 4 / 3, 1 / 3), 1 / 3, 1 / 3),
}


def replay_many(plan: Plan, seeds: Iterable[int], trace: Trace, case: Case, separate: bool = False) -> list[Replayed]:
    return [replay(plan, seed, trace, case.storage(), separate=separate)._replace(blocks=[]) for seed in seeds]


def share_undecided(studies: list[Replayed]) -> float:
    return fmean(study.comparisons[0].verdict == "undecided" for study in studies)


def share_missed(studies: list[Replayed], case: Case) -> float:
    """Returns the share of intervals that miss the true change in trials of the length that the result names."""
    missed = []
    for study in studies:
        change, interval = (
            case.short if study.tally.workloads[0].mode.timing else case.full,
            study.comparisons[0].interval,
        )
        missed.append(interval is not None and not interval[0] <= change <= interval[1])
    return fmean(missed)


def share_claiming(studies: list[Replayed]) -> float:
    return fmean(study.comparisons[0].verdict in ("better", "worse") for study in studies)


def share_seen(studies: list[Replayed]) -> float:
    """Returns the share of studies which said that the answer does not last, or went on to full length for that."""
    return fmean(
        "did not last" in study.tally.workloads[0].mode.reason
        or any(finding.code == "not-sustained" for finding in study.comparisons[0].findings)
        for study in studies
    )


def mean_seconds(studies: list[Replayed]) -> float:
    return fmean(study.seconds for study in studies)


def _print_rows(title: str, plan: Plan, cases: dict[str, Case], traces: dict[str, Trace], seeds: range) -> None:
    print(f"\n{title}: undecided, interval missed, said not to last; mean seconds until shown, and until done")
    for trace_name, trace in traces.items():
        for name, case in cases.items():
            studies = replay_many(plan, seeds, trace, case)
            shares = (share_undecided(studies), share_missed(studies, case), share_seen(studies))
            times = f"{fmean(study.shown_seconds for study in studies):5.0f} {mean_seconds(studies):5.0f}"
            print(f"  {trace_name:12}{name:26}", *(f"{share:6.1%}" for share in shares), times, flush=True)


def auto(traces: dict[str, Trace], seeds: range) -> None:
    _print_rows("runtime: auto", plan_of(1, 2, trial=AUTO), STEADY | FADING, traces, seeds)


def default(traces: dict[str, Trace], seeds: range) -> None:
    _print_rows("Default trials", plan_of(1, 2, trial=_DEFAULTS), STEADY | TIRING, traces, seeds)


def separate(traces: dict[str, Trace], seeds: range) -> None:
    plans = {
        "auto": plan_of(1, 2, arms=SEPARATE, trial=AUTO),
        "auto, 10 workloads": plan_of(10, 2, arms=SEPARATE, trial=AUTO, stop={"max_rounds": 16}),
        "--time 3m": plan_of(1, 2, arms=SEPARATE, trial=_DEFAULTS, stop={"time": "3m"}),
        "--time 10m": plan_of(1, 2, arms=SEPARATE, trial=_DEFAULTS, stop={"time": "10m"}),
        "--time 4m, 5 workloads": plan_of(5, 2, arms=SEPARATE, trial=_DEFAULTS, stop={"time": "4m"}),
        "a stated 1s": plan_of(1, 2, arms=SEPARATE, trial={"runtime": "1s", "ramp": "250ms"}),
    }
    print("\nIdentical, separate storage with unrelated noise: studies with a false claim; the longest study")
    for trace_name, trace in traces.items():
        for name, plan in plans.items():
            studies = replay_many(plan, seeds, trace, STEADY["identical arms"], separate=True)
            false = fmean(any(c.verdict in ("better", "worse") for c in study.comparisons) for study in studies)
            print(f"  {trace_name:12}{name:26}{false:6.1%} {max(study.seconds for study in studies):5.0f}", flush=True)


def main() -> None:
    sections = {section.__name__: section for section in (auto, default, separate)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("sections", nargs="*", metavar="|".join(sections))
    given = parser.parse_args()
    if not (traces := recorded_traces()):
        print("No recorded noise was found. Set NOISE_TRACES to a folder of traces.")
    traces |= {"white": Trace.white(0.02), "wandering": Trace.wandering(0.1, memory_seconds=10)}
    print(f"{given.studies} studies a case.")
    for name in given.sections or sections:
        sections[name](traces, range(given.first_seed, given.first_seed + given.studies))


if __name__ == "__main__":
    main()
