"""The tables of evidence: what each arm was, what it ran on, and how its settings were proved."""

from collections.abc import Mapping

from flipbench.core.analysis.evidence import Evidence
from flipbench.core.formats.results import Result
from flipbench.core.formats.trials import Proof
from flipbench.core.models import Value, text_of
from flipbench.results.report import wording
from flipbench.results.report.tables import TextTable, table


def summary_line(result: Result) -> str:
    """Returns when the study ran, its series, its size, and the study that it resumes."""
    trials = sum(m.trials for m in result.measurements)
    counts = zip((len(result.workloads), len(result.arms), trials), ("workload", "arm", "counted trial"), strict=True)
    started = result.started_at and f"{result.started_at[:16].replace('T', ' ')} UTC"
    series = result.series and f"series {wording.quoted(result.series)}"
    sizes = [wording.counted(count, noun) for count, noun in counts if count]
    resumes = result.resumes and f"resumes {result.resumes}"
    return " · ".join(filter(None, [started, series, *sizes, resumes]))


def arms(result: Result) -> TextTable:
    several = any(arm.clients != 1 for arm in result.arms)
    rows = (
        [
            a.name,
            a.baseline or "",
            a.target,
            str(a.clients) if several else "",
            _formatted(a.settings),
            _formatted(a.fio),
        ]
        for a in result.arms
    )
    return table("Arms", ["Arm", "Baseline", "Target", ">Clients", "Settings", "fio options"], rows)


def environment(result: Result) -> TextTable:
    """Returns the table of the arms' environments. What all arms share is listed once."""
    rows = []
    for key in dict.fromkeys(key for arm in result.arms for key in arm.environment):
        users: dict[str, list[str]] = {}
        for arm in result.arms:
            if key in arm.environment:
                users.setdefault(arm.environment[key], []).append(arm.name)
        for value, names in users.items():
            rows.append([key, value, "" if len(names) == len(result.arms) else ", ".join(names)])
    rows += [[f"label {key}", value, ""] for key, value in result.labels.items()]
    return table("Environment", ["Fact", "Value", "Only in arms"], rows)


def proofs(evidence: Evidence) -> TextTable:
    groups: dict[tuple[str, str], list[Proof]] = {}
    for block in evidence.blocks:
        for proof in block.proofs:
            groups.setdefault((block.arm, f"{proof.setting}: {text_of(proof.wanted)}"), []).append(proof)
    rows = []
    for (arm, setting), found in sorted(groups.items(), key=lambda item: all(proof.proved for proof in item[1])):
        telling = next((proof for proof in found if not proof.proved), found[-1])
        proved = f"{sum(proof.proved for proof in found):,} of {len(found):,}"
        rows.append([arm, setting, proved, "proved" if telling.proved else "not proved", telling.evidence])
    note = "Each block's settings are checked while its connections are open. The evidence is the last, or a failure."
    return table("Proofs", ["Arm", "Setting", ">Blocks", "Verdict", "Evidence"], rows, note)


def abandoned(evidence: Evidence) -> TextTable:
    rows = ([block.name, block.arm, block.abandoned] for block in evidence.blocks if block.abandoned)
    return table("Blocks that did not finish", ["Block", "Arm", "Cause"], rows, "Their trials do not count.")


def _formatted(values: Mapping[str, Value]) -> str:
    return ", ".join(f"{key}: {text_of(value)}" for key, value in values.items())
