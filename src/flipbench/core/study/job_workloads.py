"""A job file's sections as workloads.

Each option is kept, replaced with a notice, or refused by name and line. It is replaced only if it
says where the files go, how fio reports, how long a trial lasts, or how the machine runs fio; whatever
else flipbench cannot do as written is refused, since dropping it would measure something else.
"""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from flipbench.core import units
from flipbench.core.errors import BadInput, Problem, suggest
from flipbench.core.fio.job_file import OptionLine, Section
from flipbench.core.fio.options import ALLOWED, ENGINE_OPTIONS, SWITCHES, parse_option
from flipbench.core.fio.spelling import SIZE_OPTIONS, calculate, fio_bytes, fio_seconds, is_device, paths_in, usual_name
from flipbench.core.models import Options, OptionValue
from flipbench.core.study.job_changes import (
    Notices,
    SectionJob,
    StartClock,
    keep_single_pass,
    notice_additions,
    within_file,
)
from flipbench.core.study.workloads import OWN_KEYS, overlay

_REPLACED = {
    r"filename\w*|directory|opendir|unique_filename|create_\w+|allow_\w+|unlink\w*|overwrite|lockfile": (
        "The study makes its own files, in its target"
    ),
    r"group_reporting|new_group|name|description|write_\w+_log|log_\w+|per_job_logs|\w*percentile\w*|\w+avgtime|stats"
    r"|disable_\w+|disk_util|gtod_\w+|clocksource|unified_rw_reporting|unit_base|significant_figures|eta[\w-]*"
    r"|output(-format)?|minimal|append-terse|terse-version|status-interval|bandwidth-log|debug": (
        "The study does its own reporting"
    ),
    r"thread|randrepeat|allrandrepeat|randseed": "Every trial uses threads, and a seed of its own",
    r"loops|number_ios|exitall\w*|steadystate\w*|ss_\w+": "The study decides when trials start and end",
    r"continue_on_error|ignore_error|error_dump": "A trial with an I/O error does not count",
    r"numa_\w+|cpumask|nice|prio|prioclass": "The system places and schedules the jobs, unless you set cpus_allowed",
    r"buffer_pattern": "Writes carry random data, unless you set zero_buffers or buffer_compress_percentage",
    r"rw_sequencer|verify_(fatal|dump|state_save)": "They act only beside options that a study cannot use",
    r"readonly|max-jobs|alloc-size|aux-path|warnings-fatal|parse-only": "The study starts fio itself",
}
# Each of these is fio's default, so it asks for nothing.
_NO_OPS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("verify", "continue_on_error", "zonemode", "write_hint"), ("0", "none")),
    **dict.fromkeys(("mem", "iomem"), ("malloc",)),
    "do_verify": ("0", "1"),
    "dedupe_mode": ("repeat",),
    "thinktime_blocks_type": ("complete",),
    "rate_cycle": ("1000",),
}
# These are off unless they are set, so 0 asks for nothing.
_OFF_BY_DEFAULT = re.compile(
    r"file_append|fill_(device|fs)|pre_read|atomic|nowait|uncached|nonvectored|force_async|write_barrier|end_syncfs"
    r"|bs_unaligned|bs_is_seq_rand|serialize_overlap|lockmem|flow(_\w+)?|zone(size|range|skip)|dedupe_global|io_size"
    r"|verify_(only|backlog\w*|async|offset)|experimental_verify|trim_(percentage|backlog\w*)|cmdprio_percentage"
    r"|latency_(target|window|run)|max_latency|rate(_iops)?(_min)?|rate_ignore_thinktime|thinktime_iotime"
)
_ENGINE_SYSTEMS = {"windowsaio": "windows", "libaio": "linux", "io_uring": "linux", "pvsync2": "linux"}
# These take `reads,writes,trims`.
_PER_DIRECTION = ("bs", "bsrange", "bssplit", "blockalign", "rate", "rate_iops", "percentage_random")
_VARIABLE = re.compile(r"\$\{([^}]*)\}|(\$(?:pagesize|mb_memory|ncpus))")


@dataclass
class Surroundings:
    # The environment's, and fio's keywords such as `$ncpus`.
    variables: Mapping[str, str]
    # The clients' operating systems.
    systems: Collection[str]
    # Keys that win over the job file's, and keys that it wins over.
    workload_keys: Collection[str] = ()
    study_keys: Collection[str] = ()
    # Whether the caller makes the target of `directory`, and says what became of it.
    takes_directory: bool = False


@dataclass
class JobWorkload:
    name: str
    options: Options
    # For different jobs that run together: what each has beyond `options`.
    jobs: list[Options]
    lines: dict[str, OptionLine]


@dataclass
class Translation:
    workloads: list[JobWorkload] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    # With `takes_directory`: the folders that the jobs name.
    directories: list[str] = field(default_factory=list)


