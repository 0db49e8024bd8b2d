"""What every kind of mount is given and gives back."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from flipbench_runner import Json


@dataclass
class Workspace:
    """The study on this client. `work` lasts from task to task."""

    study: str
    work: Path
    secrets: dict[str, str] = field(repr=False)
    # Set when the task is told to end. Nothing more is mounted then.
    stop: threading.Event = field(default_factory=threading.Event)


@dataclass
class Connection:
    root: Path
    # What the live connection says of itself now.
    describe: Callable[[], Json]
    # Applies the settings that belong to the client's own folder. It is called before `describe`.
    use_folder: Callable[[Path], None] = lambda folder: None
    # Drops what the connection has cached, so that no trial gains from the one before.
    before_trial: Callable[[], None] = lambda: None
    # Given the client's folder and a trial's fio output, says why writes that fio counted are not on the storage.
    lost_writes: Callable[[Path, Path], list[str]] = lambda folder, fio_output: []
