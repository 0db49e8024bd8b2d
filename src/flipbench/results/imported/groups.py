"""Groups: the jobs that ran together, with their most exact figures and what they were told to do."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace

from flipbench.core import units
from flipbench.core.fio.spelling import paths_in
from flipbench.core.formats.findings import Finding
from flipbench.core.formats.flows import DIRECTIONS, Flow, concurrent
from flipbench.results.imported.amounts import Amount, exactly, narrowest
from flipbench.results.imported.command import FioCommand, parse_command
from flipbench.results.imported.reports import ALL_CLIENTS, WAYS, DirectionFigures, Heading, Opening, ReportedJob, Way
from flipbench.results.imported.work import BESIDE, METADATA_OPERATIONS, OWN_FILES, Work, spell, together, ways_in

_GOOD_OVERLAP = 0.95
_NOTABLE_MISCOUNT = 1.01


@dataclass
class Group:
    number: int
    name: str
    work: Work
    jobs: list[ReportedJob] = field(default_factory=list)
    # All the bytes over the time that the slowest job took.
    flows: dict[Way, Flow] = field(default_factory=dict)
    # The jobs' own rates, added up: IOPS and bytes a second.
    rates: dict[Way, tuple[float, float]] = field(default_factory=dict)
    # The calls of fsync and fdatasync, which move no bytes.
    sync: Flow | None = None
    # Where different jobs ran together, each by itself.
    parts: list["Group"] = field(default_factory=list)
    filenames: list[str] = field(default_factory=list)
    # Whether its writes were the first to their files. None where the text does not show it, or it does not write.
    first_writes: bool | None = None
    # Why a latency, such as `p99` or `sync.p99`, is only a lower bound.
    understated: dict[str, Finding] = field(default_factory=dict)
    # About time that passed between its I/Os, if much did.
    untimed: Finding | None = None
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return max((flow.seconds for flow in self.flows.values()), default=0)

    @property
    def ios(self) -> int:
        return sum(flow.ios for flow in self.flows.values())

    @property
    def bytes(self) -> int:
        return sum(flow.bytes for flow in self.flows.values())

    @property
    def failure(self) -> Finding | None:
        return next((finding for finding in self.findings if finding.severity == "error"), None)

    @property
    def operation(self) -> str | None:
        """The metadata operation that its engine does, such as `create`."""
        return METADATA_OPERATIONS.get(self.work.get("ioengine") or "")

    @property
    def pattern(self) -> str:
        return self.operation or self.work.get("rw") or "+".join(self.flows) or "unknown"


def groups_of(jobs: list[ReportedJob], opening: Opening) -> tuple[list[Group], list[Group]]:
    """Sorts the jobs into groups. Returns those that have results, and those that were only announced."""
    command = parse_command(opening.command) if opening.command else FioCommand(whole=False)
    by_number: dict[int, list[ReportedJob]] = defaultdict(list)
    for job in jobs:
        by_number[job.group].append(job)
    groups = [_group(number, own, opening, command) for number, own in sorted(by_number.items())]
    for group in groups:
        _split(group, opening, command)
    missing = [_group(number, [], opening, command) for number in opening.headings if number not in by_number]
    return groups, missing


def _split(group: Group, opening: Opening, command: FioCommand) -> None:
    """Gives a group of different jobs its parts, and a name and a note that say so."""
    headings: dict[str, list[Heading]] = defaultdict(list)
    for heading in opening.headings.get(group.number, []):
        headings[heading.name].append(heading)
    alike: dict[tuple[object, ...], list[ReportedJob]] = defaultdict(list)
    for job in group.jobs:
        alike[job.name, *sorted(spell(job.options or {}).items())].append(job)
    if len(alike) == 1:
        if len(headings) > 1 and any("+" in (group.work.get(option) or "") for option in ("rw", "bs")):
            names = _listed([*headings], ", ")
            group.notes.append(f"Different jobs ran together ({names}), and group_reporting hides their own figures.")
        return
    for jobs in alike.values():
        own_opening = replace(opening, headings={group.number: headings[jobs[0].name]})
        group.parts.append(_group(group.number, jobs, own_opening, command))
    group.name = _listed([*dict.fromkeys(part.name for part in group.parts)], "+")
    group.notes.append(
        f"The jobs of '{group.name}' ran at the same time, so each one's figures were taken under the others' load."
    )


def _listed(names: list[str], separator: str) -> str:
    return separator.join(names if len(names) <= 4 else [*names[:3], f"{len(names) - 3} more"])


def separate_workloads(group: Group) -> list[Group]:
    """Returns the parts of a group as workloads of their own, if each did different work."""
    if len({tuple(sorted(part.work.options.items())) for part in group.parts}) < len(group.parts):
        return []
    failures = [group.failure] if group.failure else []
    return [
        replace(
            part,
            work=Work(part.work.options | {BESIDE: "other jobs"}, part.work.whole),
            findings=[*failures, *part.findings],
        )
        for part in group.parts
    ]


def _group(number: int, jobs: list[ReportedJob], opening: Opening, command: FioCommand) -> Group:
    headings = opening.headings.get(number, [])
    group = Group(number, jobs[0].name if jobs else headings[0].name, _work(jobs, headings, command), jobs)
    work = group.work
    if laid_out := [opening.laid_out_bytes[h.name] for h in headings if h.name in opening.laid_out_bytes]:
        work.options.setdefault("filename", OWN_FILES)
        if work.get("size") is None and work.get("filesize") in (None, "0") and len(set(laid_out)) == 1 and laid_out[0]:
            work.options["size"] = units.fio_size(laid_out[0])
    if count := _count(jobs):
        work.options["numjobs"] = str(count)
    pure = ways_in(work.get("rw") or "rw")
    parts: dict[Way, list[Flow]] = defaultdict(list)
    for job in jobs:
        # Terse output gives unified figures as reads.
        if [*job.sides] == ["read"] and _typed(job, command).get("unified_rw_reporting") in ("1", "mixed"):
            job.sides = {"mixed": job.sides["read"]}
        if "mixed" in job.sides and len(pure) == 1:
            job.sides = {DIRECTIONS[pure[0]]: job.sides["mixed"]}
        for way, side in job.sides.items():
            # Some versions print nonsense when other latency figures are turned off.
            if (side.latency_mean_us or 0) / 1e6 > 10 * side.seconds + 600:
                side.latency_mean_us = None
                group.notes.append(f"The mean latency of '{job.name}' is far longer than the run, and was left out.")
            parts[way].append(flow := _flow(side, work, job.sync.total_us if way in ("write", "mixed") else 0))
            if flow.ios > _NOTABLE_MISCOUNT * side.ios.high + 1:
                group.notes.append(
                    f"fio's IOPS for '{job.name}' leave out the I/Os in flight as its ramp ended. These count them."
                )
    for way in WAYS:
        if flows := parts.get(way):
            group.flows[way] = concurrent(flows) if len(flows) > 1 else flows[0]
            group.rates[way] = (sum(f.iops for f in flows), sum(f.bytes_per_second for f in flows))
            if (whole := group.flows[way].bytes_per_second) < _GOOD_OVERLAP * group.rates[way][1]:
                overall = f"{way} was {units.format_bytes(whole)}/s"
                if group.operation:
                    overall = f"{group.operation} ran at {whole / group.rates[way][1]:.0%} of the rate shown"
                group.notes.append(f"The jobs of '{group.name}' ended apart. Over the whole time, {overall}.")
    group.sync = _syncs(jobs)
    group.filenames = _filenames(jobs, command)
    group.first_writes = _first_writes(group, bool(laid_out), bool(headings and opening.started_jobs))
    _correct_options_from_figures(group, from_json=not headings)
    return group


def _syncs(jobs: list[ReportedJob]) -> Flow | None:
    flows = [
        Flow(
            ios=job.sync.count,
            bytes=0,
            seconds=job.seconds,
            latency_total_us=job.sync.total_us,
            histogram=job.sync.histogram,
            percentiles_us=job.sync.percentiles_us,
        )
        for job in jobs
        if job.sync.total_us and job.seconds
    ]
    return concurrent(flows) if flows else None


def _typed(job: ReportedJob, command: FioCommand) -> dict[str, str]:
    return command.shared | command.jobs[job.name] if job.name in command.jobs else {}


def _filenames(jobs: list[ReportedJob], command: FioCommand) -> list[str]:
    found: dict[str, None] = {}
    for job in jobs:
        if filename := (job.options or _typed(job, command)).get("filename"):
            found |= dict.fromkeys(paths_in(filename))
    return [*found]


def _first_writes(group: Group, laid_out: bool, has_opening: bool) -> bool | None:
    """Whether the group wrote its files for the first time, or None if the output does not say.

    fio says `Laying out` for a file that is new. It writes that file first only for a read, or `overwrite=1`.
    """
    work = group.work
    if [*group.flows] != ["write"] or not has_opening or work.get("create_on_open") == "1":
        return None
    if "device" in (work.get("filename") or ""):
        return None
    return laid_out and work.get("overwrite") != "1"


def _work(jobs: list[ReportedJob], headings: list[Heading], command: FioCommand) -> Work:
    listed = {tuple(job.options.items()): job.options for job in jobs if job.options is not None}
    if listed and (len(listed) >= len({heading.name for heading in headings})):
        announced = (
            headings[0].options if headings and headings[0].options == headings[-1].options and len(listed) == 1 else {}
        )
        return together([Work(spell(options | announced), whole=True) for options in listed.values()])
    works = []
    for heading in headings or [Heading(job.name, {}) for job in jobs]:
        own = command.jobs.get(heading.name)
        if own is None and len(command.jobs) == 1 and "$" in (name := next(iter(command.jobs))):
            own = command.jobs[name]
        typed, announced = spell(command.shared | (own or {})), spell(heading.options)
        # The nearest command may be another run's, as in a script that was pasted above its output.
        if (own is None and command.jobs) or _contradicts(Work(typed), Work(announced)):
            works.append(Work(announced))
        else:
            works.append(Work(typed | announced | {key: typed[key] for key in typed.keys() & {"rw"}}, command.whole))
    return together(works)


def _contradicts(typed: Work, announced: Work) -> bool:
    """Whether the typed options disagree with the job's heading, allowing for the heading's rounded block size."""
    blocks = typed.number("bs"), announced.number("bs")
    if blocks[0] and blocks[1] and not math.isclose(blocks[0], blocks[1], rel_tol=0.05):
        return True
    pairs = ((typed.get(option), announced.get(option)) for option in ("rw", "iodepth"))
    return any(ours and theirs and ours.partition(":")[0] != theirs for ours, theirs in pairs)


def _count(jobs: list[ReportedJob]) -> int | None:
    if not jobs or jobs[0].name.endswith(ALL_CLIENTS):
        return None
    if all(job.count for job in jobs):
        return sum(job.count or 0 for job in jobs)
    if any(job.options is None for job in jobs):
        return len(jobs) if len(jobs) > 1 else None
    # An entry is one job or, under `group_reporting`, all its clones.
    entries = Counter((job.host, job.name, Work(job.options or {}, True).number("numjobs") or 1) for job in jobs)
    return sum(max(seen, clones) if seen == 1 else seen for (_, _, clones), seen in entries.items())


def _flow(side: DirectionFigures, work: Work, sync_total_us: float) -> Flow:
    moved, ios = side.bytes, side.ios
    # Most runs use a power of two, and a wrong guess fails the test below.
    block = work.number("bs") or (2 ** round(math.log2(moved.value / ios.value)) if ios.value else 0)
    if block and moved.meets(ios.times(block)):
        moved = narrowest(moved, ios.times(block))
        ios = moved.times(1 / block)
    if side.issued and ios.low - 1 < side.issued < ios.high + 1:
        ios = exactly(side.issued)
        moved = ios.times(block) if moved.meets(ios.times(block)) else moved
    count = max(round(_with_those_in_flight(ios, moved, block, side, work)), 1)
    return Flow(
        ios=count,
        bytes=max(round(moved.value), 1),
        seconds=side.seconds,
        latency_total_us=side.latency_mean_us * count + sync_total_us if side.latency_mean_us else None,
        histogram=side.histogram,
        includes_submission=side.includes_submission,
        percentiles_us=side.percentiles_us,
    )


def _with_those_in_flight(ios: Amount, moved: Amount, block_bytes: float, side: DirectionFigures, work: Work) -> float:
    """Returns the count of I/Os. fio's leaves out those in flight as the ramp ends, though it counts their bytes."""
    if work.get("ramp_time") == "0":
        return ios.value
    by_littles_law = moved.value / (block_bytes or math.inf) / side.seconds * (side.latency_mean_us or 0) / 1e6
    most = ios.high + max((work.number("iodepth") or 1) * (work.number("numjobs") or 1), 1.2 * by_littles_law)
    if ios.high < side.timed_count <= most:
        return side.timed_count
    is_one_size = block_bytes and not {"-", "+"} & {*(work.get("bs") or "")}
    return moved.value / block_bytes if is_one_size and ios.high < moved.low / block_bytes <= most else ios.value


