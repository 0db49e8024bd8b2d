"""The four laws, as checks of a finished study. Each yields a line for whatever breaks it."""

import csv
import io
import math
import re
from collections.abc import Iterator

from benchmarks.laws.traits import Trait
from flipbench.core.analysis import verdicts
from flipbench.core.decision.outstanding import Outstanding
from flipbench.core.decision.tally import Tally
from flipbench.core.formats.metrics import Metric, base_of, operation_of
from flipbench.core.formats.results import Comparison, Expectation, Figures, JobMeasurement, Measurement, Result
from flipbench.core.planning.plan import Plan
from flipbench.results.bundle import layout
from flipbench.results.bundle.layout import Bundle
from flipbench.results.report.sentences import answer, headline
from flipbench.results.report.spreadsheet import summary_csv, trials_csv
from flipbench.results.report.tidy import tidy_rows
from flipbench.workflow.steps.context import RunState

_JUDGED = {"workload", "arm", "verdict", "reason", "change", "interval", "rounds"}
_FIELDS = {"iops": "iops", "latency": "latency_mean_us", "p50": "latency_p50_us", "p90": "latency_p90_us"}
_FIELDS["p99"] = "latency_p99_us"
_KINDS = ("read", "write", "sync", "metadata")
# A figure has clearly doubled if it is this many times the baseline's, while the twin's is within the second factor.
_CLEARLY_TWOFOLD, _ALIKE = 2.5, 1.15


def identical_arms_agree(result: Result) -> Iterator[str]:
    """Law 1: arms that are identical in storage and options do not differ."""
    for comparison in _of_arm(result, "twin"):
        if comparison.verdict in ("better", "worse"):
            yield f"the twin is {_said(comparison)}"
        for effect in comparison.side_effects:
            yield f"the twin's {effect.metric} is said to differ by {effect.change:+.0%}"
    for base, twin in zip(expectations(result, "base"), expectations(result, "twin"), strict=True):
        if {base.verdict, twin.verdict} == {"met", "missed"}:
            yield f"{base.metric} {base.bound} is {base.verdict} at {base.value}, and {twin.verdict} at {twin.value}"


def slower_is_never_better(result: Result, trait: Trait) -> Iterator[str]:
    """Law 2: no figure that includes a slowed operation gets better, and the headline tells of any that doubles."""
    for comparison in _of_arm(result, "worse"):
        if comparison.verdict == "better" and _includes(comparison.metric, trait):
            yield f"slower storage is {_said(comparison)}"
        for effect in comparison.side_effects:
            if not effect.is_worse and effect.job is None and _includes(effect.metric, trait):
                yield f"slower storage has a better {effect.metric}, by {effect.change:+.0%}"
        if (doubled := _doubled(result, comparison)) and not _tells_of_twofold(result):
            yield f"{doubled} doubled or halved, and the headline is {headline(result)}"
    for base, worse in zip(expectations(result, "base"), expectations(result, "worse"), strict=False):
        if (base.verdict, worse.verdict) == ("missed", "met") and _includes(base.metric, trait):
            yield f"slower storage newly meets {base.metric} {base.bound}: {worse.value} against {base.value}"


def stalls_show(result: Result) -> Iterator[str]:
    """Law 2, under a rate: storage that stalls for a quarter of the time has a p90 of several times the baseline's.

    Where its waits are unknown, it says so and is not cleared.
    """
    for comparison in _of_arm(result, "worse"):
        is_unknown = any(finding.code == "untimed-wait" for finding in comparison.findings)
        if (comparison.change or 0) < 1 and not (is_unknown and comparison.verdict in ("undecided", "worse")):
            yield f"storage that stalls is {_said(comparison)}"


def swapping_inverts(result: Result, bundle: Bundle) -> Iterator[str]:
    """Law 3: with the last arm as the baseline of the first, the same trials give the inverse ratio and interval."""
    plan = bundle.read(layout.PLAN, Plan)
    assert plan
    first, last = plan.arms[0], plan.arms[-1]
    first.baseline, last.baseline = last.name, None
    tally = Tally.of(plan)
    for turn in (turn for block in bundle.blocks() for turn in block.turns()):
        tally.add(plan, turn)
    tally.close_round(plan)
    swapped = [each for each in verdicts.comparisons(plan, Outstanding(plan, tally)) if each.arm == first.name]
    for own, other in zip(_of_arm(result, last.name), swapped, strict=True):
        ends, inverse = [own.change, *(own.interval or ())], [other.change, *reversed(other.interval or ())]
        products = [(1 + a) * (1 + b) for a, b in zip(ends, inverse, strict=False) if a is not None and b is not None]
        if len(ends) != len(inverse) or not all(math.isclose(product, 1, rel_tol=1e-3) for product in products):
            yield f"{_said(own)}, and swapped it is {_said(other)}"


def company_does_not_help(result: Result, alone: Result) -> Iterator[str]:
    """Law 3: an arm that misses a bound when it is alone does not meet it beside others."""
    for together, single in zip(expectations(result, "worse"), expectations(alone, "worse"), strict=True):
        if (together.verdict, single.verdict) == ("met", "missed"):
            yield f"{single.metric} {single.bound} is met at {together.value}, and alone missed at {single.value}"


