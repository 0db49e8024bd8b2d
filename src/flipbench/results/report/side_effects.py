"""The figures that clearly changed beside a verdict, as sentences and as a table."""

from flipbench.core.analysis.side_effects import TWOFOLD, log_size
from flipbench.core.formats.metrics import is_latency, operation_of
from flipbench.core.formats.results import Comparison, Result, SideEffect
from flipbench.core.study.commands import COMMAND_METRICS
from flipbench.results.report import wording
from flipbench.results.report.table import (
    ARM,
    CHANGE,
    INTERVAL,
    WORKLOAD,
    Column,
    TextTable,
    figure_columns,
    table,
)
from flipbench.results.report.wording import METRIC_NAMES, quoted

_MAX_ALSO_NAMED = 2
# Changes whose sizes are within this share of each other are alike, and the plainest figure stands for them.
_ALIKE = 0.15
# The headline names the largest, so a longer table must not push the findings off the second screen.
_MAX_OPEN_ROWS = 8


def side_effect_sentence(result: Result, worse: bool) -> str:
    """Returns a sentence on the side effects that are worse, or on those that are better. It may be empty."""
    found = sorted(telling_side_effects(result, worse), key=lambda pair: -log_size(pair[1].change))
    if not found:
        return ""
    (comparison, effect), *others = found
    subject, plural = _subject(result, comparison, effect)
    arm, baseline = wording.arm_phrases(result, comparison)
    figure = (
        f"{'a ' if is_latency(effect.metric) or effect.metric in COMMAND_METRICS else ''}{METRIC_NAMES[effect.metric]}"
    )
    text = (
        f"With {arm}, {subject} {'have' if plural else 'has'} {figure} {wording.amount(effect.change, effect.interval)}"
    )
    levels = wording.both_levels(effect.metric, effect.value, effect.baseline_value, comparison.figure)
    text += f" with {baseline}: {levels}."
    if not others:
        return text
    named = [_in_brief(result, comparison, *other) for other in others[:_MAX_ALSO_NAMED]]
    rest = len(others) - len(named)
    more = f", and {wording.number(rest)} more" if rest else ""
    return f"{text} Also clearly {'worse' if worse else 'better'}: {', '.join(named)}{more}."


def has_twofold_side_effect(result: Result, worse: bool) -> bool:
    effects = (effect for c in result.comparisons for effect in c.side_effects if effect.is_worse == worse)
    return any(log_size(effect.change) >= TWOFOLD for effect in effects)


def side_effects(result: Result) -> TextTable:
    """Returns a row for each job and kind of I/O that clearly changed. The result has every one of its figures."""
    several_arms = len({c.arm for c in result.comparisons}) > 1
    rows = (
        [
            c.workload,
            c.arm if several_arms else "",
            effect.job or "",
            METRIC_NAMES[effect.metric],
            wording.level(effect.metric, effect.baseline_value, c.figure),
            wording.level(effect.metric, effect.value, c.figure),
            wording.signed(effect.change),
            wording.signed_interval(effect.interval),
        ]
        for worse in (True, False)
        for c, effect in telling_side_effects(result, worse)
    )
    columns = [
        WORKLOAD,
        ARM,
        Column("Job", "name"),
        Column("Metric"),
        *figure_columns("Baseline", "With arm"),
        CHANGE,
        INTERVAL,
    ]
    note = "These are for information, and have no verdict."
    return table("Other figures that clearly changed", columns, rows, note)._replace(max_open_rows=_MAX_OPEN_ROWS)


def telling_side_effects(result: Result, worse: bool) -> list[tuple[Comparison, SideEffect]]:
    """Returns one side effect for each job and kind of I/O: the plainest of those that changed about the most."""
    found = []
    for comparison in result.comparisons:
        groups: dict[tuple[str | None, str | None], list[SideEffect]] = {}
        for effect in comparison.side_effects:
            if effect.is_worse == worse:
                groups.setdefault((effect.job, operation_of(effect.metric)), []).append(effect)
        chosen: list[SideEffect] = []
        # A job's or a direction's figure comes before a total, which is left out if it only repeats that.
        for (job, operation), effects in sorted(groups.items(), key=lambda item: item[0].count(None)):
            largest = max(log_size(effect.change) for effect in effects)
            least = max((1 - _ALIKE) * largest, TWOFOLD if largest >= TWOFOLD else 0)
            parts = (e for e in chosen if job in (None, e.job) and operation in (None, operation_of(e.metric)))
            if not any(log_size(part.change) >= least for part in parts):
                chosen.append(next(effect for effect in effects if log_size(effect.change) >= least))
        found += [(comparison, effect) for effect in chosen]
    return found


def _subject(result: Result, comparison: Comparison, effect: SideEffect) -> tuple[str, bool]:
    if effect.job:
        return f"job {quoted(effect.job)} of {quoted(comparison.workload)}", False
    return wording.workload_phrase(result, comparison.workload)


def _in_brief(result: Result, first: Comparison, comparison: Comparison, effect: SideEffect) -> str:
    text = METRIC_NAMES[effect.metric]
    if effect.job or comparison.workload != first.workload:
        text += f" of {_subject(result, comparison, effect)[0]}"
    if comparison.arm != first.arm:
        text += f" with {quoted(comparison.arm)}"
    return f"{text} ({wording.signed(effect.change)})"
