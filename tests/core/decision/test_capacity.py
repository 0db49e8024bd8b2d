"""Capacity on simulated queues whose truth is known, most of them meant to mislead it."""

import random
from statistics import fmean, median

import pytest

from benchmarks.capacity_model import Queue, many_servers, one_server, plan_of, simulate, step, with_hump
from benchmarks.queue_model import Servers, plan_for, run_block, run_block_quickly, study
from flipbench.core.analysis import verdicts
from flipbench.core.analysis.resuming import resumed_plan
from flipbench.core.decision.tally import Tally
from flipbench.core.planning.blocks import Block
from flipbench.results.report.markdown import render_markdown
from flipbench.results.report.sentences import headline

USUAL = Queue(one_server(500), speed_noise=0.01)
TOO_SLOW = Queue(one_server(2500))
NEVER_QUEUES = Queue(lambda _: 900, 1e9, speed_noise=0.005)
CROWDED = Queue(one_server(500), 20_000, speed_noise=0.01, cpu_share=0.95)


def studied(*queues, **keys):
    return simulate(plan_of(len(queues), **keys), 1, queues)[0]


def codes(part):
    return {finding.code for finding in part.findings}


def holds(measurement, truth):
    return measurement.interval[0] <= truth <= measurement.interval[1]


@pytest.mark.parametrize(
    "queue",
    [
        Queue(one_server(500)),
        Queue(many_servers(1000)),
        Queue(step(0.63)),
        Queue(with_hump(one_server(400))),
        Queue(many_servers(1000), overloaded=0.9),
    ],
    ids=["convex", "cliff", "step", "humps", "slower when overloaded"],
)
def test_the_interval_holds_the_highest_rate_within_the_bound(queue):
    plan, truth = plan_of(1), queue.capacity()
    found = [simulate(plan, seed, [queue])[0].measurements[0] for seed in range(20)]
    assert sum(bool(m.interval) and holds(m, truth) for m in found) >= 18
    assert sorted(m.interval[1] / m.value for m in found if m.interval)[10] < 1.055


def test_most_trials_are_near_the_crossing_and_one_is_on_the_flat_part():
    capacity = studied(USUAL).measurements[0].capacity
    near = [point for point in capacity.curve if abs(point.iops / 30_000 - 1) < 0.15]
    assert len(near) > len(capacity.curve) / 2
    assert capacity.curve[0].iops < 15_000


def test_a_change_in_capacity_gets_its_verdict():
    (comparison,) = studied(USUAL, Queue(one_server(500), 34_000, speed_noise=0.01)).comparisons
    assert (comparison.metric, comparison.verdict) == ("capacity", "worse")
    assert comparison.interval[0] < -0.15 < comparison.interval[1]
    assert studied(USUAL, USUAL).comparisons[0].verdict == "same"


def test_noise_around_a_level_latency_at_the_bound_is_not_taken_for_a_crossing():
    plan = plan_of(1)
    found = [simulate(plan, seed, [Queue(lambda _: 2020)])[0].measurements[0] for seed in range(20)]
    assert sum(m.interval is not None for m in found) <= 1
    assert all(codes(m) & {"no-crossing", "bound-not-met"} for m in found if not m.interval)


def test_an_arm_that_meets_the_bound_at_no_rate_is_worse_and_misses_what_is_expected():
    result = studied(USUAL, TOO_SLOW, expect={"capacity": ">= 10k"})
    assert [m.expectations[0].verdict for m in result.measurements] == ["met", "missed"]
    assert (result.measurements[1].value, result.comparisons[0].verdict, result.gate) == (0, "worse", "fail")
    assert studied(TOO_SLOW, USUAL).comparisons[0].verdict == "better"
    assert studied(TOO_SLOW, TOO_SLOW).comparisons[0].verdict == "undecided"


