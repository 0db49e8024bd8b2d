"""QoS ceilings: one policy of the study's own, which is gone afterwards whatever went wrong."""

import pytest

from flipbench.core.diagnosis import forecast
from flipbench.core.diagnosis.arm_setup import setup_of
from flipbench.core.errors import FlipbenchError, Transient
from flipbench.core.formats.inventory import Inventory, TargetFacts
from flipbench.core.planning.build import make_plan
from flipbench.core.plugins.flip import flip
from flipbench.core.plugins.storage import StorageUse, Throttle
from tests.core.diagnosis.cases import FSX, HUGE, Ran, fsx_facts, only
from tests.doubles import ontap_qos
from tests.ontap_bench import BY_ADDRESS, NFS, SMB, named, study_of

pytest_plugins = ["tests.ontap_bench"]
IOPS, MBPS = named("ontap.qos_max_iops"), named("ontap.qos_max_mbps")


def limits_of(volume):
    policy = volume.get("qos", {}).get("policy", {})
    return policy.get("max_throughput_iops"), policy.get("max_throughput_mbps")


@pytest.mark.parametrize("target", [NFS, NFS | {"scratch": True}])
def test_each_arm_runs_under_its_own_ceilings_and_no_policy_is_left(bench, target):
    before, seen, connect = bench.ontap.configuration(), set(), bench.clients.connect

    def watch(mount):
        seen.add(limits_of(bench.ontap.volumes[mount.export.lstrip("/")]))
        return connect(mount)

    bench.clients.connect = watch
    arms = ({}, {IOPS.name: "2,000 IOPS"}, {MBPS.name: 50}, {IOPS.name: 500, MBPS.name: "20 MBps"})
    context = bench.run(study_of(target, *arms))
    assert (context.record.status, context.record.cause) == ("completed", None)
    assert all(block.proved for block in context.bundle.evidence().blocks)
    assert seen == {(None, None), (2000, 0), (0, 50), (500, 20)}
    assert bench.ontap.configuration() == before


def test_two_targets_on_one_volume_share_the_policy(bench):
    before = bench.ontap.configuration()
    arms = [{"name": "nfs", "settings": {IOPS.name: 900}}, {"name": "smb", "target": SMB}]
    context = bench.run(study_of(NFS, arms=arms, stop={"rounds": 2}))
    assert (context.record.cause, bench.ontap.configuration()) == (None, before)
    assert all(block.proved for block in context.bundle.evidence().blocks)


@pytest.mark.parametrize(("start", "wanted"), [("none", 700), (700, "none")])
@pytest.mark.parametrize("change", [0, 1])
def test_a_flip_that_breaks_off_after_either_of_its_changes_is_put_back(bench, start, wanted, change):
    access, before = bench.opened(NFS), bench.ontap.configuration()
    bench.flip(access, {IOPS.name: start})
    left = [change]

    def lose_the_reply(path):
        bench.ontap.replies_to_lose = 0 if left[0] else 1
        left[0] -= 1

    bench.ontap.watchers.append(lose_the_reply)
    with pytest.raises(Transient):
        flip(access, IOPS, wanted, lambda: None)
    bench.flip(access, {IOPS.name: "none"})
    assert bench.ontap.configuration() == before


def test_a_policy_that_was_taken_off_during_a_block_is_not_proof(bench):
    access = bench.opened(NFS)
    bench.flip(access, {IOPS.name: 700})
    ontap_qos.assign(bench.ontap, bench.ontap.volumes["vol1"], "none")
    assert not IOPS.prove(access, 700, bench.evidence()).proved


def test_someone_elses_policy_is_never_replaced_and_is_known_as_a_limit(bench):
    ontap_qos.add_policy(bench.ontap, "gold", max_throughput_iops=3000)
    ontap_qos.assign(bench.ontap, bench.ontap.volumes["vol1"], "gold")
    access = bench.opened(NFS)
    assert IOPS.read(access) == "policy gold"
    assert access.target.throttle(access.facts, StorageUse()) == Throttle(3000, 0)
    for value in (700, "none"):
        with pytest.raises(FlipbenchError, match=r"has the QoS policy gold.*target\.scratch"):
            IOPS.guard(access, value)


@pytest.mark.parametrize(("target", "facts"), [(FSX, fsx_facts(2048)), (BY_ADDRESS, TargetFacts())])
@pytest.mark.parametrize(
    ("settings", "bs", "iops"),
    [({IOPS.name: 2000}, "4k", 1990), ({MBPS.name: 50}, "1m", 50)],
)
def test_a_load_at_the_ceiling_has_it_named(target, facts, settings, bs, iops):
    server = {"cpu_percent": 9, "ssd_iops_percent": 9}
    keys = {"target": target, "facts": facts, "client": HUGE, "settings": settings}
    found = only(Ran(iops, server=server), {"rw": "randread", "bs": bs, "iodepth": 8}, **keys)
    assert found.limit.name == "qos-limit"


def test_large_reads_meet_an_iops_ceiling_as_the_operations_that_they_are_split_into():
    server = {"cpu_percent": 9, "ssd_iops_percent": 9, "read_iops": 1600, "read_bytes_per_second": 100 * 2**20}
    keys = {"target": FSX, "facts": fsx_facts(2048), "client": HUGE, "settings": {IOPS.name: 1600}}
    assert only(Ran(100, server=server), {"rw": "read", "bs": "1m"}, **keys).limit.name == "qos-limit"


@pytest.mark.parametrize(("ceilings", "warned"), [((500, 500), True), ((500, 200), False)])
def test_plan_warns_of_a_ceiling_unless_it_is_what_the_arms_differ_in(ceilings, warned):
    arms = ({IOPS.name: ceiling} for ceiling in ceilings)
    plan = make_plan(study_of(NFS, *arms, workloads=[{"rw": "randwrite", "iodepth": 8}]))
    setups = {arm.name: setup_of(plan, Inventory(), arm) for arm in plan.arms}
    assert any(finding.code == "capped" for finding in forecast.warnings(plan, setups)) == warned
