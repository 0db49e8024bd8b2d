"""A result as sentences. Each names at most one case and counts the rest, so none grows with the study."""

import math
from collections import Counter
from typing import NamedTuple

from flipbench.core import units
from flipbench.core.analysis.side_effects import TWOFOLD
from flipbench.core.formats.metrics import higher_is_better, is_latency, operation_of
from flipbench.core.formats.results import Comparison, Expectation, Measurement, Reason, Result, Tiering
from flipbench.core.text import clipped
from flipbench.results.report import wording
from flipbench.results.report.capacity import capacity_sentences
from flipbench.results.report.choice import bursting_sentence, cache_clause, cheapest_sentence, is_choice, none_sentence
from flipbench.results.report.factors import factor_sentence
from flipbench.results.report.knees import knee_sentences
from flipbench.results.report.nightly import regression_sentence, suspected_sentence
from flipbench.results.report.notable import size_of
from flipbench.results.report.side_effects import has_twofold_side_effect, side_effect_sentence
from flipbench.results.report.trial_lengths import unchecked_sentence
from flipbench.results.report.wording import METRIC_NAMES, capital, number, percent_digits, quoted, share

_HEADLINE_SENTENCES = 5
_MESSAGE_COLUMNS = 300
# IOPS and throughput that change by factors this close are one speed.
_ONE_SPEED = 0.02
# The reasons whose findings are too long for the headline, in short.
_CAUSES: dict[Reason | None, str] = {
    "failed-trial": "a trial failed, and it may be the one that matters",
    "carry-over": "an arm slows the trial after it",
    "too-few-ios": "the trials have too few I/Os",
}
_COMMAND_VERBS = {"seconds": "took", "figure": "gave"}
_ACRONYMS = ("cpu", "ebs", "efs", "iops", "ssd")


class _Sentence(NamedTuple):
    text: str
    # The headline keeps the lowest: what fails the gate, then what changed, then the rest.
    rank: int
    # Whether it says that a figure doubled or halved, which the headline keeps whatever its rank.
    twofold: bool = False


def headline(result: Result) -> list[str]:
    """Returns the answer in plain text, led by the status if the study did not complete.

    It has the five most important sentences, and any other that says that a figure doubled or halved.
    """
    notice = status_notice(result)
    sentences = list(_sentences(result))
    if notice:
        sentences.insert(0, _Sentence(notice, 0))
    kept = sorted(sentences, key=lambda sentence: sentence.rank)[:_HEADLINE_SENTENCES]
    return [sentence.text for sentence in sentences if sentence in kept or sentence.twofold]


def lead_sentence(result: Result) -> str:
    """Returns the headline's most important sentence, for a row of a list."""
    if notice := status_notice(result):
        return notice
    sentences = _sentences(result)
    return min(sentences, key=lambda sentence: sentence.rank).text if sentences else ""


def answer(result: Result) -> list[str]:
    """Returns every sentence but the status, for a format that shows the status separately."""
    return [sentence.text for sentence in _sentences(result)]


def status_notice(result: Result, whole_cause: bool = False) -> str | None:
    if result.status == "completed":
        return None
    state = {"failed": "failed", "cancelled": "was cancelled"}.get(result.status, "has not finished")
    cause = "" if result.status == "cancelled" else " ".join((result.cause or "").split())
    parts = [f"This study {state}.", cause if whole_cause else clipped(cause, _MESSAGE_COLUMNS)]
    if any(measurement.trials for measurement in result.measurements):
        parts.append("Its figures come only from the trials that finished.")
    return " ".join(filter(None, parts))


