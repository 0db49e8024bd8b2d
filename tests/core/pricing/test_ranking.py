"""The laws that any ranking by price obeys, on drawn studies; and what only burst credits can do."""

import random

import pytest

from flipbench.core.formats.capacity import Capacity
from flipbench.core.formats.results import Expectation
from flipbench.core.pricing.bill import price
from flipbench.core.state.records import Record
from flipbench.results.report.sentences import headline
from tests.core.diagnosis.cases import HUGE, START, Ran, diagnosed, evidence_of, result_of

EFS, GP2 = {"kind": "efs"}, {"kind": "ebs", "type": "gp2", "size": "100g"}
IO2 = {"kind": "ebs", "type": "io2", "iops": 9000}
UNPRICED = {"kind": "nfs", "server": "10.0.0.5", "export": "/data"}
WORKLOADS = [
    {"expect": {"latency": "< 20ms"}},
    {"expect": {"latency": "< 10s"}},
    {"expect": {"iops": ">= 500"}},
    {"expect": {"bandwidth": ">= 1MiB/s", "latency": "< 40ms"}},
    {"expect": {"iops": "< 50000"}},
    {"expect": {"iops": "< 50000"}, "total_rate_iops": 8000},
    {"expect": {"latency": "< 20ms"}, "thinktime": "1ms"},
    {"expect": {"capacity": "< 50000"}},
    {"expect": {"capacity": ">= 500"}},
]


def studied(arms, workload):
    """`arms` has each name's target and IOPS. An arm's capacity is planted at a share of that, which its IOPS set."""
    bound = workload["expect"].get("capacity")
    keys = {"rw": "randread", "numjobs": 32} | workload | ({"expect": {"iops": bound}} if bound else {})
    listed = [{"name": name, "target": target} for name, (target, _) in arms.items()]

    def ran(_, arm, __):
        return Ran(3000 if bound else arms[arm][1])

    evidence = evidence_of(ran, client=HUGE, target={}, arms=listed, workloads=[keys])
    result = result_of(evidence)
    if bound:
        (planned,) = evidence.plan.workloads[0].bounds
        planned.metric = "capacity"
        for m in result.measurements:
            iops = arms[m.arm][1]
            m.capacity = Capacity(iops=iops, interval=(iops * 0.99, iops * 1.01), curve=[], metric="p99", bound_us=9)
            verdict = "met" if (iops > planned.limit) == planned.at_least else "missed"
            m.expectations = [Expectation(metric="capacity", bound=bound, value=iops, interval=None, verdict=verdict)]
        times = {"created_at": START, "started_at": START}
        price(result, evidence.plan, evidence, Record(id="1", name="t", series="t", bundle="b", **times))
    return result


def drawn(seed):
    rng = random.Random(seed)
    targets = [EFS, EFS, GP2, *rng.sample([GP2, IO2, UNPRICED, {"kind": "ebs"}], 2)]
    rates = rng.sample([200, 900, 1800, 2100, 2400, 2700, 3000], len(targets))
    return dict(zip("abcde", zip(targets, rates, strict=True), strict=True)), WORKLOADS[seed % len(WORKLOADS)]


@pytest.mark.parametrize("seed", range(2 * len(WORKLOADS)))
def test_a_ranking_depends_only_on_its_own_arms_and_never_favours_the_slower(seed):
    arms, workload = drawn(seed)
    ranking = studied(arms, workload).ranking
    names = [choice.arm for choice in ranking]
    assert names
    assert studied({name: arms[name] for name in reversed(arms) if name in names}, workload).ranking == ranking
    for place, name in enumerate(names):
        assert all(arms[name][1] > arms[later][1] for later in names[place + 1 :] if arms[later][0] == arms[name][0])


@pytest.mark.parametrize("expect", [{"capacity": "< 50000"}, {"iops": "< 50000"}])
def test_an_upper_bound_on_a_rate_makes_neither_of_two_alike_arms_the_cheaper(expect):
    result = studied({"slow": (EFS, 1000), "fast": (EFS, 3000)}, {"expect": expect})
    assert len({choice.monthly_usd for choice in result.ranking}) == 1
    assert "cheapest" not in headline(result)[0]