def test_a_capacity_that_the_limit_on_jobs_holds_down_is_only_a_lower_limit():
    result = studied(NEVER_QUEUES, NEVER_QUEUES, expect={"capacity": ">= 2000000"})
    assert [m.capacity.ceiling for m in result.measurements] == ["depth", "depth"]
    assert {result.comparisons[0].verdict, result.measurements[0].expectations[0].verdict} == {"undecided"}
    assert [(m.capacity.jobs, m.interval) for m in result.measurements] == [(1024, None)] * 2
    assert studied(USUAL, NEVER_QUEUES).comparisons[0].verdict == "better"
    assert studied(NEVER_QUEUES, capacity="peak").measurements[0].capacity.ceiling == "depth"


@pytest.mark.parametrize("capacity", ["peak", {"p99": "< 2ms"}])
def test_a_capacity_that_the_clients_cpu_may_hold_down_is_only_a_lower_limit(capacity):
    result = studied(USUAL, CROWDED, capacity=capacity, expect={"capacity": ">= 25000"})
    crowded, (comparison,) = result.measurements[1], result.comparisons
    assert (crowded.capacity.ceiling, crowded.interval, comparison.interval) == ("client-cpu", None, None)
    assert (crowded.expectations[0].verdict, crowded.expectations[0].interval) == ("undecided", None)
    assert (comparison.verdict, comparison.reason, "client-bound" in codes(crowded)) == (
        "undecided",
        "lower-bound-only",
        True,
    )


def test_a_verdict_that_more_cpu_could_not_overturn_stands():
    result = studied(Queue(one_server(500), 8000), CROWDED, expect={"capacity": ">= 10000"})
    assert (result.comparisons[0].verdict, result.measurements[1].expectations[0].verdict) == ("better", "met")
    assert 13_000 < result.measurements[1].value < CROWDED.capacity()


def test_a_client_that_is_short_of_cpu_cannot_show_that_no_rate_meets_the_bound():
    result = studied(USUAL, Queue(one_server(2500), cpu_share=0.95), expect={"capacity": ">= 10000"})
    assert (result.comparisons[0].verdict, result.measurements[1].expectations[0].verdict) == ("undecided",) * 2


@pytest.mark.parametrize("capacity", ["peak", {"p99": "< 2ms"}])
def test_the_search_goes_on_far_above_what_the_studys_own_jobs_reach(capacity):
    queue = Queue(many_servers(1500), 500_000, speed_noise=0.005)
    measurement = studied(queue, numjobs=1, iodepth=1, capacity=capacity).measurements[0]
    assert holds(measurement, 500_000 if capacity == "peak" else queue.capacity())


@pytest.mark.parametrize("numjobs", [1, 8, 48])
def test_the_studys_own_jobs_do_not_set_the_capacity(numjobs):
    # By Erlang's formula, 1% of independent arrivals take over 100 ms at 192 IOPS.
    servers = Servers(4, 16, exponential=True)
    result = study([servers], 1, {"stop": {"rounds": 12}}, numjobs=numjobs, capacity={"p99": "< 100ms"})
    assert holds(result.measurements[0], 192)


def test_a_twofold_change_is_decided_though_a_trial_has_few_ios_for_its_jobs():
    arms = [Servers(1, 4), Servers(1, 8)]
    (comparison,) = study(arms, 1, {"stop": {"rounds": 12}}, capacity={"p99": "< 80ms"}).comparisons
    assert comparison.verdict == "worse"


def test_a_rate_that_is_never_reached_does_not_count_however_quick_its_ios():
    measurement = studied(Queue(lambda used: 300 + 900 * used**4)).measurements[0]
    assert (measurement.capacity.ceiling, holds(measurement, 40_000)) == ("peak", True)


@pytest.mark.parametrize("burst_trials", [1, 3, 6])
def test_a_burst_that_ends_is_not_taken_for_the_capacity(burst_trials):
    bursting = Queue(one_server(500), speed_noise=0.01, speed_at=lambda trial: 3 if trial < burst_trials else 1)
    assert holds(studied(bursting).measurements[0], 30_000)


