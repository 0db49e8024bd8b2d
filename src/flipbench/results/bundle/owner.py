"""A bundle belongs to one study. Its folder can be emptied and used again, so the index's address proves nothing."""

import contextlib
import json
from collections.abc import Iterator, Mapping

from flipbench.core.errors import NotFound
from flipbench.core.state.files import Files
from flipbench.core.state.records import Record
from flipbench.core.world import World
from flipbench.results.bundle import layout
from flipbench.results.bundle.layout import Bundle


class BundleReplaced(NotFound):
    """The place of this study's bundle is another study's, or may become so."""


def bundle_of(world: World, record: Record) -> Bundle:
    """Returns a study's bundle. Each read and write raises BundleReplaced if the place is another study's by then."""
    files = world.open_bundle(record.bundle)
    # The service names each prefix after its study and never uses one again, so it is spared a request for each read.
    if record.bundle.startswith("s3://") and record.bundle.endswith(f"/{record.id}"):
        return Bundle(files, record.bundle)
    return Bundle(_OwnedFiles(files, record), record.bundle)


def has_bundle(world: World, record: Record) -> bool:
    """Whether the study's own bundle is where its record says."""
    try:
        return bundle_of(world, record).files.read(layout.MARKER) is not None
    except BundleReplaced:
        return False


def _owner_of(files: Files) -> str | None:
    """Returns the id of the study that these files are of, or None if none says. One from `compare` has no record."""
    for name in (layout.RECORD, layout.RESULT):
        with contextlib.suppress(ValueError, KeyError, TypeError):
            return str(json.loads(files.read(name) or b"")["id"])
    return None


class _OwnedFiles:
    def __init__(self, files: Files, record: Record) -> None:
        self._files, self._study, self._location = files, record.id, record.bundle

    def read(self, name: str) -> bytes | None:
        content = self._files.read(name)
        self._check()
        return content

    def read_all(self, names: list[str]) -> Iterator[bytes]:
        self._check()
        yield from self._files.read_all(names)
        self._check()

    def write(self, files: Mapping[str, bytes]) -> None:
        # A bundle begins with its record. Once it has been removed, its folder is free for the next study.
        if self._check() is None and layout.RECORD not in files and self._files.read(layout.MARKER) is None:
            raise BundleReplaced(f"The bundle of study {self._study} has been removed from {self._location}.")
        self._files.write(files)

    def names(self, prefix: str = "") -> list[str]:
        self._check()
        return self._files.names(prefix)

    def _check(self) -> str | None:
        """Returns the owner that the files name, if any. Raises BundleReplaced if that is another study."""
        if (owner := _owner_of(self._files)) not in (None, self._study):
            raise BundleReplaced(
                f"The bundle of study {self._study} is no longer at {self._location}, which now holds study {owner}. "
                "If you kept a copy, give its folder to `flipbench reindex`."
            )
        return owner
