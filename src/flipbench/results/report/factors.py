"""What each factor does, in a study whose arms are every combination of two or more."""

import math
from collections import Counter

from flipbench.core.formats.metrics import higher_is_better
from flipbench.core.formats.results import ArmFacts, Comparison, Result, Verdict
from flipbench.core.models import Value, text_of
from flipbench.core.text import clipped
from flipbench.results.report import wording
from flipbench.results.report.notable import size_of
from flipbench.results.report.wording import METRIC_NAMES, NAME_COLUMNS

# The keys that always change together, such as `target.volumes` and `target.raid`.
_Factor = tuple[str, ...]
_WORDS: dict[Verdict, str] = {
    "better": "better",
    "worse": "worse",
    "same": "the same",
    "undecided": "undecided",
    "invalid": "invalid",
}


def factor_sentence(result: Result) -> str:
    """Returns a clause for each factor, from the comparisons in which nothing else differs. It may be empty."""
    factors, arms = _crossed_factors(result.arms), {arm.name: arm for arm in result.arms}
    if not factors:
        return ""
    differing = [
        (c, [f for f in factors if _level(arms[c.arm], f) != _level(arms[c.baseline], f)]) for c in result.comparisons
    ]
    alone = {factor: [c for c, own in differing if own == [factor] and c.rounds] for factor in factors}
    if not all(alone.values()):
        return ""
    text = f"One factor at a time: {'; '.join(_clause(factor, found, arms) for factor, found in alone.items())}."
    single = {(c.workload, c.baseline, own[0], _level(arms[c.arm], own[0])): c for c, own in differing if len(own) == 1}
    for together, own in differing:
        parts = [single.get((together.workload, together.baseline, f, _level(arms[together.arm], f))) for f in own]
        if len(own) > 1 and _is_not_their_product(together, parts, result.margin):
            case = wording.case(result, together.workload, together.arm)
            return f"{text} Together they do not simply add up: see {case}."
    return text


def _crossed_factors(arms: list[ArmFacts]) -> list[_Factor]:
    """Returns the factors, or none unless the arms are every combination of two or more."""
    by_split: dict[tuple[int, ...], list[str]] = {}
    for key in dict.fromkeys(key for arm in arms for key in arm.factors):
        values = [arm.factors.get(key) for arm in arms]
        by_split.setdefault(tuple(map(values.index, values)), []).append(key)
    combinations = math.prod(len(set(split)) for split in by_split)
    if len(by_split) < 2 or len(set(zip(*by_split, strict=True))) != combinations:
        return []
    return [tuple(keys) for keys in by_split.values()]


def _level(arm: ArmFacts, factor: _Factor) -> tuple[Value | None, ...]:
    return tuple(map(arm.factors.get, factor))


def _clause(factor: _Factor, found: list[Comparison], arms: dict[str, ArmFacts]) -> str:
    key, name = factor[0], factor[0].rpartition(".")[2]
    values = {arms[c.arm].factors.get(key) for c in found}
    subject = f"changing {name}"
    if len(values) == 1:
        value = values.pop()
        subject = f"leaving out {name}" if value is None else f"{name}={clipped(text_of(value), NAME_COLUMNS)}"
    verdicts = Counter(c.verdict for c in found)
    if len(verdicts) > 1:
        counts = [f"{word} in {wording.number(verdicts[v])}" for v, word in _WORDS.items() if v in verdicts]
        return f"{subject} is {', '.join(counts[:-1])} and {counts[-1]} of its {wording.number(len(found))} cases"
    verdict, metrics = found[0].verdict, " or ".join(dict.fromkeys(METRIC_NAMES[c.metric] for c in found))
    if verdict == "same":
        return f"{subject} makes no difference in {metrics}"
    if verdict not in ("better", "worse"):
        return f"{subject} is {verdict}"
    word: str = verdict
    if all(c.metric != "figure" and higher_is_better(c.metric) for c in found):
        word = "faster" if verdict == "better" else "slower"
    ends = (wording.signed(c.change or 0) for c in (min(found, key=size_of), max(found, key=size_of)))
    return f"{subject} is {word} ({metrics} {' to '.join(dict.fromkeys(ends))})"


def _is_not_their_product(together: Comparison, parts: list[Comparison | None], margin: float) -> bool:
    """Returns whether the change from several factors is clearly not that of each alone, multiplied."""
    intervals = [part.interval for part in parts if part and part.interval]
    if together.interval is None or len(intervals) < len(parts):
        return False
    low, high = (math.prod(1 + interval[end] for interval in intervals) for end in (0, 1))
    return 1 + together.interval[0] > high * (1 + margin) or 1 + together.interval[1] < low * (1 - margin)
