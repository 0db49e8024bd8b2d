"""Resuming, played through the real schedule with made-up readings."""

import math
import random

import pytest

from flipbench.core.analysis.evidence import Evidence
from flipbench.core.analysis.intervals import STUDY_ALPHA
from flipbench.core.analysis.resuming import replay, resumption_of
from flipbench.core.analysis.schedule import BlockSchedule
from flipbench.core.errors import BadInput
from flipbench.core.formats.findings import new_finding
from flipbench.core.formats.trials import BlockSummary, Reading, TrialSummary
from flipbench.core.planning.method import Method
from flipbench.core.state.records import Record
from flipbench.results.bundle.result import build_result
from flipbench.results.report.sentences import answer
from tests.core.diagnosis.cases import FSX
from tests.planned import planned

TWO = [{"name": name, "rw": "randread", "bs": bs, "size": "1m"} for name, bs in (("clear", "4k"), ("noisy", "8k"))]


class Played:
    """`noise` is each workload's spread, and `change` what arms after the first do to IOPS."""

    def __init__(self, noise, change=0.0, seed=1, **keys):
        self.plan, self.noise, self.change = planned(**{"arms": ["a", "b"]} | keys), noise, change
        self.evidence, self.random, self.sequence = Evidence(plan=self.plan), random.Random(seed), 0

    def run(self, counted_blocks=math.inf):
        """Goes on from the blocks so far. Returns the counted blocks that it added."""
        plan, tally, added = self.plan, replay(self.plan, self.evidence), []
        tally.resume(plan)
        self.schedule = BlockSchedule(tally=tally)
        while len(added) < counted_blocks and (block := self.schedule.next_block(plan)):
            self.sequence += 1
            arm = plan.arms[block.arm].name
            summary = BlockSummary(
                name=f"{self.sequence:05}", kind=block.kind, phase=block.phase, round=block.round, arm=arm
            )
            for name in (plan.workloads[number].name for number in block.workloads):
                value = 1000 * (1 + self.change if block.arm else 1) * self.random.lognormvariate(0, self.noise[name])
                readings = {"iops": Reading(value, 1e-5)}
                summary.trials.append(
                    TrialSummary(name="t", workload=name, arm=arm, started_at=0, ended_at=1, readings=readings)
                )
            self.schedule.record(plan, summary)
            self.evidence.add(summary)
            if summary.counts:
                added.append(summary)
        return added

    def resume(self, rounds=None):
        self.plan.resumptions.append(resumption_of(self.plan, self.evidence, "first", True, rounds))
        return self.plan.resumptions[-1]

    def result(self, status="completed"):
        record = Record(id="first", name="t", series="t", bundle="", created_at=0, status=status)
        return build_result(record, self.evidence)

    def verdicts(self):
        tally = replay(self.plan, self.evidence)
        return [tally.verdict(self.plan, question) for question in tally.questions]


def test_only_what_is_undecided_runs_again_and_its_rounds_count_on():
    study = Played({"clear": 0.002, "noisy": 0.1}, workloads=TWO, stop={"max_rounds": 6})
    study.run()
    assert study.verdicts() == ["same", "undecided"]
    before = replay(study.plan, study.evidence).questions[0]

    study.resume(600)
    added = study.run()

    tally = replay(study.plan, study.evidence)
    assert {trial.workload for block in added for trial in block.trials} == {"noisy"}
    assert (added[0].round, tally.questions[1].sample.count) == (7, added[-1].round)
    assert (study.verdicts(), tally.questions[0]) == (["same", "same"], before)
    assert tally.questions == study.schedule.tally.questions


def test_a_cancelled_study_finishes_its_plan_without_the_look_that_its_interval_used():
    study = Played({"noisy": 0.5}, workloads=TWO[1:])
    study.run(counted_blocks=11)

    (more,) = study.resume().questions.values()

    assert more.looks == [8, 12, 16]
    assert study.run()[0].round == 7


def test_however_often_a_study_is_resumed_it_spends_less_than_the_whole_share():
    study = Played({"noisy": 2.0}, workloads=TWO[1:])
    study.run()
    spent = replay(study.plan, study.evidence).alpha * len(study.plan.looks)
    for _ in range(5):
        (more,) = study.resume(8).questions.values()
        study.run()
        spent += more.alpha * len(more.looks)
    assert 0.99 * STUDY_ALPHA < spent < STUDY_ALPHA


def test_a_study_cancelled_in_its_second_phase_does_not_set_the_first_level_again():
    arms = [{"name": "size", "settings": {"fsx.throughput_capacity": [128, 256]}}]
    target = FSX | {"accept_slow_changes": True}
    study = Played({"noisy": 0.2}, 1.0, workloads=TWO[1:], arms=arms, target=target)
    assert study.run(counted_blocks=9)[-1].phase == 1

    study.resume()

    assert {block.phase for block in study.run()} == {1}
    assert study.verdicts() == ["better"]


def test_a_study_with_nothing_undecided_is_refused():
    study = Played({"clear": 0.002}, workloads=TWO[:1])
    study.run()
    with pytest.raises(BadInput, match="Nothing in this study is left"):
        study.resume()


def test_a_finished_study_whose_method_kept_no_reserve_is_refused():
    study = Played({"noisy": 2.0}, workloads=TWO[1:])
    study.plan.method = Method()
    study.run()
    assert "resume" not in " ".join(answer(study.result()))
    with pytest.raises(BadInput, match="kept nothing of its 5%"):
        study.resume()


