import pytest

from benchmarks.simulation import comparisons_of
from flipbench.core.decision.tally import Tally
from flipbench.core.formats.findings import new_finding
from flipbench.core.formats.trials import Proof
from tests.planned import answers, planned, played


def steady(**by_arm):
    return lambda workload, arm, round: by_arm.get(arm, 100)


def failing(arm, rounds, code="no-io"):
    def change(block):
        if block.arm == arm and block.round in rounds:
            block.trials[0].failure = new_finding(code, "It failed.")

    return change


@pytest.mark.parametrize(
    ("metric", "value", "verdict"),
    [
        ("iops", 80, "worse"),
        ("iops", 120, "better"),
        ("latency", 80, "better"),
        ("latency", 120, "worse"),
        ("iops", 97, "same"),
    ],
)
def test_the_verdict_follows_the_metric_and_the_margin(metric, value, verdict):
    (comparison,), _, _ = played(planned(workloads=[{"metric": metric}]), steady(b=value))
    assert (comparison.verdict, comparison.rounds) == (verdict, 4)
    assert comparison.change == pytest.approx(value / 100 - 1)


def test_equal_readings_from_a_coarse_scale_still_have_an_interval():
    (comparison,), _, _ = played(planned(workloads=[{"metric": "p99"}]), steady())
    assert comparison.interval[1] > 1 / 64


def test_noise_that_never_settles_is_undecided_and_says_how_many_rounds_would_do():
    (comparison,), _, _ = played(
        planned(stop={"max_rounds": 16}), lambda w, arm, round: 100 + (arm == "b") * (15 if round % 2 else -13)
    )
    assert (comparison.verdict, comparison.reason, comparison.rounds) == ("undecided", "noise", 16)
    assert 60 < comparison.rounds_to_decide < 120


@pytest.mark.parametrize(("swing", "verdict", "rounds"), [(8, "same", range(18, 64)), (40, "undecided", [16])])
def test_rounds_past_16_are_taken_only_where_they_are_likely_to_decide(swing, verdict, rounds):
    (comparison,), _, _ = played(
        planned(), lambda w, arm, round: 100 * (1 + swing / 100) ** ((arm == "b") * (round % 3 - 1))
    )
    assert (comparison.verdict, comparison.rounds in rounds) == (verdict, True)


def test_a_decided_workload_stops_while_the_others_go_on():
    plan = planned(workloads=[{"name": "quiet"}, {"name": "noisy"}], trial={"sustain": "0s"})
    comparisons, blocks, _ = played(
        plan, lambda w, arm, round: 100 + (w == "noisy" and arm == "b") * (30, -30, 5)[round % 3]
    )
    assert [(c.workload, c.rounds) for c in comparisons] == [("quiet", 4), ("noisy", 16)]
    assert sum(trial.workload == "quiet" for block in blocks for trial in block.trials) == 8


def test_fixed_rounds_and_a_narrower_precision_both_run_longer():
    wobbly = lambda w, arm, round: 100 if arm == "a" else 80 + round % 2  # noqa: E731
    rounds = [played(planned(stop=stop), wobbly)[0][0].rounds for stop in ({}, {"rounds": 7}, {"precision": "0.6%"})]
    assert rounds == [4, 7, 14]


def test_one_round_has_no_interval_and_no_verdict():
    (comparison,), _, _ = played(planned(stop={"rounds": 1}), steady(b=50))
    assert (comparison.verdict, comparison.interval, comparison.findings[0].code) == ("undecided", None, "single-run")


@pytest.mark.parametrize(
    ("side", "value", "verdict"),
    [
        ("b", 100, "undecided"),
        ("b", 150, "undecided"),
        ("b", 50, "worse"),
        ("a", 50, "undecided"),
        ("a", 150, "better"),
    ],
)
def test_a_side_that_stalled_once_loses_its_pair_and_is_never_cleared(side, value, verdict):
    (comparison,), _, _ = played(planned(), steady(b=value), failing(side, [2]))
    assert (comparison.verdict, comparison.rounds, comparison.findings[0].code) == (verdict, 3, "no-io")


def test_a_workload_that_keeps_failing_is_invalid_and_given_up():
    (comparison,), blocks, _ = played(planned(), steady(), failing("b", range(1, 17), "io-error"))
    assert (comparison.verdict, comparison.change, comparison.interval) == ("invalid", None, None)
    assert blocks[-1].round == 2


def test_one_block_that_was_not_proved_leaves_no_verdict():
    def change(block):
        block.proofs = [Proof(setting="hook.x", wanted="on", proved=block.round != 3, evidence="read back as off")]

    (comparison,), _, _ = played(planned(), steady(b=50), change)
    assert (comparison.verdict, comparison.change) == ("invalid", None)
    assert "read back as off" in comparison.findings[0].message


def test_warm_up_rounds_are_kept_and_not_counted():
    def change(block):
        if block.kind == "warmup" and block.arm == "b":
            block.trials[0].failure = new_finding("no-io", "Cold.")

    (comparison,), blocks, _ = played(planned(trial={"warmup_rounds": 2}), steady(), change)
    assert (comparison.verdict, comparison.rounds) == ("same", 4)
    assert sum(block.kind == "warmup" for block in blocks) == 4


@pytest.mark.parametrize(
    ("bound", "verdict"), [(">= 90", "met"), (">= 110", "missed"), ("< 110", "met"), (">= 100", "undecided")]
)
def test_an_expectation_is_judged_by_its_interval(bound, verdict):
    plan = planned(arms=["a"], workloads=[{"expect": {"iops": bound}}])
    _, _, tally = played(plan, lambda w, arm, round: 100 + (-1) ** round)
    assert answers(plan, tally, "bound") == [verdict]


def test_replaying_the_blocks_gives_what_the_schedule_decided():
    plan = planned(arms=["a", "b", {"name": "c", "baseline": "b"}], workloads=[{"bs": ["4k", "8k"]}])
    live, blocks, _ = played(plan, lambda w, arm, round: 100 + len(w) + (arm == "c") * 9 * (round % 3))
    tally = Tally.of(plan)
    for block in blocks:
        tally = Tally.model_validate_json(tally.model_dump_json())
        tally.add(plan, block)
    tally.close_round(plan)
    assert comparisons_of(plan, tally) == live
    assert {c.rounds for c in live if c.arm == "b"} == {4} != {c.rounds for c in live if c.arm == "c"}


def test_percentiles_beyond_the_end_of_fios_scale_are_never_the_same():
    (comparison,), _, _ = played(planned(workloads=[{"metric": "p99"}]), lambda *_: 17.1e6)
    assert (comparison.verdict, comparison.findings[0].code) == ("undecided", "outlier")
