"""A bundle's files, kept in a folder on this machine. Only their owner can read them: a study may hold a token."""

import contextlib
import errno
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from flipbench.core.errors import FlipbenchError

# Some file systems cannot sync a folder, or anything.
_CANNOT_SYNC = (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS)


class Folder:
    """A file whose name is `durable` is on the disk once `write` returns, so that it outlasts a power cut."""

    def __init__(self, path: str | Path, durable: Callable[[str], bool] = lambda name: False) -> None:
        self._path, self._durable = os.fspath(path), durable

    def read(self, name: str) -> bytes | None:
        try:
            return self._read(name)
        except (FileNotFoundError, NotADirectoryError):
            return None

    def read_all(self, names: list[str]) -> Iterator[bytes]:
        return map(self._read, names)

    def write(self, files: Mapping[str, bytes]) -> None:
        folders: set[str] = set()
        for name, content in files.items():
            path, durable = os.path.join(self._path, name), self._durable(name)
            with _explained(path):
                changed = _make_folder(os.path.dirname(path))
                _replace(path, content, durable)
            folders.update(changed if durable else ())
        # Windows cannot open a folder.
        if os.name == "posix":
            for folder in folders:
                with _explained(folder), contextlib.suppress(PermissionError):
                    descriptor = os.open(folder, os.O_RDONLY)
                    try:
                        _sync(descriptor)
                    finally:
                        os.close(descriptor)

    def names(self, prefix: str = "") -> list[str]:
        found = []
        for folder, _, files in os.walk(Path(self._path, prefix)):
            relative = Path(folder).relative_to(self._path)
            found += [(relative / name).as_posix() for name in files if not name.endswith(".partial")]
        return sorted(found)

    def _read(self, name: str) -> bytes:
        with open(os.path.join(self._path, name), "rb", buffering=0) as file:
            return file.readall()


def _make_folder(folder: str) -> list[str]:
    """Returns it, and each above it that has gained an entry."""
    if os.path.isdir(folder := folder or os.curdir):
        return [folder]
    above = _make_folder(parent) if (parent := os.path.dirname(folder)) != folder else []
    with contextlib.suppress(FileExistsError):
        os.mkdir(folder, 0o700)
    return [*above, folder]


def _replace(path: str, content: bytes, durable: bool) -> None:
    folder, name = os.path.split(path)
    partial = os.path.join(folder, f".{name}.partial")
    try:
        with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(content)
            if durable:
                file.flush()
                _sync(file.fileno())
        os.replace(partial, path)
    except OSError:
        with contextlib.suppress(OSError):
            os.unlink(partial)
        raise


def _sync(descriptor: int) -> None:
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in _CANNOT_SYNC:
            raise


@contextlib.contextmanager
def _explained(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"Could not write {path}: {error.strerror}. Make room there, or choose another --out."
        raise FlipbenchError(message) from None
