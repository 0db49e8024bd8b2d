"""Keeps a job file's meaning where a study's defaults differ from fio's, and gives a notice where it cannot."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from flipbench.core import units
from flipbench.core.errors import BadInput
from flipbench.core.fio.job_file import OptionLine
from flipbench.core.fio.options import block_sizes, is_random, read_share
from flipbench.core.models import Options

# Start delays that differ by more than this share of a job's time are steps of load, and not a staggered start.
_LONGEST_STAGGER = 0.1


@dataclass
class SectionJob:
    """One section of a job file, with the options that a study can use."""

    name: str
    options: Options = field(default_factory=dict)
    lines: dict[str, OptionLine] = field(default_factory=dict)
    # The value of every option in the section, used or not.
    written: dict[str, str] = field(default_factory=dict)
    waits: bool = False
    paths: list[str] = field(default_factory=list)
    kb_base: int = 1024
    # Its `filesize`, where that gives its size.
    file_bytes: int | None = None
    starts_fio: bool = False
    # The longest that fio would run it, with its ramp.
    seconds: float | None = None


class Notices:
    """Reasons, each with the jobs or options that it applies to, in order."""

    def __init__(self) -> None:
        self._subjects: dict[str, dict[str, None]] = defaultdict(dict)

    def add(self, reason: str, subject: str) -> None:
        self._subjects[reason][subject] = None

    def sentences(self) -> list[str]:
        return [f"{reason}: {', '.join(subjects)}." for reason, subjects in self._subjects.items()]


def keep_single_pass(
    jobs: list[SectionJob], study_keys: Collection[str], systems: Collection[str], notices: Notices
) -> None:
    """Gives fresh files to jobs that run together and each write a new file once. `study_keys` are the user's own."""
    if not {"files", "rw", "time_based"}.isdisjoint(study_keys) or not all(map(_writes_once, jobs)):
        return
    is_timed = "runtime" in study_keys or any("runtime" in job.written for job in jobs)
    for job in jobs:
        job.options["files"] = "fresh"
        # fio preallocates a new file before its clock starts. A study's fresh files grow as they are written.
        preallocates = "create_on_open" not in job.written and all(system == "linux" for system in systems)
        if preallocates and "fallocate" not in study_keys:
            job.options.setdefault("fallocate", "native")
        notices.add("These write a new file once, so each trial gets new files (files: fresh)", job.name)
        if not is_timed:
            job.options["runtime"] = "none"
            notices.add("These end when their bytes are written (runtime: none)", job.name)


def _writes_once(job: SectionJob) -> bool:
    options = job.options
    if read_share(options) > 0 or options.get("time_based") or options.get("ioengine") == "mmap":
        return False
    if job.written.get("overwrite", "0") != "0" or job.written.get("loops", "1") != "1" or "size" not in options:
        return False
    return units.parse_size(options.get("io_size", 0)) <= units.parse_size(options["size"])


def within_file(job: SectionJob, workload_keys: Collection[str], notices: Notices) -> list[SectionJob]:
    """Returns a job, or each of its clones, with the size that is left between its offset and its `filesize`."""
    options = job.options
    first, step = (units.parse_size(options.get(key, 0)) for key in ("offset", "offset_increment"))
    if not (job.file_bytes and (first or step)) or options.get("nrfiles", 1) != 1:
        return [job]
    if not {"numjobs", "offset", "offset_increment"}.isdisjoint(workload_keys):
        notices.add("Each of these covers its whole filesize after its offset, so its file is larger", job.name)
        return [job]
    offsets = [first + clone * step for clone in range(int(options.get("numjobs", 1)) if step else 1)]
    if offsets[-1] >= job.file_bytes:
        raise BadInput.of([job.lines["size"].problem("A job's offset is past the end of its file. Raise this.")])
    common = {key: value for key, value in options.items() if not (step and key in ("numjobs", "offset_increment"))}
    return [
        replace(job, options=common | {"offset": units.fio_size(at), "size": units.fio_size(job.file_bytes - at)})
        for at in offsets
    ]


class StartClock:
    """Turns `startdelay`, which fio counts from its own start, into the pause before each workload."""

    def __init__(self) -> None:
        self._elapsed_seconds = 0.0
        self._is_exact = True

    def start_together(self, jobs: list[SectionJob], notices: Notices) -> None:
        """Gives jobs that run together one pause: what is left of the shortest of their start delays."""
        if jobs[0].starts_fio:
            self._elapsed_seconds, self._is_exact = 0, True
        delayed = [job for job in jobs if "pause" in job.options]
        delays = [max(units.parse_seconds(job.options.pop("pause", 0)) - self._elapsed_seconds, 0) for job in jobs]
        pause, longest = min(delays), max(job.seconds or 0 for job in jobs)
        if longest and max(delays) - pause > _LONGEST_STAGGER * longest:
            message = (
                "These jobs start in steps, as a ramp of load, but a trial has one steady load. "
                "Keep one job, and give the workload a list such as numjobs: [1, 2, 4], or a capacity."
            )
            raise BadInput.of([jobs[delays.index(max(delays))].lines["pause"].problem(message)])
        for job in jobs:
            if pause:
                job.options["pause"] = units.fio_duration(pause)
            if max(delays) > pause:
                notices.add("These have different startdelays, but a trial starts them together", job.name)
        for job in delayed:
            notices.add("startdelay, less the time of earlier jobs, becomes a pause before each trial of", job.name)
            if not self._is_exact:
                notices.add("An earlier job has no fixed length, so check the pause of", job.name)
        self._elapsed_seconds += pause + longest
        self._is_exact &= all(job.seconds and job.options.get("time_based") for job in jobs)


def notice_additions(job: SectionJob, study_keys: Collection[str], notices: Notices) -> None:
    """Says what the study adds where neither the job nor the user's own keys say anything."""
    options = job.options
    stated = {*job.written, *study_keys}
    is_timed = options.get("runtime") != "none" and options.get("time_based") != 0
    writes = read_share(options) < 1

    if stated.isdisjoint(("size", "filesize", "working_set")):
        notices.add("These have no size, and get 1g for each job", job.name)
    if is_timed and "runtime" not in stated:
        notices.add("These have no runtime, and get the study's trial.runtime", job.name)
    elif is_timed and "runtime" in options and "time_based" not in stated:
        notices.add("These have no time_based, but a trial lasts its whole runtime", job.name)
    if is_timed and "ramp_time" not in stated:
        notices.add("These have no ramp_time, and get the study's trial.ramp, 5s by default", job.name)
    if writes and options.get("files") != "fresh" and "files" not in study_keys:
        notices.add("Files are written in full beforehand, so every write of these is an overwrite", job.name)
    if writes and "refill_buffers" not in stated and not options.get("zero_buffers"):
        notices.add("These get refill_buffers=1, so that what they write does not compress", job.name)
    if "ioengine" not in stated and int(options.get("iodepth", 1)) > 1:
        notices.add("These have no ioengine, and get one that reaches their iodepth, as psync would not", job.name)
    if is_random(options) and len(set(block_sizes(options))) > 1 and "norandommap" not in stated:
        notices.add("These get norandommap=1, without which fio cuts mixed block sizes short", job.name)
