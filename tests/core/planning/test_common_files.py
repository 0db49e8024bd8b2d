"""`files: common`: one data set, written once, that all clients read."""

import re

import pytest

from flipbench.core.diagnosis.arm_setup import setup_of, stored_bytes
from flipbench.core.diagnosis.cell_findings import in_server_cache
from flipbench.core.errors import BadInput
from flipbench.core.formats.inventory import Inventory
from flipbench.core.planning.blocks import Block
from flipbench.core.planning.orders import command_orders
from flipbench.core.units import GIB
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


@pytest.mark.parametrize(
    ("keys", "count", "said"),
    [
        ({}, 4, True),
        ({"nrfiles": 4}, 4, True),
        ({}, 1, False),
        ({"rw": "randread"}, 4, False),
        ({"nrfiles": 4, "bs": "4m", "file_service_type": "random:64"}, 4, False),
        ({"nrfiles": 4, "bs": "4m", "file_service_type": "random:8"}, 4, True),
        ({"nrfiles": 4, "bs": "4m", "file_service_type": "random"}, 4, True),
        ({"nrfiles": 256, "bs": "4m", "file_service_type": "random"}, 4, False),
    ],
)
def test_clients_that_would_read_in_step_are_told_so(keys, count, said):
    notices = common(count=count, **{"rw": "read"} | keys).notices
    assert any("same blocks at the same time" in notice for notice in notices) == said


def test_a_skewed_job_has_the_same_hot_spot_on_every_client():
    plan = common(rw="randread", random_distribution="zipf:1.2")
    (order,) = command_orders(plan, [Block(kind="counted", phase=0, arm=0, workloads=[0])], "b", 0)
    assert len(set(re.findall(r"zipf:1\.2:(0\.\d+)", order.job))) == 8
