"""Plans more rounds for what a study left open. The stopping rule needs no account of the looks so far."""

from bisect import bisect_left, bisect_right
from functools import partial
from itertools import product

from flipbench.core.analysis.evidence import Evidence
from flipbench.core.decision.outstanding import Outstanding
from flipbench.core.decision.tally import Judged
from flipbench.core.errors import BadInput
from flipbench.core.planning.blocks import TimeCase
from flipbench.core.planning.build import limit_passed
from flipbench.core.planning.corrections import corrections
from flipbench.core.planning.extent import extent
from flipbench.core.planning.looks import FIRST_LOOK
from flipbench.core.planning.plan import Plan
from flipbench.core.planning.resumption import Course, Resumption
from flipbench.core.planning.stages import Stage
from flipbench.core.planning.time_budget import refuse_if_no_check_fits, refuse_if_no_round_fits
from flipbench.core.study.model import MAX_ROUNDS

# Unless the user names a number, a resumed study adds at most this many times its rounds.
_MAX_GROWTH = 3
# The rounds that would decide are themselves estimated from noise, so this many times as many are allowed.
_HEADROOM = 2
# Beyond that growth, no more than this is suggested. Less noise or a wider margin is then the better cure.
_MOST_SUGGESTED_ROUNDS, _MOST_SUGGESTED_SECONDS = 500, 7200.0


def resumed_plan(
    plan: Plan, evidence: Evidence, study: str, completed: bool, rounds: int | None, seconds: float | None
) -> Plan:
    """Returns the plan that goes on from a study's blocks. Raises BadInput if it cannot go on.

    With neither `rounds` nor `seconds`, it finishes the plan or adds what should decide, within the limits on size.
    """
    left = evidence.outstanding()
    rest = _rest_of_plan(plan, left, evidence)
    finishing = not (rounds or seconds) and bool(rest or left.is_unchecked())
    courses = rest if finishing else _more_rounds(left, rest, rounds or (MAX_ROUNDS if seconds else None))
    _refuse_to_mix_methods(plan, courses, study)
    resumed = _with_courses(plan, evidence, study, courses, seconds)
    resumption = resumed.resumptions[-1]
    resumption.finishes_plan = finishing and plan.keeps_to_plan
    resumption.in_history = completed or any(earlier.in_history for earlier in plan.resumptions)
    if not _rest_of_plan(resumed, Outstanding(resumed, evidence.tally), evidence):
        _require_long_trials(resumed, left, study)
    if passed := limit_passed(resumed):
        message = f"{_most_rounds(courses):,} more rounds may need {passed}."
        allowed = _rounds_within_limits(resumed)
        if not allowed:
            raise BadInput(study, f"{message} Run what is undecided as a smaller study.")
        if rounds:
            raise BadInput("rounds", f"{message} Ask for at most {allowed}.")
        resumption.courses = _capped(courses, allowed)
    refuse_if_no_round_fits(resumed, "time")
    return resumed


def rounds_to_resume(plan: Plan, left: Outstanding, evidence: Evidence, completed: bool) -> int | None:
    """Returns the `--rounds` to suggest, for the questions that a sensible number of them could decide."""
    undecided = [each for each in left.judged if each.question.kind != "level" and each.question.rounds]
    undecided = [each for each in undecided if each.judgement.rounds_needed and _is_open(left, each)]
    if not undecided:
        return None
    needs, rest = [*map(_rounds_lacking, undecided)], _rest_of_plan(plan, left, evidence)
    # Fewer than the rest of the plan would cut short the questions that have hardly begun.
    planned = 0 if completed else _most_rounds(rest)
    usual = max(planned, _MAX_GROWTH * max(FIRST_LOOK, *(each.question.rounds for each in undecided)))
    more = range(usual + usual % 2 + 2, min(_HEADROOM * max(needs), _MOST_SUGGESTED_ROUNDS) + 1, 2)
    in_time = bisect_right(more, _MOST_SUGGESTED_SECONDS, key=partial(seconds_to_resume, plan, left, evidence))
    sensible = min(more[in_time - 1] if in_time else usual, MAX_ROUNDS)
    allowed = _rounds_within_limits(_with_courses(plan, evidence, "", _more_rounds(left, rest, sensible), None))
    in_reach = [need for need in needs if need <= allowed]
    return min(max(_HEADROOM * max(in_reach), planned), allowed) if in_reach else None


def seconds_to_resume(plan: Plan, left: Outstanding, evidence: Evidence, rounds: int) -> float:
    """Returns the longest that a resumption with these `--rounds` should take, but for any long trials."""
    courses = _more_rounds(left, _rest_of_plan(plan, left, evidence), rounds)
    size = extent(_with_courses(plan, evidence, "", courses, None), TimeCase.WORST, checks=False)
    return round(size.seconds + size.preparing_seconds)


def was_cut_short(plan: Plan, left: Outstanding, evidence: Evidence) -> bool:
    """Returns whether the stopping rule wanted rounds of the last phase that were not run."""
    last = plan.phases - 1
    return bool(left.courses(last, _rounds_done(evidence).get(last, 0)))


def needs_too_many_rounds(left: Outstanding, suggested: int | None) -> bool:
    """Returns whether only rounds stand between some question and its verdict, and more of them than are suggested."""
    noisy = (each for each in left.judged if each.judgement.reason == "noise" and each.question.kind != "level")
    return any(_rounds_lacking(each) > (suggested or 0) for each in noisy)


