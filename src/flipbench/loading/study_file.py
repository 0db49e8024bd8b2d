"""Loads a study file, reading its job files and making its relative paths absolute."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from pydantic import JsonValue

from flipbench.core.errors import BadInput
from flipbench.core.study.document import MAX_BYTES, Document, read_document
from flipbench.core.study.model import Study
from flipbench.loading.job_files import Origins, expand_job_files


@contextlib.contextmanager
def load_study(path: Path) -> Iterator[Study]:
    """Loads a study file. A BadInput raised inside the block is given the file's name and the line at fault."""
    document, origins = Document(), Origins()
    try:
        document = read_document(_read(path))
        study, origins = expand_job_files(Study.parse(document.data), path.parent)
        yield _anchored(study, Path(os.path.abspath(path)).parent)
    except BadInput as error:
        raise document.locate(origins.locate(error), "standard input" if str(path) == "-" else str(path)) from None


def _read(path: Path) -> bytes:
    if str(path) == "-":
        return sys.stdin.buffer.read(2 * MAX_BYTES + 1)
    try:
        with path.open("rb") as file:
            return file.read(2 * MAX_BYTES + 1)
    except OSError as error:
        raise BadInput("", f"{error.strerror}. Give a study file; `flipbench init` writes one.") from None


def _anchored(study: Study, folder: Path) -> Study:
    """Returns the study with its local paths made absolute.

    Paths are relative to the study file. On remote clients they are the clients' own, and stay as typed.
    """
    if study.names_aws_clients:
        return study

    def whole(path: JsonValue) -> JsonValue:
        if isinstance(path, list):
            return [whole(each) for each in path]
        return os.path.abspath(folder / os.path.expanduser(path)) if path and isinstance(path, str) else path

    for keys in (study.target, *(arm.target for arm in study.arms)):
        if "path" in keys:
            keys["path"] = whole(keys["path"])
    for name, hook in study.hooks.items():
        study.hooks[name] = hook.model_copy(update={"cwd": whole(hook.cwd or ".")})
    for number, entry in enumerate(study.workloads):
        if entry.command:
            study.workloads[number] = entry.model_copy(update={"study_dir": whole(entry.study_dir or ".")})
    return study
