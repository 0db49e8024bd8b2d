"""fio's engines for metadata, as seen under strace in fio 3.33.

Each makes one call for a file, in place of opening it: `open` with O_CREAT, `stat` or `unlink`. fio reports that as a
read of one block, with a completion latency and no other. Before the clock starts it looks up every name, so the
client's cache knows them all. Without `create_on_open` it would also write each file anew.
"""

from collections.abc import Mapping
from typing import Any

from flipbench.core.formats.flows import Flow
from flipbench.core.models import Options

METADATA_ENGINES = {"filecreate": "create", "filestat": "stat", "filedelete": "delete"}
# With a file of one block, each file is one operation.
BLOCK_BYTES = 4096
# For each job, where a workload does not say.
DEFAULT_FILES = 2000
JOB_OPTIONS: Options = {
    "filesize": BLOCK_BYTES,
    "openfiles": 1,
    "file_service_type": "sequential",
    "create_on_open": 1,
    "fallocate": "none",
    "invalidate": 0,
}


def metadata_operation(job: Mapping[str, object]) -> str | None:
    """Returns `create`, `stat` or `delete`, or None for a job that moves data."""
    return METADATA_ENGINES.get(str(job.get("ioengine")))


def metadata_flow(output: Any) -> Flow | None:
    """Returns the operations in one job's output, if there were any."""
    side = output["read"]
    if not (count := side["clat_ns"]["N"]):
        return None
    return Flow(
        ios=count,
        bytes=0,
        # fio counts whole milliseconds.
        seconds=max(side["runtime"], 1) / 1000,
        latency_total_us=side["clat_ns"]["mean"] * count / 1000,
        histogram=side["clat_ns"].get("bins", {}),
    )
