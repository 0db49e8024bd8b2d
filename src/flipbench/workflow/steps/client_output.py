"""The files that a task's clients sent back, read one file at a time: a block's output may be larger than memory."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import TypeVar

from pydantic import BaseModel
from pydantic_core import from_json

from flipbench.core import units
from flipbench.core.formats.inventory import Command
from flipbench.core.formats.tasks import ClientReport, TrialReport
from flipbench.core.formats.trials import TrialSummary
from flipbench.core.measure.command import summarize_command
from flipbench.core.measure.trial import summarize_trial
from flipbench.core.planning.plan import Cell
from flipbench.core.world import ClientsFailed, Fleets
from flipbench.results.bundle.layout import Bundle

_RUNNER_FILE = re.compile(r"report\.json|(trial-\d+|prepare-[\w-]+)\.(fio|json|run\.json)")
_BATCH_BYTES = 16 * units.MIB
# What reading JSON of the wrong shape raises.
_WRONG_SHAPE = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError)
M = TypeVar("M", bound=BaseModel)


class ClientOutput:
    """The files of each client of a command.

    What is damaged is left out and noted in `damage`, so that the rest can still be kept.
    """

    def __init__(self, fleets: Fleets, study: str, command: Command) -> None:
        self.damage: list[str] = []
        self._task = command.task
        self._files: dict[str, Mapping[str, bytes]] = {}
        for client in command.clients:
            try:
                self._files[client] = fleets.results(study, command.task, client)
            except ClientsFailed as error:
                self._files[client] = {}
                self.damage.append(str(error))

    def require_whole(self) -> None:
        """Raises ClientsFailed, which costs one retry of the block, if anything read so far was damaged."""
        if self.damage:
            raise ClientsFailed(f"{self.damage[0]} Check that the client's own disk has room.")

    def reports(self) -> dict[str, ClientReport]:
        """Returns the report of each client that handed one in."""
        reports = {}
        for client, files in self._files.items():
            if "report.json" in files:
                try:
                    reports[client] = _parse(files["report.json"], ClientReport)
                except _WRONG_SHAPE as error:
                    self._note(client, "report.json", error)
        return reports

    def trial(self, name: str, workload: str, arm: str, cell: Cell) -> TrialSummary | None:
        """Returns a trial summed over all clients, or None unless each of them handed it in whole."""
        if not all(f"{name}.run.json" in files for files in self._files.values()):
            return None
        reading = ""

        def runs() -> Iterator[tuple[TrialReport, str]]:
            nonlocal reading
            for client, files in self._files.items():
                reading = client
                yield _parse(files[f"{name}.run.json"], TrialReport), files[f"{name}.json"].decode(errors="replace")
            reading = ""

        try:
            if cell.command:
                trial = summarize_command(name, workload, arm, cell.command, runs())
            else:
                trial = summarize_trial(name, workload, arm, cell.job_count, cell.runtime_seconds, runs())
            # A NaN would be stored as null, and the summary could never be opened again.
            json.dumps(trial.model_dump(), allow_nan=False)
        except _WRONG_SHAPE as error:
            self._note(reading, name, error)
            return None
        return trial

    def copy_to(self, bundle: Bundle) -> None:
        """Writes the runners' own files into the bundle, a few megabytes at a time."""
        batch: dict[str, bytes] = {}
        size = 0
        for path, content in self._runner_files():
            batch[path] = content
            size += len(content)
            if size >= _BATCH_BYTES:
                bundle.write_raw(self._task, batch)
                batch, size = {}, 0
        bundle.write_raw(self._task, batch)

    def _runner_files(self) -> Iterator[tuple[str, bytes]]:
        for client, files in self._files.items():
            for name in filter(_RUNNER_FILE.fullmatch, files):
                try:
                    content = files[name]
                except ValueError as error:
                    self._note(client, name, error)
                else:
                    yield f"{client}/{name}", content

    def _note(self, client: str, name: str, error: Exception) -> None:
        who = f"Client {client}" if client else "A client"
        reason = f"{error} is missing" if isinstance(error, KeyError) else " ".join(str(error).split())[:200]
        self.damage.append(f"{who} handed in a damaged {name} ({reason}).")


def _parse(content: bytes, model: type[M]) -> M:
    return model.model_validate(from_json(content, allow_inf_nan=False))
