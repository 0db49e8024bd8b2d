"""The table of verdicts, for a result and for a running study."""

from collections.abc import Container, Sequence

from flipbench.core.formats.results import Comparison, Result
from flipbench.results.report import wording
from flipbench.results.report.table import ARM, CHANGE, INTERVAL, VERDICT, WORKLOAD, Column, TextTable, table
from flipbench.results.report.wording import METRIC_NAMES, quoted

# A figure's unit tells these apart.
_PLAIN_RATES = {"iops", "bandwidth", "ops"}


def verdicts(result: Result, shown: Sequence[Comparison]) -> TextTable:
    """Returns some of a result's verdicts. A comparison that has no levels of its own gets its measurements'."""
    measured = {(m.workload, m.arm): m.value for m in result.measurements}

    def with_levels(c: Comparison) -> Comparison:
        levels = {"baseline_value": measured.get((c.workload, c.baseline)), "value": measured.get((c.workload, c.arm))}
        return c.model_copy(update=levels) if c.value is None else c

    lower_bounds = {(m.workload, m.arm) for m in result.measurements if m.capacity and m.capacity.is_lower_bound}
    return verdict_table([with_levels(c) for c in shown], result.margin, lower_bounds)


def verdict_table(
    comparisons: Sequence[Comparison], margin: float | None, lower_bounds: Container[tuple[str, str]] = ()
) -> TextTable:
    """Returns a row for each comparison. What all of them share is in the note. A status does not know the margin.

    `lower_bounds` has each workload and arm whose true level may be any amount higher.
    """

    def level(c: Comparison, arm: str, value: float | None) -> str:
        text = wording.level(c.metric, value, c.figure)
        return f"at least {text}" if value and (c.workload, arm) in lower_bounds else text

    def change(c: Comparison) -> str:
        if c.change is None:
            return ""
        if (c.workload, c.arm) in lower_bounds:
            return f"{wording.signed(c.change)} or higher"
        if (c.workload, c.baseline) in lower_bounds and c.value:
            return f"{wording.signed(c.change)} or lower"
        return wording.signed(c.change)

    arms, baselines = {c.arm for c in comparisons}, {c.baseline for c in comparisons}
    metrics = dict.fromkeys(c.metric for c in comparisons)
    units_tell = metrics.keys() <= _PLAIN_RATES and all(c.value is not None for c in comparisons)
    words = [c.verdict if margin is None else wording.verdict_word(c, margin) for c in comparisons]
    rows = (
        [
            c.workload,
            c.arm if len(arms) > 1 else "",
            c.baseline if len(baselines) > 1 else "",
            "" if len(metrics) == 1 or units_tell else METRIC_NAMES[c.metric],
            level(c, c.baseline, c.baseline_value),
            level(c, c.arm, c.value),
            change(c),
            wording.signed_interval(c.interval),
            str(c.rounds),
            word,
            wording.caveat(c) or ("" if c.rounds else "no round finished"),
        ]
        for c, word in zip(comparisons, words, strict=True)
    )
    columns = [
        WORKLOAD,
        ARM,
        Column("Against"),
        Column("Metric"),
        Column(quoted(*baselines) if len(baselines) == 1 else "Baseline", "figure", drop_order=1),
        Column(quoted(*arms) if len(arms) == 1 else "With arm", "figure", drop_order=1),
        CHANGE,
        INTERVAL,
        Column("Rounds", "figure", drop_order=2),
        VERDICT,
        Column("Note", "prose", drop_order=3),
    ]
    notes = [pairing(comparisons, margin)]
    if len(metrics) == 1 or units_tell:
        notes.append(f"Judged on {' or '.join(METRIC_NAMES[metric] for metric in metrics)}.")
    if any(word.endswith("*") for word in words):
        notes.append("* may still be within the margin.")
    return table("Verdicts", columns, rows, " ".join(notes))


def pairing(comparisons: Sequence[Comparison], margin: float | None) -> str:
    """Names the arms that the table of verdicts has no column for."""
    arms, baselines = {c.arm for c in comparisons}, {c.baseline for c in comparisons}
    arm = quoted(*arms) if len(arms) == 1 else "Each arm"
    baseline = quoted(*baselines) if len(baselines) == 1 else "its baseline"
    return f"{arm} against {baseline}{f', with a margin of {wording.share(margin)}' if margin else ''}."
