"""The options that `mount.options` allows for each file system, and how Linux's mount table shows them.

None names a path, a host or a login, or is one that another setting stands for.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from flipbench.core import units


@dataclass(frozen=True)
class OneOf:
    """Options of which one holds at a time. The table lists that one, unless it is `unlisted`."""

    words: tuple[str, ...]
    unlisted: str | None = None
    # Whether it acts as files are written.
    shapes_files: bool = False

    @property
    def names(self) -> list[str]:
        return [word.partition("=")[0] for word in self.words]

    def parse(self, word: str) -> str:
        if word not in self.words:
            choices = [known for known in self.words if known.partition("=")[0] == word.partition("=")[0]]
            raise ValueError(f"{units.shown(word)} is not known. Use one of: {', '.join(choices)}.")
        return word

    def live(self, table: Mapping[str, str]) -> str | None:
        listed = {f"{name}={value}" if value else name for name, value in table.items()}
        return next((word for word in self.words if word in listed), self.unlisted)


@dataclass(frozen=True)
class NumberOption:
    """An option with a count or a size. The table leaves it out at the value `unlisted`."""

    name: str
    least: int
    most: int
    unlisted: int | None = None
    is_size: bool = False
    shapes_files: bool = False

    @property
    def names(self) -> list[str]:
        return [self.name]

    def parse(self, word: str) -> str:
        show = units.fio_size if self.is_size else str
        fix = f"Write {self.name}=N, with N from {show(self.least)} to {show(self.most)}."
        try:
            number = self._number(word.partition("=")[2])
        except ValueError:
            number = -1
        if not self.least <= number <= self.most:
            raise ValueError(f"{units.shown(word)} will not do. {fix}")
        return f"{self.name}={number}"

    def live(self, table: Mapping[str, str]) -> str | None:
        try:
            number = self._number(table[self.name]) if self.name in table else self.unlisted
        except ValueError:
            return None
        return None if number is None else f"{self.name}={number}"

    def _number(self, text: str) -> int:
        return units.parse_size(text) if self.is_size else units.parse_count(text)


MountOption = OneOf | NumberOption


def _flag(word: str, opposite: str | None = None, shapes_files: bool = False) -> OneOf:
    """Returns an option that the table lists, with the opposite that it does not list, if there is one."""
    return OneOf((word, opposite) if opposite else (word,), opposite, shapes_files)


_SYNC = _flag("sync", "async")
_DISK: list[MountOption] = [
    OneOf(("noatime", "relatime", "strictatime"), "strictatime"),
    _flag("nodiratime", "diratime"),
    _flag("lazytime", "nolazytime"),
    _flag("dirsync"),
    _SYNC,
]
_LEVELS = ("lzo", *(f"zlib:{level}" for level in range(1, 10)), *(f"zstd:{level}" for level in range(1, 16)))
_COMPRESSIONS = tuple(f"{name}={level}" for name in ("compress", "compress-force") for level in _LEVELS)
_HOUR = 3600

BY_FILESYSTEM: dict[str, list[MountOption]] = {
    "nfs": [
        OneOf(("noatime", "relatime")),
        _SYNC,
        OneOf(("hard", "soft")),
        NumberOption("timeo", 1, 6000),
        NumberOption("retrans", 1, 100),
        _flag("noac", "ac"),
        NumberOption("acregmin", 0, _HOUR, 3),
        NumberOption("acregmax", 0, _HOUR, 60),
        NumberOption("acdirmin", 0, _HOUR, 30),
        NumberOption("acdirmax", 0, _HOUR, 60),
        OneOf(("lookupcache=none", "lookupcache=pos", "lookupcache=all"), "lookupcache=all"),
        _flag("nordirplus", "rdirplus"),
        _flag("noresvport", "resvport"),
        OneOf(("write=eager", "write=wait", "write=lazy"), "write=lazy"),
    ],
    "cifs": [
        OneOf(("vers=2.1", "vers=3.0", "vers=3.1.1")),
        OneOf(("cache=none", "cache=loose", "cache=strict")),
        OneOf(("hard", "soft")),
        NumberOption("rsize", 4 * units.KIB, 8 * units.MIB, is_size=True),
        NumberOption("wsize", 4 * units.KIB, 8 * units.MIB, is_size=True),
        NumberOption("bsize", 16 * units.KIB, 16 * units.MIB, is_size=True),
        NumberOption("actimeo", 0, _HOUR),
        NumberOption("closetimeo", 0, _HOUR),
        _flag("nostrictsync", "strictsync"),
        _flag("nobrl", "brl"),
        _flag("nolease"),
        _flag("mfsymlinks"),
    ],
    "lustre": [
        OneOf(("noatime", "relatime")),
        OneOf(("flock", "localflock", "noflock"), "noflock"),
        _flag("nochecksum", "checksum"),
    ],
    "ext4": [
        *_DISK,
        OneOf(("data=journal", "data=writeback", "data=ordered"), "data=ordered"),
        NumberOption("commit", 1, _HOUR, 5),
        _flag("nobarrier", "barrier"),
        _flag("discard", "nodiscard"),
        _flag("nodelalloc", "delalloc", shapes_files=True),
        _flag("noauto_da_alloc", "auto_da_alloc"),
    ],
    "xfs": [
        *_DISK,
        NumberOption("logbufs", 2, 8),
        NumberOption("logbsize", 16 * units.KIB, 256 * units.KIB, is_size=True),
        NumberOption("allocsize", 4 * units.KIB, units.GIB, is_size=True, shapes_files=True),
        OneOf(("inode32", "inode64"), shapes_files=True),
        _flag("discard", "nodiscard"),
        _flag("largeio", "nolargeio"),
        _flag("wsync"),
    ],
    "btrfs": [
        *_DISK,
        OneOf((*_COMPRESSIONS, "compress=no"), "compress=no", shapes_files=True),
        _flag("nodatacow", "datacow", shapes_files=True),
        _flag("nodatasum", "datasum", shapes_files=True),
        _flag("autodefrag", "noautodefrag", shapes_files=True),
        NumberOption("commit", 1, 300, 30),
        _flag("nobarrier", "barrier"),
        OneOf(("discard", "discard=async", "nodiscard"), "nodiscard"),
        _flag("flushoncommit", "noflushoncommit"),
    ],
}
# Other spellings, and the one that the table has.
SPELLINGS = {
    "lookupcache=positive": "lookupcache=pos",
    "barrier=0": "nobarrier",
    "barrier=1": "barrier",
    "discard=sync": "discard",
    **{f"{name}={kind}": f"{name}={kind}:3" for name in ("compress", "compress-force") for kind in ("zlib", "zstd")},
}