def test_a_percentile_with_too_few_ios_gives_no_verdict():
    result = studied(*(Queue(one_server(500), peak, speed_noise=0.01) for peak in (30, 40)), numjobs=1)
    assert ("too-few-ios" in codes(result.comparisons[0]), result.comparisons[0].verdict) == (True, "undecided")


def test_the_peak_is_found_above_what_an_overload_leaves_of_it():
    queue = Queue(one_server(500), speed_noise=0.005, overloaded=0.9)
    measurement = studied(queue, capacity="peak").measurements[0]
    assert holds(measurement, 40_000)
    assert measurement.capacity.knee.iops == pytest.approx(20_000, rel=0.3)


def test_noise_does_not_hide_that_an_overload_costs_much_of_the_peak():
    plan, queue = plan_of(1, {"stop": {"rounds": 8}}, capacity="peak"), Queue(one_server(500), overloaded=0.7)
    found = [simulate(plan, seed, [queue])[0].measurements[0] for seed in range(10)]
    held = [holds(each, 40_000) for each in found if each.interval]
    assert len(held) >= 5
    assert all(held)


@pytest.mark.parametrize(
    ("noise", "loss"),
    [(0.003, {"overloaded": 0.96}), (0.06, {"overloaded": 0.9}), (0.003, {"unthrottled": 0.8})],
    ids=["small", "near the noise", "only with no rate"],
)
def test_the_interval_of_a_peak_allows_for_what_an_overload_may_cost(noise, loss):
    plan = plan_of(1, capacity="peak")
    found = [simulate(plan, seed, [Queue(one_server(500), speed_noise=noise, **loss)])[0] for seed in range(10)]
    held = [holds(each.measurements[0], 40_000) for each in found if each.measurements[0].interval]
    assert len(held) >= 7
    assert all(held)


def test_one_slow_paced_trial_does_not_show_that_overload_costs_nothing():
    queue = Queue(one_server(500), speed_noise=0.003, unthrottled=0.9, speed_at=lambda n: 0.9 if n == 7 else 1)
    assert holds(studied(queue, capacity="peak").measurements[0], 40_000)


def test_stalls_at_lower_rates_do_not_hide_what_an_overload_costs():
    queue = Queue(one_server(500), speed_noise=0.003, overloaded=0.8, speed_at=lambda n: 0.3 if 4 <= n <= 6 else 1)
    assert holds(studied(queue, capacity="peak").measurements[0], 40_000)


def test_a_burst_that_ends_in_the_search_leaves_a_peak_a_narrow_interval():
    queue = Queue(one_server(500), speed_noise=0.003, speed_at=lambda trial: 3 if trial < 3 else 1)
    assert studied(queue, capacity="peak").measurements[0].interval == pytest.approx((40_000, 40_000), rel=0.1)


def test_paced_jobs_that_cannot_keep_up_do_not_set_the_peak():
    plan = plan_of(1, {"stop": {"rounds": 8}}, capacity="peak")
    queue = Queue(one_server(500), 32_000, speed_noise=0.06, unthrottled=1.25)
    found = [simulate(plan, seed, [queue])[0].measurements[0] for seed in range(20)]
    assert all(holds(each, 40_000) for each in found if each.interval)
    assert all(each.interval for each in found)


def test_a_steady_peak_is_the_rate_of_the_trials_with_no_rate():
    measurement = studied(Queue(one_server(500), speed_noise=0.003), capacity="peak").measurements[0]
    assert measurement.value == pytest.approx(40_000, rel=0.005)
    assert measurement.interval[1] < 1.03 * measurement.value


def test_a_lucky_trial_does_not_put_the_knee_above_the_peak():
    plan, queue = plan_of(1, capacity="peak"), Queue(lambda _: 900, speed_noise=0.1)
    for seed in range(10):
        capacity = simulate(plan, seed, [queue])[0].measurements[0].capacity
        assert capacity.knee.iops <= capacity.peak.iops


def test_an_expectation_below_every_rate_that_was_tried_says_why_it_is_undecided():
    (expectation,) = studied(TOO_SLOW, expect={"capacity": ">= 100"}).measurements[0].expectations
    assert (expectation.verdict, "say nothing below 1,2" in expectation.explanation) == ("undecided", True)


