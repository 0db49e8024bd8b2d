"""Draws studies at random, runs them with real fio on the test storage, and checks all they say against the truth.

`python -m benchmarks.truth [STUDIES [FIRST_SEED]]`. A seed always draws the same study. The test suite runs a few that
are `calm`: with no noise in the storage, and no queue between threads, whose order a busy machine would change.
"""

import math
import random
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from benchmarks.planted_study import run_planted_study
from benchmarks.truth_model import Range, Truth
from flipbench.core.formats.results import Comparison, Measurement, Result
from flipbench.results.report.sentences import answer
from tests.doubles.storage import Behaviour, KnownStorage, build_shim

_MARGIN = 0.05
_AT_ONCE = 4
_SYNCS: list[dict[str, Any]] = [{"fsync": 1}, {"fdatasync": 1}, {"fdatasync": 4}, {"sync": "dsync"}]
_WRITE_MODES: list[dict[str, Any]] = [{}, {"direct": 0}, {"files": "fresh"}]
_LATENCIES = ("latency", "p50", "p90", "p95", "p99", "p99.9", "p99.99")


@dataclass
class DrawnArm:
    name: str
    behaviour: Behaviour
    fio: dict[str, Any]


@dataclass
class DrawnStudy:
    seed: int
    calm: bool
    workload: dict[str, Any]
    arms: list[DrawnArm]
    trial_seconds: float
    ramp: str
    truths: dict[str, Truth] = field(default_factory=dict)
    # Each bounded metric, to its limit.
    limits: dict[str, float] = field(default_factory=dict)

    def value(self, arm: str, metric: str) -> Range:
        """Returns the true range of a metric, with room for fio's bins, its overhead and a busy machine."""
        return self.truths[arm].value(metric, self.trial_seconds).widened(0.08 if self.calm else 0.02)

    def chance(self, arm: str, metric: str, trials: int) -> float:
        """Returns how far a mean of trials may be from the truth by chance: about five standard errors."""
        truth, behaviour = self.truths[arm], next(each.behaviour for each in self.arms if each.name == arm)
        ios = truth.iops * self.trial_seconds
        at_random = truth.offered_iops or behaviour.tail_share or self.workload["rw"] == "randrw"
        counting = 2 / math.sqrt(ios) if at_random else 0
        queueing = 3 if truth.offered_iops and behaviour.servers and not _is_rate(metric) else 1
        return 5 * math.hypot(counting * queueing, behaviour.trial_noise) / math.sqrt(trials) + 4 / ios

    def reaches_rate(self, arm: str) -> bool:
        truth = self.truths[arm]
        return not truth.offered_iops or truth.iops > 0.8 * truth.offered_iops


@dataclass
class Outcome:
    study: DrawnStudy
    verdicts: list[str]
    wrong: list[str]
    # Intervals that leave the truth out. The method allows that in 5% of studies.
    missed_intervals: list[str]


def draw(seed: int, calm: bool) -> DrawnStudy:
    """Returns a study, with the truth about each of its arms."""
    rng = random.Random(seed)
    workload = _draw_workload(rng)
    behaviour = _draw_behaviour(rng, workload, calm)
    arms = [DrawnArm("base", behaviour, {})]
    for name in ("second", "third")[: rng.choice([1, 1, 1, 2] if not calm else [1])]:
        arms.append(_draw_arm(rng, name, workload, behaviour, calm))
    study = DrawnStudy(seed, calm, workload, arms, 0.4 if calm else 1, rng.choice(["0s", "0s", "100ms"]))
    study.truths = {arm.name: Truth(workload | arm.fio, arm.behaviour) for arm in arms}
    metrics = _metrics(study)
    if rng.random() < 0.7:
        workload["metric"] = rng.choice(metrics)
    for metric in rng.sample(metrics, 2):
        usual = study.value(rng.choice(arms).name, metric).high
        study.limits[metric] = round(usual * rng.choice([0.4, 0.7, 1.4, 2.5]))
    return study


