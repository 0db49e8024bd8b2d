"""Resuming, played through the real schedule with made-up readings."""

import pytest

from benchmarks import watching
from benchmarks.resumable import ResumableStudy
from flipbench.core.analysis.resuming import resumed_plan
from flipbench.core.errors import BadInput
from flipbench.core.formats.findings import new_finding
from flipbench.core.planning.extent import deadline_seconds
from flipbench.results.report.next_step import next_step
from flipbench.results.report.notes import notes_of
from flipbench.results.report.sentences import answer
from tests.core.diagnosis.cases import FSX
from tests.planned import evidence_of, planned

TWO = [{"name": name, "rw": "randread", "bs": bs, "size": "1m"} for name, bs in (("clear", "4k"), ("noisy", "8k"))]


def study_of(noise, change=0.0, seed=1, **keys):
    workloads = [workload for workload in TWO if workload["name"] in noise]
    return ResumableStudy(planned(**{"workloads": workloads} | keys), noise, change, seed)


def most_rounds(resumption):
    return max(course.most_rounds for course in resumption.courses.values())


def test_only_what_is_undecided_runs_again_and_its_rounds_count_on():
    study = study_of({"clear": 0.002, "noisy": 0.1}, stop={"max_rounds": 6})
    study.run()
    assert study.verdicts() == ["same", "undecided"]
    before = study.comparisons()[0]

    study.resume(600)
    added = study.run()

    assert {trial.workload for block in added for trial in block.trials} == {"noisy"}
    assert (added[0].round, study.comparisons()[1].rounds) == (7, added[-1].round)
    assert (study.verdicts(), study.comparisons()[0]) == (["same", "same"], before)


def test_a_cancelled_study_goes_on_with_a_whole_pair_and_gives_up_as_it_would_have():
    study = study_of({"noisy": 0.5})
    study.run(counted_blocks=11)

    study.resume()
    added = study.run()

    assert (added[0].round, study.verdicts()) == (7, ["undecided"])
    assert added[-1].round < 64


def test_rounds_that_were_asked_for_are_run_however_unlikely_they_are_to_decide():
    study = study_of({"noisy": 2.0})
    first = study.run()[-1].round
    study.resume(100)
    assert (first, study.run()[-1].round) == (16, 116)


def test_a_resumed_study_that_is_cancelled_is_finished_to_the_rounds_that_it_was_given():
    study = study_of({"noisy": 2.0})
    study.run()
    study.resume(20)
    study.run(counted_blocks=8)
    study.resume()
    assert study.run()[-1].round == 36


def test_a_study_that_is_cancelled_and_resumed_again_and_again_is_seldom_wrong():
    outcomes = [watching.follow(0.06, 0, {}, True, seed) for seed in range(200)]
    assert sum(wrong for wrong, _, _ in outcomes) <= 10


def test_a_resumed_study_has_a_deadline_of_its_own():
    study = study_of({"noisy": 2.0}, stop={"max_rounds": 4, "max_time": "280s"}, trial={"sustain": "0s"})
    study.run()
    study.resume(360)
    assert deadline_seconds(study.plan) > 360 * 2 * 20


def test_a_study_cancelled_in_its_second_phase_does_not_set_the_first_level_again():
    arms = [{"name": "size", "settings": {"fsx.throughput_capacity": [128, 256]}}]
    study = study_of({"noisy": 0.1}, 1.0, arms=arms, target=FSX | {"accept_slow_changes": True})
    assert study.run(counted_blocks=9)[-1].phase == 1

    study.resume()

    assert {block.phase for block in study.run()} == {1}
    assert study.verdicts() == ["better"]


def test_an_undecided_comparison_across_phases_is_not_resumed_since_more_rounds_do_not_cover_drift():
    arms = [{"name": "size", "settings": {"fsx.throughput_capacity": [128, 256]}}]
    study = study_of({"noisy": 0.5}, arms=arms, target=FSX | {"accept_slow_changes": True})
    study.run()

    assert (study.verdicts(), study.result().rounds_to_resume) == (["undecided"], None)
    with pytest.raises(BadInput, match="use longer trials"):
        study.resume()


def test_a_study_with_nothing_undecided_is_refused():
    study = study_of({"clear": 0.002})
    study.run()
    with pytest.raises(BadInput, match="Nothing in this study is left"):
        study.resume()