def _correct_options_from_figures(group: Group, from_json: bool) -> None:
    """Corrects the group's options from its bytes per I/O, where they are missing or do not fit the figures."""
    work, ios = group.work, group.ios
    if not ios:
        return
    each = group.bytes / ios
    contradicted = from_json and work.whole and _has_other_jobs(group, each, ios)
    if contradicted:
        group.notes.append(f"The options listed for '{group.name}' do not fit its I/O: they are only one job's.")
        work.options["rw"] = f"{work.get('rw')}+others"
    if contradicted or work.get("bs") is None:
        nearest = 2 ** round(math.log2(each))
        rough = f"~{units.fio_size(round(float(f'{each / 1024:.2g}') * 1024))}"
        work.options["bs"] = units.fio_size(int(nearest)) if abs(each / nearest - 1) < 0.03 else rough


def _has_other_jobs(group: Group, bytes_per_io: float, ios: int) -> bool:
    """Whether the group's figures must include jobs whose options are not shown.

    Under `group_reporting`, JSON gives one job's options for all of them.
    """
    work, pattern = group.work, group.work.get("rw") or ""
    if "+" in pattern or any(job.error for job in group.jobs):
        return False
    verifies, clones, block = work.get("verify") != "0", work.number("numjobs") or 1, work.number("bs")
    allowed = {"mixed", *(DIRECTIONS[way] for way in ways_in(pattern))}
    if verifies:
        allowed.add("read")
    # The I/Os in flight when the ramp ends count as bytes but not as I/Os.
    slack = 0.05 + (work.number("iodepth") or 1) * clones / ios
    summed = sum(job.summed_seconds or 0 for job in group.jobs)
    return (
        not group.flows.keys() <= allowed
        or bool(block and abs(bytes_per_io / block - 1) > slack)
        or (not verifies and summed > (1.1 * clones + 0.5) * group.seconds + 1)
    )