def _draw_workload(rng: random.Random) -> dict[str, Any]:
    workload: dict[str, Any] = {
        "rw": rng.choice(["read", "randread", "write", "randwrite", "randwrite", "randrw"]),
        "size": "4m",
    }
    workload |= {"bs": rng.choice(["4k", "4k", "16k", "64k"]), "numjobs": rng.choice([1, 1, 2, 4])}
    if workload["rw"] == "randrw":
        workload["rwmixread"] = rng.choice([30, 70])
    kind = rng.choice(["plain", "deep", "paced", "paced", "synced", "synced", "synced"])
    if kind == "deep":
        workload["iodepth"] = rng.choice([4, 8])
        if rng.random() < 0.4:
            workload["total_rate_iops"] = 50 * workload["iodepth"] * workload["numjobs"]
    elif kind == "paced":
        workload["total_rate_iops"] = rng.choice([40, 40, 8000]) * workload["numjobs"]
    elif kind == "synced" and workload["rw"].endswith("write"):
        workload |= rng.choice(_SYNCS)
        workload |= rng.choice(_WRITE_MODES)
    if kind != "deep":
        workload["ioengine"] = rng.choice(["psync", "psync", "sync", "pvsync2", "libaio"])
    return workload


def _draw_behaviour(rng: random.Random, workload: dict[str, Any], calm: bool) -> Behaviour:
    behaviour = Behaviour(service_ms=rng.choice([1, 2]), write_ms=rng.choice([2, 3]), sync_ms=rng.choice([3, 6]))
    behaviour = replace(behaviour, ms_per_mib=rng.choice([0, 16]))
    # fio empties a paced job's queue before each wait, which the model of a queue does not follow.
    paced_and_deep = workload.keys() >= {"iodepth", "total_rate_iops"}
    if rng.random() < 0.4 and (workload["numjobs"] == 1 or not calm) and not paced_and_deep:
        behaviour = replace(behaviour, servers=rng.choice([1, 2]))
    if not calm:
        behaviour = replace(behaviour, trial_noise=rng.choice([0, 0, 0.03]))
    return behaviour


def _draw_arm(rng: random.Random, name: str, workload: dict[str, Any], behaviour: Behaviour, calm: bool) -> DrawnArm:
    """Returns an arm that differs from the baseline in one way, or in none."""
    factor = rng.choice([0.5, 2] if calm else [0.5, 0.9, 1.03, 1.1, 2])
    write_ms = behaviour.write_ms or behaviour.service_ms
    slower = replace(behaviour, service_ms=behaviour.service_ms * factor, write_ms=write_ms * factor)
    choices: list[tuple[Behaviour, dict[str, Any]]] = [
        (behaviour, {}),
        (slower, {}),
        (slower, {}),
        (behaviour, {"bs": "256k"}),
    ]
    if not calm:
        choices.append((replace(behaviour, tail_share=0.03, tail_ms=20), {}))
    if "iodepth" in workload:
        choices.append((behaviour, {"iodepth": workload["iodepth"] * 2}))
    elif workload["rw"].endswith("write") and not workload.keys() & {"fsync", "fdatasync", "sync"}:
        choices += [(behaviour, {"fsync": 1})] * 2
    elif workload["rw"].endswith("write"):
        choices += [(replace(behaviour, sync_ms=behaviour.sync_ms * factor), {})] * 2
    if not (calm and behaviour.servers):
        choices.append((behaviour, {"numjobs": workload["numjobs"] * 2}))
    return DrawnArm(name, *rng.choice(choices))


def _metrics(study: DrawnStudy) -> list[str]:
    """Returns the metrics that every arm has."""
    plain = ["iops", "bandwidth", *_LATENCIES]
    metrics = plain * 2
    for operation in ("read", "write", "sync"):
        if all(truth.latencies_us[operation] for truth in study.truths.values()):
            metrics += [f"{operation}.{metric}" for metric in plain]
    untimed = "sync." if study.workload.get("ioengine") == "libaio" else "sync.bandwidth"
    return [metric for metric in metrics if not metric.startswith(untimed)]


