"""Describes the folders that are given in place of a study file, and refuses one that cannot be measured."""

import errno
import mmap
import os
import re
import secrets
import shutil
import sys
import tempfile
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from flipbench.core import units
from flipbench.core.errors import BadInput
from flipbench.core.formats.tasks import MEMORY_FILESYSTEMS
from flipbench.core.planning.arms import MAX_ARMS
from flipbench.loading.devices import Backing, backing_of, shared_part
from flipbench_runner.mounts import mount_table
from flipbench_runner.mounts.mount_table import Mounted

_BLOCK_BYTES = 4 * units.KIB
# Control characters, and bytes that are not UTF-8.
_NOT_IN_A_STUDY = re.compile("[\x00-\x1f\ud800-\udfff]")
_REFUSALS = {
    errno.EROFS: "It is mounted read-only. Mount it for writing, or choose another folder.",
    errno.EACCES: "You cannot write in it. Choose a folder of your own on the same storage.",
    errno.EPERM: "You cannot write in it. Choose a folder of your own on the same storage.",
    errno.ENOSPC: "It is full. Free some space.",
    errno.EDQUOT: "Your quota there is used up. Free some space.",
}


class LocalFolder(NamedTuple):
    path: str
    # None on a system with no table of mounts.
    mount: Mounted | None
    backing: Backing
    free_bytes: int
    # Whether direct I/O passes this machine's cache.
    has_direct_io: bool

    @property
    def is_memory(self) -> bool:
        return self.mount is not None and self.mount.filesystem in MEMORY_FILESYSTEMS


def are_folders(paths: Sequence[Path]) -> bool:
    """Returns whether a command's arguments are folders, and not one study file. Refuses anything else."""
    folders = [path for path in paths if str(path) != "-" and os.path.isdir(path)]
    if len(paths) == 1:
        if not (str(paths[0]) == "-" or paths[0].suffix or os.path.exists(paths[0])):
            advice = "Create or mount the folder, or write a study file with `flipbench init`."
            raise BadInput(str(paths[0]), f"No such file or folder. {advice}")
        return bool(folders)
    for path in paths:
        if path in folders:
            continue
        if str(path) == "-" or os.path.exists(path):
            raise BadInput(str(path), "This is not a folder. Give either one study file, or only folders.")
        raise BadInput(str(path), "There is no such folder. Create or mount it, or correct the path.")
    if len(paths) > MAX_ARMS:
        raise BadInput("", f"That is {len(paths)} folders. Compare at most {MAX_ARMS} at a time.")
    return True


def describe_folder(typed: Path) -> LocalFolder:
    """Returns a folder's facts. It writes one block to a file of its own there, which it removes."""
    # After a link, `..` does not lead where the text of the path says.
    last = max((number + 1 for number, part in enumerate(typed.parts) if part == ".."), default=0)
    path = os.path.abspath(Path(os.path.realpath(Path(*typed.parts[:last])), *typed.parts[last:]))
    if _NOT_IN_A_STUDY.search(path):
        advice = "Give a link to it that has a plain name."
        raise BadInput(ascii(path), f"A study cannot name a path with control characters, or not in UTF-8. {advice}")
    mount, backing = mount_table.holding(Path(path)), backing_of(path)
    try:
        _write_a_block(path)
        has_direct_io = _passes_the_cache(path, backing)
    except OSError as error:
        other = f"A file cannot be written in it: {error.strerror}. Check the storage, or choose another folder."
        raise BadInput(path, _REFUSALS.get(error.errno or 0, other)) from None
    space = shutil.disk_usage(path)
    if not space.total:
        raise BadInput(path, "Its file system reports no size, so files may not fit there. Choose another folder.")
    return LocalFolder(path, mount, backing, space.free, has_direct_io)


def shared_storage_of(one: LocalFolder, other: LocalFolder) -> str | None:
    """Returns the end of a sentence that says what two folders share, or None if they are separate storage."""
    if os.path.samefile(one.path, other.path):
        return "are the same folder"
    if os.stat(one.path).st_dev == os.stat(other.path).st_dev:
        return "are on the same file system"
    part = shared_part(one.backing, other.backing)
    return part and f"are on the same {part}"


def sharing_sentences(folders: Sequence[LocalFolder]) -> list[str]:
    """Returns a sentence for each folder that shares its storage with an earlier one."""
    sentences: dict[int, str] = {}
    for (_, one), (number, other) in combinations(enumerate(folders), 2):
        if shared := shared_storage_of(one, other):
            sentences.setdefault(number, f"{one.path} and {other.path} {shared}.")
    return [*sentences.values()]


def _write_a_block(path: str) -> None:
    with tempfile.TemporaryFile(dir=path, prefix="flipbench-", buffering=0) as file:
        file.write(os.urandom(_BLOCK_BYTES))
        os.fsync(file.fileno())


def _passes_the_cache(path: str, backing: Backing) -> bool:
    """Returns whether direct I/O works in a folder. Some file systems accept it, and use their cache all the same."""
    if sys.platform != "linux":
        # macOS answers uncached reads from any pages that it already has.
        return sys.platform == "win32"
    import resource

    # ZFS ignores O_DIRECT before 2.3, and since then still answers from its cache whatever that holds.
    if backing.pool:
        return False
    name = os.path.join(path, f"flipbench-{secrets.token_hex(8)}")
    os.close(os.open(name, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    try:
        # Unlike a bytes object, a mapping is aligned as direct I/O needs.
        with (
            open(os.open(name, os.O_RDWR | os.O_DIRECT), "r+b", buffering=0) as file,
            mmap.mmap(-1, _BLOCK_BYTES) as block,
        ):
            block.write(os.urandom(_BLOCK_BYTES))
            start = resource.getrusage(resource.RUSAGE_SELF)
            os.pwrite(file.fileno(), block, 0)
            os.preadv(file.fileno(), [block], 0)
            before = resource.getrusage(resource.RUSAGE_SELF)
            os.preadv(file.fileno(), [block], 0)
            after = resource.getrusage(resource.RUSAGE_SELF)
    except OSError as error:
        if error.errno in (errno.EINVAL, errno.EOPNOTSUPP):
            return False
        raise
    finally:
        os.unlink(name)
    # Where the kernel counted the write to a disk, it also counts a repeated read that reaches that disk.
    is_counted = bool(backing.disks) and before.ru_oublock > start.ru_oublock
    return after.ru_inblock > before.ru_inblock or not is_counted
