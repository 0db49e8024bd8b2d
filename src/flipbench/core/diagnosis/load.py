"""What a cell asks of its storage, and what it got."""

from flipbench.core.fio.options import SYNC_ENGINES, block_sizes, read_share
from flipbench.core.fio.pacing import offered_bytes_per_second
from flipbench.core.formats.results import JobMeasurement, Measurement
from flipbench.core.models import Options
from flipbench.core.planning.metadata import file_counts
from flipbench.core.planning.plan import Cell
from flipbench.core.plugins.load import Load


def measured_load(measurement: Measurement | JobMeasurement, cell: Cell) -> Load:
    """Returns the load that a cell, or one of its jobs, put on its storage."""
    if measurement.metadata:
        return _metadata_load(cell, measurement.metadata.iops)
    read, write = measurement.read, measurement.write
    return Load(
        read.iops if read else 0,
        write.iops if write else 0,
        read.bytes_per_second if read else 0,
        write.bytes_per_second if write else 0,
    )


def load_at_latency(cell: Cell, clients: int, latency_seconds: float, bytes_per_second_each: float) -> Load:
    """Estimates the load if each I/O takes that latency plus its transfer time, capped at the offered rates."""
    if cell.metadata_operation:
        return _metadata_load(cell, cell.job_count * clients / latency_seconds)
    figures = [0.0] * 4
    for job in cell.jobs:
        sizes = block_sizes(job)
        block_bytes = sum(sizes) / len(sizes)
        iops = _depth(job) / (latency_seconds + block_bytes / bytes_per_second_each)
        for side, share in enumerate((read_share(job), 1 - read_share(job))):
            offered = offered_bytes_per_second(job)[side] or float("inf")
            own = min(iops * share, offered / block_bytes) * int(job["numjobs"]) * clients
            figures[side] += own
            figures[side + 2] += own * block_bytes
    return Load(*figures)


def handling_load(cell: Cell, clients: int) -> Load:
    """Returns all that one trial of metadata does but its timed stats: each file is created, looked up and deleted."""
    files = sum(file_counts(cell)) * clients
    return Load(metadata_reads=files, metadata_writes=2 * files)


def starting_look_ups(cell: Cell, clients: int) -> int:
    """Returns how often fio looks a file up before a trial that moves data: up to twice, in jobs that have several."""
    counts = (int(job["numjobs"]) * int(job["nrfiles"]) for job in cell.jobs if int(job.get("nrfiles", 1)) > 1)
    return 2 * clients * sum(counts)


def _metadata_load(cell: Cell, per_second: float) -> Load:
    return Load(metadata_reads=per_second) if cell.metadata_operation == "stat" else Load(metadata_writes=per_second)


def in_flight(cell: Cell) -> int:
    """Returns the most I/Os that one client can have in flight."""
    return sum(int(job["numjobs"]) * _depth(job) for job in cell.jobs)


def all_have_rates(cell: Cell) -> bool:
    """Returns False if some job runs as fast as it can, so that the offered rates do not explain the throughput."""
    return all("rate" in job or "rate_iops" in job for job in cell.jobs)


def is_direct(cell: Cell) -> bool:
    return all(job["direct"] for job in cell.jobs)


def _depth(job: Options) -> int:
    return 1 if job["ioengine"] in SYNC_ENGINES else int(job["iodepth"])
