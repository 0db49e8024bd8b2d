"""Capacities in the headline, the exports, the price and the history."""

import csv
import io
import random
from pathlib import Path

import pytest

from benchmarks.capacity_model import Queue, one_server, plan_of, simulate
from flipbench.core.study.document import read_document
from flipbench.results.history.entries import entry_of
from flipbench.results.report.charts.capacity import capacity_charts
from flipbench.results.report.charts.drawing import svg_of
from flipbench.results.report.markdown import render_markdown
from flipbench.results.report.provisional import provisional_lines
from flipbench.results.report.sentences import headline
from flipbench.results.report.spreadsheet import summary_csv, trials_csv
from flipbench.results.report.tidy import tidy_rows
from tests.core.diagnosis.cases import HUGE, Ran, diagnosed

EXT4, XFS = (Queue(one_server(500), peak, speed_noise=0.002) for peak in (40_000, 48_000))
TOO_SLOW = Queue(one_server(2500))
CROWDED = Queue(one_server(500), speed_noise=0.002, cpu_share=0.9)


def test_every_format_gives_the_capacity():
    result, evidence = simulate(plan_of(2), 1, [EXT4, XFS])
    (sentence,) = headline(result)
    assert sentence.startswith("Within a p99 of 2 ms, 'xfs' carries 3")
    assert " IOPS, 20% more (between 1" in sentence
    assert "### Capacity" in render_markdown(result)
    assert f'"capacity_iops",{result.measurements[0].trials},' in summary_csv(result, evidence)
    rows = [row for row in tidy_rows(result) if row["metric"] == "capacity"]
    assert [row["value"] for row in rows] == pytest.approx([30_000, 36_000], rel=0.02)
    svg = svg_of(capacity_charts(result)[0].spec)
    assert ("IOPS reached" in svg, ">xfs<" in svg, "stroke-dasharray" in svg) == (True, True, True)


@pytest.mark.parametrize(
    ("queues", "keys", "said"),
    [
        ([TOO_SLOW], {}, "No rate meets a p99 of 2 ms for 'oltp'"),
        ([TOO_SLOW, XFS], {}, "No rate meets a p99 of 2 ms for 'ext4'"),
        ([Queue(lambda _: 900, 1e9)], {}, "the clients can run no more jobs, so the storage may carry more"),
        ([CROWDED], {}, "'oltp' carries at least 2"),
        ([CROWDED], {}, "a client was short of CPU, so the storage may carry more"),
        ([CROWDED, XFS], {}, "), and 'ext4' at least 2"),
        ([Queue(one_server(500), 9000), CROWDED], {}, " IOPS, more than 'ext4' with 6,"),
        ([Queue(one_server(2500), cpu_share=1)], {}, "but the client may be the cause"),
        ([EXT4], {"capacity": "peak"}, "Its knee is at"),
    ],
)
def test_the_headline_says_plainly_what_ended_the_search(queues, keys, said):
    assert said in " ".join(headline(simulate(plan_of(len(queues), **keys), 1, queues)[0]))


def test_the_csv_of_trials_has_the_curve():
    result, evidence = simulate(plan_of(1), 1, [EXT4])
    capacity = result.measurements[0].capacity
    rows = list(csv.DictReader(io.StringIO(trials_csv(result, evidence))))
    offered = sorted(float(row["offered_iops"] or 0) for row in rows if row["kind"] != "diagnose")
    assert offered == pytest.approx(sorted(point.offered_iops or 0 for point in capacity.curve))

    capacity.metric = "p90"
    assert "latency_p90_us" in trials_csv(result, evidence).splitlines()[0].split(",")


def test_a_wide_interval_does_not_squeeze_the_curve_out_of_its_chart():
    result, _ = simulate(plan_of(1), 1, [EXT4])
    result.measurements[0].capacity.interval = (10, 40_000_000)
    assert "10,000,000" not in svg_of(capacity_charts(result)[0].spec)


def test_an_arm_with_no_rate_has_lost_all_of_its_capacity():
    assert "| -100% |" in render_markdown(simulate(plan_of(2), 1, [EXT4, TOO_SLOW])[0])