def test_a_study_that_rounds_cannot_cure_is_refused_with_what_can():
    study = study_of({"clear": 0.002})
    study.run()
    study.evidence.tally.questions[0].sides[0].failure = new_finding("no-io", "It failed.")
    assert study.result().rounds_to_resume is None
    with pytest.raises(BadInput, match="Check that the target answers"):
        study.resume()


def test_a_study_cancelled_before_its_long_trials_says_so_and_is_resumed_for_them_alone():
    study = study_of({"clear": 0.002}, -0.5)
    study.run(counted_blocks=8)
    assert [(c.verdict, c.provisional) for c in study.comparisons()] == [("worse", True)]
    assert any("long trials have not checked" in note for note in notes_of(study.result()))

    study.resume()

    assert study.run() == []
    assert [(c.verdict, c.provisional, c.long_trials.trials) for c in study.comparisons()] == [("worse", False, 1)]


def flipped_on_aws(noise, **keys):
    """Each of its rounds is two blocks, and a study on AWS may have 250."""
    arms = [{"name": "n", "settings": {"nfs.nconnect": [1, 2]}}]
    study = study_of(
        {"noisy": noise}, arms=arms, target={"kind": "nfs", "server": "nas.example.com", "export": "/b"}, **keys
    )
    study.run()
    return study


@pytest.mark.parametrize("noise", [0.07, 0.1, 0.15, 0.3, 0.6])
def test_the_rounds_that_a_result_suggests_are_never_refused(noise, monkeypatch):
    # So that only AWS's limit on blocks is in the way.
    monkeypatch.setattr("flipbench.core.analysis.resuming._MOST_SUGGESTED_SECONDS", 86400)
    study = flipped_on_aws(noise, stop={"max_rounds": 16})
    result = study.result()
    (comparison,) = result.comparisons

    if comparison.rounds_to_decide - comparison.rounds > 124:
        assert result.rounds_to_resume is None
    else:
        assert most_rounds(study.resume(result.rounds_to_resume)) >= comparison.rounds_to_decide - comparison.rounds


def test_the_default_rounds_keep_within_the_limits_and_too_many_are_refused_with_the_most_that_fit():
    study = flipped_on_aws(2.0, stop={"rounds": 100})
    with pytest.raises(BadInput, match=r"over the limit of 250 on AWS\. Ask for at most 124\."):
        study.resume(126)
    assert most_rounds(study.resume()) == 124


def test_the_suggested_rounds_decide_most_studies():
    decided = []
    for seed in range(60):
        study = study_of({"noisy": 0.06}, seed=seed, stop={"max_rounds": 16})
        study.run()
        if rounds := study.result().rounds_to_resume:
            study.resume(rounds)
            study.run()
            decided.append(study.verdicts() != ["undecided"])
    assert sum(decided) >= 0.8 * len(decided) > 30


@pytest.mark.parametrize("runtime", ["100ms", "15s"])
def test_more_rounds_are_not_suggested_by_the_thousand_or_for_most_of_a_day(runtime):
    advice = set()
    for seed in range(12):
        study = study_of({"noisy": 0.5}, seed=seed, stop={"max_rounds": 16}, trial={"runtime": runtime, "ramp": "0s"})
        study.run()
        result = study.result().model_copy(update={"started_at": "2026-01-01T00:00:00Z"})

        assert (result.rounds_to_resume or 0) <= 500
        assert (result.seconds_to_resume or 0) <= 2 * 3600
        if step := next_step(result, [], None):
            advice.add((bool(result.rounds_to_resume), "--rounds" in step.text, "longer trials" in step.text))
    assert {each[:2] for each in advice} == {(True, True), (False, False)}
    assert (False, False, False) not in advice


def test_a_hopeless_question_does_not_set_the_rounds_that_are_suggested_for_another():
    study = study_of({"clear": 0.06, "noisy": 1.0}, stop={"max_rounds": 16})
    study.run()
    result = study.result()

    assert result.rounds_to_resume == 2 * (result.comparisons[0].rounds_to_decide - 16)
    assert "some of it" in next_step(result, [], None).text
    assert any("Widen stop.margin" in notice for notice in result.notices)


def test_a_question_that_needs_few_rounds_does_not_wait_for_the_noisiest():
    study = study_of({"clear": 0.08, "noisy": 0.4}, stop={"max_rounds": 16})
    study.run()
    assert study.verdicts() == ["undecided", "undecided"]

    study.resume(2000)
    study.run(counted_blocks=1600)

    clear = study.comparisons()[0]
    assert (clear.verdict, clear.rounds < 400) == ("same", True)


