"""What `plan` allows on Mountpoint, the jobs that it makes, and their price."""

import json
from types import SimpleNamespace

import pytest

from flipbench.aws import sdk
from flipbench.aws.prices import look_up_prices
from flipbench.core.diagnosis import forecast, published
from flipbench.core.diagnosis.arm_setup import setup_of
from flipbench.core.errors import BadInput
from flipbench.core.formats.inventory import Fleet, Inventory
from flipbench.core.planning.blocks import Block
from flipbench.core.planning.build import make_plan
from flipbench.core.planning.files import preparations
from flipbench.core.planning.orders import command_orders
from flipbench.core.plugins.load import Load
from flipbench.core.plugins.prices import CostCase
from flipbench.core.pricing.estimate import estimate
from flipbench.core.pricing.rates import Rates
from flipbench.core.study.model import Study
from flipbench.core.units import GIB, MIB
from flipbench.targets.mountpoint.storage import PRICE_ITEMS
from tests.planned import planned
from tests.workflow.engines.cloud.studies import example

WRITES = {"rw": "write", "bs": "1m", "files": "fresh"}


def beside_efs(workload, settings=None, **keys):
    arms = [
        {"name": "efs", "target": {"kind": "efs"}},
        {"name": "s3", "target": {"kind": "s3-mountpoint"}, "settings": settings or {}},
    ]
    return planned(target={}, clients={}, arms=arms, workloads=[{"name": "work"} | workload], **keys)


@pytest.mark.parametrize(
    ("workload", "key", "said"),
    [
        ({"rw": "randwrite", "files": "fresh"}, "rw", "must be sequential"),
        ({"rw": "rw"}, "rw", "must be sequential"),
        ({"rw": "write"}, "files", "files: fresh"),
        (WRITES | {"offset": "1m"}, "offset", "must be sequential"),
        (WRITES | {"io_size": "2g", "runtime": "none"}, "io_size", "once"),
        (WRITES | {"iodepth": 2}, "iodepth", "more jobs"),
        (WRITES | {"ioengine": "io_uring"}, "ioengine", "failed upload"),
        (WRITES | {"fallocate": "posix"}, "fallocate", "reserve"),
        (WRITES | {"fsync": 8}, "fsync", "ends the file's upload"),
        (WRITES | {"sync": "dsync"}, "sync", "ends the file's upload"),
        (WRITES | {"nrfiles": 4}, "nrfiles", "numjobs"),
        (WRITES | {"capacity": "peak"}, "capacity", "no rate paces"),
        ({"size": "100g"}, "size", "mountpoint.write_part_size: 11m"),
        ({"rw": "randread", "size": "64m", "nrfiles": 64}, "size", "in memory"),
        ({"numjobs": 3, "nrfiles": 1000}, "nrfiles", "3,000 files"),
        ({"ioengine": "filestat"}, "ioengine", "empty file"),
    ],
)
def test_a_workload_that_it_cannot_run_is_named_with_its_arm(workload, key, said):
    with pytest.raises(BadInput) as refused:
        beside_efs(workload)
    place, message, _ = refused.value.problems[0]
    assert (place, said in message) == (f"workloads[0].{key}", True)
    assert message.startswith("The arm 's3' cannot run 'work'.")


def test_the_part_size_that_a_refusal_names_is_enough():
    assert beside_efs({"size": "100g"}, {"mountpoint.write_part_size": "11m"})


@pytest.mark.parametrize(
    ("name", "value"), [("read_part_size", "1m"), ("write_part_size", "1g"), ("cache", "10k"), ("metadata_ttl", "1ms")]
)
def test_a_value_that_mountpoint_would_refuse_or_change_is_refused(name, value):
    with pytest.raises(BadInput, match="will not do"):
        beside_efs({}, {f"mountpoint.{name}": value})