def _sentences(result: Result) -> list[_Sentence]:
    if not any(m.trials or m.failed_trials or m.value == 0 for m in result.measurements) and not any(
        c.rounds or c.verdict == "invalid" for c in result.comparisons
    ):
        return [_Sentence("Nothing was measured.", 1)]
    expectations, cheapest, bursting = _expectations(result), cheapest_sentence(result), bursting_sentence(result)
    choice, after_comparisons = [], [(expectations, 1), (cheapest, 2), (bursting, 1)]
    if chooses := is_choice(result):
        # In a list of studies, a regression still comes first.
        lead = (cheapest or none_sentence(result), 1 if result.regressions else 0)
        choice, after_comparisons = [lead, (bursting, 1), (expectations, 1)], []
    ranked: list[tuple[str, int] | _Sentence] = [
        (_not_sustained(result), 0),
        *choice,
        (_tiering(result), 1),
        (factor_sentence(result), 1),
        *capacity_sentences(result),
        *zip(knee_sentences(result), (1, 3), strict=False),
        *_changed(result, "worse", 1),
        *_changed(result, "better", 2),
        (_never_ran(result), 1),
        (_same(result), 3),
        (same_on_same_files(result), 3),
        (unchecked_sentence(result), 2),
        (_undecided(result), 2),
        _Sentence(side_effect_sentence(result, worse=True), 1, has_twofold_side_effect(result, worse=True)),
        _Sentence(side_effect_sentence(result, worse=False), 3, has_twofold_side_effect(result, worse=False)),
        ("" if chooses else _capped(result), 3),
        (_unequal_load(result), 1),
        (_untouched(result), 0),
        (_invalid(result), 1),
        (_levels(result), 1),
        *after_comparisons,
        (regression_sentence(result), 0),
        # A decline is said every night, so it does not lead.
        (suspected_sentence(result), 1 if all(drop.long_term for drop in result.suspected) else 0),
    ]
    return [_Sentence(*each) for each in ranked if each[0]]


def _never_ran(result: Result) -> str:
    """Returns the sentence that names the arms with no counted trial, good or failed."""
    tried = {m.arm for m in result.measurements if m.trials or m.failed_trials or m.findings}
    missing = [quoted(arm.name) for arm in result.arms if arm.name not in tried]
    if not missing or not tried:
        return ""
    if len(missing) == 1:
        return f"The arm {missing[0]} never ran a counted trial, so nothing is known of it."
    return f"The arms {wording.some(missing, 3)} never ran a counted trial, so nothing is known of them."


def _tiering(result: Result) -> str:
    known = [t for t in result.tiering if t.peak_ssd_growth_bytes is not None or t.drain_seconds is not None]
    if not known:
        return ""
    ends = sorted(known, key=lambda tiering: tiering.peak_ssd_growth_bytes or 0)
    shown = known if len(known) <= 2 else [ends[0], ends[-1]]
    parts = (f"{wording.with_arm(result, each.arm)}, {_tier_use_words(each)}".lstrip(", ") for each in shown)
    return capital("; ".join(parts)) + "."


def _tier_use_words(tiering: Tiering) -> str:
    parts = []
    if tiering.peak_ssd_growth_bytes is not None:
        parts.append(f"SSD use rose by {units.format_bytes(max(tiering.peak_ssd_growth_bytes, 0))} at its peak")
    if tiering.drain_seconds is not None:
        parts.append(f"tiering drained in {units.format_duration(tiering.drain_seconds)}")
    return " and ".join(parts)


def _changed(result: Result, verdict: str, rank: int) -> list[_Sentence]:
    """Returns sentences on the comparisons with one verdict: the largest change, then the others."""
    # Capacities have sentences of their own.
    found = [c for c in result.comparisons if c.verdict == verdict and c.metric != "capacity"]
    found.sort(key=size_of, reverse=True)
    if not found:
        return []
    largest, *others = found
    subject, plural = wording.workload_phrase(result, largest.workload)
    arm, baseline = wording.arm_phrases(result, largest)
    text = f"With {arm}, {subject} {_predicate(largest, plural)} with {baseline}"
    if levels := wording.both_levels(largest.metric, largest.value, largest.baseline_value, largest.figure):
        text += f": {levels}"
    if wording.may_be_within_margin(largest, result.margin):
        text += f", which may still be within the {share(result.margin)} margin"
    first = _Sentence(f"{text}.", rank, size_of(largest) >= TWOFOLD)
    if not others:
        return [first]
    sizes = sorted(others, key=lambda c: abs(c.change or 0))
    span = " to ".join(dict.fromkeys(f"{percent_digits(c.change or 0)}%" for c in (sizes[0], sizes[-1])))
    rest = f"{capital(number(len(others)))} more {_cases_are(result, len(others))} {verdict}{_with(result, others)}"
    rest += f", by {span} in {_metrics(others)}"
    if slight := sum(wording.may_be_within_margin(c, result.margin) for c in others):
        which = "it" if len(others) == 1 else f"{number(slight)} of them"
        rest += f"; {which} may still be within {share(result.margin)}"
    return [first, _Sentence(f"{rest}.", rank + 2, size_of(others[0]) >= TWOFOLD)]