def test_rounds_start_near_a_crossing_that_lies_above_what_an_overload_leaves():
    queue = Queue(many_servers(1000), speed_noise=0.002, overloaded=0.85)
    _, evidence = simulate(plan_of(1), 1, [queue])
    first = next(block for block in evidence.blocks if block.counts).trials[0]
    assert first.offered_iops == pytest.approx(queue.capacity(), rel=0.1)


def test_a_stored_tally_keeps_its_searches_and_an_undecided_study_can_be_resumed():
    plan = plan_of(2, {"stop": {"max_rounds": 4}})
    _, evidence = simulate(plan, 1, [Queue(one_server(500))] * 2)
    assert Tally.model_validate_json(evidence.tally.model_dump_json()) == evidence.tally
    assert resumed_plan(plan, evidence, "earlier", True, None, None).resumptions[0].courses[0].most_rounds >= 4


def test_trials_so_short_that_the_jobs_start_sets_the_percentile_give_no_interval():
    # 48 jobs that start together, and 24 I/Os beyond p99 in each trial.
    queue = Queue(one_server(500), 213, speed_noise=0.01)
    measurement = studied(queue, numjobs=48, ramp_time="0s", expect={"capacity": ">= 180"}).measurements[0]
    assert (measurement.interval, measurement.expectations[0].verdict) == (None, "undecided")
    assert any("longer trials" in finding.remedy for finding in measurement.findings)


@pytest.mark.parametrize(("ramp", "bias"), [("500ms", 0.014), ("0s", 0.09)])
def test_the_interval_allows_for_the_surge_with_which_jobs_start(ramp, bias):
    # 200 jobs, and 1,000 I/Os beyond p99. The surge makes the storage look slower than it is.
    truth = Queue(one_server(500), 8900)
    seen = Queue(one_server(500), 8900 * (1 - bias), speed_noise=0.002)
    assert holds(studied(seen, numjobs=200, ramp_time=ramp).measurements[0], truth.capacity())


def test_jobs_that_start_together_do_not_make_a_light_load_prove_that_no_rate_meets_the_bound():
    def verdict(ramp):
        result = studied(TOO_SLOW, numjobs=200, ramp_time=ramp, expect={"capacity": ">= 3000"})
        return result.measurements[0].expectations[0].verdict

    assert (verdict("5s"), verdict("0s")) == ("missed", "undecided")


def test_equal_capacities_are_mostly_called_the_same():
    plan, queues = plan_of(2), [Queue(one_server(500))] * 2
    assert [simulate(plan, seed, queues)[0].comparisons[0].verdict for seed in range(10)].count("same") >= 8


def test_more_rounds_go_on_narrowing_a_capacity_at_a_steep_knee():
    plan, queues = plan_of(1, {"stop": {"rounds": 64}}), [Queue(many_servers(1000))]
    found = [simulate(plan, seed, queues)[0].measurements[0] for seed in range(10)]
    assert median((each.interval[1] - each.interval[0]) / 2 / each.value for each in found) < 0.025


@pytest.mark.parametrize(("below_us", "above_us"), [(800, 2300), (1500, 2200)])
def test_latency_that_jumps_to_just_over_the_bound_does_not_raise_the_capacity(below_us, above_us):
    queue = Queue(step(0.6, below_us, above_us), speed_noise=0.01)
    found = [simulate(plan_of(1), seed, [queue])[0].measurements[0] for seed in range(5)]
    assert median(each.value for each in found) == pytest.approx(queue.capacity(), rel=0.03)
    assert sum(holds(each, queue.capacity()) for each in found) >= 4


