"""The examples for file servers measure the server, and are safe to run as they are written."""

import pytest

from flipbench.core import units
from flipbench.core.diagnosis import forecast, published
from flipbench.core.diagnosis.arm_setup import setup_of
from flipbench.core.formats.inventory import Fleet, Inventory
from flipbench.core.planning.build import make_plan
from flipbench.core.study.model import Study
from tests.workflow.engines.cloud.studies import example

ON_ONTAP = ["cloud-write", "nfs-kerberos", "protocols", "qos", "smb-encryption", "which-fsx-size"]


def plan_of(name):
    return make_plan(Study.parse(example(name)))


@pytest.mark.parametrize("name", [*ON_ONTAP, "smb-multichannel"])
def test_no_workload_is_likely_to_sit_at_its_clients_limit(name):
    plan = plan_of(name)
    fleets = [Fleet(capacities=published.client_capacities(spec.instance_type)) for spec in plan.rig.fleets]
    setups = {arm.name: setup_of(plan, Inventory(fleets=fleets), arm) for arm in plan.arms}
    assert all(fleet.capacities for fleet in fleets)
    assert [found.message for found in forecast.warnings(plan, setups) if found.code == "client-bound"] == []


@pytest.mark.parametrize("name", ON_ONTAP)
def test_each_has_a_volume_of_its_own_and_no_nfs_request_is_split(name):
    plan = plan_of(name)
    for number, arm in enumerate(plan.arms):
        target = plan.target_of(arm)
        largest = max(units.parse_size(job["bs"]) for w in plan.workloads for job in w.cells[number].jobs)
        transfer_bytes = arm.settings.get("ontap.nfs_transfer_size", 64 * units.KIB)
        assert target.scratch and "ontap.smb_encryption" not in arm.settings
        assert target.protocol != "nfs" or transfer_bytes >= min(largest, units.MIB)
