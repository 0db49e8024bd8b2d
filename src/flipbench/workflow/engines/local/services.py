"""What the steps need from the local engine. Nothing is billed here, and nobody listens for events."""

from collections.abc import Callable, Mapping
from pathlib import Path

from flipbench.core.formats.findings import Finding
from flipbench.core.formats.inventory import TargetFacts
from flipbench.core.formats.metric_sources import MetricSource
from flipbench.core.formats.prices import PriceItem
from flipbench.core.formats.results import Result
from flipbench.core.formats.server_metrics import Series
from flipbench.core.state.records import Record
from flipbench.core.world import World


class LocalServices:
    retry_seconds = 0.2
    max_running: int | None = None
    report_attempts = 0

    def __init__(self, lock_folder: str | None = None, in_a_hurry: Callable[[], bool] = lambda: False) -> None:
        self.lock_folder = lock_folder
        self._in_a_hurry = in_a_hurry

    def in_a_hurry(self) -> bool:
        return self._in_a_hurry()

    def locate(self, facts: TargetFacts) -> None:
        """Does nothing, since this machine is in no zone."""

    def filesystem_at(self, path: str) -> str | None:
        from flipbench_runner import mounts

        return mounts.filesystem_of(Path(path))

    def look_up_prices(self, items: Mapping[str, PriceItem]) -> None:
        return None

    def read_series(self, target: int, sources: list[MetricSource], start: float, end: float) -> list[Series]:
        return []

    def publish(
        self, world: World, record: Record, read_result: Callable[[], Result | None], not_restored: list[Finding]
    ) -> None:
        """Does nothing, since the command that runs the study prints how it ended."""
