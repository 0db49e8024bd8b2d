"""Lists, multiplied out. Keys are taken in a fixed order, so that their order in the file never matters."""

import math
from collections.abc import Iterator, Mapping
from itertools import product
from typing import TypeVar

from pydantic import JsonValue

from flipbench.core.errors import BadInput

T = TypeVar("T")
_LEADING = ("rw", "bs")


def ordered(keys: Mapping[str, object]) -> list[str]:
    return sorted(keys, key=lambda key: (_LEADING.index(key) if key in _LEADING else len(_LEADING), key))


def combinations(choices: Mapping[str, list[T]], room: int, place: str, limit: str) -> Iterator[dict[str, T]]:
    """Returns every way to take one value per key. Too many are refused before any is made."""
    total = math.prod(len(values) for values in choices.values())
    if total > room:
        shown = f"{total:,}" if total < 10**12 else "far too many"
        raise BadInput(place, f"This adds {shown}, which passes the limit of {limit}. Split the study.")
    keys = ordered(choices)
    return (dict(zip(keys, values, strict=True)) for values in product(*(choices[key] for key in keys)))


def choices_of(value: JsonValue, place: str) -> list[JsonValue]:
    if not isinstance(value, list):
        return [value]
    if not value:
        raise BadInput(place, "This list is empty. Give it a value, or remove the key.")
    return value
