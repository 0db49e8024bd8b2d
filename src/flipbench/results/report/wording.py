"""Figures and names as every format words them, so that no two formats disagree."""

from collections.abc import Sequence

from flipbench.core import units
from flipbench.core.formats.flows import LAST_BIN_US
from flipbench.core.formats.metrics import (
    METRICS,
    Metric,
    OutputFigure,
    facts_of,
    format_metric,
    percentile_of,
)
from flipbench.core.formats.results import Comparison, Expectation, Interval, Result
from flipbench.core.models import Options, text_of
from flipbench.core.text import clipped

NAME_COLUMNS = 40
_UNNAMED_ARM = "measured"
TOO_WIDE = "too wide to tell"
# An interval whose ends are further apart than this factor says only that there were too few rounds.
_WIDEST_RATIO = 100
# From here up, "3.4 times as fast" reads better than "240% faster".
_MULTIPLE = 2
_PATTERNS = {
    "read": "sequential reads",
    "write": "sequential writes",
    "randread": "random reads",
    "randwrite": "random writes",
}
_NUMBER_WORDS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
METRIC_NAMES: dict[Metric, str] = {metric: facts_of(metric).name for metric in METRICS}


def percent_digits(change: float, decimal_below: float = 10) -> str:
    """Formats the size of a change, without sign or unit. A loss of less than everything never rounds to 100."""
    size = abs(change) * 100
    if size >= 1e6:
        return ">999,999"
    if -1 < change < 0 and size >= 99.5:
        return next((text for places in range(1, 5) if (text := f"{size:.{places}f}").startswith("99")), "99.9999")
    if 0 < size < 0.05:
        return f"{size:.2f}"
    return f"{size:.1f}" if size < decimal_below - 0.05 else f"{size:,.0f}"


def signed(change: float) -> str:
    digits = percent_digits(change, decimal_below=100)
    if digits.startswith(">"):
        return f">+{digits[1:]}%"
    return f"{'-' if change < 0 else '+'}{digits}%" if change else "0%"


def is_too_wide(low: float, high: float) -> bool:
    """Returns whether an interval of levels, or of ratios, is too wide for its ends to be worth giving."""
    return high > _WIDEST_RATIO * low


def signed_interval(interval: Interval | None) -> str:
    if not interval:
        return ""
    low, high = interval
    if not is_too_wide(1 + low, 1 + high):
        return f"{signed(low)} to {signed(high)}"
    if low > 0:
        return f"{signed(low)} or more"
    return f"{signed(high)} or less" if high < 0 else TOO_WIDE


def amount(change: float, interval: Interval | None, words: tuple[str, str, str] = ("high", "higher", "lower")) -> str:
    """Returns a change and its interval in words, up to and including `than` or `as`."""
    plain, more, less = words
    ends = sorted(interval or (), key=lambda end: end if change > 0 else -end)
    if change >= _MULTIPLE:
        size, link, unit = f"{_times(change, 10)} times as {plain}", "as", " times"
        shown = [_times(end, 100) for end in ends]
    else:
        size, link, unit = f"{percent_digits(change)}% {more if change > 0 else less}", "than", ""
        shown = [f"{percent_digits(end)}%" for end in ends]
    if not interval or shown[0] == shown[1]:
        return f"{size} {link}"
    if is_too_wide(1 + interval[0], 1 + interval[1]):
        return f"{size} (at least {shown[0]}{unit}) {link}"
    return f"{size} (between {shown[0]} and {shown[1]}{unit}) {link}"


def _times(change: float, decimal_below: float) -> str:
    return f"{1 + change:.1f}" if 1 + change < decimal_below - 0.05 else f"{min(1 + change, 1e9):,.0f}"


def both_levels(
    metric: Metric, value: float | None, baseline_value: float | None, figure: OutputFigure | None = None
) -> str:
    """Returns `8,013 IOPS against 10,050 IOPS`, or nothing if one is not known."""
    if value is None or baseline_value is None:
        return ""
    return f"{level(metric, value, figure)} against {level(metric, baseline_value, figure)}"


def share(value: float) -> str:
    return f"{value * 100:g}%"


def percentile(latency_us: float | None) -> str:
    if latency_us is None:
        return ""
    return f"{'at least ' if latency_us >= LAST_BIN_US else ''}{units.format_latency(latency_us)}"


def expected(expectation: Expectation) -> str:
    """Returns what a bound is on: `p99 latency`, or `'wal' p99 latency` for one job."""
    name = METRIC_NAMES[expectation.metric]
    return f"{quoted(expectation.job)} {name}" if expectation.job else name


