"""The allow-list of fio options, each with the type of its value.

Several of fio's options run code or open other paths, its parser takes abbreviations, and a line break
in a value starts a new option. So a job file is built only from these names and from values that we
spelt ourselves.
"""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache

from flipbench.core import units
from flipbench.core.errors import suggest
from flipbench.core.fio.metadata import METADATA_ENGINES
from flipbench.core.models import Options, OptionValue

_Parser = Callable[[object], OptionValue]

PATTERNS = ("read", "write", "randread", "randwrite", "rw", "randrw")
SYNC_ENGINES = ("sync", "psync", "vsync", "pvsync", "pvsync2", "mmap")
ENGINES = (*SYNC_ENGINES, "libaio", "io_uring", "posixaio", "windowsaio")
# fio knows these options only under these engines.
ENGINE_OPTIONS = {
    "fixedbufs": ("io_uring",),
    "registerfiles": ("io_uring",),
    "sqthread_poll": ("io_uring",),
    "hipri": ("io_uring", "pvsync2"),
    "userspace_reap": ("libaio",),
}


def _size(least: int, most: int = 2**53) -> _Parser:
    def parse(value: object) -> str:
        size = units.parse_size(value)
        if not least <= size <= most:
            span = f"at least {units.fio_size(least)}" if size < least else f"at most {units.fio_size(most)}"
            raise ValueError(f"{units.shown(value)} is out of range. Use {span}.")
        return units.fio_size(size)

    return parse


def _count(least: int, most: int = 2**31 - 1) -> _Parser:
    return lambda value: units.parse_count(value, least, most)


def _percent(value: object) -> int:
    return units.parse_count(units.normalize(value).removesuffix("%").strip(), 0, 100)


def _switch(value: object) -> int:
    return int(units.parse_switch(value))


def _duration(value: object) -> str:
    return units.fio_duration(units.parse_seconds(value))


def _microseconds(value: object) -> str:
    """Parses a duration for which fio reads a bare number as microseconds."""
    return _duration(f"{value}us" if units.normalize(value).isdigit() else value)


def _word(*words: str) -> _Parser:
    return lambda value: units.parse_word(value, words)


def _form(pattern: str, example: str) -> _Parser:
    def parse(value: object) -> str:
        if not re.fullmatch(pattern, text := units.normalize(value), re.ASCII):
            raise ValueError(f"{units.shown(value)} has the wrong form. Write it like {example}.")
        return text

    return parse


def _per_direction(parse: _Parser) -> _Parser:
    """Extends a parser to fio's `read,write` pairs. It refuses `1,000`, which fio would take as 1 and 0."""

    def parse_each(value: object) -> OptionValue:
        text = units.normalize(value)
        if re.fullmatch(r"\d{1,3}(,\d{3})+", text) and re.search(",0", text):
            raise ValueError(f"fio reads a comma as `reads,writes`. Write {text.replace(',', '')}.")
        parts = text.split(",")
        if len(parts) == 2 and any(parts):
            return ",".join(str(parse(part)) if part else "" for part in parts)
        return parse(value)

    return parse_each


def _pattern(value: object) -> str:
    pattern, colon, _ = units.normalize(value).partition(":")
    if colon and pattern in (*PATTERNS, "readwrite"):
        raise ValueError(f"A study cannot skip or repeat offsets, as {units.shown(value)} does. Write {pattern}.")
    return units.parse_word("rw" if units.normalize(value) == "readwrite" else value, PATTERNS)


def _sync(value: object) -> OptionValue:
    word = units.normalize(value)
    return word if word in ("none", "sync", "dsync") else _switch(value)


def _distribution(value: object) -> str:
    form = r"random|(zipf|pareto|normal):\d{1,3}(\.\d{1,6})?|zoned(:\d{1,3}/\d{1,3}){1,32}"
    text = str(_form(form, "zipf:1.2")(value))
    kind, *parts = text.split(":")
    if kind == "zoned":
        accesses, sizes = (sum(int(part.split("/")[side]) for part in parts) for side in (0, 1))
        if accesses != 100 or sizes != 100 or re.search(r"[:/]0+\b", text):
            raise ValueError("The shares of I/O, and of the file, must each make 100. Write it like zoned:80/20:20/80.")
    elif kind == "zipf" and float(parts[0]) == 1:
        raise ValueError("fio cannot draw from zipf:1. Use zipf:0.99 or zipf:1.01.")
    elif kind == "pareto" and not 0 < float(parts[0]) < 1:
        raise ValueError("Pareto's power lies between 0 and 1. Write it like pareto:0.9.")
    elif kind == "normal" and float(parts[0]) >= 100:
        raise ValueError("The deviation is a percentage under 100. Write it like normal:10.")
    return text


