"""Reads a `figure` from a command's output."""

import re
from decimal import Decimal

from flipbench.core.formats.trials import Reading

_NUMBER = re.compile(r"(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d+)?(?:[eE][-+]?\d{1,2})?|\.\d+", re.ASCII)
# What shows that a number began earlier: a digit, a point, a minus sign, or whole minutes as in 1m2.5s and 1:02.5.
_BEGAN_EARLIER = re.compile(r"(\d[.,]?|\.|(^|[\s=:(])-|(?<![\w.])0*[1-9]\d*[hm:])\Z")
# What shows that it goes on: a digit, an exponent, or a multiplier as in 12.3k.
_GOES_ON = re.compile(r"[.,]?\d|[eE][-+]?\d|[kKMG]\b")
# Programs such as dd choose among these by the size of the number. Each has its spellings.
_UNITS = {
    "ns": "ns|nsecs?|nanoseconds?",
    "us": "[uµμ]s|[uµμ]secs?|microseconds?",
    "ms": "ms|msecs?|milliseconds?",
    "s": "s|secs?|seconds?",
    "min": "mins?|minutes?",
    "B": "B|[Bb]ytes?",
    "bit": "bits?|bps",
    "ops": "(?i:ops|iops|op)",
    **{f"{prefix}B": f"(?i:{prefix})i?(B|Bps|[Bb]ytes?)" for prefix in "KMGT"},
    **{f"{prefix}bit": f"(?i:{prefix})i?(b|bps|bits?)" for prefix in "KMGT"},
    **{prefix: f"{letters}(?i:ops|iops|op)?" for prefix, letters in (("K", "[kK]"), ("M", "M"), ("G", "G"))},
}
# These need not be stated.
_PLAIN_UNITS = ("s", "B", "bit", "ops")


def read_figure(pattern: str, unit: str, output: str) -> Reading:
    """Returns the number at the pattern's last match. Raises ValueError unless it is whole, positive and in `unit`."""
    matches = list(re.finditer(pattern, output, re.MULTILINE))
    if not matches:
        raise ValueError("figure.pattern matches nothing in the last 64 KiB that the command printed.")
    start, end = matches[-1].span(1)
    text = output[start:end].strip().removesuffix(".").removesuffix(",")
    if not _NUMBER.fullmatch(text):
        raise ValueError("What figure.pattern found is not a number like 1234.5 or 1,234.5.")
    start = output.index(text, start)
    before, after = output[max(start - 8, 0) : start], output[start + len(text) :]
    if _BEGAN_EARLIER.search(before) or _GOES_ON.match(after):
        raise ValueError("figure.pattern found only part of a number.")
    printed, stated = _unit_of(after), _unit_of(unit)
    if printed and printed != stated and (stated or printed not in _PLAIN_UNITS):
        raise ValueError(f"The command printed its figure in {printed}. Every trial must print it in figure.unit.")
    number = Decimal(text.replace(",", ""))
    if not 1e-100 < number < 1e100:
        raise ValueError("The command's figure is zero, or out of range, so it cannot be compared as a ratio.")
    # Its last digit is all that it can show.
    return Reading(float(number), 10.0 ** int(number.as_tuple().exponent) / float(number))


def _unit_of(text: str) -> str | None:
    """Returns the unit of time, size or count with which a text begins, if it is a known one."""
    return next((unit for unit, spellings in _UNITS.items() if re.match(rf"[ \t]*({spellings})\b", text)), None)
