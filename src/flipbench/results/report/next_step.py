"""The one most useful thing to do after reading a result."""

import shlex

from flipbench.core import units
from flipbench.core.analysis.side_effects import log_size
from flipbench.core.diagnosis.limits import CLIENT_LIMITS
from flipbench.core.formats.results import Comparison, Expectation, Result
from flipbench.results.report import wording
from flipbench.results.report.choice import is_choice
from flipbench.results.report.document import Paragraph
from flipbench.results.report.finding_groups import FindingGroup
from flipbench.results.report.sentences import same_on_same_files
from flipbench.results.report.side_effects import telling_side_effects

_LABEL = "Next step"
# The warnings which say that something other than the storage may have been measured.
_FIRST_WARNINGS = ("fits-in-cache", "client-bound", "other-traffic", "bursting", "rate-not-reached", "capped")
# Other programs that use this much of the client, in cores, make it a busy machine.
_BUSY_CORES = 0.5
# Less noise is the better cure where a verdict needs so many times the rounds so far, and they take so long.
_MANY_TIMES_THE_ROUNDS, _LONG_SECONDS = 4, 300
# Rounds that take no longer than this are worth running on any machine.
_QUICK_SECONDS = 120


def next_step(result: Result, findings: list[FindingGroup], api: str | None) -> Paragraph | None:
    """Returns the step, or None if it is still running or nothing is left to do. A failure has its own remedy."""
    if result.status not in ("completed", "cancelled") or any(group.code == "not-restored" for group in findings):
        return None
    judged: list[Comparison | Expectation] = [*result.comparisons]
    judged += [expectation for m in result.measurements for expectation in m.expectations]
    reasons: set[str | None] = {each.reason for each in judged}
    if same_on_same_files(result):
        reasons.add("same-files")
    in_the_way = [group for group in findings if group.severity == "error" or group.code in reasons]
    warnings = [group for group in findings if group.severity == "warning"]
    if is_choice(result):
        # The question was which arm is the cheapest at a load, and a limit above that load hides nothing of it.
        warnings = [group for group in warnings if group.code != "capped"]
    warnings.sort(key=lambda group: group.code not in _FIRST_WARNINGS)
    return _remedy(in_the_way) or _against_noise(result, judged, api) or _judge_side_effect(result) or _remedy(warnings)


def _remedy(findings: list[FindingGroup]) -> Paragraph | None:
    """Returns the remedy of the first finding that has one for all its cases."""
    for group in findings:
        if len(advice := group.advice()) == 1:
            return Paragraph(advice[0], "next-step", f"{_LABEL}, for {group.code}")
    return None


def _against_noise(result: Result, judged: list[Comparison | Expectation], api: str | None) -> Paragraph | None:
    """Returns the step for a study that has too few rounds for its noise, or whose answers were not checked."""
    resume, where = f"flipbench resume {result.id}", f" --api {shlex.quote(api)}" if api else ""
    more_rounds = f"`{resume} --rounds {result.rounds_to_resume}{where}`"
    time = f"up to {units.format_duration(result.seconds_to_resume)}" if result.seconds_to_resume else ""
    lacking = (c.rounds_to_decide - c.rounds for c in result.comparisons if c.rounds_to_decide)
    what = "some of it" if max(lacking, default=0) > (result.rounds_to_resume or 0) else "it"
    is_noisy = result.started_at is not None and any(each.reason == "noise" for each in judged)
    is_quick = result.seconds_to_resume is not None and result.seconds_to_resume <= _QUICK_SECONDS
    if is_noisy and not is_quick and (_is_busy(result) or _needs_very_many_rounds(result)):
        place = "the storage" if result.cost else "the machine"
        longer = "give the command more work" if all(w.command for w in result.workloads) else "use longer trials"
        cures = f"Stop other work on {place} and run it again, {longer}, or widen `stop.margin`"
        text = f"The noise hides the answer. {cures}."
        if result.rounds_to_resume and time:
            text += f" As it is, more rounds should decide {what} in {time}: {more_rounds}."
    elif result.rounds_to_resume:
        text = f"More rounds should decide {what}{f', in {time}' if time else ''}: {more_rounds}."
    elif result.status == "cancelled" and any(each.provisional for each in judged):
        text = f"To check that the answers last, run `{resume}{where}`."
    else:
        return None
    return Paragraph(text, "next-step", _LABEL)


def _is_busy(result: Result) -> bool:
    """Returns whether other work ran on the storage or the client. A client that fio itself filled is not busy."""
    for m in result.measurements:
        codes = {finding.code for finding in m.findings}
        crowded = "client-bound" in codes and not (m.limit and m.limit.name in CLIENT_LIMITS)
        if crowded or "other-traffic" in codes or (m.cpu and (m.cpu.idle_cores or 0) >= _BUSY_CORES):
            return True
    return False


def _needs_very_many_rounds(result: Result) -> bool:
    if result.rounds_to_resume is None:
        return True
    rounds = max(m.trials for m in result.measurements)
    is_long = (result.seconds_to_resume or 0) > _LONG_SECONDS
    return is_long and any((c.rounds_to_decide or 0) > _MANY_TIMES_THE_ROUNDS * rounds for c in result.comparisons)


def _judge_side_effect(result: Result) -> Paragraph | None:
    found = [pair for pair in telling_side_effects(result, worse=True) if pair[0].verdict != "worse"]
    if not found:
        return None
    comparison, effect = max(found, key=lambda pair: log_size(pair[1].change))
    if result.started_at is None:
        how = "" if effect.job else f"add `--metric {effect.metric}`"
    elif effect.job:
        how = f"give job {wording.quoted(effect.job)} an `expect` on `{effect.metric}`"
    else:
        how = f"set `metric: {effect.metric}` on {wording.quoted(comparison.workload)}"
    text = f"To judge the {wording.METRIC_NAMES[effect.metric]}, {how} and run it again."
    return Paragraph(text, "next-step", _LABEL) if how else None