def _submit_mode(value: object) -> str:
    if units.normalize(value) == "offload":
        raise ValueError("With offload, fio's threads often hang or lose latencies. Remove it, and raise iodepth.")
    return units.parse_word(value, ("inline",))


_BLOCK = _size(1, units.GIB)
_SIZE = r"\d{1,10}[kmg]?"
_SPLIT = rf"{_SIZE}/\d{{0,3}}(:{_SIZE}/\d{{0,3}}){{0,63}}"
ALLOWED: dict[str, _Parser] = {
    "rw": _pattern,
    "rwmixread": _percent,
    "rwmixwrite": _percent,
    "percentage_random": _per_direction(_percent),
    "random_distribution": _distribution,
    "random_generator": _word("tausworthe", "tausworthe64", "lfsr"),
    "norandommap": _switch,
    "softrandommap": _switch,
    "bs": _per_direction(_BLOCK),
    "bsrange": _form(rf"{_SIZE}[-:]{_SIZE}(,{_SIZE}[-:]{_SIZE})?", "4k-64k"),
    "bssplit": _form(rf"{_SPLIT}(,{_SPLIT})?", "4k/60:64k/40"),
    "blockalign": _per_direction(_BLOCK),
    "size": _size(1),
    "io_size": _size(1),
    "offset": _size(0),
    "offset_increment": _size(0),
    "nrfiles": _count(1, 100_000),
    "openfiles": _count(1, 100_000),
    "file_service_type": _form(r"(random|roundrobin|sequential)(:[1-9]\d{0,8})?", "sequential"),
    "numjobs": _count(1, 1024),
    "ioengine": _word(*ENGINES, *METADATA_ENGINES),
    "iodepth": _count(1, 65536),
    "iodepth_low": _count(1, 65536),
    "iodepth_batch_submit": _count(0, 65536),
    "iodepth_batch_complete_min": _count(0, 65536),
    "iodepth_batch_complete_max": _count(0, 65536),
    "io_submit_mode": _submit_mode,
    **dict.fromkeys(ENGINE_OPTIONS, _switch),
    "iomem_align": _size(0, units.MIB),
    "direct": _switch,
    "sync": _sync,
    "fsync": _count(0),
    "fdatasync": _count(0),
    "end_fsync": _switch,
    "fsync_on_close": _switch,
    "invalidate": _switch,
    "fadvise_hint": _form(r"0|1|sequential|random", "0, 1, sequential or random"),
    "fallocate": _word("none", "posix", "keep", "native"),
    "refill_buffers": _switch,
    "scramble_buffers": _switch,
    "zero_buffers": _switch,
    "buffer_compress_percentage": _percent,
    "buffer_compress_chunk": _size(1, units.GIB),
    "dedupe_percentage": _percent,
    "rate": _per_direction(_size(1)),
    "rate_iops": _per_direction(_count(1)),
    "rate_process": _word("linear", "poisson"),
    "thinktime": _microseconds,
    "thinktime_spin": _microseconds,
    "thinktime_blocks": _count(1),
    "ramp_time": _duration,
    "time_based": _switch,
    "cpus_allowed": _form(r"\d{1,4}(-\d{1,4})?(,\d{1,4}(-\d{1,4})?){0,63}", "0-3"),
    "cpus_allowed_policy": _word("shared", "split"),
}
SWITCHES = frozenset(name for name, parse in ALLOWED.items() if parse is _switch)
ALIASES = {
    "readwrite": "rw",
    "blocksize": "bs",
    "blocksize_range": "bsrange",
    "ba": "blockalign",
    "io_limit": "io_size",
    "nr_files": "nrfiles",
    "mem_align": "iomem_align",
    "iodepth_batch": "iodepth_batch_submit",
    "iodepth_batch_complete": "iodepth_batch_complete_min",
}
_REFUSALS = {
    r"exec_\w+|program|arguments": "It runs other programs. Remove it; a local study can use hooks.",
    r"filename\w*|directory|opendir|include|read_iolog\w*|write_\w+log|replay_\w+|\w+_file|aux.path": (
        "It reaches other files. Remove it; `target` says where the study's files go."
    ),
    r"group_reporting|thread|randrepeat|randseed|allrandrepeat|stonewall|new_group|output\S*": (
        "flipbench sets it itself. Remove it."
    ),
}


