"""One workload under every arm: the final fio options, with the same work on every side."""

import math

from flipbench.core import units
from flipbench.core.errors import BadInput
from flipbench.core.fio.metadata import metadata_operation
from flipbench.core.fio.options import block_sizes, byte_shares, draws_block_sizes, is_random, is_skewed, read_share
from flipbench.core.models import Options
from flipbench.core.planning import traps
from flipbench.core.planning.arms import ResolvedArm
from flipbench.core.planning.common_files import check_common, with_one_pass
from flipbench.core.planning.cpu import make_room_for_cpu
from flipbench.core.planning.metadata import check_metadata, metadata_options
from flipbench.core.planning.metric_choice import choose_metric
from flipbench.core.planning.plan import Cell, Workload
from flipbench.core.planning.rates import spread_load
from flipbench.core.planning.size_limits import MAX_JOBS_ON_A_CLIENT
from flipbench.core.planning.windows import check_windows_job
from flipbench.core.planning.write_once import check_target_runs, with_uploads_timed
from flipbench.core.study.model import FULL_RUNTIME_SECONDS
from flipbench.core.study.workloads import OWN_KEYS, ResolvedWorkload, overlay

_DEFAULTS: Options = {
    "rw": "read",
    "numjobs": 1,
    "iodepth": 1,
    "direct": 1,
    # fio's default buffers compress about 2:1, and some storage compresses inline.
    "refill_buffers": 1,
}
_SHAPE = ("rw", "bs", "bssplit", "bsrange")
_TOTALS = ("working_set", "total_rate", "total_rate_iops")
_MAX_RATE_ERROR = 0.01
_LINUX_ENGINES = ("libaio", "io_uring", "pvsync2")


def plan_workload(workload: ResolvedWorkload, arms: list[ResolvedArm], platform: str) -> Workload:
    if judged := next((arm for arm in arms if "metric" in arm.fio), None):
        raise BadInput(f"{judged.place}.fio.metric", "Arms are compared on one metric. Set it on the workload.")
    if any("metric" in job for job in workload.jobs):
        raise BadInput(f"{workload.place}.jobs", "Jobs that run together share one metric. Set it on the workload.")
    groups = [_groups(workload, arm.fio) for arm in arms]
    workload = check_metadata(workload, arms, groups)
    groups = [list(map(metadata_options, jobs)) for jobs in groups]
    groups = with_uploads_timed(groups, arms)
    # The engine follows the deepest arm, so that arms that differ in depth differ in nothing else.
    deep = any(int(job["iodepth"]) > 1 for jobs in groups for job in jobs)
    auto = all(job["runtime"] == "auto" and job.get("time_based", 1) for jobs in groups for job in jobs)
    cells = []
    for arm, jobs in zip(arms, groups, strict=True):
        system = arm.clients.os if arm.clients else platform
        try:
            own_keys = [job.keys() - arm.fio.keys() if "name" in job else set() for job in workload.jobs or [{}]]
            clients = arm.clients.size if arm.clients else 1
            cells.append(with_one_pass(_cell(jobs, own_keys, clients, system, deep), clients))
            check_common(cells[-1], arm)
            check_target_runs(workload, cells[-1], arm)
        except BadInput as error:
            key, message, _ = error.problems[0]
            place = f"{arm.place}.fio" if key in arm.fio else workload.place
            raise BadInput(f"{place}.{key}", message) from None
    spread_load(cells, [arm.clients.size if arm.clients else 1 for arm in arms])
    own = list(map(metadata_options, _groups(workload, {})))
    first = cells[0].jobs[0]
    settled = {key: first[key] for key in ("ioengine", "size", "ramp_time") if key in first}
    shown = {k: v for k, v in own[0].items() if all(job.get(k) == v for job in own)}
    # What names the workload is shown as the arms run it, and not at all where they differ.
    shown = {k: v for k, v in shown.items() if k not in _SHAPE}
    shown |= {k: first[k] for k in _SHAPE if k in first and all(j.get(k) == first[k] for c in cells for j in c.jobs)}
    if cells[0].metadata_operation:
        # The rest only make fio's engines count one operation a file.
        settled, shown = {}, {k: v for k, v in shown.items() if k in ("ioengine", "numjobs", "nrfiles", "runtime")}
    stated = workload.stated_timing.union(*(arm.fio for arm in arms))
    planned = Workload(
        name=workload.name,
        metric=choose_metric(workload, arms, cells),
        fio={k: v for k, v in (settled | shown).items() if k not in ("metric", "pause", "name")},
        varied=workload.varied,
        preset=workload.preset,
        bounds=workload.bounds,
        cells=cells,
        auto=auto,
        runtime_left_out="runtime" not in stated,
        ramp_stated="ramp_time" in stated,
        latency_bound=workload.latency_bound,
    )
    make_room_for_cpu(planned, workload.place)
    return planned


def _groups(workload: ResolvedWorkload, arm_options: Options) -> list[Options]:
    groups = []
    for job in workload.jobs or [{}]:
        options = overlay(_DEFAULTS | {"bs": "4k", "size": "1g"}, workload.options)
        options = overlay(overlay(options, job), arm_options)
        if options.get("zero_buffers") and "refill_buffers" not in workload.options | job | arm_options:
            options["refill_buffers"] = 0
        groups.append(options)
    return groups


