"""How often verdicts and intervals are wrong, and how soon studies stop. Every study is seeded."""

import argparse
from collections.abc import Callable
from statistics import fmean

from benchmarks.simulation import NOISES, Moment, Noise, in_sequence, normal, plan_of, simulate, studies
from flipbench.core.analysis.evidence import Evidence
from flipbench.core.formats.results import Comparison
from flipbench.core.formats.trials import Reading
from flipbench.core.state.records import Record
from flipbench.core.stats import intervals
from flipbench.results.bundle.result import build_result

# Encryption on over off in the published SMB comparison, with its two invalid cells as -5% and -10%.
SMB_EFFECTS = [-0.039, -0.038, -0.0075, -0.007, 0.007, -0.05, -0.10, -0.215, 0.0, -0.005]
Studies = list[list[Comparison]]


def share_of_studies(results: Studies, wrong: Callable[[Comparison], bool]) -> float:
    return fmean(any(map(wrong, study)) for study in results)


def false_claims(results: Studies) -> float:
    return share_of_studies(results, lambda comparison: comparison.verdict in ("better", "worse"))


def misses(results: Studies, effect: float) -> float:
    return share_of_studies(results, lambda c: not (c.interval and c.interval[0] <= effect <= c.interval[1]))


def share_called(results: Studies, verdict: str) -> float:
    return fmean(comparison.verdict == verdict for study in results for comparison in study)


def share_with_finding(results: Studies, code: str) -> float:
    return share_of_studies(results, lambda comparison: any(finding.code == code for finding in comparison.findings))


def mean_rounds(results: Studies) -> float:
    return fmean(comparison.rounds for study in results for comparison in study)


def usual_false_claims(count: int, workloads: int, arms: int, runs: int, noise: Noise) -> float:
    """One run a side claims any change over 5%; five a side claim what a 95% Welch interval does."""

    def differ(arm: list[float], baseline: list[float]) -> bool:
        own, other = intervals.Sample(), intervals.Sample()
        for sample, values in ((own, arm), (other, baseline)):
            for value in values:
                sample.add(Reading(value, 0))
        found = intervals.welch(own, other, 0.05)
        return abs(found.ratio - 1) > 0.05 if found.half_width is None else abs(found.mean) > found.half_width

    results = (in_sequence(seed, workloads, arms, runs, noise) for seed in range(count))
    return fmean(any(any(map(differ, arm, study[0])) for arm in study[1:]) for study in results)


def carry_over(moment: Moment) -> float:
    """The second arm is no slower itself, but slows whichever trial comes next by a fifth."""
    return moment.chance.gauss(1, 0.01) * (0.8 if moment.arm_before == 1 else 1)


def rare_stalls(moment: Moment) -> float:
    """The second arm loses 7.5% on average, all of it in one trial of every ten."""
    return moment.chance.gauss(1, 0.01) * (0.25 if moment.arm and moment.chance.random() < 0.1 else 1)


def stalls_warned_of(count: int) -> tuple[float, float, float]:
    """The share called `same`; of those, the share that met a stall; and of all that met one, the share warned."""
    plan, same, met, warned = plan_of(1, 2), [], [], []
    record = Record(id="simulated", name="simulated", series="simulated", bundle="", created_at=0)
    for seed in range(count):
        evidence = Evidence(plan=plan)
        for block in simulate(plan, seed, rare_stalls, [0])[1]:
            evidence.add(block)
        (comparison,) = build_result(record, evidence).comparisons
        stalled = any(trial.readings["iops"].value < 5000 for trial in evidence.good["workload0", "arm1"])
        same.append(comparison.verdict == "same")
        if same[-1]:
            met.append(stalled)
        if stalled:
            warned.append(any(finding.code == "outlier" for finding in comparison.findings))
    return fmean(same), fmean(met), fmean(warned)


def _percents(*shares: float) -> str:
    return " ".join(f"{share:6.1%}" for share in shares)


def identical_arms(count: int) -> None:
    print("Identical arms: false claims and undecided, with no flip | with a flip;")
    print("then false claims from one run a side and from five in sequence | false alarms of carry-over")
    for name, (_, noise) in NOISES.items():
        for workloads, arms in ((1, 2), (1, 4), (10, 2), (10, 4)):
            effects = [0.0] * workloads
            runs = [
                studies(count, arms, noise, effects),
                studies(count, arms, noise, effects, flip=True),
            ]
            columns = [_percents(false_claims(results), share_called(results, "undecided")) for results in runs]
            columns.append(_percents(*(usual_false_claims(count, workloads, arms, each, noise) for each in (1, 5))))
            columns.append(_percents(share_with_finding(runs[0], "carry-over")))
            print(f"  {name:13}{workloads:3} workloads, {arms} arms", " | ".join(columns), flush=True)


def real_changes(count: int) -> None:
    print("\nA steady 7.5% loss, one workload: interval misses, called same, undecided")
    for name, (_, noise) in NOISES.items():
        results = studies(count, 2, noise, [-0.075])
        shares = [misses(results, -0.075), share_called(results, "same"), share_called(results, "undecided")]
        print(f"  {name:13}", _percents(*shares))
    results = studies(count, 2, normal(0.03), [-0.2])
    print(f"\nA 20% loss, 3% noise: {mean_rounds(results):.2f} rounds, {misses(results, -0.2):.1%} miss")
    results = studies(count, 2, normal(0.01), SMB_EFFECTS)
    undecided = share_called(results, "undecided")
    print(f"SMB effects, 1% noise: {mean_rounds(results):.2f} rounds, {undecided:.2%} undecided")


def weak_spots(count: int) -> None:
    print("\nCarry-over: false claims, and said")
    for workloads, arms, flip in ((1, 2, False), (1, 4, False), (10, 2, False), (3, 2, True), (10, 2, True)):
        results = studies(count, arms, carry_over, [0] * workloads, flip)
        shares = _percents(false_claims(results), share_with_finding(results, "carry-over"))
        print(f"  {workloads:3} workloads, {arms} arms, {'a' if flip else 'no':>2} flip", shares)
    same, met, warned = stalls_warned_of(count)
    print(f"Rare stalls: {same:.1%} same; {met:.1%} of those met a stall; {warned:.1%} that met one were warned")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=1000)
    count = parser.parse_args().studies
    print(f"{count} studies a case.\n")
    identical_arms(count)
    real_changes(count)
    weak_spots(count)


if __name__ == "__main__":
    main()
