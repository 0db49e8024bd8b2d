"""Gives a study's undecided questions more rounds, without spending its 5% twice.

A question pays for its new looks with the shares of the planned looks that it never reached, and with half of what
is left of its reserve. So it can be resumed any number of times.
"""

from bisect import bisect_left

from flipbench.core.analysis import intervals
from flipbench.core.analysis.evidence import Evidence
from flipbench.core.analysis.question import Question
from flipbench.core.analysis.tally import Tally
from flipbench.core.errors import BadInput
from flipbench.core.formats.results import Result
from flipbench.core.planning.build import limit_passed
from flipbench.core.planning.plan import Plan
from flipbench.core.planning.resumption import MoreLooks, Resumption

# Unless the user names a number, a resumed study at most multiplies its rounds by this.
_MAX_GROWTH = 4
# The rounds that would decide are themselves estimated from noise, so this many times as many are allowed.
_HEADROOM = 2
# Each look that is added for a question that needs few rounds comes this many times as late as the one before.
_EARLY_LOOK_STEP = 3


def replay(plan: Plan, evidence: Evidence) -> Tally:
    """Returns the tally as it stood after the last block."""
    tally = Tally.of(plan)
    for block in evidence.blocks:
        tally.add(plan, block)
    tally.close_round(plan)
    return tally


def resumption_of(
    plan: Plan, evidence: Evidence, study: str, completed: bool, rounds: int | None, tally: Tally | None = None
) -> Resumption:
    """Returns how to go on from a study's blocks. Raises BadInput if it cannot go on.

    Without `rounds`, it finishes the plan or adds what should decide, as far as the limits on a study's size allow.
    A caller that has already replayed the blocks passes its `tally`.
    """
    tally = tally or replay(plan, evidence)
    if not _unfinished(plan, tally):
        raise BadInput(study, "Nothing in this study is left that more rounds could decide. Run it again instead.")
    if not _resumable(plan, tally):
        message = "This study is from version 0.1, which kept nothing of its 5% for rounds after the last look."
        raise BadInput(study, f"{message} Run it again, with a larger stop.max_rounds.")
    resumption = _new_resumption(plan, tally, evidence, study, rounds)
    if passed := _limit_passed(plan, resumption, resumption.more_rounds):
        allowed = _rounds_within_limits(plan, resumption)
        message = f"{resumption.more_rounds:,} more rounds may need {passed}."
        if not allowed:
            raise BadInput(study, f"{message} Run what is undecided as a smaller study.")
        if rounds:
            raise BadInput("rounds", f"{message} Ask for at most {allowed}.")
        resumption = _new_resumption(plan, tally, evidence, study, allowed)
    resumption.in_history = completed or any(earlier.in_history for earlier in plan.resumptions)
    return resumption


def advise_resuming(result: Result, plan: Plan, tally: Tally, evidence: Evidence) -> None:
    """Sets the `--rounds` to resume with, unless `resume` would refuse them or they could decide nothing.

    Each comparison's rounds to decide become those of a resumed study, whose intervals are wider.
    """
    resumable = _resumable(plan, tally)
    compared = [number for number, question in enumerate(tally.questions) if question.baseline is not None]
    needs = []
    for comparison, number in zip(result.comparisons, compared, strict=True):
        if not comparison.rounds_to_decide or number not in resumable:
            continue
        if total := _rounds_to_decide(plan, tally, resumable[number]):
            comparison.rounds_to_decide = total
            needs.append(total - comparison.rounds)
    for question in resumable.values():
        measured = question.sample.count and not question.failures
        if question.kind == "bound" and measured and _is_undecided(plan, tally, question):
            needs.append(_rounds_needed(plan, tally, question))
    if needs:
        rounds = _HEADROOM * max(needs)
        if result.status != "completed":
            # Fewer than the rest of the plan would cut short the questions that have hardly begun.
            rounds = max(rounds, _new_resumption(plan, tally, evidence, result.id, None).more_rounds)
        allowed = _rounds_within_limits(plan, _new_resumption(plan, tally, evidence, result.id, rounds))
        if allowed >= min(needs):
            result.rounds_to_resume = allowed


def _new_resumption(plan: Plan, tally: Tally, evidence: Evidence, study: str, rounds: int | None) -> Resumption:
    """Returns new looks for every question that can go on, whatever the limits on a study's size."""
    rounds_done = _rounds_done(evidence)
    questions, more_rounds = {}, 0
    for number, question in _resumable(plan, tally).items():
        start = rounds_done.get(_last_phase(plan, question), 0)
        looks = _new_looks(plan, tally, question, start, rounds)
        length = tally.lengths.get(question.workload)
        questions[number] = MoreLooks(
            workload=question.workload,
            looks=looks,
            alpha=_alpha_left(plan, tally, question) / len(looks),
            full_length=length is not None and length.full_length,
        )
        more_rounds = max(more_rounds, looks[-1] - start)
        if length and not (length.short or length.full_length) and looks == plan.looks:
            # Its pilots are still to choose a length, and the rest of its plan is the rounds of that length.
            more_rounds = max(more_rounds, plan.workloads[question.workload].short_trials[0].max_rounds)
    return Resumption(
        study=study,
        last_block=max((int(block.name) for block in evidence.blocks), default=0),
        rounds_done=rounds_done,
        questions=questions,
        more_rounds=more_rounds,
        in_history=False,
    )


def _limit_passed(plan: Plan, resumption: Resumption, rounds: int) -> str | None:
    """Returns the limit on a study's size that a resumption of so many rounds may pass, if there is one."""
    resized = resumption.model_copy(update={"more_rounds": rounds})
    return limit_passed(plan.model_copy(update={"resumptions": [*plan.resumptions, resized]}))


