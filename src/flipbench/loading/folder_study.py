"""The study that measures or compares folders with no study file, and the study file that goes further."""

import math
import os
import zlib
from collections.abc import Sequence

import yaml
from pydantic import JsonValue

from flipbench.core import units
from flipbench.core.errors import BadInput
from flipbench.core.planning.looks import FIRST_CLOSE_LOOK, FIRST_LOOK
from flipbench.core.study.model import Study
from flipbench.core.text import clipped, printable
from flipbench.loading.folders import LocalFolder, shared_storage_of, sharing_sentences
from flipbench_runner import system

Keys = dict[str, JsonValue]

_DIRECT_WORKLOADS: list[Keys] = [
    {"rw": "randread", "bs": "4k"},
    {"rw": "randwrite", "bs": "4k"},
    {"rw": "read", "bs": "1m"},
    {"rw": "write", "bs": "1m"},
    {"name": "synced-write", "rw": "randwrite", "bs": "4k", "fsync": 1},
]
# Without direct I/O, only a sync makes a write reach the storage, and nothing is sure to make a read do so.
_BUFFERED_WORKLOADS: list[Keys] = [
    {"name": "synced-32-writes", "rw": "randwrite", "bs": "4k", "fsync": 32},
    {"name": "synced-write-1m", "rw": "write", "bs": "1m", "fsync": 1},
    {"name": "synced-write", "rw": "randwrite", "bs": "4k", "fsync": 1},
]
_LEAST_FILE_BYTES, _QUICK_FILE_BYTES, _FURTHER_FILE_BYTES = 4 * units.MIB, 256 * units.MIB, 4 * units.GIB
# A folder has one file to read and one to write. They take at most this share of its free space.
_FILES, _SPACE_SHARE = 2, 0.25
# For each folder. The rounds take about two thirds of it, and the rest is for slow storage and repeated long trials.
_MOST_SECONDS = 210
_FURTHER_MINUTES = 30
_NAME_COLUMNS, _DESCRIPTION_COLUMNS = 180, 2000


def quick_study(folders: Sequence[LocalFolder], seconds: float | None) -> Study:
    """Returns the study of these folders: the best answer within `seconds`, or for None a first verdict."""
    size_bytes = _file_bytes(folders, _QUICK_FILE_BYTES)
    stop: Keys = {"time": units.fio_duration(seconds or _MOST_SECONDS * len(folders))}
    if seconds is None:
        stop["max_rounds"] = _max_rounds(folders)
    what = f"One I/O at a time, on files of {units.format_bytes(size_bytes)}, which a drive or a server may cache."
    keys = {
        "name": _study_name(folders),
        "description": clipped(" ".join([what, *remarks(folders)]), _DESCRIPTION_COLUMNS),
        **_storage_keys(folders),
        "fio": _fio_keys(folders, size_bytes),
        "workloads": _BUFFERED_WORKLOADS if _always_cached(folders) else _DIRECT_WORKLOADS,
        "trial": {"runtime": "auto"},
        "stop": stop,
    }
    return Study.parse(keys)


def remarks(folders: Sequence[LocalFolder]) -> list[str]:
    """Returns what a reader must know of these folders to read their figures rightly."""
    sentences = sharing_sentences(folders)
    if lacking := _always_cached(folders):
        sentences.append(
            f"Direct I/O does not pass the cache in {' or '.join(lacking)}. So reads are left out, since memory would "
            "answer them, and writes are timed with their fsync."
        )
    return sentences


def further_study_text(folders: Sequence[LocalFolder]) -> str:
    """Returns a study file with full-length trials, larger files and, under direct I/O, deep queues."""
    keys = {"name": f"{_study_name(folders)}, in depth", **_storage_keys(folders)}
    keys["fio"] = _fio_keys(folders, _file_bytes(folders, _FURTHER_FILE_BYTES))
    workloads = [_with_depths(workload) for workload in _DIRECT_WORKLOADS]
    comments = []
    if _always_cached(folders):
        workloads = _BUFFERED_WORKLOADS
        size = f"{4 * math.ceil(system.memory_bytes() / units.GIB)}g"
        comments = [
            "  # Reads need a file far larger than memory. If there is room:",
            f"  # - {{rw: randread, bs: 4k, size: {size}}}",
        ]
    lines = [f"{key}: {_flow(value)}" for key, value in keys.items() if key != "arms"]
    if isinstance(arms := keys.get("arms"), list):
        lines += ["arms:", *(f"  - {_flow(arm)}" for arm in arms)]
    lines += ["workloads:", *(f"  - {_flow(workload)}" for workload in workloads), *comments]
    lines += ["trial: {runtime: 15s, sustain: 2m}", f"stop: {{time: {_FURTHER_MINUTES * len(folders)}m}}"]
    return "\n".join(lines) + "\n"


