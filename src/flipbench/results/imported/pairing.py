"""Which groups did the same work. Names decide nothing, except between groups that look alike in all else.

An option counts as different only when both sides show it. What one side does not show is unknown.
"""

import math
import re
from collections import defaultdict
from dataclasses import dataclass, field

from flipbench.core import units
from flipbench.results.imported.groups import Group
from flipbench.results.imported.runs import Run
from flipbench.results.imported.work import Work

# A difference in these makes another workload, and not a flawed comparison.
SHAPE = frozenset({"rw", "bs", "rwmixread"})
_USUAL_ENGINES = {"the default", "psync", "sync", "windowsaio"}
# These take no value, and JSON leaves such options out in many versions.
_FLAGS = frozenset({"time_based", "norandommap", "refill_buffers", "zero_buffers", "exitall"})
_AMOUNTS = frozenset({"runtime", "size", "filesize", "io_size", "numjobs", "loops", "time_based", "number_ios"})
_NEW_FILES = "new (first writes)"
_OLD_FILES = "already there (overwrites)"
# By option, its two values.
Differences = dict[str, tuple[str, str]]


@dataclass
class Repeat:
    file: str
    run: Run
    group: Group


@dataclass
class Variant:
    """The repeats of one workload on one side, with all that any of them shows of its options."""

    work: Work
    repeats: list[Repeat] = field(default_factory=list)

    @property
    def typical(self) -> Repeat:
        return self.repeats[0]

    def add(self, repeat: Repeat) -> None:
        if not self.work.whole:
            self.work = Work(repeat.group.work.options | self.work.options, repeat.group.work.whole)
        # A run that failed is no guide to what the others did.
        leads = self.repeats and self.typical.group.failure and not repeat.group.failure
        self.repeats.insert(0 if leads else len(self.repeats), repeat)


def differences(one: Variant, other: Variant, varied: frozenset[str] = frozenset()) -> Differences:
    found: Differences = {}
    for option in sorted(one.work.options.keys() | other.work.options.keys()):
        a, b = one.work.get(option), other.work.get(option)
        if (
            a is not None
            and b is not None
            and a != b
            and not _is_harmless_difference(option, a, b, one.typical, other.typical)
        ):
            found[option] = (a, b)
    if one.typical.group.operation != other.typical.group.operation:
        found["rw"] = (one.typical.group.pattern, other.typical.group.pattern)
    seen = _seen_differences(one, other)
    # A named file is laid out once, so this says no more than the difference in `filename` does.
    if "filename" in found:
        seen.pop("files", None)
    if (found.keys() | varied) & _AMOUNTS:
        seen.pop("runtime", None)
    return {option: values for option, values in (seen | found).items() if option not in varied}


def _is_harmless_difference(option: str, a: str, b: str, one: Repeat, other: Repeat) -> bool:
    if option == "ioengine":
        return "the default" in (a, b) and {a, b} <= _USUAL_ENGINES
    if option == "bs" and "~" in a + b:
        sizes = [r.group.bytes / max(sum(f.ios for f in r.group.flows.values()), 1) for r in (one, other)]
        return math.isclose(*sizes, rel_tol=0.05)
    if option == "size" and not (one.group.work.whole and other.group.work.whole):
        # One may come from `Laying out`, which is rounded down to MiB.
        known = [size for repeat in (one, other) if (size := repeat.group.work.number("size"))]
        return len(known) == 2 and abs(known[0] - known[1]) < units.MIB
    return option in _FLAGS and (one.run.form, one.run.version) != (other.run.form, other.run.version)