def _predicate(comparison: Comparison, plural: bool) -> str:
    """Returns the change in words, up to its `than` or `as`."""
    change, metric = comparison.change or 0, comparison.metric
    if _is_speed(comparison):
        speed = wording.amount(change, comparison.interval, ("fast", "faster", "slower"))
        return f"{'are' if plural else 'is'} {speed}"
    if metric == "seconds":
        return f"takes {wording.amount(change, comparison.interval, ('long', 'longer', 'less time'))}"
    article = "a " if is_latency(metric) or metric == "figure" else ""
    return (
        f"{'have' if plural else 'has'} {article}{METRIC_NAMES[metric]} {wording.amount(change, comparison.interval)}"
    )


def _is_speed(comparison: Comparison) -> bool:
    """Returns whether "faster" says it all. Where block sizes differ, IOPS and throughput do not move together."""
    if comparison.metric not in ("iops", "bandwidth", "ops"):
        return False
    iops, bandwidth = (1 + comparison.changes.get(metric, comparison.change or 0) for metric in ("iops", "bandwidth"))
    return math.isclose(iops, bandwidth, rel_tol=_ONE_SPEED)


def _with(result: Result, comparisons: list[Comparison]) -> str:
    """Returns the words that name these comparisons' arms."""
    arms = list(dict.fromkeys(wording.arm_phrases(result, comparison)[0] for comparison in comparisons[:50]))
    count = len({comparison.arm for comparison in comparisons})
    return f" with {' or '.join(arms)}" if count <= 2 else f" with {arms[0]} and {number(count - 1)} other arms"


def _metrics(comparisons: list[Comparison]) -> str:
    names = list(dict.fromkeys(METRIC_NAMES[comparison.metric] for comparison in comparisons))
    return " or ".join(names) if len(names) <= 3 else "their own metrics"


def _capped(result: Result) -> str:
    """Returns a sentence on arms that a limit keeps to one throughput, unless their latency has shown a difference.

    A capacity's trials are steered to one latency, which therefore shows nothing.
    """
    by_rate = [c for c in result.comparisons if higher_is_better(c.metric, c.figure) and c.metric != "capacity"]
    found = [c for c in by_rate if not c.side_effects and any(finding.code == "capped" for finding in c.findings)]
    if not found:
        return ""
    names = wording.some([*dict.fromkeys(quoted(c.workload) for c in found)], 1)
    which = "" if len(found) == len(result.comparisons) else f" for {names}"
    text = f"Both arms are capped{which}, which can hide a cost"
    largest = max(found, key=lambda c: abs(c.changes.get("latency", 0)))
    change = largest.changes.get("latency", 0)
    # A study from before 0.2.0 has no `storage`, and its latency was never tested for a side effect.
    is_untested = result.started_at and all(arm.storage is None for arm in result.arms)
    if is_untested and abs(change) > result.margin:
        whose = f" of {wording.case(result, largest.workload, largest.arm)}" if len(found) > 1 else ""
        return f"{text}; the mean latency{whose} changed by {wording.signed(change)}, which may be noise."
    return f"{text}; no difference in latency was shown."


def _unequal_load(result: Result) -> str:
    """Returns a sentence on a latency that was measured at less than its offered load, or ""."""
    for m in result.measurements:
        if is_latency(m.metric) and any(finding.code == "rate-not-reached" for finding in m.findings):
            return f"{wording.case(result, m.workload, m.arm)} did not reach its rate, so its latency is for less load."
    return ""


def _untouched(result: Result) -> str:
    """Returns a sentence on a command that did not use the target, unless a withheld verdict says so."""
    if any(c.reason == "target-untouched" for c in result.comparisons) and len(result.comparisons) == 1:
        return ""
    for m in result.measurements:
        for finding in m.findings:
            if finding.code in ("target-untouched", "folder-unused"):
                return f"{wording.case(result, m.workload, m.arm)}: {finding.message}"
    return ""