def everything_agrees(result: Result, bundle: Bundle) -> Iterator[str]:
    """Law 4: the live status, the result and its exports agree, and no bound is met that the pooled figure misses."""
    plan, run_state = bundle.read(layout.PLAN, Plan), bundle.read(layout.PROGRESS, RunState)
    assert plan and run_state
    run_state.schedule.tally.close_round(plan)
    live = verdicts.comparisons(plan, Outstanding(plan, run_state.schedule.tally))
    if [c.model_dump(include=_JUDGED) for c in live] != [c.model_dump(include=_JUDGED) for c in result.comparisons]:
        yield f"the live status is {[*map(_said, live)]}, and the result {[*map(_said, result.comparisons)]}"
    evidence = bundle.evidence()
    summary, trials = (_rows(table(result, evidence)) for table in (summary_csv, trials_csv))
    for rows in (summary, [*tidy_rows(result)]):
        exported = {(row["workload"], row["arm"], row["verdict"]) for row in rows if row["verdict"]}
        if exported != {(c.workload, c.arm, c.verdict) for c in result.comparisons}:
            yield f"an export has the verdicts {exported}"
    for c in result.comparisons:
        ratio = c.value and c.baseline_value and c.value / c.baseline_value
        if ratio and c.change is not None and not math.isclose(ratio, 1 + c.change, rel_tol=1e-3):
            yield f"{_said(c)}, beside levels of {c.baseline_value} and {c.value}"
        if c.verdict in ("better", "worse") and not any(f"'{c.arm}'" in text for text in answer(result)):
            yield f"no sentence tells of {_said(c)}"
    for measurement in result.measurements:
        own = (row for row in trials if (row["workload"], row["arm"]) == (measurement.workload, measurement.arm))
        if (counted := sum(row["counted"] == "yes" for row in own)) != measurement.trials:
            yield f"the CSV counts {counted} trials of {measurement.arm}, and the result {measurement.trials}"
        yield from _met_against_pooled(measurement, plan)


def expectations(result: Result, arm: str) -> list[Expectation]:
    return [each for measurement in result.measurements if measurement.arm == arm for each in measurement.expectations]


def _met_against_pooled(measurement: Measurement, plan: Plan) -> Iterator[str]:
    bounds = plan.workloads[plan.workload_numbers[measurement.workload]].bounds
    for bound, expectation in zip(bounds, measurement.expectations, strict=True):
        part: Measurement | JobMeasurement = next((j for j in measurement.jobs if j.name == bound.job), measurement)
        directions = [figures for figures in (part.read, part.write, part.metadata) if figures]
        values = [getattr(figures, _FIELDS.get(base_of(bound.metric), "iops")) for figures in directions]
        if command := measurement.command:
            values = [command.run_seconds + command.flush_seconds]
        if expectation.verdict != "met" or bound.metric == "capacity":
            continue
        # The pooled latency lies between those of the directions.
        if sum(values) < bound.limit if bound.at_least else min(values) > bound.limit:
            yield f"{measurement.arm} meets {bound.metric} {bound.text}, and its pooled figures are {values}"


def _doubled(result: Result, comparison: Comparison) -> str | None:
    """Returns the name of a figure that the result shows to have clearly doubled or halved."""
    if comparison.metric == "capacity":
        return None
    arms = {each.arm: each for each in result.measurements if each.workload == comparison.workload}
    for kind in _KINDS:
        sides: list[Figures] = [figures for arm in ("base", "twin", "worse") if (figures := getattr(arms[arm], kind))]
        for metric, name in _FIELDS.items() if len(sides) == 3 else ():
            base, twin, worse = (getattr(figures, name) for figures in sides)
            has_ios = min(figures.ios or 0 for figures in sides) >= {"p99": 2000, "p90": 200}.get(metric, 40)
            if (
                has_ios
                and base
                and twin
                and worse
                and _factor(twin, base) < _ALIKE < _CLEARLY_TWOFOLD < _factor(worse, base)
            ):
                return f"{kind}.{metric}"
    return None


def _tells_of_twofold(result: Result) -> bool:
    text = " ".join(headline(result))
    return "times" in text or any(
        float(percent.replace(",", "")) >= 50 for percent in re.findall(r"([\d,.]*\d)%", text)
    )


def _includes(metric: Metric, trait: Trait) -> bool:
    """Returns whether a metric includes an operation that the trait slows. A write's latency includes its sync."""
    operation = operation_of(metric)
    return metric != "cpu" and (operation in (None, *trait.slows) or (operation == "write" and "sync" in trait.slows))


def _factor(one: float, other: float) -> float:
    return max(one / other, other / one)


def _of_arm(result: Result, arm: str) -> list[Comparison]:
    return [comparison for comparison in result.comparisons if comparison.arm == arm]


def _rows(text: str) -> list[dict[str, str]]:
    return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))


def _said(comparison: Comparison) -> str:
    return (
        f"{comparison.verdict} in {comparison.workload} {comparison.metric}: {comparison.change} {comparison.interval}"
    )
