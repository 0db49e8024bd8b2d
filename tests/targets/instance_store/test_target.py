"""The instance store as a target: which clients it takes, how arms share its disks, its limit and its cost."""

import pytest

from flipbench.core.errors import BadInput, FlipbenchError
from flipbench.core.formats.inventory import ClientMachine, Inventory
from flipbench.core.plugins.load import Load
from flipbench.core.pricing.rates import Rates
from flipbench.core.study.clients import Clients
from tests.core.diagnosis.cases import LARGE, Ran, only
from tests.planned import planned

STORE = {"kind": "instance-store"}


def opened(account, instance_type, *all_keys):
    accesses = [account.access(keys, number=number) for number, keys in enumerate(all_keys)]
    for access in accesses:
        access.client_specs = [Clients(instance_type=instance_type)]
        access.all_targets = [each.target for each in accesses]
        if access.target.kind == STORE["kind"]:
            account.finish("open", access)
    return accesses


@pytest.mark.parametrize(
    ("clients", "message"),
    [
        ({"nodes": ["i-0123456789abcdef0"], "instance_type": "i4i.large"}, "may hold data, so it is never formatted"),
        ({"os": "windows", "instance_type": "i4i.large"}, "only on Linux"),
        ({}, "c7i.large has no NVMe instance store"),
        ({"instance_type": "m7i-flex.large"}, "has no NVMe instance store"),
    ],
)
def test_plan_refuses_clients_whose_disks_are_not_the_studys_to_format(clients, message):
    with pytest.raises(BadInput, match=message):
        planned(target=STORE, clients=clients)


@pytest.mark.parametrize(
    ("instance_type", "keys", "message"),
    [("d2.xlarge", {}, "has no NVMe instance store"), ("i4i.8xlarge", {"raid": 5}, "needs 3 disks, and .* has 2")],
)
def test_an_instance_type_that_will_not_do_is_refused_before_any_is_launched(account, instance_type, keys, message):
    with pytest.raises(FlipbenchError, match=message):
        opened(account, instance_type, STORE | keys)


@pytest.mark.parametrize(("instance_type", "count", "raid"), [("m6id.large", 1, None), ("i4i.8xlarge", 2, 0)])
def test_arms_get_equal_shares_of_all_the_disks(account, instance_type, count, raid):
    first, _, last = opened(account, instance_type, STORE, {"kind": "ebs"}, STORE | {"filesystem": "xfs"})
    client = ClientMachine(id="i-1", instance_type=instance_type)
    mounts = [access.target.mount(access.facts, client) for access in (first, last)]
    assert [(m.filesystem, m.raid, m.instance_store.count) for m in mounts] == [
        ("default", raid, count),
        ("xfs", raid, count),
    ]
    assert [(m.instance_store.share, m.instance_store.shares) for m in mounts] == [(0, 2), (1, 2)]
    assert mounts[0].volume_ids != mounts[1].volume_ids


@pytest.mark.parametrize(
    ("instance_type", "rw", "bs", "iops", "limit"),
    [
        ("i4i.large", "randread", "4k", 50_000, "instance-store-iops"),
        ("i4i.2xlarge", "randwrite", "4k", 110_000, "instance-store-iops"),
        ("i4i.2xlarge", "randread", "4k", 50_000, "unknown"),
        # It is past the client's network and its path to EBS, neither of which it uses.
        ("i4i.large", "read", "1m", 1200, "unknown"),
        ("i3en.large", "randread", "4k", 50_000, "unknown"),
    ],
)
def test_only_a_published_limit_is_named_and_none_is_ruled_out(instance_type, rw, bs, iops, limit):
    keys = {"target": STORE, "clients": {"instance_type": instance_type}, "client": LARGE}
    assert only(Ran(iops), {"rw": rw, "bs": bs, "iodepth": 32}, **keys).limit.name == limit


def test_it_is_not_free_beside_ebs_since_both_arms_then_count_their_client():
    arms = [{"name": "ebs", "target": {"kind": "ebs"}}, {"name": "local", "target": STORE}]
    plan = planned(target={}, clients={"instance_type": "i4i.large"}, arms=arms)
    rates = Rates(plan, Inventory())
    ebs, local = (rates.monthly(arm, plan.workloads[0].cells[0], Load()) for arm in plan.arms)
    assert (local, ebs - local) == pytest.approx((0.172 * 730, 100 * 0.08))