def _rounds_within_limits(plan: Plan, resumption: Resumption) -> int:
    """Returns how many of a resumption's rounds fit the limits on a study's size, which may be none."""
    if not _limit_passed(plan, resumption, resumption.more_rounds):
        return resumption.more_rounds
    choices = range(2, resumption.more_rounds, 2)
    return 2 * bisect_left(choices, True, key=lambda rounds: bool(_limit_passed(plan, resumption, rounds)))


def _unfinished(plan: Plan, tally: Tally) -> dict[int, Question]:
    """Returns the open questions that have no verdict or were cut short, by their places in the tally."""
    return {
        number: question
        for number, question in enumerate(tally.questions)
        if question.open and not question.invalid
        if _is_undecided(plan, tally, question) or _was_cut_short(plan, tally, question)
    }


def _is_undecided(plan: Plan, tally: Tally, question: Question) -> bool:
    if question.kind == "bound":
        return tally.expectation(plan, question) == "undecided"
    return question.kind == "level" or tally.verdict(plan, question) == "undecided"


def _was_cut_short(plan: Plan, tally: Tally, question: Question) -> bool:
    """Returns whether an open question still had planned rounds."""
    last_look = (question.looks or plan.looks)[-1]
    if question.failures:
        # A failed trial may have cost it its last round, so the rounds that were run count.
        return (tally.phase, tally.round) < (_last_phase(plan, question), last_look)
    return question.last_round < last_look


def _resumable(plan: Plan, tally: Tally) -> dict[int, Question]:
    """Returns the unfinished questions that have some of their share of the 5% left."""
    unfinished = _unfinished(plan, tally)
    return {number: question for number, question in unfinished.items() if _alpha_left(plan, tally, question)}


def _rounds_done(evidence: Evidence) -> dict[int, int]:
    """Returns each phase's last round, rounded up to a whole mirrored pair."""
    return {block.phase: block.round + block.round % 2 for block in evidence.blocks if block.counts}


def _last_phase(plan: Plan, question: Question) -> int:
    return max(plan.arms[arm].phase for arm in question.arms)


def _unused_looks(plan: Plan, question: Question) -> list[int]:
    """Returns the looks whose share is unspent. An interval that was given between two looks spent the later one's."""
    looks = question.looks or plan.looks
    if question.estimate(intervals.STUDY_ALPHA) is None:
        # The rounds of an `unpaired` question may be those of its earlier side, which were not looked at.
        return [look for look in looks if look > question.last_round or question.kind == "unpaired"]
    return [look for look in looks if look >= question.last_round][1:]


def _alpha_left(plan: Plan, tally: Tally, question: Question) -> float:
    """Returns the chance of a wrong interval that the question may spend if it is resumed now."""
    looks = question.looks or plan.looks
    shares = sum(plan.method.look_weight(looks, look) for look in _unused_looks(plan, question))
    return (question.alpha or tally.alpha) * shares + tally.reserved_alpha(plan, len(plan.resumptions) + 1)


def _new_looks(plan: Plan, tally: Tally, question: Question, start: int, rounds: int | None) -> list[int]:
    """Returns a question's looks after round `start`. Each follows a whole mirrored pair."""
    planned = [look for look in _unused_looks(plan, question) if look > start]
    if planned and not rounds:
        return planned
    fixed_rounds = len(plan.looks) == 1
    cut_short = _was_cut_short(plan, tally, question)
    if not rounds and cut_short and (fixed_rounds or not _is_undecided(plan, tally, question)):
        # Its interval so far used the share of its last look, so the reserve pays for ending as planned.
        return [max((question.looks or plan.looks)[-1], start + 2)]
    pairs = ((rounds or _default_rounds(plan, tally, question)) + 1) // 2
    count = _look_count(len(planned))
    looks = {start + 2 * max(pairs * number // count, 1) for number in range(1, count + 1)}
    # The rounds are often those that the noisiest question needs, and the others should not have to wait for them.
    early_pairs = (_rounds_needed(plan, tally, question) + 1) // 2
    while 2 * early_pairs <= pairs // count:
        looks.add(start + 2 * early_pairs)
        early_pairs *= _EARLY_LOOK_STEP
    return sorted(looks)


def _look_count(unused_looks: int) -> int:
    return max(unused_looks, 2)


def _rounds_to_decide(plan: Plan, tally: Tally, question: Question) -> int | None:
    """Returns about how many rounds in all would decide a comparison that is resumed, or None if that is unknown."""
    if question.baseline is None:
        return None
    alpha = _alpha_left(plan, tally, question) / _look_count(len(_unused_looks(plan, question)))
    found = tally.estimate(question, alpha)
    if found is None:
        return None
    return intervals.rounds_to_decide(found, _rounds_of(question), alpha, plan.margin)


def _rounds_of(question: Question) -> int:
    """Returns a question's own rounds. Another workload's short trials may have run many more."""
    return min(sample.count for sample in (question.sample, question.baseline_sample) if sample)


def _rounds_needed(plan: Plan, tally: Tally, question: Question) -> int:
    """Returns the further rounds that should decide a question or, if that is unknown, as many as it has had."""
    if total := _rounds_to_decide(plan, tally, question):
        return max(total - _rounds_of(question), plan.looks[0])
    return max(_rounds_of(question), plan.looks[0])


def _default_rounds(plan: Plan, tally: Tally, question: Question) -> int:
    """Returns the further rounds for a question that has no planned look left: one to three times those so far."""
    so_far = max(question.sample.count, plan.looks[0])
    total = _rounds_to_decide(plan, tally, question)
    if total is None:
        return so_far
    wanted = _HEADROOM * (total - question.sample.count)
    return min(max(wanted, so_far), (_MAX_GROWTH - 1) * so_far)
