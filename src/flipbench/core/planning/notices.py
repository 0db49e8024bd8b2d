"""Options that fio takes in silence, and then ignores or overrides."""

from collections.abc import Iterator

from flipbench.core.fio.options import is_random, read_share
from flipbench.core.models import Options
from flipbench.core.planning.plan import Cell
from flipbench.core.planning.traps import rate_overrides_mix


def option_notices(cells: list[Cell]) -> list[str]:
    capped = {
        key for cell in cells for job in cell.jobs for key in ("rate", "rate_iops") if rate_overrides_mix(job, key)
    }
    overridden = "{0} caps reads and writes each by itself, so once it is reached the mix is lost. Use total_{0}."
    return [*map(overridden.format, sorted(capped)), *_idle(cells)]


def _idle(cells: list[Cell]) -> list[str]:
    """Only for an option that acts nowhere: in a study of several workloads, it is often meant for some of them."""
    needs: dict[str, str] = {}
    acting: set[str] = set()
    for cell in cells:
        for job in cell.jobs:
            for options, need, met in _conditions(job, cell):
                for option in filter(job.get, options):
                    needs[option] = need
                    acting |= {option} if met else set()
    return [
        f"{option} changes nothing here: it needs {need}." for option, need in needs.items() if option not in acting
    ]


def _conditions(job: Options, cell: Cell) -> Iterator[tuple[tuple[str, ...], str, bool]]:
    yield ("rwmixread", "rwmixwrite"), "rw: rw or randrw", job["rw"] in ("rw", "randrw")
    yield ("percentage_random", "random_distribution", "random_generator", "blockalign"), "a random rw", is_random(job)
    yield ("fsync", "fdatasync", "end_fsync", "fsync_on_close"), "writes", read_share(job) < 1
    data = ("buffer_compress_percentage", "dedupe_percentage", "zero_buffers")
    yield data, "writes, since prepared files are always incompressible", read_share(job) < 1
    yield ("fallocate",), "files: fresh", cell.files == "fresh"
    yield ("io_size",), "runtime: none", cell.runtime_seconds is None
    yield ("openfiles", "file_service_type"), "nrfiles", job.get("nrfiles", 1) != 1
    yield ("rate_process",), "a rate", "rate" in job or "rate_iops" in job
    yield ("thinktime_blocks", "thinktime_spin"), "thinktime", "thinktime" in job