def _cell(groups: list[Options], own_keys: list[set[str]], clients: int, system: str, deep: bool) -> Cell:
    """Returns one arm's jobs with their final options.

    `own_keys` has, for each group, the keys that it set for itself. A total among them is shared only by its own jobs.
    """
    job_count = sum(int(job["numjobs"]) for job in groups)
    if job_count > MAX_JOBS_ON_A_CLIENT:
        raise BadInput("numjobs", f"That makes {job_count:,} jobs on a client. Keep to {MAX_JOBS_ON_A_CLIENT:,}.")
    for key in ("runtime", "ramp_time", "pause", "files", "time_based"):
        if len({job.get(key) for job in groups}) > 1:
            raise BadInput(key, "Jobs that run together must agree on this. Set it once, for the workload.")
    first = groups[0]
    timed = first["runtime"] != "none" and first.get("time_based", 1)
    runtime = units.fio_duration(FULL_RUNTIME_SECONDS) if first["runtime"] == "auto" else first["runtime"]
    files = str(first.get("files", "prepared"))
    jobs = []
    for group, own in zip(groups, own_keys, strict=True):
        traps.check_spelling(group)
        sharers = {key: int(group["numjobs"]) if key in own else job_count for key in _TOTALS}
        job = {key: value for key, value in group.items() if key not in OWN_KEYS}
        if "working_set" in group:
            share = units.parse_size(group["working_set"]) // (1 if files == "common" else clients)
            if files != "shared":
                share //= sharers["working_set"]
            job["size"] = units.fio_size(share - share % max(block_sizes(job)))
        job |= _rates(group, sharers, clients)
        job["ioengine"] = _engine(job, system, deep)
        if system == "windows" and not metadata_operation(job):
            check_windows_job(job)
        if timed:
            job |= {"time_based": 1, "runtime": runtime}
        else:
            # A ramp would do part of the work untimed.
            job = {key: value for key, value in job.items() if key not in ("time_based", "ramp_time")}
        if is_random(job) and len(set(block_sizes(job))) > 1:
            # fio cuts a block short where its map of used blocks is taken, so blocks would shrink as a trial goes on.
            job.setdefault("norandommap", 1)
        if not metadata_operation(job):
            traps.check_job(job, files, "working_set" if "working_set" in group else "size")
        jobs.append(job | {"size": _usable_size(job)})
    return Cell(
        jobs=jobs,
        files=files,
        runtime_seconds=units.parse_seconds(runtime) if timed else None,
        ramp_seconds=units.parse_seconds(first["ramp_time"]) if timed else 0,
        pause_seconds=units.parse_seconds(first["pause"]),
        prepares_own_data=True,
        counts_untimed_waits=True,
    )


def _usable_size(job: Options) -> str:
    """Returns the job's size, rounded down to whole blocks in each file.

    Otherwise fio would make the files unequal, pick a block that is only partly there, or finish a sequential job's
    last block beyond its size, where another job's bytes may lie.
    """
    blocks, nrfiles = block_sizes(job), int(job.get("nrfiles", 1))
    each = units.parse_size(job["size"]) // nrfiles
    if nrfiles > 1:
        each -= each % max(blocks)
    if is_skewed(job):
        each -= each % min(blocks)
    elif nrfiles == 1 and (not is_random(job) or "percentage_random" in job):
        # fio draws only sizes that fit.
        unit = min(blocks) if draws_block_sizes(job) else math.lcm(*blocks)
        each = each // unit * unit or each
    return units.fio_size(each * nrfiles)


def _rates(group: Options, sharers: dict[str, int], clients: int) -> Options:
    """Divides a total rate among the jobs. fio caps each direction separately, so a mix is split by its shares."""
    reads = read_share(group)
    rates: Options = {}
    for option, shares in (("rate", byte_shares(group)), ("rate_iops", (reads, 1 - reads))):
        if total := group.get(f"total_{option}"):
            jobs = sharers[f"total_{option}"] * clients
            each = units.parse_size(total) / jobs
            parts = [max(round(each * share), 1) for share in shares if share]
            # Arms with different numbers of jobs would be offered different loads.
            if abs(sum(parts) / each - 1) > _MAX_RATE_ERROR:
                offered = f"fio takes whole rates, so {jobs:,} jobs would offer {sum(parts) * jobs:,}"
                raise BadInput(f"total_{option}", f"{offered}. Ask for that, or use fewer jobs.")
            rates[option] = ",".join(map(str, parts)) if len(parts) > 1 else parts[0]
    return rates


def _engine(job: Options, system: str, deep: bool) -> str:
    usual = {"windows": "windowsaio", "linux": "libaio" if deep else "psync"}
    engine = str(job.get("ioengine") or usual.get(system, "posixaio" if deep else "psync"))
    if (system != "windows" and engine == "windowsaio") or (system != "linux" and engine in _LINUX_ENGINES):
        raise BadInput("ioengine", f"{engine} does not exist on {system}. Remove ioengine; one is chosen.")
    return engine
