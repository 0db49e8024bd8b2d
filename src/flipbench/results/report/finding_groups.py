"""A result's findings, grouped by code, so that a doubt about forty trials is said once."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from flipbench.core.formats.findings import Finding, Severity
from flipbench.core.formats.results import Result
from flipbench.core.text import clipped
from flipbench.results.report.wording import NAME_COLUMNS, some

_SEVERITY_ORDER = {"error": 0, "warning": 1, "info": 2}
# Each of these names something to put right by hand, so none may be summed up as "and 3 more".
ALWAYS_IN_FULL = ("not-restored", "files-left")
# Each of these names a workload or a file that no verdict covers, and that nothing else mentions.
_LISTED, _MAX_LISTED = ("unpaired", "not-read"), 30


# A workload and an arm. A comparison of two arms has only its workload, and the study as a whole neither.
_Place = tuple[str, str]


@dataclass
class FindingGroup:
    code: str
    severity: Severity
    # Each message with its remedy, to the places where it was said.
    cases: dict[tuple[str, str], list[str]] = field(default_factory=dict)

    def examples(self, most: int) -> list[tuple[str, str]]:
        """Returns its first messages, each with its places, and then a line on the rest.

        Where the remedies differ, each follows its own message.
        """
        if self.code in ALWAYS_IN_FULL or self.code in _LISTED:
            most = len(self.cases) if self.code in ALWAYS_IN_FULL else _MAX_LISTED
        cases, shared = list(self.cases.items()), self.advice()
        lines = [
            (some(places, 3), message if remedy in (*shared, "") else f"{message} {remedy}")
            for (message, remedy), places in cases[:most]
        ]
        if rest := cases[most:]:
            others = some([*dict.fromkeys(place for _, places in rest for place in places)], 3)
            which = f"It also applies to {others}, with other figures" if others else f"There are {len(rest):,} more"
            lines.append(("", f"{which}: see result.json."))
        return lines

    def advice(self) -> list[str]:
        """Returns the remedy that all its cases share, or each one that must be put right by hand."""
        remedies = [*dict.fromkeys(remedy for _, remedy in self.cases if remedy)]
        return remedies if self.code in ALWAYS_IN_FULL or len(remedies) == 1 else []


def group_findings(result: Result) -> list[FindingGroup]:
    """Groups a result's findings by code, the most severe first."""
    groups: dict[tuple[str, Severity], FindingGroup] = {}
    places: dict[tuple[str, Severity, str, str], list[_Place]] = {}
    for place, found in _placed(result):
        places.setdefault((found.code, found.severity, found.message, found.remedy), []).append(place)
    for (code, severity, message, remedy), where in places.items():
        group = groups.setdefault((code, severity), FindingGroup(code, severity))
        group.cases[message, remedy] = _named(result, where)
    return sorted(groups.values(), key=lambda group: _SEVERITY_ORDER[group.severity])


def _placed(result: Result) -> Iterator[tuple[_Place, Finding]]:
    yield from ((("", ""), found) for found in result.findings)
    measured = set()
    for m in result.measurements:
        for found in m.findings:
            yield (m.workload, m.arm), found
            measured.add((m.workload, m.arm, found.code, found.severity))
    for c in result.comparisons:
        for found in c.findings:
            # A comparison repeats the findings of its two measurements.
            if not any((c.workload, arm, found.code, found.severity) in measured for arm in (c.arm, c.baseline)):
                yield (c.workload, c.arm if len(result.arms) > 2 else ""), found


def _named(result: Result, places: list[_Place]) -> list[str]:
    """Names the places of a finding, giving an arm or a workload only where that narrows it down."""
    arms: dict[str, dict[str, None]] = {}
    for workload, arm in places:
        if workload:
            arms.setdefault(workload, {})[arm] = None
    named = [
        (workload, arm)
        for workload, own in arms.items()
        for arm in ([""] if "" in own or len(own) == len(result.arms) else own)
    ]
    if len(arms) == len(result.workloads) == len(named) > 1 and not any(arm for _, arm in named):
        return ["Every workload"]
    shown = (((workload, arm) if len(result.workloads) != 1 else (arm,)) for workload, arm in named)
    return [" / ".join(clipped(name, NAME_COLUMNS) for name in names if name) for names in shown if any(names)]
