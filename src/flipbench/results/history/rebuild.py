"""A series from its bundles alone."""

from collections.abc import Iterable
from pathlib import Path

from flipbench.core.errors import BadInput
from flipbench.core.planning.plan import Plan
from flipbench.core.state.table import Table
from flipbench.results.bundle import layout
from flipbench.results.bundle.bundles import open_bundle
from flipbench.results.history.entries import entry_of
from flipbench.results.history.series import SeriesStore


def add_bundles(table: Table, series: str, paths: Iterable[Path]) -> None:
    """Adds bundles to a series' history.

    Order and repeats do not matter. Nothing is added unless all are of this series.
    """
    entries = []
    for path in paths:
        bundle = open_bundle(path)
        result, plan = bundle.result(), bundle.read(layout.PLAN, Plan)
        if result.series != series:
            owner = f"the series '{result.series}'" if result.series else "no series"
            raise BadInput(str(path), f"This bundle belongs to {owner}, not '{series}'. Leave it out.")
        if plan and result.status == "completed":
            entries.append(entry_of(result, plan))
    for entry in entries:
        SeriesStore(table, series).put(entry)
