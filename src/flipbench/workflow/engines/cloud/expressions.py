"""Schedule names, expressions and time zones, checked as EventBridge Scheduler would, but saying what is wrong."""

import re
from difflib import get_close_matches
from functools import cache
from typing import NamedTuple

from flipbench.core import units
from flipbench.core.errors import BadInput

NAME_PATTERN = "[0-9A-Za-z][0-9A-Za-z_.-]{0,63}"
_EXAMPLES = "Write it like cron(0 2 * * ? *) for 02:00 every day, or rate(12 hours)."
_MAX_CHARACTERS = 256


class _Field(NamedTuple):
    name: str
    least: int
    most: int
    words: tuple[str, ...] = ()
    # Forms that stand alone. Each group is one of the field's values.
    special: str = "(?!)"


_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_DAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_FIELDS = (
    _Field("minutes", 0, 59),
    _Field("hours", 0, 23),
    _Field("day of the month", 1, 31, special=r"\?|LW?|([0-9]+)W"),
    _Field("month", 1, 12, _MONTHS),
    _Field("day of the week", 1, 7, _DAYS, special=r"\?|L|([0-9]|[A-Z]{3})(?:L|#[1-5])"),
    _Field("year", 1970, 2199),
)


def parse_schedule_name(name: str) -> str:
    if not re.fullmatch(NAME_PATTERN, name):
        fix = "Write up to 64 letters, digits, dots, hyphens and underscores, starting with a letter or digit."
        raise BadInput("name", f"{units.shown(name)} cannot name a schedule. {fix}")
    return name


def parse_expression(text: str) -> str:
    """The expression as Scheduler spells it. Raises ValueError."""
    match = re.fullmatch(r"(cron|rate) ?\((.*)\)", " ".join(text.split()), re.IGNORECASE)
    if not match or len(text) > _MAX_CHARACTERS or not text.isascii():
        raise ValueError(f"{units.shown(text)} is not a cron or rate expression. {_EXAMPLES}")
    return _rate(match[2].strip().lower()) if match[1].lower() == "rate" else _cron(match[2].upper().split())


def parse_time_zone(name: str) -> str:
    """Raises ValueError."""
    zones = _time_zones()
    if name.lower() not in zones:
        nearest = get_close_matches(name[:100].lower(), zones, n=1)
        fix = f"Did you mean '{zones[nearest[0]]}'?" if nearest else "Use an IANA name, such as Asia/Tokyo."
        raise ValueError(f"{units.shown(name)} is not a time zone. {fix}")
    return zones[name.lower()]


@cache
def _time_zones() -> dict[str, str]:
    """From tzdata's own list: the system's adds names, such as `localtime`, that Scheduler lacks."""
    from importlib.resources import files

    names = files("tzdata").joinpath("zones").read_text(encoding="ascii").split()
    return {name.lower(): name for name in names if name != "Factory"}


def _rate(text: str) -> str:
    match = re.fullmatch("([0-9]{1,6}) ?(minute|hour|day)s?", text)
    if not match or not int(match[1]):
        raise ValueError(f"A rate is a whole number of minutes, hours or days, from 1 up. {_EXAMPLES}")
    return f"rate({int(match[1])} {match[2]}{'s' * (int(match[1]) > 1)})"


def _cron(parts: list[str]) -> str:
    if len(parts) != len(_FIELDS):
        names = ", ".join(field.name for field in _FIELDS)
        raise ValueError(f"A cron expression has six fields ({names}), and this has {len(parts)}. {_EXAMPLES}")
    for field, part in zip(_FIELDS, parts, strict=True):
        if not _fits(field, part):
            allowed = f"{field.least} to {field.most}"
            allowed += f" or {field.words[0]} to {field.words[-1]}" if field.words else ""
            raise ValueError(f"'{part}' will not do as the {field.name}. Use *, or {allowed} with , - and /.")
    if (parts[2] == "?") == (parts[4] == "?"):
        raise ValueError(f"Exactly one of the day of the month and the day of the week must be ?. {_EXAMPLES}")
    return f"cron({' '.join(parts)})"


def _fits(field: _Field, part: str) -> bool:
    def is_value(value: str) -> bool:
        return value in field.words or (value.isdigit() and field.least <= int(value) <= field.most)

    if special := re.fullmatch(field.special, part):
        return all(is_value(value) for value in special.groups() if value)
    for item in part.split(","):
        match = re.fullmatch(r"(?:\*|(\w+)(?:-(\w+))?)(?:/([0-9]+))?", item)
        if not match or not all(is_value(value) for value in (match[1], match[2]) if value):
            return False
        if match[3] and not 0 < int(match[3]) <= field.most:
            return False
    return True
