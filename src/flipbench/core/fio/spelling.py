"""Values as fio reads them, which is not always as a study does: to fio, `4KiB` is 4,000 bytes."""

import ast
import operator
import re
from collections.abc import Callable
from functools import lru_cache

from flipbench.core import units
from flipbench.core.fio.options import ALIASES, ALLOWED

SIZE_OPTIONS = frozenset(
    {"bs", "blockalign", "size", "filesize", "io_size", "offset", "offset_increment", "rate", "buffer_compress_chunk"}
)
# The options that fio's command line takes without a value. Any other takes the next word, unless it has `=`.
FLAGS = frozenset(
    "time_based group_reporting thread norandommap refill_buffers stonewall new_group zero_buffers "  # noqa: SIM905
    "exitall exitall_on_error wait_for_previous hipri fixedbufs registerfiles sqthread_poll userspace_reap "
    "minimal readonly append-terse bandwidth-log warnings-fatal parse-only version help".split()
)
# The options whose beginnings are understood on a command line.
ABBREVIATED = (*ALLOWED, *ALIASES, "runtime", "filesize", "filename", "directory", "group_reporting", "stonewall")
_OTHER_NAMES = ALIASES | {"timeout": "runtime", "wait_for_previous": "stonewall", "ss": "steadystate"}
_SIZE = re.compile(r"(\d{1,18})\s*(?:([kmgtp])(ib|i|b)?|b)?")
_OPERATORS: dict[type[ast.operator], Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Mod: operator.mod,
    ast.Pow: lambda base, power: float(base) ** min(int(power), 64),
}


def usual_name(option: str) -> str:
    return _OTHER_NAMES.get(option, option)


def is_device(path: str) -> bool:
    """Whether a path names a device.

    `/dev/shm` is a folder. On Windows, `\\\\.\\` starts a drive's or a volume's name.
    """
    return bool(re.match(r"/+dev/(?!shm(/|$))|[\\/]{2,}\.[\\/]", path.strip("'\" ")))


def paths_in(filename: str) -> list[str]:
    """Splits a `filename` option at its unescaped colons, as fio does."""
    return re.split(r"(?<!\\):(?!\\)", filename)


@lru_cache(maxsize=1024)
def fio_bytes(text: str, kb_base: int = 1024) -> int | None:
    """Parses a size as fio does. Returns None for anything else, such as a range or a percentage."""
    text = text.strip().lower()
    if re.fullmatch(r"0x[0-9a-f]{1,14}", text):
        return int(text, 16)
    if not (match := _SIZE.fullmatch(text)):
        return None
    base = kb_base if match[3] != "ib" else 1000 if kb_base == 1024 else 1024
    return int(int(match[1]) * base ** ("kmgtp".index(match[2]) + 1 if match[2] else 0))


def fio_seconds(text: str) -> float | None:
    try:
        return units.parse_seconds(text)
    except ValueError:
        return None


def calculate(text: str) -> int:
    """Evaluates fio's arithmetic, such as `(4 * 1g)`. Raises ValueError with the fix."""

    def value(node: ast.expr) -> float:
        if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
            return node.value
        if isinstance(node, ast.BinOp):
            return _OPERATORS[type(node.op)](value(node.left), value(node.right))
        raise ValueError

    try:
        plain = re.sub(r"\b\d+[kmgtp]i?b?\b", lambda size: str(fio_bytes(size[0])), text.lower().strip())
        if len(text) > 200 or not re.fullmatch(r"[\d\s.()*/%^+-]+", plain):
            raise ValueError
        return int(value(ast.parse(plain.replace("^", "**"), mode="eval").body))
    except (ValueError, SyntaxError, KeyError, ArithmeticError):
        raise ValueError(f"{units.shown(text)} cannot be worked out. Write the number.") from None