def _refuse_to_mix_methods(plan: Plan, courses: dict[int, Course], study: str) -> None:
    """Refuses to add trials to those of 0.1.0 where that release gave another figure for the same work."""
    for workload in (plan.workloads[number] for number in courses):
        bounds = [*workload.bounds, *filter(None, [workload.latency_bound])]
        for cell, metric in product(workload.cells, [workload.metric, *(bound.metric for bound in bounds)]):
            today = cell.model_copy(update={"counts_untimed_waits": True, "prepares_own_data": True})
            if changed := [clause for clause in corrections(today, metric) if clause not in corrections(cell, metric)]:
                message = f"New trials of '{workload.name}' would not match its old ones: since 0.2.0, {changed[0]}."
                raise BadInput(study, f"{message} Run the study again.")


def _require_long_trials(resumed: Plan, left: Outstanding, study: str) -> None:
    """Refuses a resumption that has no rounds to run, unless it has long trials that fit."""
    if not left.is_unchecked():
        cure = next((each.judgement.explanation for each in left.judged if each.judgement.answer == "undecided"), None)
        advice = cure or "Run it again instead."
        raise BadInput(study, f"Nothing in this study is left that more rounds could decide. {advice}")
    for phase in range(resumed.phases):
        refuse_if_no_check_fits(resumed, Stage("diagnose", phase, left.long_trials(phase), long=True))


def _rounds_done(evidence: Evidence) -> dict[int, int]:
    """Returns each phase's last round, rounded up to a whole mirrored pair."""
    return {block.phase: block.round + block.round % 2 for block in evidence.blocks if block.counts}


def _rest_of_plan(plan: Plan, left: Outstanding, evidence: Evidence) -> dict[int, Course]:
    """Returns the rounds that the study itself would still run, over all its phases."""
    done, rest = _rounds_done(evidence), dict[int, Course]()
    for phase in range(plan.phases):
        for number, course in left.courses(phase, done.get(phase, 0)).items():
            known = rest.setdefault(number, course)
            known.arms |= course.arms
            known.most_rounds = max(known.most_rounds, course.most_rounds)
    return rest


def _more_rounds(left: Outstanding, rest: dict[int, Course], rounds: int | None) -> dict[int, Course]:
    """Returns `rounds` more, or else what should decide, for each workload that is undecided or was cut short."""
    courses, timings = dict[int, Course](), left.timings()
    for each in left.judged:
        question = each.question
        cut_short = question.workload in rest and left.is_alive(question)
        if cut_short or _is_open(left, each):
            so_far = max(question.rounds, FIRST_LOOK, left.first_look(question))
            most = rounds or min(max(_HEADROOM * _rounds_lacking(each), so_far), _MAX_GROWTH * so_far)
            timing = rest[question.workload].timing if cut_short else timings[question.workload]
            course = courses.setdefault(
                question.workload, Course(arms=set(), timing=timing, least_rounds=2, most_rounds=2)
            )
            course.arms.update(question.arms)
            course.command_seconds = left.command_seconds(question.workload)
            course.most_rounds = max(course.most_rounds, most + most % 2)
            to_first_look = left.first_look(question) - question.rounds_run
            course.least_rounds = min(max(course.least_rounds, to_first_look), course.most_rounds)
    return courses


def _is_open(left: Outstanding, judged: Judged) -> bool:
    """Returns whether a question is undecided, and more rounds may change that."""
    return judged.judgement.answer == "undecided" and left.could_use_more(judged)


def _rounds_lacking(judged: Judged) -> int:
    return max((judged.judgement.rounds_needed or 0) - judged.question.rounds, 2)


def _with_courses(
    plan: Plan, evidence: Evidence, study: str, courses: dict[int, Course], seconds: float | None
) -> Plan:
    """Returns a copy of the plan that resumes it. Its time and its deadline are its own."""
    resumption = Resumption(
        study=study,
        last_block=max((int(block.name) for block in evidence.blocks), default=0),
        rounds_done=_rounds_done(evidence),
        courses=courses,
        in_history=False,
    )
    resumed = plan.model_copy(update={"resumptions": [*plan.resumptions, resumption], "notices": [*plan.notices]})
    resumed.time_seconds, resumed.max_seconds = seconds, None
    return resumed


def _most_rounds(courses: dict[int, Course]) -> int:
    return max((course.most_rounds for course in courses.values()), default=0)


def _capped(courses: dict[int, Course], rounds: int) -> dict[int, Course]:
    return {number: course.at_most(rounds) for number, course in courses.items()}


def _rounds_within_limits(resumed: Plan) -> int:
    """Returns how many of a resumed plan's rounds fit the limits on a study's size, which may be none."""
    *earlier, resumption = resumed.resumptions

    def is_too_large(rounds: int) -> bool:
        resized = resumption.model_copy(update={"courses": _capped(resumption.courses, rounds)})
        return bool(limit_passed(resumed.model_copy(update={"resumptions": [*earlier, resized]})))

    most = _most_rounds(resumption.courses)
    return 2 * bisect_left(range(2, most, 2), True, key=is_too_large) if is_too_large(most) else most
