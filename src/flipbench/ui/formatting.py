"""The templates' filters: times, spans and sentences as the page words them."""

import re
from collections.abc import Callable
from datetime import datetime
from typing import Any

from markupsafe import Markup, escape

from flipbench.api.models import StudyProgress
from flipbench.core import units
from flipbench.core.text import printable
from flipbench.results.history.words import STATE_WORDS, day, remarks
from flipbench.results.outlook import Span
from flipbench.results.report import wording
from flipbench.results.report.outlook import cost_words, time_words


def finalize(value: object) -> object:
    """Makes control characters and direction overrides visible in all the text that a template prints."""
    return printable(value) if type(value) is str else value


def moment(iso_time: str | None) -> Markup:
    """Returns a `time` element. Times are in UTC, as ids and the date filters are."""
    if not iso_time:
        return Markup()
    shown = f"{day(iso_time)}, {datetime.fromisoformat(iso_time):%H:%M} UTC"
    return Markup('<time datetime="{}">{}</time>').format(iso_time, shown)


def prose(text: str) -> Markup:
    """Returns one of flipbench's messages as HTML, with its line breaks, and with code in place of backticks."""
    lines = (re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(printable(line)))) for line in text.splitlines())
    return Markup("<br>".join(lines))


def between(span: Span, show: Callable[[float], str]) -> str:
    least, most = show(span.min), show(span.max)
    return least if least == most else f"{least} to {most}"


def time_left(progress: StudyProgress) -> str:
    """Returns the least and the most time left, or nothing if that is not known."""
    return between(progress.seconds_left, units.format_duration) if progress.seconds_left.max else ""


FILTERS: dict[str, Callable[..., Any]] = {
    "day": day,
    "moment": moment,
    "prose": prose,
    "state_words": STATE_WORDS.get,
    "remarks": remarks,
    "time_left": time_left,
    "duration": units.format_duration,
    "durations": lambda span: between(span, units.format_duration),
    "time_words": time_words,
    "cost_words": cost_words,
    "counts": lambda span: between(span, "{:,.0f}".format),
    "costs": lambda span: between(span, wording.dollars),
    "bytes": units.format_bytes,
    "dollars": wording.dollars,
    "counted": wording.counted,
    "signed": wording.signed,
    "signed_interval": wording.signed_interval,
    "share": wording.share,
    "metric_name": lambda metric: wording.METRIC_NAMES.get(metric, metric),
}