def translate(sections: list[Section], chosen: list[str] | None, surroundings: Surroundings) -> Translation:
    """Returns the chosen sections, or all, as workloads. Raises BadInput with the line of each refused option."""
    names = [section.name for section in sections]
    for name in chosen or ():
        if name not in names:
            raise BadInput("sections", f"The job file has no section {units.shown(name)}. {suggest(name, names)}")
    reader = _Reader(surroundings)
    together: list[list[SectionJob]] = []
    for section in sections:
        if not chosen or section.name in chosen:
            job = reader.read(section)
            if job.waits or not together:
                together.append([])
            together[-1].append(job)
    if reader.problems:
        raise BadInput.of([*dict.fromkeys(reader.problems)][:10])
    workloads, taken = [reader.join(jobs) for jobs in together], Counter[str]()
    for workload in workloads:
        taken[workload.name] += 1
        if taken[workload.name] > 1:
            workload.name += f"-{taken[workload.name]}"
    return Translation(workloads, reader.notices.sentences(), [*dict.fromkeys(reader.directories)])


class _Reader:
    def __init__(self, surroundings: Surroundings) -> None:
        self._around = surroundings
        self._overriding: Options = {_key_for(usual_name(key)): 0 for key in surroundings.workload_keys}
        self.problems: list[Problem] = []
        self._study_keys = {_key_for(usual_name(k)) for k in (*surroundings.workload_keys, *surroundings.study_keys)}
        self.notices = Notices()
        self.directories: list[str] = []
        # The files of the jobs that have run so far. Without `filename`, fio names them after the job.
        self._earlier_files: set[str] = set()
        self._clock = StartClock()

    def read(self, section: Section) -> SectionJob:
        job = SectionJob(self._substitute(section.name, strict=False), starts_fio=section.starts_fio)
        last = {line.option: line for line in section.lines}
        job.written = {_key_for(option): line.value for option, line in last.items()}
        job.kb_base = 1000 if "kb_base" in last and last["kb_base"].value == "1000" else 1024
        for line in section.lines:
            try:
                if line is last[line.option] or line.option == "filename":
                    self._take(job, line)
            except ValueError as error:
                self.problems.append(line.problem(str(error)))
        options = job.options
        if runtime := fio_seconds(self._substitute(job.written.get("runtime", ""), strict=False)):
            job.seconds = runtime + (fio_seconds(self._substitute(job.written.get("ramp_time", ""), strict=False)) or 0)
        if job.file_bytes and "size" not in options and not self._overridden("size"):
            options["size"] = units.fio_size(job.file_bytes * int(options.get("nrfiles", 1)))
            job.lines["size"] = last["filesize"]
        elif job.file_bytes:
            self.notices.add("A job's files are as large as its `size`, so this is not used", "filesize")
            job.file_bytes = None
        if "direct" not in job.written and "direct" not in self._study_keys:
            options["direct"] = 0
            self.notices.add("Without direct=1, these measure the page cache too, as in fio", job.name)
        if "ioengine" in last and "ioengine" not in options and not self._overridden("ioengine"):
            for option in ENGINE_OPTIONS.keys() & options.keys():
                del options[option]
                self.notices.add("The engine was replaced, and its options with it", option)
        return job

    def join(self, jobs: list[SectionJob]) -> JobWorkload:
        """Returns the workload of jobs that run together."""
        jobs = [each for job in jobs for each in within_file(job, self._overriding, self.notices)]
        first = jobs[0]
        several = len(jobs) > 1 or first.options.get("numjobs", 1) != 1 or "numjobs" in self._overriding
        share_files = several and bool(first.paths) and all(job.paths == first.paths for job in jobs)
        files = {path for job in jobs for path in job.paths or [job.name]}
        if not share_files and files.isdisjoint(self._earlier_files):
            keep_single_pass(jobs, self._study_keys, self._around.systems, self.notices)
        self._earlier_files |= files
        self._clock.start_together(jobs, self.notices)
        for job in jobs:
            notice_additions(job, self._study_keys, self.notices)
            if len(job.paths) > 1:
                self.notices.add("These name several files, but get one each, unless you set nrfiles", job.name)
        shared = {key: value for key, value in first.options.items() if all(j.options.get(key) == value for j in jobs)}
        own = [{key: value for key, value in job.options.items() if key not in shared} for job in jobs]
        if share_files and "files" not in self._overriding:
            shared["files"] = "shared"
        name = "+".join(dict.fromkeys(job.name for job in jobs))[:120]
        lines = {key: line for job in reversed(jobs) for key, line in job.lines.items()}
        return JobWorkload(name, shared, own if len(jobs) > 1 else [], lines)

    def _overridden(self, option: str) -> bool:
        return "kept" not in overlay({option: "kept"}, self._overriding).values()

    def _take(self, job: SectionJob, line: OptionLine) -> None:
        option = line.option
        if option.startswith("exec_"):
            raise ValueError("It runs other programs. Remove it; a local study can use hooks.")
        if option in ("filename", "directory", "opendir", "filename_format"):
            paths = paths_in(self._substitute(line.value, strict=False))
            if device := next(filter(is_device, paths), None):
                fix = "Remove it; a study uses files in its target."
                raise ValueError(f"{units.shown(device)} is a device, and flipbench never opens one. {fix}")
            if option == "filename":
                job.paths += paths
            if option == "directory" and self._around.takes_directory:
                self.directories += paths
                return
        if line.value.lower() in _NO_OPS.get(option, ()) or (line.value == "0" and _OFF_BY_DEFAULT.fullmatch(option)):
            return
        if why := next((why for pattern, why in _REPLACED.items() if re.fullmatch(pattern, option)), None):
            self.notices.add(f"{why}, so these are not used", option)
            return
        if option == "kb_base" or self._overridden(_key_for(option)):
            return
        value = self._substitute(line.value, strict=True).strip("'\"") or "1"
        value = _without_spare_commas(job, option, value)
        if not line.value and option in {*ALLOWED, "filesize", "runtime"} - SWITCHES:
            raise ValueError("It has no value. Give it one, or remove it.")
        if re.search(r"[(*]", value) or (re.search(r"\$\w", line.value) and re.search(r"[-+/]", value)):
            value = str(calculate(value))
        if option == "stonewall":
            job.waits = units.parse_switch(value)
        # In fio, `bssplit` wins wherever it stands.
        elif option in ("bs", "bsrange") and "bssplit" in job.options:
            return
        elif parsed := self._parse(job, option, value):
            job.options = overlay(job.options, dict([parsed]))
            job.lines[parsed[0]] = line

    def _parse(self, job: SectionJob, option: str, value: str) -> tuple[str, OptionValue] | None:
        if option == "startdelay":
            # Of a range, fio draws a delay for each job.
            return "pause", OWN_KEYS["pause"](re.split("[-:]", value)[0])
        if option in ("offset", "offset_increment") and value.endswith("%"):
            self.notices.add("A share of a device means nothing here, so these are not used", option)
            return None
        if option in SIZE_OPTIONS:
            if value.endswith("%") and option == "size":
                self.notices.add("A share of a device means nothing here, so the study's size is used for", job.name)
                return None
            sizes = [(part, fio_bytes(part, job.kb_base)) for part in value.split(",")]
            if re.search("ib", value, re.IGNORECASE) and job.kb_base == 1024:
                self.notices.add("fio reads KiB, MiB and GiB as powers of 1,000, and so they were read in", option)
            value = ",".join(part if size is None else units.fio_size(size) for part, size in sizes)
        if option == "filesize":
            job.file_bytes = units.parse_size(value)
            return None
        if option == "runtime":
            if not 0.1 <= units.parse_seconds(value) <= 3000:
                self.notices.add("A trial lasts 100ms to 50m, so the study's trial.runtime is used for", job.name)
                return None
            return option, OWN_KEYS[option](value)
        if option == "ioengine":
            if re.search(r"^exec$|^external|[/\\]|\.(so|dll)$", value.lower()):
                raise ValueError(f"The engine {units.shown(value)} runs other code. Remove it; one is chosen.")
            system = _ENGINE_SYSTEMS.get(value.lower())
            if any(each != system and (system or each == "windows") for each in self._around.systems):
                self.notices.add("The clients cannot all use this engine, so one is chosen for them", value)
                return None
        if option not in ALLOWED and option != "buffered":
            near = suggest(option, ALLOWED)
            fix = f" {near}" if near.startswith("Did") else ""
            raise ValueError(f"A study cannot use this option.{fix} If not needed, remove it.")
        return parse_option(option, value)

    def _substitute(self, text: str, strict: bool) -> str:
        def value_of(match: re.Match[str]) -> str:
            found = self._around.variables.get(match[1] or match[2] or "")
            if not found and strict:
                raise ValueError(f"{match[0]} is not set. Export it, or set this option on the workload.")
            if found and match[2]:
                self.notices.add("These were taken from this machine", f"{match[2]} = {found}")
            return found or match[0]

        return _VARIABLE.sub(value_of, text)


def _key_for(option: str) -> str:
    """Returns the study key that a fio option sets."""
    return {"buffered": "direct", "startdelay": "pause"}.get(option, option)


def _without_spare_commas(job: SectionJob, option: str, value: str) -> str:
    """Returns the value without trailing commas. Writes keep fio's default where their place is left empty."""
    if not value.endswith(",") or not (trimmed := value.rstrip(",")):
        return value
    only_reads = job.written.get("rw", "read").lower() in ("read", "randread")
    if option not in _PER_DIRECTION or "," in trimmed or only_reads:
        return trimmed
    block = job.written.get("bs", "4k")
    for_writes = {"bssplit": f"{block}/100", "bsrange": f"{block}-{block}"}.get(option, "")
    return f"{trimmed},{for_writes}"