def _is_rate(metric: str) -> bool:
    return metric.endswith(("iops", "bandwidth"))


def run(study: DrawnStudy, folder: Path, shim: Path) -> Result:
    """Runs a study with the real command, and returns its result."""
    storage = KnownStorage(folder / "storage", shim)
    arms = [
        {"name": arm.name, "fio": arm.fio, "target": storage.target(storage.folder(arm.name, arm.behaviour))}
        for arm in study.arms
    ]
    expect = {metric: f">= {n}" if _is_rate(metric) else f"< {n}us" for metric, n in study.limits.items()}
    keys = {
        "name": f"truth-{study.seed}",
        "seed": study.seed,
        "arms": arms,
        "workloads": [study.workload | {"expect": expect}],
        "trial": {"runtime": f"{study.trial_seconds * 1000:.0f}ms", "ramp": study.ramp},
        "stop": {"rounds": 4} if study.calm else {"max_rounds": 8},
    }
    return run_planted_study(keys, storage, folder)


def judge(study: DrawnStudy, result: Result) -> Outcome:
    """Returns all that a result says which the truth contradicts."""
    outcome = Outcome(study, [], [], [])
    for measurement in result.measurements:
        _judge_measurement(outcome, measurement)
    for comparison in result.comparisons:
        _judge_comparison(outcome, comparison)
    _judge_headline(outcome, result)
    return outcome


def _has(found: Comparison | Measurement, code: str) -> bool:
    return any(finding.code == code for finding in found.findings)


def _judge_measurement(outcome: Outcome, measurement: Measurement) -> None:
    study, arm = outcome.study, measurement.arm
    if measurement.failed_trials or measurement.value is None:
        outcome.wrong.append(f"{arm}: trials failed on sound storage: {measurement.findings}")
        return
    true = study.value(arm, measurement.metric).widened(study.chance(arm, measurement.metric, measurement.trials))
    admits_doubt = any(f" {measurement.metric} needs " in finding.message for finding in measurement.findings)
    if not true.low <= measurement.value <= true.high and not admits_doubt:
        outcome.wrong.append(f"{arm}: {measurement.metric} is {measurement.value:.0f}, and truly {true}")
    if not study.reaches_rate(arm) and not _has(measurement, "rate-not-reached"):
        outcome.wrong.append(f"{arm}: nothing says that the rate was not reached")
    for expectation in measurement.expectations:
        metric, verdict = expectation.metric, expectation.verdict
        true, limit = study.value(arm, metric), study.limits[metric]
        can_be = {"met": true.high >= limit, "missed": true.low < limit, "undecided": True}
        if not _is_rate(metric):
            can_be |= {"met": true.low < limit, "missed": true.high >= limit}
            if not study.reaches_rate(arm):
                can_be = {"missed": True}
        outcome.verdicts.append(verdict)
        if not can_be.get(verdict):
            outcome.wrong.append(f"{arm}: {metric} {expectation.bound} is {verdict}, and it is truly {true}")


def _true_ratio(study: DrawnStudy, comparison: Comparison) -> Range:
    return study.value(comparison.arm, comparison.metric).over(study.value(comparison.baseline, comparison.metric))


