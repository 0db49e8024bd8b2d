"""Sizes, durations, shares and switches, as people type them and as we print them.

Every size prefix is binary, however it is spelt: `4k`, `4KB` and `4 KiB` are all 4,096 bytes.
Parsers raise ValueError with the fix; the caller adds the place.
"""

import math
import re
import unicodedata
from functools import lru_cache

KIB, MIB, GIB, TIB = 1024, 1024**2, 1024**3, 1024**4
_SIZE_PREFIXES = {"": 1, "k": KIB, "m": MIB, "g": GIB, "t": TIB}
_SECONDS_PER_UNIT = {
    unit: seconds
    for seconds, units in {
        1e-6: ("us", "μs", "usec"),
        1e-3: ("ms", "msec"),
        1.0: ("", "s", "sec", "secs", "second", "seconds"),
        60.0: ("m", "min", "mins", "minute", "minutes"),
        3600.0: ("h", "hr", "hour", "hours"),
        86400.0: ("d", "day", "days"),
    }.items()
    for unit in units
}
_NUMBER = r"(\d{1,18}(?:\.\d{1,18})?|\.\d{1,18})"
_LONGEST_SECONDS = 300 * 86400


def normalize(value: object) -> str:
    """Returns a value as lower-case text, with character width made uniform and outer spaces removed."""
    return unicodedata.normalize("NFKC", str(value)).strip().lower()


def shown(value: object) -> str:
    """Returns a user's value, quoted and cut short for a message."""
    text = "nothing" if value is None else repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def parse_size(value: object) -> int:
    size = _size_of(str(value))
    if size is None:
        raise ValueError(f"{shown(value)} is not a size. Write it like 4k, 64m or 1.5g.")
    return size


@lru_cache(maxsize=4096)
def _size_of(text: str) -> int | None:
    """Returns the bytes, or None. It is cached because planning reads the same few sizes many times over."""
    match = re.fullmatch(rf"{_NUMBER}\s*(?:([kmgt])i?)?b?", normalize(text))
    size = float(match[1]) * _SIZE_PREFIXES[match[2] or ""] if match else math.nan
    if not size < 2**53 or (size != int(size) and not (match and match[2])):
        return None
    return int(size)


def parse_seconds(value: object) -> float:
    match = re.fullmatch(rf"{_NUMBER}\s*([a-zμ]*)", normalize(value))
    if not match or match[2] not in _SECONDS_PER_UNIT:
        raise ValueError(f"{shown(value)} is not a duration. Write it like 500ms, 15s or 2m.")
    seconds = round(float(match[1]) * _SECONDS_PER_UNIT[match[2]], 6)
    if seconds > _LONGEST_SECONDS:
        raise ValueError(f"{shown(value)} is too long. Use at most 300d.")
    return seconds


def parse_share(value: object) -> float:
    """Parses `5%` as 0.05. A bare number is refused: 0.5 could mean a half or half a percent."""
    match = re.fullmatch(rf"{_NUMBER}\s*%", normalize(value))
    if not match or not 0 < float(match[1]) < 100:
        raise ValueError(f"{shown(value)} is not a percentage between 0 and 100. Write it like 5%.")
    return float(match[1]) / 100


def parse_switch(value: object) -> bool:
    word = normalize(value)
    if word in ("true", "yes", "on", "1"):
        return True
    if word in ("false", "no", "off", "0"):
        return False
    raise ValueError(f"{shown(value)} is not a switch. Write true or false.")


def parse_count(value: object, least: int = 0, most: int = 2**31 - 1) -> int:
    """Parses a whole number, which may also be written `10,000`, `10_000` or `10000.0`."""
    match = re.fullmatch(r"(\d{1,18}|\d{1,3}(?:[,_]\d{3}){1,5})(?:\.0+)?", normalize(value))
    number = int(re.sub("[,_]", "", match[1])) if match else None
    if number is None or not least <= number <= most:
        raise ValueError(f"{shown(value)} will not do. Write a whole number from {least:,} to {most:,}.")
    return number


def parse_word(value: object, words: tuple[str, ...]) -> str:
    word = normalize(value)
    if word not in words:
        raise ValueError(f"{shown(value)} is not known. Use one of: {', '.join(words)}.")
    return word


def fio_size(size_bytes: int) -> str:
    """Returns a size in the shortest exact form that fio reads, such as `4k` or `1536m`."""
    for prefix in "tgmk":
        if size_bytes and size_bytes % _SIZE_PREFIXES[prefix] == 0:
            return f"{size_bytes // _SIZE_PREFIXES[prefix]}{prefix}"
    return str(size_bytes)


def fio_duration(seconds: float) -> str:
    """Returns a duration in the shortest exact form that fio reads, such as `15s` or `500ms`."""
    micros = round(seconds * 1e6)
    if micros % 1_000_000 == 0:
        return f"{micros // 1_000_000}s"
    return f"{micros // 1000}ms" if micros % 1000 == 0 else f"{micros}us"


def format_number(value: float) -> str:
    """Formats a number with three significant digits, or with all those before the point if there are more."""
    digits = 0 if abs(value) >= 99.95 or value == 0 else 2 - math.floor(math.log10(abs(value)))
    return f"{value:,.{min(digits, 6)}f}"


def format_bytes(size_bytes: float) -> str:
    for name, unit in (("TiB", TIB), ("GiB", GIB), ("MiB", MIB), ("KiB", KIB)):
        if size_bytes >= unit:
            whole = size_bytes % unit == 0
            return f"{size_bytes / unit:,.0f} {name}" if whole else f"{format_number(size_bytes / unit)} {name}"
    return f"{size_bytes:.0f} B"


def format_latency(latency_us: float) -> str:
    for name, unit in (("s", 1e6), ("ms", 1e3)):
        if latency_us >= unit:
            return f"{format_number(latency_us / unit)} {name}"
    return f"{format_number(latency_us)} µs"


def format_duration(seconds: float) -> str:
    if 0.01 <= seconds < 0.95:
        return f"{seconds:.1g} s"
    if seconds < 90:
        return f"{seconds:.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"
