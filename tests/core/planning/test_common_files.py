"""`files: common`: one data set, written once, that all clients read."""

import re

import pytest

from flipbench.core.diagnosis.arm_setup import setup_of, stored_bytes
from flipbench.core.diagnosis.cell_findings import in_client_cache, in_server_cache
from flipbench.core.errors import BadInput
from flipbench.core.formats.inventory import Inventory
from flipbench.core.planning.blocks import Block, trial_bytes
from flipbench.core.planning.orders import command_orders
from flipbench.core.plugins.load import Load
from flipbench.core.plugins.prices import CostCase
from flipbench.core.pricing.rates import Rates
from flipbench.core.units import GIB, MIB
from flipbench_runner.fio import for_client
from tests.planned import planned

NAS = {"kind": "nfs", "server": "nas", "export": "/data"}


def common(target=NAS, arms=("a",), count=4, **keys):
    workload = {"files": "common", "numjobs": 8, "working_set": "8g"} | keys
    return planned(target=target, arms=list(arms), clients={"count": count}, workloads=[workload])


def test_the_working_set_is_stored_once_however_many_clients_read_it():
    plan = common(arms=[{"clients": {"count": [1, 4]}}])
    (files,) = plan.file_sets
    assert [cell.jobs[0]["size"] for cell in plan.workloads[0].cells] == ["1g", "1g"]
    assert (stored_bytes(plan, 0), files.prepared_bytes) == (8 * GIB, 2 * GIB)


@pytest.mark.parametrize(("files", "fits"), [("common", True), ("prepared", False)])
def test_a_servers_cache_has_to_hold_it_only_once(files, fits):
    plan = planned(target={"kind": "fsx-lustre"}, clients={"count": 4}, workloads=[{"files": files, "size": "3g"}])
    assert bool(in_server_cache(plan.workloads[0].cells[0], setup_of(plan, Inventory(), plan.arms[0]))) == fits


def test_writes_and_disks_that_clients_cannot_share_are_refused():
    with pytest.raises(BadInput, match="only read"):
        common(rw="randrw")
    with pytest.raises(BadInput, match="'disks', each client has disks of its own"):
        common({"kind": "ebs"}, ["disks"])
    assert common({"kind": "ebs"}, count=1).file_sets[0].pools[0].writers == 1


def job_of(plan, place):
    (order,) = command_orders(plan, [Block(kind="counted", phase=0, arm=0, workloads=[0])], "b", 0)
    return for_client(order.job, place)


@pytest.mark.parametrize(
    ("keys", "count", "part_mib"),
    [
        ({}, 4, 256),
        ({"bs": "3m"}, 4, 255),
        ({"nrfiles": 4}, 4, 64),
        ({"rw": "randread", "percentage_random": 0}, 4, 256),
        ({"nrfiles": 32, "bs": "4m", "file_service_type": "random:2"}, 4, 8),
        ({"nrfiles": 4, "bs": "4m", "file_service_type": "random:64"}, 4, 64),
        ({"nrfiles": 32, "bs": "4m", "file_service_type": "random:8"}, 4, None),
        ({"nrfiles": 256, "bs": "4m", "file_service_type": "random"}, 4, None),
        ({"rw": "randread"}, 4, None),
        ({}, 1, None),
    ],
)
def test_clients_that_would_read_in_step_each_get_a_part_of_every_file(keys, count, part_mib):
    plan = common(count=count, **{"rw": "read"} | keys)
    offsets = [re.findall(r"^offset=(\d+)$", job_of(plan, place), re.MULTILINE) for place in range(count)]
    assert offsets == [[str(place * part_mib * MIB)] if part_mib else [] for place in range(count)]
    if part_mib:
        assert f"\nsize={part_mib * MIB * keys.get('nrfiles', 1)}\n" in job_of(plan, 0)


def test_files_too_small_to_divide_must_be_shuffled_and_the_advice_works():
    small = {"rw": "read", "bs": "64k", "nrfiles": 1024}
    with pytest.raises(BadInput, match=r"file_service_type: random:16\b"):
        common(**small)
    assert "offset" not in job_of(common(**small, file_service_type="random:16"), 1)


def test_estimates_are_for_the_part_that_a_client_reads():
    plan = common({"kind": "s3-mountpoint"}, rw="read", bs="1m", nrfiles=32, runtime="none", direct=0)
    cell = plan.workloads[0].cells[0]
    assert trial_bytes(cell) == 2 * GIB
    assert [bool(in_client_cache(cell, 4, gib * GIB)) for gib in (1, 3)] == [False, True]
    # Each part of 8 MiB takes two GETs, a HEAD and a LIST.
    lines = Rates(plan, Inventory()).metered(plan.arms[0], cell, Load(read_bytes=8 * MIB), CostCase.ACTUAL)
    assert lines == {"S3 requests": pytest.approx((3 * 0.0004 + 0.005) / 1000)}


def test_a_skewed_job_has_the_same_hot_spot_on_every_client():
    plan = common(rw="randread", random_distribution="zipf:1.2")
    assert len(set(re.findall(r"zipf:1\.2:(0\.\d+)", job_of(plan, 1)))) == 8
