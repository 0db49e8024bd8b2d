"""A result's findings, grouped by code, so that a doubt about forty trials is said once."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from flipbench.core.formats.findings import Finding, Severity
from flipbench.core.formats.results import Result
from flipbench.core.text import clipped
from flipbench.results.report.wording import NAME_COLUMNS, some

_FIGURE = re.compile(r"\d[\d,.]*")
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
    # Each message, to the places where it was said.
    messages: dict[str, list[str]] = field(default_factory=dict)
    remedies: dict[str, None] = field(default_factory=dict)

    def examples(self, most: int) -> list[str]:
        """Returns its first messages, each after its places.

        Of those that differ only in their figures, one is shown.
        """
        most = _MAX_LISTED if self.code in _LISTED else most
        unlike: dict[str, str] = {}
        for message, places in self.messages.items():
            unlike.setdefault(_FIGURE.sub("", message) if places else message, message)
        shown = [*self.messages] if self.code in ALWAYS_IN_FULL else [*unlike.values()][:most]
        lines = [f"{some(places, 3)}: {text}" if (places := self.messages[text]) else text for text in shown]
        if rest := [pair for pair in self.messages.items() if pair[0] not in shown]:
            others = [*dict.fromkeys(place for _, places in rest for place in places)]
            lines.append(f"Also {some(others, 3)}." if others else f"And {len(rest):,} more like it.")
        return lines

    def advice(self) -> list[str]:
        remedies = list(self.remedies)
        return remedies if self.code in ALWAYS_IN_FULL else remedies[:2]


def group_findings(result: Result) -> list[FindingGroup]:
    """Groups a result's findings by code, the most severe first."""
    groups: dict[tuple[str, Severity], FindingGroup] = {}
    places: dict[tuple[str, Severity, str], list[_Place]] = {}
    for place, found in _placed(result):
        group = groups.setdefault((found.code, found.severity), FindingGroup(found.code, found.severity))
        group.remedies.update({found.remedy: None} if found.remedy else {})
        places.setdefault((found.code, found.severity, found.message), []).append(place)
    for (code, severity, message), where in places.items():
        groups[code, severity].messages[message] = _named(result, where)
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
