"""A group's fio options in normal form, gathered from whichever sources the text has."""

import re
from dataclasses import dataclass, field

from flipbench.core import units
from flipbench.core.fio.spelling import SIZE_OPTIONS, fio_bytes, fio_seconds, is_device, paths_in, usual_name

OWN_FILES = "each job's own files"
# Not one of fio's options: what else ran beside one job of several.
BESIDE = "beside"
# These engines time one operation on each file, which fio reports as a read or a write of one block.
METADATA_OPERATIONS = {
    "filecreate": "create",
    "filestat": "stat",
    "filedelete": "delete",
    "dircreate": "mkdir",
    "dirstat": "dirstat",
    "dirdelete": "rmdir",
    "ftruncate": "truncate",
    "falloc": "allocate",
}
# With one of these, a job rests between its I/Os.
PACING = ("rate", "rate_iops", "thinktime", "latency_target")
DEFAULTS = {
    BESIDE: "no other job",
    "rw": "read",
    "bs": "4k",
    "filename": OWN_FILES,
    "ioengine": "the default",
    "rwmixread": "50",
    **dict.fromkeys(("iodepth", "numjobs", "nrfiles", "loops", "invalidate", "randrepeat", "do_verify"), "1"),
    **dict.fromkeys(("scramble_buffers", "fadvise_hint", "thinktime_blocks"), "1"),
}
# Names, places and reporting: these do not change the work.
_IDLE = re.compile(
    r"name|description|directory|section|filename_format|output.*|eta.*|status.interval|terse.*|append.terse|minimal"
    r"|group_reporting|new_group|stonewall|thread|readonly|randseed|allow_\w+|unlink|kb_base|unit_base|max.jobs"
    r"|write_\w+_log|log_\w+|per_job_logs|\w+avgtime|\w*percentile\w*|unified_rw_reporting|significant_figures"
    r"|disk_util|clocksource|client|alloc.size|aux.path|debug|warnings.fatal|bandwidth.log"
)
_WAYS_OF = {"read": (0,), "write": (1,), "trim": (2,), "rw": (0, 1), "trimwrite": (1, 2)}


@dataclass
class Work:
    options: dict[str, str] = field(default_factory=dict)
    # An option that is left out is at fio's default. Otherwise it is unknown.
    whole: bool = False

    def get(self, option: str) -> str | None:
        return self.options.get(option, DEFAULTS.get(option, "0") if self.whole else None)

    def number(self, option: str) -> int | None:
        return fio_bytes(self.get(option) or "")


def ways_in(pattern: str) -> tuple[int, ...]:
    """Returns a pattern's directions, as positions in fio's `read,write,trim`."""
    return _WAYS_OF.get(pattern.partition(":")[0].removeprefix("rand"), (0, 1))


def spell(given: dict[str, str]) -> dict[str, str]:
    """Normalizes one job's options, so that equal work gives equal text."""
    kb_base = 1000 if given.get("kb_base") == "1000" else 1024
    options: dict[str, str] = {}
    for key, text in given.items():
        name, value = usual_name(key), text.strip().lower() or "1"
        if _IDLE.fullmatch(name):
            continue
        if name == "buffered":
            name, value = "direct", "1" if value == "0" else "0"
        elif name == "rwmixwrite" and re.fullmatch(r"\d{1,3}", value, re.ASCII):
            name, value = "rwmixread", str(100 - int(value))
        elif name == "filename":
            value = _layout(text)
        elif name in ("runtime", "ramp_time") and (seconds := fio_seconds(value)) is not None:
            value = units.fio_duration(seconds) if seconds else "0"
        elif name in SIZE_OPTIONS or name == "bsrange":
            value = re.sub(r"[^,:-]+", lambda part: _size(part[0], kb_base), value)
        elif value.isdecimal():
            value = value.lstrip("0") or "0"
        options[name] = "rw" if value == "readwrite" else value
    if "bsrange" in options:
        options["bs"] = options.pop("bsrange").replace(":", "-")
    if "bssplit" in options and (
        sizes := [fio_bytes(s) or 0 for s in re.findall(r"(?:^|[:,])(\w+)", options["bssplit"])]
    ):
        options["bs"] = "-".join(dict.fromkeys(map(units.fio_size, (min(sizes), max(sizes)))))
    if "," in options.get("bs", ""):
        sizes_by_way = [size or "4k" for size in options["bs"].split(",")]
        used = (sizes_by_way[min(way, len(sizes_by_way) - 1)] for way in ways_in(options.get("rw", "read")))
        options["bs"] = ",".join(dict.fromkeys(used))
    if "rw" in options and ways_in(options["rw"]) != (0, 1):
        options.pop("rwmixread", None)
    return options


def together(jobs: list[Work]) -> Work:
    """Merges the options of jobs that ran at once. Where they differ, their values are joined with `+`."""
    distinct = sorted({tuple(sorted(job.options.items())): job for job in jobs}.items())
    works = sorted((job for _, job in distinct), key=lambda job: (job.get("rw") or "", job.get("bs") or ""))
    options = {}
    for option in {option for job in works for option in job.options}:
        values = [job.get(option) for job in works[:64]]
        if None not in values:
            options[option] = "+".join(map(str, values if len(set(values)) > 1 else values[:1]))
    return Work(options, all(job.whole for job in jobs))


def _size(text: str, kb_base: int) -> str:
    size = fio_bytes(text, kb_base)
    return text if size is None else units.fio_size(size)


def _layout(filename: str) -> str:
    """Describes a `filename` option by the kind and number of its files, without their paths.

    The paths are what people compare. How many files there are, and who shares them, is part of the workload.
    """
    paths = paths_in(filename)
    kind = "device" if is_device(paths[0]) else "named file"
    return f"one {kind} for all jobs" if len(paths) == 1 else f"{len(paths)} {kind}s for all jobs"
