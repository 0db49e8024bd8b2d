"""Findings about what a cell really measured: a cache, a burst, another's load, or less than was asked."""

import math
from collections.abc import Iterable

from flipbench.core import units
from flipbench.core.diagnosis.arm_setup import ArmSetup
from flipbench.core.diagnosis.load import is_direct
from flipbench.core.fio.options import SYNC_ENGINES, is_random, read_share
from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.tasks import MEMORY_FILESYSTEMS
from flipbench.core.formats.trials import TrialSummary
from flipbench.core.planning.common_files import of_one_client
from flipbench.core.planning.files import working_set_bytes
from flipbench.core.planning.plan import Cell
from flipbench.core.planning.rates import is_paced
from flipbench.core.planning.spans import ROOM_IN_TRIALS
from flipbench.core.plugins.gauge import Gauge
from flipbench.core.plugins.server_view import ServerView

_SYNCING = ("fsync", "fdatasync", "sync")
_MOSTLY_HITS_PERCENT = 90
_MOSTLY_MISSES_PERCENT = 50
# The server also counts protocol overhead, and a minute is not the whole trial.
_OTHER_TRAFFIC = (1.25, units.MIB)


def in_memory(filesystem: object) -> Finding | None:
    if filesystem not in MEMORY_FILESYSTEMS:
        return None
    message = f"The target is on {filesystem}, so this measures memory, not storage."
    return new_finding("fits-in-cache", message, "Point target.path at the storage that you mean to test.")


def in_client_cache(cell: Cell, clients: int, memory_bytes: float) -> Finding | None:
    if cell.metadata_operation or cell.command:
        return None
    unsynced = (
        job for job in cell.jobs if read_share(job) or all(job.get(k) in (None, 0, "0", "none") for k in _SYNCING)
    )
    size = working_set_bytes(of_one_client(cell, clients))
    if all(job["direct"] for job in unsynced) or size >= memory_bytes:
        return None
    sizes = f"{units.format_bytes(size)} fits in the client's {units.format_bytes(memory_bytes)} of memory"
    message = f"Buffered I/O on {sizes}, so this may measure the page cache."
    return new_finding("fits-in-cache", message, "Use direct: 1, or a working_set well above the client's memory.")


def in_server_cache(cell: Cell, setup: ArmSetup, hit_percent: float | None = None) -> Finding | None:
    cache = setup.storage.cache if setup.storage else None
    if cache is None or cell.metadata_operation or not any(map(read_share, cell.jobs)):
        return None
    size = working_set_bytes(cell) * (1 if cell.files == "common" else setup.clients)
    hits = "" if hit_percent is None else f" {hit_percent:.0f}% of reads were cache hits."
    if size < cache.size_bytes and (hit_percent is None or hit_percent >= _MOSTLY_MISSES_PERCENT):
        known = f"{cache.size_bytes / 1e9:,.0f} GB" + ("" if cache.exact else " or more")
        message = f"The working set of {units.format_bytes(size)} fits in the file server's cache of {known}.{hits}"
        return new_finding("fits-in-cache", message)
    # Read-ahead makes hits of sequential reads, though every byte comes from disk.
    if (hit_percent or 0) >= _MOSTLY_HITS_PERCENT and all(map(is_random, cell.jobs)):
        return new_finding("fits-in-cache", hits.strip())
    return None


def start_in_server_cache(
    cell: Cell, setup: ArmSetup, trials: list[TrialSummary], hit_percent: float | None
) -> Finding | None:
    """Returns a finding if trials keep reading the same start of their files, and that fits in the server's cache."""
    cache = setup.storage.cache if setup.storage else None
    readers = [job for job in cell.jobs if read_share(job)]
    shuffled = any(is_random(job) or str(job.get("file_service_type")).startswith("random") for job in readers)
    if cache is None or shuffled or not cell.runtime_seconds:
        return None
    if hit_percent is not None and hit_percent < _MOSTLY_MISSES_PERCENT:
        return None
    size = 0.0
    for trial in trials:
        if read := trial.flows.get("read"):
            size = max(size, read.bytes + read.bytes_per_second * cell.ramp_seconds_of(trial))
    whole = working_set_bytes(cell) * (1 if cell.files == "common" else setup.clients)
    # Past the middle, trials go back to the beginning once the rest has too little room for one.
    reread = max(size, whole / 2, whole - ROOM_IN_TRIALS * size)
    if not size or reread >= cache.size_bytes:
        return None
    message = f"Trials keep reading the same first {units.format_bytes(reread)}, which fits in the file server's cache."
    return new_finding("fits-in-cache", message, "Raise size or working_set.")


