"""Rounded figures as the ranges that they stand for.

fio prints one amount several ways (`12.3k` IOPS, `47.9MiB/s`, `2877MiB`). The truth lies in all their
ranges, so together they are more exact than any one.
"""

import re
from typing import NamedTuple

NUMBER = r"\d{1,19}(?:\.\d{1,9})?"
_PRINTED = re.compile(rf"\s*({NUMBER}) ?([kmgtpe]?)(i?)(bit)?", re.IGNORECASE)


class Amount(NamedTuple):
    low: float
    value: float
    high: float

    def times(self, factor: float) -> "Amount":
        return Amount(self.low * factor, self.value * factor, self.high * factor)

    def meets(self, other: "Amount") -> bool:
        return self.low <= other.high and other.low <= self.high


def exactly(value: float) -> Amount:
    return Amount(value, value, value)


def truncated(value: float) -> Amount:
    return Amount(value, value, value + 1)


def printed(text: str, plain_base: int = 1000) -> Amount:
    """Parses a rounded figure that fio printed into the range of values that it can stand for.

    `plain_base` is what `K` means without an `i`: 1,024 in fio 2's sizes, where `Ki` means 1,000.
    """
    match = _PRINTED.match(text)
    if not match:
        raise ValueError(text)
    number, prefix, binary, bits = match.groups()
    decimals = number.partition(".")[2]
    value, step = float(number), 10.0 ** -len(decimals)
    # Many versions lose the carry when they round: 13.97 is printed as 13.0, or by fio 2 as 13.1.
    above = 1 if decimals.rstrip("0") in ("", "1") else step
    base = plain_base if not binary else 1024 if plain_base == 1000 else 1000
    scale = base ** ("kmgtpe".index(prefix.lower()) + 1 if prefix else 0) / (8 if bits else 1)
    return Amount(max(value - step / 2, 0), value, value + above).times(scale)


def narrowest(*amounts: Amount) -> Amount:
    """Returns the most exact amount, narrowed further by the others that agree with it."""
    best, *others = sorted(amounts, key=lambda amount: amount.high - amount.low)
    for other in others:
        if best.meets(other):
            low, high = max(best.low, other.low), min(best.high, other.high)
            best = Amount(low, min(max(best.value, low), high), high)
    return best