def test_an_undecided_expectation_gets_the_command_too():
    study = study_of({"noisy": 0.2}, arms=["a"], workloads=[TWO[1] | {"expect": {"iops": "> 1000"}}])
    study.run()
    command = f"`flipbench resume first --rounds {study.result().rounds_to_resume}`"
    assert "Expectations: 1 undecided." in answer(study.result())
    assert command in next_step(study.result(), [], None).text


@pytest.mark.parametrize(("stop", "last_round", "rounds"), [({}, 6, 5), ({"rounds": 10}, 11, 10)])
def test_a_study_that_was_cancelled_with_a_verdict_in_sight_is_finished_as_planned(stop, last_round, rounds):
    study = study_of({"clear": 0.002}, -0.5, stop=stop)
    study.run(counted_blocks=6)
    assert [(c.verdict, c.reason) for c in study.comparisons()] == [("undecided", "too-few-rounds")]

    study.resume()

    assert study.run()[-1].round == last_round
    assert [(c.rounds, c.verdict) for c in study.comparisons()] == [(rounds, "worse")]


def test_a_failed_trial_does_not_keep_a_cancelled_study_from_being_finished():
    study = study_of({"clear": 0.002}, -0.5, stop={"rounds": 10})
    study.run(counted_blocks=8)
    study.evidence.tally.questions[0].sides[0].failure = new_finding("no-io", "It failed.")
    assert study.verdicts() == ["worse"]

    study.resume()

    assert study.run()[-1].round == 10


def test_the_rounds_suggested_for_a_cancelled_study_are_at_least_the_rest_of_its_plan():
    study = study_of({"noisy": 0.002})
    study.run(counted_blocks=4)
    assert study.result().rounds_to_resume == 62


def test_a_time_that_is_too_short_for_a_pending_check_is_refused_and_does_not_erase_it():
    study = study_of({"clear": 0.002}, -0.5)
    study.run(counted_blocks=8)
    with pytest.raises(BadInput, match="Give it at least 5m"):
        study.resume(seconds=120)

    study.resume(seconds=300)
    study.run()

    assert study.comparisons()[0].long_trials.seconds == 120


@pytest.mark.parametrize("counted_blocks", range(1, 8))
def test_a_study_of_fixed_rounds_gets_them_all_wherever_it_was_cancelled(counted_blocks):
    study = study_of({"clear": 0.002}, -0.5, stop={"rounds": 4})
    study.run(counted_blocks)
    study.resume()
    study.run()
    assert [(c.verdict, c.rounds) for c in study.comparisons()] == [("worse", 4)]


def test_rounds_that_would_run_nothing_are_refused():
    study = study_of({"clear": 0.002}, -0.5, stop={"rounds": 6}, trial={"sustain": "0s"})
    study.run(counted_blocks=8)
    study.status = "completed"
    with pytest.raises(BadInput, match="Nothing in this study is left"):
        study.resume(rounds=10)
    study.resume()
    assert study.run()[-1].round == 6


def test_a_study_across_phases_that_ends_on_noise_is_not_said_to_have_run_out_of_time():
    arms = [{"name": "size", "settings": {"fsx.throughput_capacity": [128, 256]}}]
    study = study_of({"noisy": 0.5}, arms=arms, target=FSX | {"accept_slow_changes": True})
    study.run()
    assert not any("to keep within" in notice for notice in study.result().notices)


def test_a_study_that_needs_more_rounds_than_it_can_be_given_says_what_else_to_do():
    result = flipped_on_aws(0.6).result()
    assert (result.rounds_to_resume, any("Widen stop.margin" in notice for notice in result.notices)) == (None, True)


def test_a_paced_latency_of_an_earlier_release_is_not_mixed_with_todays():
    paced = {"name": "noisy", "rw": "randread", "rate_iops": 100, "metric": "latency"}
    plan = planned(workloads=[paced])
    assert resumed_plan(plan, evidence_of(plan, []), "old", False, 2, None).resumptions
    for cell in plan.workloads[0].cells:
        cell.counts_untimed_waits = False
    with pytest.raises(BadInput, match=r"would not match its old ones.*Run the study again"):
        resumed_plan(plan, evidence_of(plan, []), "old", False, 2, None)