@pytest.mark.parametrize("keys", [{"bucket": "s3://b"}, {"prefix": "a"}, {"bucket": "abc", "prefix": "../a"}])
def test_a_bad_bucket_or_prefix_is_refused(keys):
    with pytest.raises(BadInput, match="target"):
        planned(target={"kind": "s3-mountpoint"} | keys, clients={})


def test_every_arms_writes_end_with_a_sync_and_on_mountpoint_not_even_a_soak_starts_its_files_again():
    plan = beside_efs(WRITES | {"end_fsync": 0}, trial={"runtime": "5s", "ramp": "2s"})
    soaks = [Block(kind="soak", phase=0, arm=arm, workloads=[0], runtime_seconds=60) for arm in (0, 1)]
    efs, s3 = (order.job for order in command_orders(plan, soaks, "b", 0))
    assert ["end_fsync=1" in job.partition("\n\n")[0] for job in (efs, s3)] == [True, True]
    assert ["time_based" in job for job in (efs, s3)] == [True, False]
    assert any("must be sequential" in notice for notice in plan.notices)


def test_prepared_files_are_opened_only_once():
    (written,) = preparations(beside_efs({"nrfiles": 4}).file_sets[1].pools[0], write_once=True)
    assert {"create_on_open=1", "fallocate=none", "fsync_on_close=1"} <= set(written.job.split())
    assert "end_fsync" not in written.job


@pytest.mark.parametrize(
    ("workload", "settings", "gets"),
    [
        ({"rw": "randread", "bs": "4k"}, {}, GIB / 4096),
        ({"rw": "read", "bs": "4k"}, {}, 129),
        ({"rw": "read", "bs": "4k"}, {"mountpoint.read_part_size": "32m"}, 33),
        ({"rw": "read"}, {"mountpoint.cache": "512m"}, 129),
        ({"rw": "read"}, {"mountpoint.cache": "1g"}, 0),
    ],
)
def test_a_gib_is_priced_by_the_requests_that_read_it(workload, settings, gets):
    plan = beside_efs(workload, settings)
    moved, cell = Load(read_iops=GIB / 4096, read_bytes=GIB), plan.workloads[0].cells[1]
    usd = Rates(plan, Inventory()).metered(plan.arms[1], cell, moved, CostCase.BEST)
    assert usd == {"S3 requests": pytest.approx(gets * 0.0004 / 1000)}


def test_writing_the_files_is_priced_by_its_parts_and_uploads():
    plan = beside_efs({"size": "1g", "nrfiles": 128})
    usd = Rates(plan, Inventory()).metered(plan.arms[1], None, Load(write_bytes=1024 * MIB), CostCase.BEST)
    assert usd == {"S3 requests": pytest.approx(128 * (5 * 0.005 + 0.0004) / 1000)}


def test_storage_is_looked_up_at_the_price_of_its_first_tier(aws):
    tiers = {start: {"beginRange": start, "pricePerUnit": {"USD": usd}} for start, usd in (("0", "3"), ("51200", "2"))}
    product = {"attributes": {"usagetype": "TimedStorage-ByteHrs"}}
    listed = json.dumps({"product": product, "terms": {"OnDemand": {"a": {"priceDimensions": tiers}}}})
    aws.add(SimpleNamespace(service="pricing", GetProducts=lambda request: {"PriceList": [listed]}))
    prices, _ = look_up_prices(sdk.client, "us-east-1", {"s3/standard/gib": PRICE_ITEMS["s3/standard/gib"]})
    assert prices.usd == {"s3/standard/gib": 3}


def test_the_training_example_has_no_warning_and_fits_its_cost_limit():
    plan = make_plan(Study.parse(example("training-storage")))
    inventory = Inventory(fleets=[Fleet(capacities=published.client_capacities(plan.rig.fleets[0].instance_type))])
    setups = {arm.name: setup_of(plan, inventory, arm) for arm in plan.arms}
    assert (inventory.fleets[0].capacities != {}, forecast.warnings(plan, setups)) == (True, [])
    assert sum(estimate(Rates(plan, inventory), CostCase.WORST).values()) < plan.max_cost_usd