def _seen_differences(one: Variant, other: Variant) -> Differences:
    """Returns the differences between two variants that show in their figures but not in their options."""
    a, b = one.typical.group, other.typical.group
    found: Differences = {}
    if not a.flows or not b.flows:
        return found
    if {a.first_writes, b.first_writes} == {True, False}:
        found["files"] = (_NEW_FILES, _OLD_FILES) if a.first_writes else (_OLD_FILES, _NEW_FILES)
    if None in (one.work.get("rw"), other.work.get("rw")) and a.flows.keys() != b.flows.keys():
        found["rw"] = (a.pattern, b.pattern)
    if a.failure or b.failure or (one.work.whole and other.work.whole):
        return found
    if {"read", "write"} <= a.flows.keys() & b.flows.keys() and "+" not in one.work.options.get("rw", ""):
        counts = [group.flows["read"].ios + group.flows["write"].ios for group in (a, b)]
        reads = [group.flows["read"].ios / count for group, count in zip((a, b), counts, strict=True)]
        if abs(reads[0] - reads[1]) > 0.02 + 3 / math.sqrt(min(counts)):
            found["rwmixread"] = (f"{reads[0] * 100:.0f}", f"{reads[1] * 100:.0f}")
    depths = [_usual_depth(group) for group in (a, b)]
    if None in (one.work.get("iodepth"), other.work.get("iodepth")) and all(depths) and depths[0] != depths[1]:
        found["iodepth"] = (f"about {depths[0]}", f"about {depths[1]}")
    # A run is bounded by time or by bytes, so equal work agrees in one of them.
    if not (math.isclose(a.seconds, b.seconds, rel_tol=0.1) or math.isclose(a.bytes, b.bytes, rel_tol=0.02)):
        first, second = (f"{group.seconds:.4g}s for {units.format_bytes(group.bytes)}" for group in (a, b))
        found["runtime"] = (first, second)
    return found


def _usual_depth(group: Group) -> int | None:
    shares = group.jobs[0].depth_shares
    return next((depth for depth, share in shares.items() if share > 0.6 * sum(shares.values())), None)


def variants_of(repeats: list[Repeat]) -> list[Variant]:
    variants: list[Variant] = []
    # Most repeats list exactly the options of an earlier one, and need no search.
    recent: dict[tuple[tuple[str, str], ...], Variant] = {}
    for repeat in repeats:
        alone, key = Variant(repeat.group.work, [repeat]), tuple(sorted(repeat.group.work.options.items()))
        candidates = [recent[key], *variants] if key in recent else variants
        if home := next((variant for variant in candidates if _repeats(variant, alone)), None):
            home.add(repeat)
        else:
            variants.append(home := alone)
        recent[key] = home
    return variants


def _repeats(variant: Variant, alone: Variant) -> bool:
    old, new = variant.repeats[-1], alone.typical
    # Where the options are hidden, another name is the only sign of other work.
    if old.run is new.run and not alone.work.whole and old.group.name != new.group.name:
        return False
    return (alone.work.get("rw") is not None or _stem(old) == _stem(new)) and not differences(variant, alone)


def _stem(repeat: Repeat) -> str:
    """Returns the job's name without a trailing number, which only counts repeats."""
    return re.sub(r"(?<![a-z\d])(run|rep|try)?\d{1,4}$", "", repeat.group.name.lower())


def pair(baseline: list[Variant], arm: list[Variant], varied: frozenset[str]) -> dict[int, int]:
    """Maps positions in `baseline` to those in `arm`. Each pair is the nearest for both; a tie pairs nothing."""
    by_distance: dict[tuple[int, int, bool], list[tuple[int, int]]] = defaultdict(list)
    for b, one in enumerate(baseline):
        for a, other in enumerate(arm):
            found = differences(one, other).keys()
            if not (found - varied) & SHAPE:
                renamed = one.typical.group.name != other.typical.group.name
                by_distance[len(differences(one, other, varied)), len(found), renamed].append((b, a))
    pairs: dict[int, int] = {}
    closed: set[tuple[str, int]] = set()
    for _, candidates in sorted(by_distance.items()):
        free = [(b, a) for b, a in candidates if ("baseline", b) not in closed and ("arm", a) not in closed]
        claims: dict[tuple[str, int], int] = defaultdict(int)
        for b, a in free:
            claims["baseline", b] += 1
            claims["arm", a] += 1
        pairs |= {b: a for b, a in free if claims["baseline", b] == claims["arm", a] == 1}
        closed |= claims.keys()
    return pairs
