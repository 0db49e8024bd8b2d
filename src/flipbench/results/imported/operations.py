"""How many metadata operations a group of fio jobs really did, and reasons to doubt their rate.

Most of these engines act once on each file, in place of opening it. fio then goes through the file a block at a time
without moving any data, and it is those blocks that it reports as I/Os.
"""

from collections.abc import Iterator

from flipbench.core import units
from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.flows import Flow, concurrent
from flipbench.core.measure.accounts import CACHED_STAT_US
from flipbench.results.imported.groups import Group

# The others act on each block.
_ONCE_FOR_EACH_FILE = ("create", "stat", "delete", "mkdir", "dirstat", "rmdir")
# fio's figures are rounded, and a timed run ends partway through a file.
_TOLERANCE = 1.05


def operations_of(group: Group) -> Flow | None:
    """Returns a group's metadata operations, which move no bytes. None if it did other work, or none."""
    if not (group.operation and group.flows):
        return None
    blocks = concurrent([*group.flows.values()])
    count = max(round(blocks.ios / (blocks_per_operation(group) or 1)), 1)
    mean_us = blocks.latency_mean_us
    return blocks.model_copy(update={"ios": count, "bytes": 0, "latency_total_us": mean_us and mean_us * count})


def blocks_per_operation(group: Group) -> float | None:
    """Returns how many I/Os fio reported for each operation, or None if the output does not show it."""
    if group.operation not in _ONCE_FOR_EACH_FILE:
        return 1
    if timed := sum(side.timed_count for job in group.jobs for side in job.sides.values()):
        return sum(flow.ios for flow in group.flows.values()) / timed
    work = group.work
    file_bytes, block_bytes = work.number("filesize"), work.number("bs")
    if work.get("filesize") == "0" and (size := work.number("size")) and (files := work.number("nrfiles")):
        file_bytes = size // files
    if not (file_bytes and block_bytes):
        return None
    return max(file_bytes // block_bytes, 1)


def operation_doubts(group: Group) -> Iterator[Finding]:
    """Yields the warnings for a group that did metadata operations."""
    operations, work = operations_of(group), group.work
    if operations is None:
        return
    blocks = blocks_per_operation(group)
    if blocks is None:
        message = (
            "The output does not show the files' size. If it is over one block, the rate is that many times too high."
        )
        yield new_finding("operations-unclear", message, "Give JSON output, or the command line with it.")
    elif blocks > _TOLERANCE:
        message = f"fio also stepped through {blocks:,.0f} blocks of each file, and that time lowers the rate."
        yield new_finding("operations-unclear", message)
    files = (work.number("nrfiles") or 0) * (work.number("numjobs") or 0)
    if group.operation == "create" and blocks and files and operations.ios > _TOLERANCE * files:
        message = f"It opened its {files:,} files {operations.ios:,} times, and only the first pass created them."
        yield new_finding("fits-in-cache", message, "Remove time_based and loops, and raise nrfiles.")
    typical_us = operations.percentiles_us.get("50") or operations.latency_mean_us
    if group.operation in ("stat", "dirstat") and typical_us and typical_us < CACHED_STAT_US:
        message = f"A stat took {units.format_latency(typical_us)}, so it came from the client's cache."
        remedy = "On NFS, mount with actimeo=0. Otherwise read it as the speed of that cache, not of the storage."
        yield new_finding("fits-in-cache", message, remedy)
