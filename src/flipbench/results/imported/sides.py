"""The sides of a comparison, and their workloads lined up and named."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from flipbench.core import units
from flipbench.core.errors import BadInput, suggest
from flipbench.core.fio.options import ALLOWED
from flipbench.core.fio.spelling import usual_name
from flipbench.core.formats.findings import Finding, new_finding
from flipbench.results.imported.groups import Group, separate_workloads
from flipbench.results.imported.pairing import SHAPE, Repeat, Variant, differences, pair, variants_of
from flipbench.results.imported.reports import Form
from flipbench.results.imported.runs import Output, Run
from flipbench.results.imported.work import Work

MAX_WORKLOADS = 500
_COMPARED_AS = {"buffered": "direct", "rwmixwrite": "rwmixread", "bsrange": "bs"}


@dataclass
class Side:
    name: str
    source: str
    repeats: list[Repeat] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    # By the times of a run's groups, then by format, then by its exact figures: the run and its file.
    _seen: dict[object, dict[Form, dict[object, tuple[Run, str]]]] = field(default_factory=dict)

    def add(self, file: str, output: Output) -> None:
        self.findings += [new_finding("not-read", f"{file}: {fault}") for fault in output.faults]
        for run in output.runs:
            if original := self._original_of(run, file):
                message = f"{file} holds the same run as {original}, which counts once."
                self.findings.append(new_finding("not-read", message, "Keep one of them."))
            elif groups := [*run.groups, *run.missing]:
                source = f"{file}, run {run.number}" if run.number else file
                for group in groups:
                    self.repeats += [Repeat(source, run, each) for each in (group, *separate_workloads(group))]
            else:
                self.findings += [d.model_copy(update={"message": f"{file}: {d.message}"}) for d in run.findings]

    def _original_of(self, run: Run, file: str) -> str | None:
        """Returns the file that this run was already read from, or None if the run is new.

        A copy, or the same run in another format, would pass for a repeat without noise.
        """
        if not any(group.flows for group in run.groups):
            return None
        forms = self._seen.setdefault(tuple(group.seconds for group in run.groups), defaultdict(dict))
        figures = (run.ended_at, *((job.pid, job.bytes) for group in run.groups for job in group.jobs))
        key = (figures, *map(_latency_us, run.groups))
        if key in forms[run.form]:
            return forms[run.form][key][1]
        for other, name in (seen for form, runs in forms.items() if form != run.form for seen in runs.values()):
            if all(map(_alike, run.groups, other.groups)):
                return name
        forms[run.form][key] = (run, file)
        return None


def _latency_us(group: Group) -> float:
    return sum(side.latency_mean_us or 0 for job in group.jobs for side in job.sides.values())


def _alike(one: Group, other: Group) -> bool:
    same_latency = math.isclose(_latency_us(one), _latency_us(other), rel_tol=1e-3, abs_tol=0.01)
    return same_latency and math.isclose(one.bytes, other.bytes, rel_tol=1e-3)


def parse_varied(typed: Iterable[str], shown: Iterable[str]) -> frozenset[str]:
    """Returns the options of `--vary`, under the names that differences have. `shown` are those of the runs."""
    known = {*shown, *ALLOWED, "runtime", "filename", "directory", "files"}
    varied = set()
    for word in (word.strip().lstrip("-").lower() for text in typed for word in text.split(",")):
        name = usual_name(word)
        varied.add(name)
        name = _COMPARED_AS.get(name, name)
        varied.add("bs" if name == "bssplit" else name)
        if name not in known:
            raise BadInput("--vary", f"No run has an option {units.shown(word)}. {suggest(word, known)}")
    return frozenset(varied)


@dataclass
class PairedWorkload:
    name: str
    # By side, in the sides' order.
    variants: dict[str, Variant]


def line_up(sides: list[Side], varied: frozenset[str]) -> list[PairedWorkload]:
    for side in sides:
        if len({tuple(sorted(r.group.work.options.items())) for r in side.repeats}) > MAX_WORKLOADS:
            raise BadInput(side.source, f"This has over {MAX_WORKLOADS} workloads. Compare it a folder at a time.")
    baseline = variants_of(sides[0].repeats)
    workloads = [PairedWorkload("", {sides[0].name: variant}) for variant in baseline]
    for side in sides[1:]:
        variants = variants_of(side.repeats)
        partners = {own: other for other, own in pair(baseline, variants, varied).items()}
        for number, variant in enumerate(variants):
            if number in partners:
                workloads[partners[number]].variants[side.name] = variant
            else:
                workloads.append(PairedWorkload("", {side.name: variant}))
    workloads = [workload for workload in workloads if not _joined_as_failure(workload, workloads)]
    workloads.sort(key=_order)
    _name(workloads, varied)
    return workloads


def _joined_as_failure(stray: PairedWorkload, workloads: list[PairedWorkload]) -> bool:
    """Adds failed runs that have no partner to a compared workload, and returns whether it found one.

    A failure can change the options that a run shows, such as its number of jobs.

    So failed runs with no partner count against the nearest compared workloads of their shape on their side.
    """
    (side, failed), *partners = stray.variants.items()
    if partners or not all(repeat.group.failure for repeat in failed.repeats):
        return False
    compared = [each.variants[side] for each in workloads if side in each.variants and len(each.variants) > 1]
    near = [(len(found), own) for own in compared if not (found := differences(own, failed)).keys() & SHAPE]
    least = min((distance for distance, _ in near), default=0)
    for distance, own in near:
        if distance == least:
            own.repeats += failed.repeats
    return bool(near)


def _first(workload: PairedWorkload) -> Variant:
    return next(iter(workload.variants.values()))


def _order(workload: PairedWorkload) -> tuple[str, list[int]]:
    first = _first(workload)
    return first.typical.group.pattern, [first.work.number(key) or 0 for key in ("bs", "numjobs", "iodepth")]


def _distinguishing_options(works: list[Work]) -> list[str]:
    """Returns just enough options to tell the workloads apart."""
    shown = sorted({option for work in works for option in work.options})
    telling: list[str] = []
    kinds = 1
    for option in dict.fromkeys(("numjobs", "iodepth", "ioengine", *shown)):
        more = len({tuple(work.get(key) for key in (*telling, option)) for work in works})
        if more > kinds and len({work.get(option) for work in works} - {None}) > 1:
            telling, kinds = [*telling, option], more
    return telling


def _name(workloads: list[PairedWorkload], varied: frozenset[str]) -> None:
    """Names the workloads as a study would: by pattern and block size, then by whatever else tells them apart."""
    twins: dict[str, list[PairedWorkload]] = defaultdict(list)
    for workload in workloads:
        first = _first(workload)
        parts = {"rw": first.work.get("rw") or first.typical.group.pattern, "bs": first.work.get("bs")}
        if first.typical.group.operation:
            parts = {"rw": first.typical.group.operation}
        twins["-".join(part for key, part in parts.items() if part and key not in varied) or "all"].append(workload)
    taken: Counter[str] = Counter()
    for stem, alike in twins.items():
        works = [_first(workload).work for workload in alike]
        telling = _distinguishing_options(works)
        for workload, work in zip(alike, works, strict=True):
            words = [f"{key}{value}".replace(" ", "_") for key in telling if (value := work.get(key))]
            if len(alike) > 1 and not words:
                words = [_first(workload).typical.group.name]
            name = "-".join(filter(None, (stem, *words)))[:190]
            taken[name] += 1
            workload.name = name if taken[name] == 1 else f"{name}#{taken[name]}"
