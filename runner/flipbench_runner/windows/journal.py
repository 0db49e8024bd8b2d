"""What the study has changed on this node, kept from task to task so that the last one can undo it."""

from __future__ import annotations

import json
import os

from flipbench_runner import Json
from flipbench_runner.mounts.connection import Workspace


def read(workspace: Workspace, subject: str) -> Json:
    try:
        record: Json = json.loads((workspace.work / f"changed-{subject}.json").read_text(encoding="utf-8"))
    except FileNotFoundError:
        return {}
    return record


def write(workspace: Workspace, subject: str, record: Json) -> None:
    """Writes a record, which is on disk when this returns: a changed setting outlives a crash, and so must its
    original.
    """
    partial = workspace.work / f"changed-{subject}.partial"
    with open(partial, "w", encoding="utf-8") as file:
        json.dump(record, file)
        file.flush()
        os.fsync(file.fileno())
    os.replace(partial, partial.with_suffix(".json"))