def _cases_are(result: Result, count: int) -> str:
    """Returns "workload is", "comparisons are" or the like. With two arms, "workload" is the plainer word."""
    noun = "workload" if len({c.arm for c in result.comparisons}) == 1 else "comparison"
    return f"{noun} is" if count == 1 else f"{noun}s are"


def _opening(result: Result, found: list[Comparison]) -> str:
    """Returns the subject and verb of a sentence about these comparisons."""
    if len(result.comparisons) == 1:
        subject, plural = wording.workload_phrase(result, found[0].workload)
        return f"With {wording.arm_phrases(result, found[0])[0]}, {subject} {'are' if plural else 'is'}"
    count = f"all {number(len(found))}" if len(found) == len(result.comparisons) else number(len(found))
    return capital(f"{count} {_cases_are(result, len(found))}".replace("all two", "both"))


def _same(result: Result) -> str:
    found = [c for c in result.comparisons if c.verdict == "same"]
    if not found:
        return ""
    text = f"{_opening(result, found)} within {share(result.margin)}"
    if len(found) == len(result.comparisons) and len({c.baseline for c in found}) == 1:
        text += f" of {quoted(found[0].baseline)}"
    text += f" in {_metrics(found)}"
    if len(result.comparisons) == 1 and found[0].interval:
        text += f" ({wording.signed_interval(found[0].interval)})"
        if levels := wording.both_levels(found[0].metric, found[0].value, found[0].baseline_value, found[0].figure):
            text += f": {levels}"
    limits = {(m.workload, m.arm): name for m in result.measurements if (name := _limit_name(m))}
    held = Counter(limits.get((c.workload, c.arm)) or limits.get((c.workload, c.baseline)) for c in found)
    del held[None]
    for name, count in held.most_common(1):
        which = "" if len(found) == 1 else "all " if count == len(found) else f"{number(count)} of them "
        text += f", {which}at the {name} limit"
    if watched := [c.seconds_watched for c in found if c.seconds_watched]:
        least = "at least " if max(watched) > 1.05 * min(watched) else ""
        text += f"; each arm was watched for {least}{units.format_duration(min(watched))}"
    return f"{text}."


def same_on_same_files(result: Result) -> str:
    """Returns the sentence for a `same` that may only show that both arms used the same files, or ""."""
    found = (finding for c in result.comparisons if c.verdict == "same" for finding in c.findings)
    return next((finding.message for finding in found if finding.code == "same-files"), "")


def _limit_name(measurement: Measurement) -> str | None:
    limit = measurement.limit
    if not limit or limit.name in ("unknown", "latency-bound"):
        return None
    return " ".join(word.upper() if word in _ACRONYMS else word for word in limit.name.split("-"))


def _undecided(result: Result) -> str:
    found = [c for c in result.comparisons if c.verdict == "undecided"]
    if not found:
        return ""
    text, largest = f"{_opening(result, found)} undecided", max(found, key=size_of)
    if len(result.comparisons) == 1 and largest.change is not None:
        text += f" ({_open_change(largest)})"
        if largest.metric != "capacity" and largest.value is not None:
            text += f", at {wording.both_levels(largest.metric, largest.value, largest.baseline_value, largest.figure)}"
    elif largest.change is not None:
        case = (
            f"{wording.workload_phrase(result, largest.workload)[0]}{_with(result, [largest])}, {_open_change(largest)}"
        )
        text += f" (the largest: {case})" if len(found) > 1 else f" ({case})"
    if largest.reason in _CAUSES:
        return f"{text}: {_CAUSES[largest.reason]}."
    if largest.reason == "not-sustained" or not largest.explanation:
        return f"{text}."
    return f"{text}. {clipped(largest.explanation, _MESSAGE_COLUMNS)}"


def _open_change(comparison: Comparison) -> str:
    """Returns an undecided change and, if only noise keeps it so, how bad and how good it could be."""
    text = f"{METRIC_NAMES[comparison.metric]} {wording.signed(comparison.change or 0)}"
    interval = comparison.interval
    if interval is None or comparison.reason not in ("noise", "too-few-rounds", None):
        return text
    if wording.signed_interval(interval) == wording.TOO_WIDE:
        return f"{text}, with an interval {wording.TOO_WIDE}"
    worst, best = interval if higher_is_better(comparison.metric, comparison.figure) else interval[::-1]
    return f"{text}: no worse than {wording.signed(worst)}, no better than {wording.signed(best)}"


