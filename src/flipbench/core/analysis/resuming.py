"""Gives a study's undecided questions more rounds, without spending its 5% twice.

A question pays for its new looks with the shares of the planned looks that it never reached, and with half of what
is left of its reserve. So it can be resumed any number of times.
"""

from flipbench.core.analysis import intervals
from flipbench.core.analysis.evidence import Evidence
from flipbench.core.analysis.question import Question
from flipbench.core.analysis.tally import Tally
from flipbench.core.errors import BadInput
from flipbench.core.formats.results import Result
from flipbench.core.planning.plan import Plan
from flipbench.core.planning.resumption import MoreLooks, Resumption

# Unless the user names a number, a resumed study at most multiplies its rounds by this.
_MAX_GROWTH = 4


def replay(plan: Plan, evidence: Evidence) -> Tally:
    """Returns the tally as it stood after the last block."""
    tally = Tally.of(plan)
    for block in evidence.blocks:
        tally.add(plan, block)
    tally.close_round(plan)
    return tally


def resumption_of(plan: Plan, evidence: Evidence, study: str, completed: bool, rounds: int | None) -> Resumption:
    """Returns how to go on from a study's blocks. Without `rounds`, it finishes the plan or adds what should decide."""
    tally, done = replay(plan, evidence), _rounds_done(evidence)
    undecided = _undecided(plan, tally)
    if not undecided:
        raise BadInput(study, "Nothing in this study is left that more rounds could decide. Run it again instead.")
    questions, more_rounds = {}, 0
    for number, question in undecided.items():
        start = done.get(_last_phase(plan, question), 0)
        looks = [look for look in _unused_looks(plan, question) if look > start]
        if rounds or not looks:
            looks = _spread(start, rounds or _likely_rounds(plan, tally, question), len(looks))
        alpha = _alpha_left(plan, tally, question)
        if not alpha:
            message = "This study ran to its end under a method that kept nothing of its 5% for more rounds."
            raise BadInput(study, f"{message} Run it again, with a larger stop.max_rounds.")
        length = tally.lengths.get(question.workload)
        questions[number] = MoreLooks(
            workload=question.workload,
            looks=looks,
            alpha=alpha / len(looks),
            full_length=length is not None and length.full_length,
        )
        more_rounds = max(more_rounds, looks[-1] - start)
        if length and not (length.short or length.full_length) and looks == plan.looks:
            # Its pilots are still to choose a length, and the rest of its plan is the rounds of that length.
            more_rounds = max(more_rounds, plan.workloads[question.workload].short_trials[0].max_rounds)
    return Resumption(
        study=study,
        last_block=max((int(block.name) for block in evidence.blocks), default=0),
        rounds_done=done,
        questions=questions,
        more_rounds=more_rounds,
        in_history=completed or any(earlier.in_history for earlier in plan.resumptions),
    )


def advise_resuming(result: Result, plan: Plan, tally: Tally) -> None:
    """Restates the rounds that would decide each comparison as those of a resumed study, whose intervals are wider."""
    result.resumes = plan.resumptions[-1].study if plan.resumptions else None
    compared = [question for question in tally.questions if question.baseline is not None]
    for comparison, question in zip(result.comparisons, compared, strict=True):
        if comparison.rounds_to_decide and question.open and (total := _rounds_to_decide(plan, tally, question)):
            comparison.rounds_to_decide = total
            more = total - comparison.rounds
            result.rounds_to_resume = max(result.rounds_to_resume or 0, more + more % 2)


def _undecided(plan: Plan, tally: Tally) -> dict[int, Question]:
    found = {}
    for number, question in enumerate(tally.questions):
        if question.kind == "bound":
            undecided = tally.expectation(plan, question) == "undecided"
        else:
            undecided = question.kind == "level" or tally.verdict(plan, question) == "undecided"
        if question.open and not question.invalid and undecided:
            found[number] = question
    return found


def _rounds_done(evidence: Evidence) -> dict[int, int]:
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


def _spread(start: int, rounds: int, unused_looks: int) -> list[int]:
    """Returns evenly spaced looks over these further rounds, each after a whole mirrored pair."""
    pairs, count = (rounds + 1) // 2, _look_count(unused_looks)
    return sorted({start + 2 * max(pairs * number // count, 1) for number in range(1, count + 1)})


def _look_count(unused_looks: int) -> int:
    return max(unused_looks, 2)


def _rounds_to_decide(plan: Plan, tally: Tally, question: Question) -> int | None:
    alpha = _alpha_left(plan, tally, question) / _look_count(len(_unused_looks(plan, question)))
    found = tally.estimate(question, alpha) if alpha else None
    if found is None:
        return None
    rounds = min(sample.count for sample in (question.sample, question.baseline_sample) if sample)
    return intervals.rounds_to_decide(found, rounds, alpha, plan.margin)


def _likely_rounds(plan: Plan, tally: Tally, question: Question) -> int:
    """Returns the further rounds that should decide a question, with room to spare: at least as many again."""
    # Its own rounds: another workload's short trials may have run many more.
    usual = max(question.sample.count, plan.looks[0])
    total = _rounds_to_decide(plan, tally, question) if question.baseline is not None else None
    if total is None:
        return usual
    return min(max(2 * (total - question.sample.count), usual), (_MAX_GROWTH - 1) * usual)