@pytest.mark.parametrize(("power_below", "power_above"), [(1, 10), (6, 1)])
def test_many_rounds_do_not_narrow_the_interval_past_the_error_of_a_kink(power_below, power_above):
    def p99_us(used):
        return max(700, 2000 * (used / 0.6) ** (power_below if used < 0.6 else power_above))

    queue = Queue(p99_us, speed_noise=0.01)
    found = [simulate(plan_of(1, {"stop": {"rounds": 64}}), seed, [queue])[0].measurements[0] for seed in range(5)]
    assert sum(holds(each, queue.capacity()) for each in found) >= 4


@pytest.mark.parametrize(("order", "cell"), [(1, "% or lower"), (-1, "% or higher")])
def test_beside_a_lower_bound_each_arm_shows_its_own_capacity(order, cell):
    result = studied(*(CROWDED, Queue(one_server(500), 10_000))[::order])
    (comparison,) = result.comparisons
    assert [comparison.baseline_value, comparison.value] == [each.value for each in result.measurements]
    assert cell in render_markdown(result)


def test_a_baseline_with_no_interval_is_not_said_to_carry_its_estimate():
    assert headline(studied(Queue(one_server(1900)), USUAL))[0].endswith("IOPS (no interval).")


def test_a_capacity_that_falls_under_lasting_load_is_withheld_and_fails_the_gate():
    result = studied(USUAL, Queue(one_server(500), speed_noise=0.01, lasting_speed=0.4))
    assert (result.comparisons[0].reason, result.gate) == ("not-sustained", "fail")


def test_stalls_that_begin_under_lasting_load_withhold_what_was_met():
    queue = Queue(many_servers(1000), speed_noise=0.01, lasting_stalls=True)
    result = studied(queue, expect={"capacity": ">= 10000"})
    assert (result.measurements[0].expectations[0].reason, result.gate) == ("not-sustained", "fail")


@pytest.mark.parametrize("keys", [{"fsync": 1}, {"rate_process": "linear"}])
def test_even_gaps_do_not_set_the_capacity(keys):
    # One server of 1 ms carries 776 independent arrivals a second within this bound.
    result = study([Servers(1, 1)], 1, {"stop": {"rounds": 8}}, rw="randwrite", capacity={"p99": "< 10ms"}, **keys)
    assert holds(result.measurements[0], 776)


def test_fresh_files_that_a_higher_rate_would_fill_give_only_a_lower_bound():
    keys = {"rw": "write", "files": "fresh", "size": "24m", "numjobs": 1, "expect": {"capacity": ">= 600"}}
    # The storage carries 881 IOPS, and the files last for a trial at 410.
    result = study([Servers(1, 1)], 1, {"stop": {"rounds": 6}}, capacity={"p90": "< 10ms"}, **keys)
    (found,) = result.measurements
    assert (found.capacity.ceiling, found.interval, found.expectations[0].verdict) == ("fresh-files", None, "undecided")
    assert any(finding.remedy.startswith("Raise size") for finding in found.findings)


def test_a_long_trial_that_fills_its_fresh_files_is_not_taken_for_a_fall():
    keys = {"rw": "write", "files": "fresh", "size": "8m", "numjobs": 1, "expect": {"capacity": ">= 50"}}
    timing = {"trial": {"runtime": "15s", "sustain": "120s"}, "stop": {"rounds": 8}}
    (found,) = study([Servers(1, 1)], 1, timing, capacity={"p90": "< 10ms"}, **keys).measurements
    assert (found.expectations[0].verdict, found.expectations[0].long_trials.outcome) == ("met", "agrees")


def test_storage_that_slows_below_every_rate_of_the_search_is_searched_again():
    queue = Queue(one_server(500), 400, speed_noise=0.01, speed_at=lambda trial: 50 if trial == 0 else 1)
    assert holds(studied(queue, numjobs=1).measurements[0], 300)


def test_a_capacity_below_the_least_that_the_jobs_can_offer_is_not_called_zero():
    # 256 jobs, each with one write a second, offer at least 5,120 IOPS. The second arm carries 2,250.
    result = studied(USUAL, Queue(one_server(500), 3000), numjobs=256, rw="randrw", rwmixread=95)
    (comparison,), slow = result.comparisons, result.measurements[1]
    assert (slow.value, comparison.verdict, comparison.change) == (None, "worse", None)
    assert any("fewer jobs" in finding.remedy for finding in slow.findings)
    assert "a lower one may be" in " ".join(headline(result))