def _not_sustained(result: Result) -> str:
    """Returns the sentence on the first answer that long trials speak against. A loss comes before any other."""
    cases: list[tuple[str, str, Comparison | Expectation]] = [(c.workload, c.arm, c) for c in result.comparisons]
    cases += [(m.workload, m.arm, expectation) for m in result.measurements for expectation in m.expectations]
    cases = [case for case in cases if case[2].reason == "not-sustained"]
    if not cases:
        return ""
    workload, arm, first = max(cases, key=lambda case: bool(case[2].long_trials and case[2].long_trials.is_loss))
    confirmed = first.long_trials is not None and first.long_trials.outcome == "overturns"
    subject = f"The answer for {wording.workload_phrase(result, workload)[0]}{wording.with_arm(result, arm)}"
    return f"{subject} {'does' if confirmed else 'may'} not last. {first.explanation}"


def _invalid(result: Result) -> str:
    found = [c for c in result.comparisons if c.verdict == "invalid"]
    if not found:
        return ""
    text = f"{_opening(result, found)} invalid, so no change is claimed"
    reason = next((finding for c in found for finding in c.findings if finding.severity == "error"), None)
    return f"{text} ({reason.code})." if reason else f"{text}."


def _levels(result: Result) -> str:
    """Returns a sentence of plain figures, for a study that has nothing to compare."""
    if result.comparisons:
        return ""
    parts = []
    measured = [m for m in result.measurements if m.value is not None and not m.capacity]
    for m in measured[:2]:
        ends = wording.level_interval(m.metric, m.interval, m.figure)
        if ends == wording.TOO_WIDE:
            ends = "too few rounds to say how surely"
        interval = f" ({ends})" if ends else ""
        verb = "ran at" if higher_is_better(m.metric, m.figure) else f"had a {METRIC_NAMES[m.metric]} of"
        if higher_is_better(m.metric, m.figure) and operation_of(m.metric):
            verb = f"had {METRIC_NAMES[m.metric]} of"
        verb = _COMMAND_VERBS.get(m.metric, verb)
        parts.append(
            f"{wording.workload_phrase(result, m.workload)[0]} {verb} {wording.level(m.metric, m.value, m.figure)}"
        )
        parts[-1] += interval + (f", at the {limit} limit" if (limit := _limit_name(m)) else "")
    if rest := len(measured[2:]):
        parts.append(f"{number(rest)} more {'workload was' if rest == 1 else 'workloads were'} measured")
    if lacking := [m for m in result.measurements if m.trials and m.value is None and not m.capacity]:
        names = wording.some([quoted(m.workload) for m in lacking], 1)
        parts.append(f"{names} gave no {METRIC_NAMES[lacking[0].metric]}: see the findings")
    if failed := sum(1 for m in result.measurements if m.failed_trials and not m.trials):
        parts.append(f"every trial of {wording.counted(failed, 'workload')} failed")
    return capital("; ".join(parts)) + "." if parts else ""


def _expectations(result: Result) -> str:
    found = [(m, expectation) for m in result.measurements for expectation in m.expectations]
    if not found:
        return ""
    verdicts = Counter(expectation.verdict for _, expectation in found)
    if verdicts["met"] == len(found):
        met = "The expectation was met" if len(found) == 1 else f"All {len(found):,} expectations were met"
        cache = cache_clause(result.measurements)
        if cache and cache not in cheapest_sentence(result):
            return f"{met}{cache}."
        return f"{met}."
    counts = ", ".join(f"{verdicts[word]:,} {word}" for word in ("met", "missed", "undecided") if verdicts[word])
    for m, e in found:
        if e.verdict == "missed" and e.explanation:
            bound = f"{wording.expected(e)} {clipped(e.bound, 24)}"
            miss = f"{wording.case(result, m.workload, m.arm)} missed {bound}"
            return f"Expectations: {counts}; {miss}. {clipped(e.explanation, _MESSAGE_COLUMNS)}"
        if e.verdict == "missed":
            miss = f"{wording.case(result, m.workload, m.arm)} gave {wording.level(e.metric, e.value, e.figure)}"
            return f"Expectations: {counts}; {miss}, against {wording.expected(e)} {clipped(e.bound, 24)}."
    return f"Expectations: {counts}."