def parse_option(key: str, value: object, also_known: Iterable[str] = ()) -> tuple[str, OptionValue]:
    """Returns an option's usual name and its normalized value. Raises ValueError with the fix."""
    name = ALIASES.get(key, key)
    if name == "buffered":
        return "direct", 1 - _switch(value)
    if name not in ALLOWED:
        for pattern, reason in _REFUSALS.items():
            if re.fullmatch(pattern, name):
                raise ValueError(f"The fio option '{key}' is not allowed. {reason}")
        fix = suggest(name, [*ALLOWED, *also_known])
        raise ValueError(f"Unknown key, and not an allowed fio option. {fix}")
    return name, ALLOWED[name](value)


def block_sizes(options: Options) -> list[int]:
    """Returns every block size that a job may use."""
    spec = options.get("bssplit") or options.get("bsrange") or options.get("bs", "4k")
    return list(_sizes_in(str(spec)))


@lru_cache(maxsize=4096)
def _sizes_in(spec: str) -> tuple[int, ...]:
    return tuple(units.parse_size(word or "4k") for word in re.split(r"[-:,]", re.sub(r"/\d*", "", spec)))


def offset_unit(options: Options) -> int:
    """Returns the least step by which a job's offset can move, and leave all its blocks aligned."""
    aligned = (units.parse_size(word) for word in str(options.get("blockalign", "")).split(",") if word)
    return math.lcm(*block_sizes(options), *aligned)


def is_random(options: Options) -> bool:
    """Whether its pattern is a random one. `percentage_random` may still make some I/O sequential."""
    return str(options.get("rw")).startswith("rand")


def is_sequential(options: Options) -> bool:
    """Whether all its I/O goes through its files in order, as it also does with `percentage_random` of 0."""
    percents, reads = str(options.get("percentage_random", 100)).split(","), read_share(options)
    random_reads, random_writes = reads > 0 and percents[0] != "0", reads < 1 and percents[-1] != "0"
    return not (is_random(options) and (random_reads or random_writes))


def is_skewed(options: Options) -> bool:
    """Whether offsets follow a curve, which fio lays over whole blocks."""
    return is_random(options) and str(options.get("random_distribution")).startswith(("zipf", "pareto", "normal"))


def draws_block_sizes(options: Options) -> bool:
    """Whether one direction has several."""
    return ("bssplit" in options or "bsrange" in options) and len(set(block_sizes(options))) > 1


def byte_shares(options: Options) -> tuple[float, float]:
    """Returns the shares of a job's bytes that are read and written.

    Where block sizes are drawn at random, both directions are assumed to draw the same sizes.
    """
    sizes = block_sizes({"bs": options.get("bs", "4k")})
    reads, writes = read_share(options) * sizes[0], (1 - read_share(options)) * sizes[-1]
    return reads / (reads + writes), writes / (reads + writes)


def read_share(options: Options) -> float:
    """Returns the share of a job's I/Os that are reads."""
    pattern = options.get("rw", "read")
    if pattern not in ("rw", "randrw"):
        return float(pattern in ("read", "randread"))
    if "rwmixwrite" in options:
        return 1 - int(options["rwmixwrite"]) / 100
    return int(options.get("rwmixread", 50)) / 100


def has_untimed_calls(job: Mapping[str, OptionValue]) -> bool:
    """Returns whether a job keeps opening files, or syncs as it closes them. fio times neither."""
    files = int(job.get("nrfiles", 1))
    opens = files > 1 and (int(job.get("openfiles", files)) < files or _is_on(job, "create_on_open"))
    opens |= files > 1 and str(job.get("file_service_type")).startswith("sequential")
    writes = job.get("rw", "read") not in ("read", "randread")
    return opens or (writes and (_is_on(job, "end_fsync") or _is_on(job, "fsync_on_close")))


def syncs_writes(job: Mapping[str, OptionValue]) -> bool:
    """Returns whether a job waits for its writes to reach the storage, even if a cache takes them first."""
    options = ("sync", "fsync", "fdatasync", "end_fsync", "fsync_on_close")
    return any(_is_on(job, option) and job[option] != "none" for option in options)


def _is_on(job: Mapping[str, OptionValue], option: str) -> bool:
    return str(job.get(option, 0)) != "0"
