"""What sets a cell's figure apart from the one that 0.1.0 gave for the same study."""

from flipbench.core.fio.options import has_untimed_calls
from flipbench.core.formats.metrics import Metric, is_latency, percentile_of
from flipbench.core.planning.files import data_options
from flipbench.core.planning.plan import Cell
from flipbench.core.planning.rates import is_paced
from flipbench.core.planning.spans import moves_on


def corrections(cell: Cell, metric: Metric) -> list[str]:
    """Returns each difference as a clause. Figures can be compared only if they have the same ones."""
    found = []
    if is_latency(metric) and cell.counts_untimed_waits and (is_paced(cell) or any(map(has_untimed_calls, cell.jobs))):
        found.append("latency includes the waits that fio does not time")
    if cell.files != "fresh" and any(data_options(cell, job) for job in cell.jobs):
        found.append("the files hold the stated kind of data")
    if cell.prepares_own_data and cell.files == "fresh" and cell.runtime_seconds and not cell.metadata_operation:
        found.append("a trial ends when its fresh files are full")
    if cell.prepares_own_data and any(moves_on(cell, job) for job in cell.jobs):
        found.append("sequential trials go on through their files")
    if percentile_of(metric) and cell.counts_untimed_waits and len(cell.jobs) > 1:
        found.append("a percentile is that of the slowest job")
    if metric == "capacity" and cell.counts_untimed_waits:
        found.append("the search adds jobs until they no longer matter")
    return found
