"""Where a bundle's files are kept: a folder, or a prefix in S3."""

from collections.abc import Iterator, Mapping
from typing import Protocol


class Files(Protocol):
    """Names are relative and use `/`. A file is replaced whole or not at all."""

    def read(self, name: str) -> bytes | None: ...

    def read_all(self, names: list[str]) -> Iterator[bytes]:
        """Yields the contents of the files in order. They must all exist."""

    def write(self, files: Mapping[str, bytes]) -> None: ...

    def names(self, prefix: str = "") -> list[str]:
        """Returns the sorted names of all files below a folder."""
