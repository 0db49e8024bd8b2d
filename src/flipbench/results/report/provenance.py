"""The tables of evidence: what each arm was, what it ran on, and how its settings were proved."""

from collections.abc import Mapping

from flipbench.core.analysis.evidence import Evidence
from flipbench.core.formats.results import ArmFacts, Result
from flipbench.core.formats.trials import Proof
from flipbench.core.models import Value, text_of
from flipbench.core.text import clipped
from flipbench.results.report import wording
from flipbench.results.report.table import (
    ARM,
    VERDICT,
    Column,
    TextTable,
    table,
)

_MAX_PLACES = 3
_TARGET_COLUMNS = 100


def summary_line(result: Result) -> str:
    """Returns when the study ran, its series, its size, its id, and the study that it resumes."""
    trials = sum(m.trials for m in result.measurements)
    counts = zip((len(result.workloads), len(result.arms), trials), ("workload", "arm", "counted trial"), strict=True)
    started = result.started_at and f"{result.started_at[:16].replace('T', ' ')} UTC"
    series = result.series and f"series {wording.quoted(result.series)}"
    sizes = [wording.counted(count, noun) for count, noun in counts if count]
    resumes = result.resumes and f"resumes {result.resumes}"
    return " · ".join(filter(None, [started, series, *sizes, f"study {result.id}", resumes]))


def what_was_measured(result: Result) -> str:
    """Returns the storage that the arms ran on, as their clients saw it. A folder's name may say otherwise."""
    ran = {m.arm for m in result.measurements if m.trials}
    arms = [arm for arm in result.arms if arm.name in ran]
    # Runs that were only compared have no start, and their targets are files of results.
    if not (arms and result.started_at):
        return ""
    places: dict[str, list[str]] = {}
    for arm in arms:
        names = places.setdefault(_place(arm), [])
        if arm.name != arm.target:
            names.append(wording.quoted(arm.name))
    if len(places) == 1:
        return f"Measured on {_place(arms[0])}."
    named = [f"{wording.some(names, 2)} on {place}".lstrip() for place, names in places.items()]
    rest = f"; and {len(named) - _MAX_PLACES} more" if len(named) > _MAX_PLACES else ""
    return f"Measured {'; '.join(named[:_MAX_PLACES])}{rest}. {shared_storage(arms)}".strip()


def shared_storage(arms: list[ArmFacts]) -> str:
    """Returns a sentence on arms whose targets differ, but lie on one device or server. It may be empty."""
    by_storage: dict[int, dict[str, str]] = {}
    for arm in arms:
        if arm.storage is not None:
            by_storage.setdefault(arm.storage, {}).setdefault(arm.target, wording.quoted(arm.name))
    for names in ([*targets.values()] for targets in by_storage.values() if len(targets) > 1):
        return f"The targets of {', '.join(names[:-1])} and {names[-1]} are on the same device or server."
    return ""


def _place(arm: ArmFacts) -> str:
    seen = " on ".join(filter(None, map(arm.environment.get, ("filesystem", "device"))))
    client = arm.environment.get("instance type")
    facts = ", ".join(filter(None, [seen, client and f"from {arm.clients} × {client}"]))
    return clipped(arm.target, _TARGET_COLUMNS) + (f" ({facts})" if facts else "")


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
            _formatted(a.env),
        ]
        for a in result.arms
    )
    return table(
        "Arms",
        [
            ARM,
            Column("Baseline"),
            Column("Target"),
            Column("Clients", "figure"),
            Column("Settings"),
            Column("fio options"),
            Column("Variables"),
        ],
        rows,
    )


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
    return table("Environment", [Column("Fact", "name"), Column("Value"), Column("Only in arms")], rows)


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
    return table(
        "Proofs", [ARM, Column("Setting"), Column("Blocks", "figure"), VERDICT, Column("Evidence", "prose")], rows, note
    )


def abandoned(evidence: Evidence) -> TextTable:
    rows = ([block.name, block.arm, block.abandoned] for block in evidence.blocks if block.abandoned)
    return table(
        "Blocks that did not finish",
        [Column("Block", "name"), ARM, Column("Cause", "prose")],
        rows,
        "Their trials do not count.",
    )


def _formatted(values: Mapping[str, Value]) -> str:
    return ", ".join(f"{key}: {text_of(value)}" for key, value in values.items())