def _max_rounds(folders: Sequence[LocalFolder]) -> int:
    """Returns the first look's rounds. On separate storage they are few, and more folders have time for more.

    `stop.rounds` would give narrower intervals. But where two mirrored rounds meet, a workload's trials are less than
    40 s apart, and with its one look equal storage was called different in 7% of replayed studies.
    """
    if len(folders) > 1 and len({os.stat(folder.path).st_dev for folder in folders}) == 1:
        return FIRST_CLOSE_LOOK
    return min(FIRST_LOOK + 2 * (len(folders) - 1), FIRST_CLOSE_LOOK)


def _always_cached(folders: Sequence[LocalFolder]) -> list[str]:
    """Returns the paths in which I/O cannot pass the cache. Where memory is the storage, there is none to pass."""
    return [*dict.fromkeys(folder.path for folder in folders if not (folder.has_direct_io or folder.is_memory))]


def _file_bytes(folders: Sequence[LocalFolder], most_bytes: int) -> int:
    """Returns the size of every file. It is a power of two, so that a little more or less free space keeps it."""
    size_bytes = most_bytes
    for folder in folders:
        sharers = sum(1 for other in folders if shared_storage_of(folder, other))
        free_per_file_byte = _FILES * sharers / _SPACE_SHARE
        while size_bytes * free_per_file_byte > folder.free_bytes and size_bytes > _LEAST_FILE_BYTES:
            size_bytes //= 2
        if (needed := size_bytes * free_per_file_byte) > folder.free_bytes:
            sizes = f"{units.format_bytes(folder.free_bytes)} free, and needs {units.format_bytes(needed)}"
            raise BadInput(folder.path, f"It is too full to measure: it has {sizes}. Free some space.")
    return size_bytes


def _fio_keys(folders: Sequence[LocalFolder], size_bytes: int) -> Keys:
    keys: Keys = {"size": units.fio_size(size_bytes)}
    if _always_cached(folders) or not any(folder.has_direct_io for folder in folders):
        keys["direct"] = 0
    return keys


def _storage_keys(folders: Sequence[LocalFolder]) -> Keys:
    """Returns the target and the arms. An arm is named by its path, so that `--redact` hides the name too."""
    if len(folders) == 1:
        return {"target": {"kind": "directory", "path": folders[0].path}}
    arms: list[JsonValue] = []
    names: list[str] = []
    for number, folder in enumerate(folders, 1):
        name = clipped(folder.path, _NAME_COLUMNS).strip()
        names.append(f"{name} ({number})" if name in names else name)
        arm: Keys = {"name": names[-1], "target": {"path": folder.path}}
        if folder.is_memory and not folder.has_direct_io:
            arm["fio"] = {"direct": 0}
        arms.append(arm)
    return {"target": {"kind": "directory"}, "arms": arms}


def _study_name(folders: Sequence[LocalFolder]) -> str:
    """Returns the name, which is also the series. One that had to be cut short ends in a checksum of the whole."""
    whole = printable(" vs ".join(folder.path for folder in folders))
    name = clipped(whole, _NAME_COLUMNS)
    return name if name == whole else f"{name} {zlib.crc32(whole.encode()):08x}"


def _with_depths(workload: Keys) -> Keys:
    is_plain_random = str(workload["rw"]).startswith("rand") and "fsync" not in workload
    return workload | {"iodepth": [1, 32]} if is_plain_random else workload


def _flow(value: JsonValue) -> str:
    """Returns a value as YAML on one line. Text is in double quotes, with escapes, unless it is one of our words."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_flow(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, str) and not (value.isascii() and value.replace("-", "").isalnum()):
        # A terminal would show a direction override, say, as something else.
        is_printable = printable(value) == value
        return yaml.safe_dump(value, default_style='"', allow_unicode=is_printable, width=math.inf).strip()
    return str(value)
