"""Schedule names, and expressions and time zones in the spelling that EventBridge Scheduler wants."""

import re
from difflib import get_close_matches
from functools import cache

from flipbench.core import units
from flipbench.core.errors import BadInput

NAME_PATTERN = "[0-9A-Za-z][0-9A-Za-z_.-]{0,63}"
EXAMPLES = "Write it like cron(0 2 * * ? *) for 02:00 every day, with six fields and one ?, or like rate(12 hours)."


def parse_schedule_name(name: str) -> str:
    if not re.fullmatch(NAME_PATTERN, name):
        fix = "Write up to 64 letters, digits, dots, hyphens and underscores, starting with a letter or digit."
        raise BadInput("name", f"{units.shown(name)} cannot name a schedule. {fix}")
    return name


def parse_expression(text: str) -> str:
    """Returns the expression with its case, spaces and plural put right. Scheduler judges what is in the brackets.

    Raises ValueError unless it is a cron or a rate: Scheduler's `at` would run only once.
    """
    match = re.fullmatch(r"(cron|rate) ?\((.*)\)", " ".join(text.split()), re.IGNORECASE)
    if not match:
        raise ValueError(f"{units.shown(text)} is not a cron or rate expression. {EXAMPLES}")
    inside = match[2].strip()
    if match[1].lower() == "cron":
        return f"cron({inside.upper()})"
    if rate := re.fullmatch("0*([0-9]+) ?(minute|hour|day)s?", inside.lower()):
        inside = f"1 {rate[2]}" if rate[1] == "1" else f"{rate[1]} {rate[2]}s"
    return f"rate({inside})"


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
    """Returns the time zones by their lower-case names.

    The list is tzdata's own, since the system's adds names, such as `localtime`, that Scheduler lacks.
    """
    from importlib.resources import files

    names = files("tzdata").joinpath("zones").read_text(encoding="ascii").split()
    return {name.lower(): name for name in names if name != "Factory"}