def test_an_arm_at_the_cheapest_price_is_named_too():
    result = studied({"a": (EFS, 900), "b": (IO2, 2000), "c": (IO2, 3000)}, {"expect": {"iops": ">= 850"}})
    assert "is 'c'" in headline(result)[0]
    assert "'b' costs the same" in headline(result)[0]


def test_arms_whose_mixtures_differ_by_their_speed_are_priced_for_one_mixture():
    arms = [{"name": name, "target": EFS} for name in ("a", "b")]
    evidence = evidence_of(lambda *_: 2000, target={}, arms=arms, workloads=[{"rw": "randrw"} | WORKLOADS[1]])
    for trial in evidence.good[evidence.plan.workloads[0].name, "b"]:
        write = trial.flows["write"]
        trial.flows["write"] = write.model_copy(update={"ios": write.ios // 10, "bytes": write.bytes // 10})
    first, second = result_of(evidence).ranking
    assert first.monthly_usd == second.monthly_usd


@pytest.mark.parametrize(
    ("target", "keys", "iops", "bounds"),
    [
        (GP2, {}, 3000, {"bandwidth": (">= 1MiB/s", ">= 8MiB/s")}),
        (GP2, {"bs": "1m"}, 120, {"bandwidth": (">= 50MiB/s", ">= 100MiB/s")}),
        (GP2, {}, 3000, {"capacity": (">= 250", ">= 2000")}),
        (EFS | {"throughput_mode": "bursting"}, {"bs": "1m"}, 90, {"bandwidth": (">= 1MiB/s", ">= 50MiB/s")}),
    ],
)
def test_any_bound_on_a_rate_that_only_burst_credits_meet_is_not_ranked(target, keys, iops, bounds):
    ((metric, both),) = bounds.items()
    results = [studied({"a": (target, iops)}, keys | {"expect": {metric: bound}}) for bound in both]
    assert [(len(r.ranking), r.measurements[0].needs_burst) for r in results] == [(1, False), (0, True)]


def test_the_price_of_1000_iops_counts_only_those_that_last():
    result = studied({"gp2": (GP2, 3000), "gp3": ({"kind": "ebs", "size": "200g"}, 3000)}, WORKLOADS[-1])
    prices = [m.capacity.monthly_usd_per_1000_iops for m in result.measurements]
    assert prices == pytest.approx([10 / 0.3, 16 / 3], rel=0.001)


def test_an_arm_that_keeps_its_latency_without_burst_credits_is_ranked_at_the_rate_that_it_sustains():
    arms = [{"name": "gp2", "target": GP2}, {"name": "efs", "target": EFS}]
    result = diagnosed(
        lambda *_: 3000, client=HUGE, target={}, arms=arms, workloads=[{"rw": "randread"} | WORKLOADS[1]]
    )
    (alone,) = studied({"efs": (EFS, 300)}, WORKLOADS[1] | {"numjobs": 1}).ranking
    assert [(choice.arm, choice.monthly_usd) for choice in result.ranking] == [("gp2", 10), ("efs", alone.monthly_usd)]


def test_existing_nodes_are_not_ranked_as_free_beside_clients_that_are_priced():
    arms = [
        {"name": "small", "target": {"kind": "ebs"}},
        {"name": "large", "target": {"kind": "ebs", "size": "200g"}, "clients": {"nodes": ["i-0123456789abcdef0"]}},
        {"name": "slow", "target": {"kind": "ebs"}, "clients": {"instance_type": "m6i.xlarge"}},
    ]
    keys = {"client": HUGE, "target": {}, "workloads": [{"rw": "randread"} | WORKLOADS[2]]}
    two, three = (diagnosed(lambda _, arm, __: 100 if arm == "slow" else 900, arms=arms[:n], **keys) for n in (2, 3))
    assert [[choice.arm for choice in each.ranking] for each in (two, three)] == [["small", "large"], ["small"]]
    assert "no price is known for 'large'" in headline(three)[0]