@pytest.mark.parametrize("counted_blocks", range(1, 32))
def test_wherever_a_study_is_cancelled_its_two_runs_spend_the_planned_share_once(counted_blocks):
    study = Played({"noisy": 2.0}, workloads=TWO[1:])
    study.run(counted_blocks)
    tally, plan = replay(study.plan, study.evidence), study.plan
    (question,) = tally.questions
    earlier = [look for look in plan.looks if look < question.sample.count]
    spent = sum(tally.alpha * plan.method.look_weight(plan.looks, look) for look in earlier)
    if question.sample.count:
        spent += tally.alpha_of(question)

    (more,) = study.resume().questions.values()

    assert spent + more.alpha * len(more.looks) == pytest.approx(0.95 * STUDY_ALPHA)


def test_a_question_takes_no_rounds_after_its_last_look_though_its_arm_runs_on():
    study = Played({"noisy": 2.0}, workloads=[TWO[1] | {"expect": {"iops": "> 1000"}}], stop={"max_rounds": 4})
    study.run()
    study.resume(20).questions[0].looks = [6]

    study.run()

    questions = replay(study.plan, study.evidence).questions
    assert [(question.kind, question.sample.count) for question in questions[:2]] == [("bound", 6), ("paired", 24)]


def flipped_on_aws(noise, **keys):
    """Each of its rounds is two blocks, and a study on AWS may have 250."""
    arms = [{"name": "n", "settings": {"nfs.nconnect": [1, 2]}}]
    target = {"kind": "nfs", "server": "nas.example.com", "export": "/bench"}
    study = Played({"noisy": noise}, workloads=TWO[1:], arms=arms, target=target, **keys)
    study.run()
    return study


@pytest.mark.parametrize("noise", [0.07, 0.1, 0.15, 0.3, 0.6])
def test_the_rounds_that_a_result_suggests_are_never_refused(noise):
    study = flipped_on_aws(noise)
    result = study.result()
    (comparison,) = result.comparisons

    if comparison.rounds_to_decide - comparison.rounds > 124:
        assert result.rounds_to_resume is None
    else:
        assert study.resume(result.rounds_to_resume).more_rounds >= comparison.rounds_to_decide - comparison.rounds


def test_the_default_rounds_keep_within_the_limits_and_too_many_are_refused_with_the_most_that_fit():
    study = flipped_on_aws(2.0, stop={"max_rounds": 100})
    with pytest.raises(BadInput, match=r"over the limit of 250 on AWS\. Ask for at most 124\."):
        study.resume(126)
    assert study.resume().more_rounds == 124


def test_the_suggested_rounds_decide_most_studies():
    decided = []
    for seed in range(60):
        study = Played({"noisy": 0.06}, seed=seed, workloads=TWO[1:])
        study.run()
        if rounds := study.result().rounds_to_resume:
            study.resume(rounds)
            study.run()
            decided.append(study.verdicts() != ["undecided"])
    assert sum(decided) >= 0.8 * len(decided) > 30


def test_a_question_that_needs_few_rounds_does_not_wait_for_the_noisiest():
    study = Played({"clear": 0.08, "noisy": 0.4}, workloads=TWO)
    study.run()
    assert study.verdicts() == ["undecided", "undecided"]

    study.resume(2000)
    study.run(counted_blocks=1600)

    question = replay(study.plan, study.evidence).questions[0]
    assert (question.open, question.sample.count < 400) == (False, True)


def test_a_study_of_the_first_method_goes_on_with_the_questions_that_have_looks_left():
    arms = [{"name": name, "settings": {"fsx.throughput_capacity": [128, 256]}} for name in "ab"]
    arms[1] |= {"baseline": "a"}
    study = Played({"noisy": 2.0}, workloads=TWO[1:], arms=arms, target=FSX | {"accept_slow_changes": True})
    study.plan.method = Method()
    assert study.run(counted_blocks=42)[-1].phase == 1

    study.resume(study.result().rounds_to_resume)

    assert {block.phase for block in study.run(counted_blocks=20)} == {1}


def test_an_undecided_expectation_gets_the_command_too():
    study = Played({"noisy": 0.2}, arms=["a"], workloads=[TWO[1] | {"expect": {"iops": "> 1000"}}])
    study.run()
    assert "Expectations: 1 undecided. Go on with `flipbench resume first --rounds 32`." in answer(study.result())


@pytest.mark.parametrize(("stop", "rounds"), [({}, 6), ({"rounds": 10}, 10)])
def test_a_study_that_was_cancelled_with_a_verdict_in_sight_is_finished_as_planned(stop, rounds):
    study = Played({"clear": 0.002}, -0.5, workloads=TWO[:1], stop=stop)
    study.run(counted_blocks=6)
    assert study.verdicts() == ["worse"]

    study.resume()

    assert (study.run()[-1].round, study.verdicts()) == (rounds, ["worse"])


def test_a_failed_trial_does_not_keep_a_cancelled_study_from_being_finished():
    study = Played({"clear": 0.002}, -0.5, workloads=TWO[:1], stop={"rounds": 10})
    study.run(counted_blocks=8)
    block = next(block for block in study.evidence.blocks if block.counts and block.arm == "b")
    block.trials[0].failure = new_finding("no-io", "It failed.")
    assert study.verdicts() == ["worse"]

    study.resume()

    assert study.run()[-1].round == 10


def test_the_rounds_suggested_for_a_cancelled_study_are_at_least_the_rest_of_its_plan():
    study = Played({"noisy": 0.02}, workloads=TWO[1:], stop={"max_rounds": 64})
    study.run(counted_blocks=4)
    assert study.result("cancelled").rounds_to_resume == 62