def bursting(gauges: Iterable[Gauge]) -> Finding | None:
    sentences = []
    for gauge in gauges:
        if gauge.baseline and gauge.bursting:
            baseline = f"the {gauge.shown(gauge.baseline)} that {gauge.subject} sustains"
            sentences.append(f"{gauge.shown(gauge.used)} is a burst above {baseline}.")
            if gauge.seconds_left:
                sentences.append(f"Its credits would last about {units.format_duration(gauge.seconds_left)} more.")
    return new_finding("bursting", " ".join(sentences)) if sentences else None


def other_traffic(cell: Cell, setup: ArmSetup, view: ServerView) -> Finding | None:
    """Returns a finding if a file system that others can reach served more than the clients moved."""
    if setup.storage is None or setup.storage.created:
        return None
    return _served_more(cell, view, "file system", "")


def other_traffic_on_volume(cell: Cell, counted: ServerView) -> Finding | None:
    """Returns a finding if the volume's own counters show more than the clients moved."""
    return _served_more(cell, counted, "volume", "volume_")


def _served_more(cell: Cell, view: ServerView, subject: str, prefix: str) -> Finding | None:
    """Returns a finding if the server moved much more data than the clients did.

    It applies only to direct I/O, since read-ahead would look the same.
    """
    served = sum(view.values.get(f"{prefix}{side}_bytes_per_second", 0) for side in ("read", "write"))
    own = view.client_bytes_per_second
    if not is_direct(cell) or served <= own * _OTHER_TRAFFIC[0] + _OTHER_TRAFFIC[1]:
        return None
    rates = f"{units.format_bytes(served)}/s while the clients moved {units.format_bytes(own)}/s"
    return new_finding("other-traffic", f"The {subject} served {rates}.")


def shallow_depth(cell: Cell, setup: ArmSetup, trials: list[TrialSummary]) -> Finding | None:
    """Returns a finding if a job's iodepth is not real. A paced job has no need of its whole depth."""
    deep = [job for job in cell.jobs if int(job["iodepth"]) > 1]
    for job in deep:
        asked = f"iodepth is {job['iodepth']}, but {job['ioengine']}"
        if job["ioengine"] in SYNC_ENGINES:
            return new_finding("depth-not-reached", f"{asked} does one I/O at a time.")
        if job["ioengine"] == "libaio" and not job["direct"]:
            return new_finding("depth-not-reached", f"{asked} does buffered I/O one at a time, whatever fio reports.")
        if (
            job["ioengine"] == "posixaio"
            and setup.system == "linux"
            and int(job.get("nrfiles", 1)) < int(job["iodepth"])
        ):
            message = f"{asked} on Linux does one I/O at a time in each file, whatever fio reports."
            return new_finding("depth-not-reached", message, "Use ioengine: libaio or io_uring, with direct I/O.")
    measured = [trial.depth_shares for trial in trials if trial.depth_shares] if deep else []
    if not measured or is_paced(cell) or any(trial.offered_iops for trial in trials):
        return None
    depth = min(int(job["iodepth"]) for job in cell.jobs)
    # fio counts depths in steps of 1, 2, 4 and so on to 64.
    step = min(2 ** int(math.log2(depth)), 64)
    share = sum(s for shares in measured for at, s in shares.items() if int(at.lstrip(">=")) >= step) / len(measured)
    if share >= 0.5:
        return None
    return new_finding(
        "depth-not-reached", f"iodepth is {depth}, but only {share:.0%} of I/Os were issued near that depth."
    )
