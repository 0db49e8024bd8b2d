"""Existing fio output on this machine: files, folders, gzip and standard input."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from flipbench.core import units
from flipbench.core.errors import BadInput
from flipbench.results.bundle import layout
from flipbench.results.imported.runs import Output, read_output

MAX_BYTES = 256 * units.MIB
_TOO_LARGE = "It is over 256 MiB once unpacked. Split it, or keep only fio's final report."
# gzip ends with the unpacked size. In a file that is cut off, those four bytes could be anything.
_TOO_LARGE_OR_CUT = "It is over 256 MiB once unpacked, or else cut off. Keep only fio's final report, or copy it again."
_DEFLATE_BEST_RATIO = 1032
_ARCHIVES = (b"PK\x03\x04", b"\xfd7zXZ", b"BZh91AY", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf")


@dataclass
class FioFile:
    name: str
    # As it is on disk.
    content: bytes
    output: Output


def read_paths(paths: Iterable[str]) -> Iterator[FioFile]:
    """Reads each file at or below the paths, in order. One that cannot be read has a fault and no runs."""
    for path in paths:
        if path == "-" or not os.path.isdir(path):
            yield _read(path)
        elif files := [*_below(path)]:
            yield from _read_each(files)
        else:
            yield _unread(path, "This folder has no files. Give the one that holds fio's output.")


def _read_each(paths: list[str]) -> Iterator[FioFile]:
    for path in paths:
        # Opening a pipe or a device that happens to be in a folder could wait for ever.
        yield _read(path) if os.path.isfile(path) else _unread(path, "It is not a readable file. Name it by itself.")


def require(path: str) -> None:
    if path != "-" and not os.path.exists(path):
        raise BadInput(path, "There is no such file or folder. Check the path.")


def _below(folder: str) -> Iterator[str]:
    """Yields the files below a folder, except hidden ones and those in bundles, which hold copies of the others."""
    refused: list[OSError] = []
    for parent, folders, files in os.walk(folder, onerror=refused.append):
        links = [name for name in folders if Path(parent, name).is_symlink()]
        folders[:] = sorted(f for f in folders if f[0] != "." and not os.path.exists(Path(parent, f, layout.MARKER)))
        yield from (os.path.join(parent, name) for name in sorted(files + links) if not name.startswith("."))
    yield from (error.filename for error in refused)


def _unread(path: str, reason: str) -> FioFile:
    return FioFile(_shown(path), b"", Output(faults=[reason]))


def _shown(path: str) -> str:
    return "standard input" if path == "-" else os.fsencode(path).decode(errors="replace")


def _read(path: str) -> FioFile:
    try:
        if path == "-":
            content = _at_most(sys.stdin.buffer)
        elif os.path.getsize(path) > MAX_BYTES:
            return _unread(path, _TOO_LARGE)
        else:
            with open(path, "rb") as file:
                content = _at_most(file)
    except OSError as error:
        return _unread(path, f"{error.strerror}. Check the path and its permissions.")
    raw = content
    if content.startswith(b"\x1f\x8b"):
        if MAX_BYTES < int.from_bytes(content[-4:], "little") <= len(content) * _DEFLATE_BEST_RATIO:
            return _unread(path, _TOO_LARGE_OR_CUT)
        try:
            if _unpacks_too_large(content):
                return _unread(path, _TOO_LARGE)
            raw = _at_most(gzip.GzipFile(fileobj=io.BytesIO(content)))
        except (OSError, EOFError, zlib.error):
            return _unread(path, "Its gzip data is cut off or damaged. Copy it again.")
    if max(len(raw), len(content)) > MAX_BYTES:
        return _unread(path, _TOO_LARGE)
    if raw.startswith(_ARCHIVES) or raw[257:262] == b"ustar":
        return _unread(path, "It is an archive. Unpack it, and give the folder.")
    return FioFile(_shown(path), content, read_output(raw))


def _unpacks_too_large(content: bytes) -> bool:
    """Counts without keeping anything, so that a refusal costs no memory. The size in gzip's trailer can be false."""
    if len(content) * _DEFLATE_BEST_RATIO <= MAX_BYTES:
        return False
    with gzip.GzipFile(fileobj=io.BytesIO(content)) as stream:
        while stream.tell() <= MAX_BYTES and stream.read(64 * units.KIB):
            pass
        return stream.tell() > MAX_BYTES


def _at_most(stream: io.BufferedIOBase | BinaryIO) -> bytes:
    """Stops just past the limit. Asking for that much in one read would allocate it, however small the file."""
    content = io.BytesIO()
    while content.tell() <= MAX_BYTES and (chunk := stream.read(units.MIB)):
        content.write(chunk)
    return content.getvalue()