def test_history_keeps_a_line_for_each_bound_and_shows_a_fall_to_no_rate():
    def level(queue, **keys):
        plan = plan_of(1, **keys)
        return entry_of(simulate(plan, 1, [queue])[0], plan).levels[0]

    usual, fallen, looser = level(EXT4), level(TOO_SLOW), level(EXT4, capacity={"p99": "< 5ms"})
    assert fallen.key == usual.key != looser.key
    assert fallen.value < usual.value / 10
    assert fallen.method == usual.method != ""


def test_history_does_not_follow_a_capacity_that_the_client_may_have_held_down():
    plan = plan_of(1)
    entry = entry_of(simulate(plan, 1, [CROWDED])[0], plan)
    assert (entry.levels, entry.missing) == ([], ["oltp"])


def throttled(block, peak_iops):
    """Returns a trial on a volume with a throttle. What is offered above that waits, for up to the trial's 15 s."""
    offered = block.rates.get(0, peak_iops)
    iops = min(offered, peak_iops)
    return Ran(iops, 500 + 500 * (iops / peak_iops) ** 4 + 15e6 * (1 - iops / offered))


def test_the_example_ranks_the_arms_that_carry_enough_and_prices_each_thousand_iops():
    study = read_document((Path(__file__).parents[3] / "examples/cheapest-storage.yaml").read_bytes()).data
    peaks = {"gp3-3000": 3000, "gp3-11000": 11_000, "gp3-striped": 12_000, "io2": 11_000}

    def ran(_, arm, block):
        return throttled(block, peaks[arm]) if arm in peaks else Ran(block.rates.get(0, 8000), 2700)

    result = diagnosed(ran, client=HUGE, **study | {"target": {}})
    assert [(c.arm, c.monthly_usd) for c in result.ranking] == [("gp3-striped", 8), ("gp3-11000", 48), ("io2", 727.5)]
    prices = {m.arm: m.capacity.monthly_usd_per_1000_iops for m in result.measurements}
    assert (prices["gp3-striped"], prices["efs"]) == (pytest.approx(8 / 12, rel=0.03), None)


def priced(iops_by_arm, noise, **workload_keys):
    """Returns the headline of a study of gp3 volumes. Each arm has the IOPS that it pays for, and those it gets."""
    arms = [{"name": name, "target": {"kind": "ebs", "iops": paid}} for name, (paid, _) in iops_by_arm.items()]
    chance = random.Random(1)

    def ran(_, arm, block):
        return throttled(block, iops_by_arm[arm][1] * chance.lognormvariate(0, noise))

    workload = {"rw": "randread", "numjobs": 32} | workload_keys
    return " ".join(headline(diagnosed(ran, client=HUGE, arms=arms, workloads=[workload], target={})))


@pytest.mark.parametrize(
    ("other", "said"),
    [((6000, 6000), "a month, and '"), ((12_000, 12_000), "'a' costs least: $3.8")],
)
def test_noise_does_not_choose_the_arm_that_costs_least_for_1000_iops(other, said):
    words = priced({"a": (6000, 6000), "b": other}, 0.005, capacity={"p99": "< 2ms"})
    assert (said in words, "are capped" in words) == (True, False)
    assert ("costs least" in words) == (other != (6000, 6000))


def test_the_cheapest_arm_is_named_beside_a_cheaper_one_that_is_undecided():
    words = priced({"near": (6000, 6000), "ample": (9000, 9000)}, 0.01, expect={"iops": ">= 6000"})
    assert "is 'ample', at about $38.00 a month; 'near' would cost less, but may or may not meet them." in words


@pytest.mark.parametrize(
    ("queues", "lines"),
    [
        ([CROWDED, CROWDED], ["oltp, xfs against ext4: undecided"]),
        ([EXT4, TOO_SLOW], ["oltp, xfs against ext4: worse (capacity -100%)"]),
        ([TOO_SLOW, EXT4], ["oltp, xfs against ext4: better"]),
    ],
)
def test_a_running_study_shows_the_change_that_its_result_will(queues, lines):
    plan = plan_of(2)
    shown = provisional_lines(plan, simulate(plan, 1, queues)[1].outstanding())
    assert [line for line in shown if "against" in line] == lines


def test_a_lower_bound_is_never_shown_as_the_capacity():
    plan = plan_of(2)
    result, evidence = simulate(plan, 1, [CROWDED, CROWDED])
    (row,) = (line for line in render_markdown(result).splitlines() if line.startswith("| oltp"))
    assert row.count("at least") == 2
    assert not any("IOPS" in line for line in provisional_lines(plan, evidence.outstanding()))
