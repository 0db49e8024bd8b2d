"""What it takes to repeat a study: its document and its fio jobs, as the bundle holds them."""

from dataclasses import dataclass, field

from flipbench.core.analysis.evidence import Evidence
from flipbench.results.bundle import layout
from flipbench.results.bundle.layout import Bundle

# Each is a read from S3, and the study makes them all again.
_MAX_JOBS = 24


@dataclass
class JobSource:
    workload: str
    arms: list[str]
    text: str


@dataclass
class Sources:
    study: str = ""
    jobs: list[JobSource] = field(default_factory=list)
    jobs_left_out: int = 0


def read_sources(evidence: Evidence, bundle: Bundle) -> Sources:
    sources = Sources(study=_text(bundle, layout.STUDY))
    if (plan := evidence.plan) is None:
        return sources
    files: dict[tuple[str, str], str] = {}
    for block in evidence.blocks:
        # The fio files of a resumed study's blocks stay in its own bundle.
        if block.counts and block.clients and int(block.name) > plan.inherited_blocks:
            for trial in block.trials:
                client = next(iter(block.clients))
                files.setdefault((trial.workload, trial.arm), f"blocks/{block.name}/{client}/{trial.name}.fio")
    for workload in plan.workloads:
        alike: dict[str, list[str]] = {}
        for arm, cell in zip(plan.arms, workload.cells, strict=True):
            if (workload.name, arm.name) in files and not cell.command:
                alike.setdefault(f"{arm.file_set} {cell.jobs}", []).append(arm.name)
        for tried, arms in enumerate(alike.values(), len(sources.jobs) + sources.jobs_left_out):
            if tried < _MAX_JOBS and (text := _text(bundle, files[workload.name, arms[0]])):
                sources.jobs.append(JobSource(workload.name, arms, text))
            else:
                sources.jobs_left_out += 1
    return sources


def _text(bundle: Bundle, name: str) -> str:
    return (bundle.files.read(name) or b"").decode(errors="replace")