def _judge_comparison(outcome: Outcome, comparison: Comparison) -> None:
    study, metric, verdict = outcome.study, comparison.metric, comparison.verdict
    outcome.verdicts.append(verdict)
    said = f"{comparison.arm}: {metric} is {verdict}, {comparison.change} {comparison.interval}"
    if comparison.change is None or not (comparison.interval and comparison.value and comparison.baseline_value):
        outcome.wrong.append(said)
        return
    true = _true_ratio(study, comparison)
    rose = (verdict == "better") == _is_rate(metric)
    if verdict == "same" and (true.low > 1 + _MARGIN or true.high < 1 - _MARGIN):
        outcome.wrong.append(f"{said}, and the ratio is truly {true}")
    if verdict in ("better", "worse") and (true.high <= 1 if rose else true.low >= 1):
        outcome.wrong.append(f"{said}, and the ratio is truly {true}")
    low, high = (1 + end for end in comparison.interval)
    if (low > true.high or high < true.low) and not _has(comparison, "too-few-ios"):
        outcome.missed_intervals.append(f"{said}, and the ratio is truly {true}")
    if not math.isclose(comparison.value / comparison.baseline_value, 1 + comparison.change):
        outcome.wrong.append(f"{said}, beside levels of {comparison.baseline_value} and {comparison.value}")
    sides = [study.truths[arm] for arm in (comparison.arm, comparison.baseline)]
    if "metric" not in study.workload and sides[0].block_bytes != sides[1].block_bytes and metric != "bandwidth":
        outcome.wrong.append(f"{said}, though the block sizes differ")
    at_rate = all(
        side.offered_iops and study.reaches_rate(arm) for side, arm in zip(sides, _arms(comparison), strict=True)
    )
    alike = metric.endswith("iops") or sides[0].block_bytes == sides[1].block_bytes
    hidden = at_rate and alike and _is_rate(metric) and verdict in ("same", "undecided")
    if hidden and not _has(comparison, "capped"):
        outcome.wrong.append(f"{said}, and nothing says that both arms are at their rate")


def _arms(comparison: Comparison) -> tuple[str, str]:
    return comparison.arm, comparison.baseline


def _judge_headline(outcome: Outcome, result: Result) -> None:
    study = outcome.study
    sizes = {truth.block_bytes // 1024 for truth in study.truths.values()}
    for sentence in answer(result):
        problems = []
        if any(sizes != {int(size)} for size in re.findall(r"(\d+)(?: KiB (?:random|sequential)|k')", sentence)):
            problems.append("names a block size that not every arm ran")
        if re.search(r"(,\d{3}){3}|>\+?999", sentence):
            problems.append("has an absurd figure")
        named = [arm.name for arm in study.arms[1:] if f"'{arm.name}'" in sentence]
        if re.search(r"\d% (faster|slower|higher|lower)|[ (][+-]\d|times as|, by \d", sentence) and not named:
            problems.append("gives a change without its arm")
        if sentence.startswith("With") and (speed := re.search(r"fast|slower", sentence)):
            # "Faster" must hold however a reader counts speed.
            for metric in ("iops", "bandwidth"):
                true = study.value(named[0], metric).over(study.value("base", metric))
                if true.high <= 1 if speed[0] == "fast" else true.low >= 1:
                    problems.append(f"is not true of {metric}")
        outcome.wrong += [f"The headline {problem}: {sentence}" for problem in problems]


def run_all(seeds: Iterable[int], calm: bool, folder: Path, shim: Path) -> Iterator[Outcome]:
    """Yields the outcome of each seed's study. fio mostly sleeps, so several run at once."""

    def run_one(study: DrawnStudy) -> Outcome:
        (folder / str(study.seed)).mkdir()
        return judge(study, run(study, folder / str(study.seed), shim))

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        yield from pool.map(run_one, (draw(seed, calm) for seed in seeds))


def main(count: int = 100, first_seed: int = 0) -> None:
    verdicts: Counter[str] = Counter()
    wrong, missed = 0, 0
    with tempfile.TemporaryDirectory() as name:
        for outcome in run_all(range(first_seed, first_seed + count), False, Path(name), build_shim(name)):
            verdicts.update(outcome.verdicts)
            wrong += bool(outcome.wrong)
            missed += bool(outcome.missed_intervals)
            for line in (*outcome.wrong, *outcome.missed_intervals):
                print(f"seed {outcome.study.seed}: {line}", flush=True)
    print(f"{count} studies: {', '.join(f'{n} {verdict}' for verdict, n in verdicts.most_common())}")
    print(f"{wrong} said something wrong, and in {missed} an interval left out the true change")
    if wrong + missed > math.ceil(0.05 * count):
        sys.exit("That is more than the 5% of studies that the method allows.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