def test_a_peak_that_is_far_too_low_decides_what_its_few_ios_cannot():
    slow = Queue(one_server(500), 200, speed_noise=0.01)
    keys = {"numjobs": 48, "ramp_time": "0s", "expect": {"capacity": ">= 10000"}}
    result = studied(USUAL, slow, **keys)
    found = result.measurements[1]
    assert (found.interval, found.expectations[0].verdict, result.comparisons[0].verdict) == (None, "missed", "worse")
    assert " IOPS (no interval), less than 'ext4' with " in " ".join(headline(result))
    assert studied(slow, USUAL, **keys).comparisons[0].verdict == "better"
    crowded = studied(USUAL, Queue(one_server(500), 200, speed_noise=0.01, cpu_share=0.95), **keys)
    assert crowded.comparisons[0].verdict == "undecided"


def test_a_search_that_starts_again_adds_nothing_to_a_fixed_count_of_rounds():
    slowing = Queue(one_server(500), speed_noise=0.01, speed_at=lambda trial: 1 if trial < 12 else 0.4)
    result, evidence = simulate(plan_of(1, {"stop": {"rounds": 20}}), 1, [slowing])
    assert ("drift" in codes(result.measurements[0]), sum(block.counts for block in evidence.blocks)) == (True, 20)


@pytest.mark.parametrize(
    ("queues", "change"),
    [((CROWDED, Queue(one_server(500), speed_noise=0.01, cpu_share=0.95)), None), ((USUAL, TOO_SLOW), -1)],
    ids=["two lower bounds", "no capacity"],
)
def test_a_change_without_an_interval_is_the_same_in_the_live_status_and_all_of_the_result(queues, change):
    plan = plan_of(2)
    result, evidence = simulate(plan, 1, queues)
    (live,), (final,) = verdicts.comparisons(plan, evidence.outstanding()), result.comparisons
    assert (live.change, final.change, final.changes.get("capacity", change)) == (change, change, change)
    assert final.value == (None if change is None else 0)


@pytest.mark.parametrize(("iops", "jobs"), [(600, 100), (600, 6), (1500, 20)])
def test_the_benchmarks_quick_trials_agree_with_those_from_the_products_job_files(iops, jobs):
    plan, servers = plan_for(1, numjobs=1), Servers(4, 4, exponential=True)
    block = Block(kind="search", phase=0, arm=0, workloads=[0], rates={0: iops}, job_counts={0: jobs})

    def figures(run):
        trials = [run(plan, block, servers, random.Random(seed)) for seed in range(4)]
        return [fmean(trial.readings[metric].value for trial in trials) for metric in ("iops", "latency", "p99")]

    assert figures(run_block_quickly) == pytest.approx(figures(run_block), rel=0.005)


@pytest.mark.parametrize(("ratio", "verdict"), [(1, "undecided"), (2, "better")])
def test_drift_between_the_levels_of_a_slow_setting_does_not_pass_for_a_change_in_capacity(ratio, verdict):
    target = {"kind": "fsx-ontap", "volume": "fsvol-0123456789abcdef0", "accept_slow_changes": True}
    arms = [{"name": "mbps", "settings": {"fsx.throughput_capacity": [128, 256]}}]
    keys = {"target": target | {"disturb_others": True}, "arms": arms, "clients": {}, "diagnose": {"rounds": 0}}
    plan, found = plan_of(2, keys | {"trial": {"sustain": "0s"}}), []
    for seed in range(5):
        queues = [Queue(one_server(500), 20_000 * each, speed_at=lambda n: 0.9985**n) for each in (1, ratio)]
        found += simulate(plan, seed, queues)[0].comparisons
    assert [each.verdict for each in found] == [verdict] * 5
    assert all(each.interval[0] <= ratio - 1 <= each.interval[1] for each in found)