def level(metric: Metric, value: float | None, figure: OutputFigure | None = None) -> str:
    if value is None:
        return ""
    return percentile(value) if percentile_of(metric) else format_metric(metric, value, figure)


def level_interval(metric: Metric, interval: Interval | None, figure: OutputFigure | None = None) -> str:
    if not interval:
        return ""
    if is_too_wide(*interval):
        return TOO_WIDE
    return (
        " to ".join(format_metric(metric, end, figure) for end in interval)
        .replace(" IOPS to", " to")
        .replace(" ops/s to", " to")
    )


def dollars(usd: float) -> str:
    return f"${usd:,.2f}" if usd >= 0.005 or not usd else "under $0.01"


def number(count: int) -> str:
    return _NUMBER_WORDS[count] if count < len(_NUMBER_WORDS) else f"{count:,}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def quoted(name: str) -> str:
    return f"'{clipped(name, NAME_COLUMNS)}'"


def some(names: Sequence[str], most: int) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def may_be_within_margin(comparison: Comparison, margin: float) -> bool:
    """Whether a `better` or `worse` change, which is surely not zero, may still be smaller than the margin."""
    interval = comparison.interval
    return comparison.verdict in ("better", "worse") and interval is not None and min(map(abs, interval)) <= margin


def verdict_word(comparison: Comparison, margin: float) -> str:
    """Returns the verdict, with a star if the change may still be within the margin."""
    return comparison.verdict + ("*" if may_be_within_margin(comparison, margin) else "")


def caveat(comparison: Comparison) -> str:
    """Returns the notes that a reader needs beside a verdict."""
    notes = [finding.code for finding in comparison.findings if finding.severity != "info"]
    return "; ".join(dict.fromkeys([*notes, "provisional"] if comparison.provisional else notes))


def with_arm(result: Result, arm: str) -> str:
    """Returns ` with 'arm'`. A study's only arm goes unnamed, since its user may never have named it."""
    return "" if len(result.arms) == 1 else f" with {quoted(arm)}"


def given_arm(form: str, arm: str) -> str:
    """Returns `form` with the arm's name in its `{}`, or nothing for the arm of a study that lists none."""
    return "" if arm == _UNNAMED_ARM else form.format(arm)


def case(result: Result, workload: str, arm: str) -> str:
    return quoted(workload) + with_arm(result, arm)


def workload_phrase(result: Result, name: str) -> tuple[str, bool]:
    """Returns a workload's name for a sentence, such as `64 KiB random reads`, and whether it is plural."""
    for workload in result.workloads:
        if workload.name == name and any(_differs(arm.fio, workload.fio) for arm in result.arms):
            # Some arm runs other I/O than the workload's own, which its name may still give.
            if name in _PATTERNS and name == workload.fio.get("rw"):
                return _PATTERNS[name], True
            break
        pattern, block = str(workload.fio.get("rw")), str(workload.fio.get("bs", "4k"))
        if workload.name == name == f"{pattern}-{block}" and pattern in _PATTERNS:
            try:
                return f"{units.format_bytes(units.parse_size(block))} {_PATTERNS[pattern]}", True
            except ValueError:
                break
    return quoted(name), False


def _differs(arm: Options, workload: Options) -> bool:
    return any(key in arm and arm[key] != workload.get(key) for key in ("rw", "bs", "bssplit", "bsrange"))


def arm_phrases(result: Result, comparison: Comparison) -> tuple[str, str]:
    """Names the arm and its baseline for a sentence. An arm named only `on` borrows the name of its setting."""
    arms = {arm.name: arm for arm in result.arms}
    arm, baseline = arms.get(comparison.arm), arms.get(comparison.baseline)
    if arm and baseline and {arm.name, baseline.name} in ({"on", "off"}, {"true", "false"}):
        keys = {*arm.settings, *baseline.settings}
        differing = [key for key in keys if arm.settings.get(key) != baseline.settings.get(key)]
        if len(differing) == 1 and text_of(arm.settings.get(differing[0], "")) in _alike(arm.name):
            setting = differing[0].partition(".")[2].replace("_", " ").replace("smb ", "SMB ").replace("nfs ", "NFS ")
            return f"{clipped(setting, NAME_COLUMNS)} {arm.name}", f"it {baseline.name}"
    return quoted(comparison.arm), quoted(comparison.baseline)


def _alike(switch: str) -> tuple[str, str]:
    return ("on", "true") if switch in ("on", "true") else ("off", "false")
