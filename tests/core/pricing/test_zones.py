"""Traffic between zones, where the zones do not follow from one target."""

import pytest

from flipbench.core.formats.inventory import TargetFacts
from tests.core.diagnosis.cases import FSX, diagnosed, evidence_of, fsx_facts, result_of

NFS = {"kind": "nfs", "server": "10.0.0.5", "export": "/data"}
# A GiB a second.
LOAD = {"workloads": [{"bs": "1m"}], "diagnose": {"rounds": 0}}


def zone_lines(result):
    return {line.item: line.usd for line in result.cost.lines if "zones" in line.item}


@pytest.mark.parametrize(
    ("zone", "clients", "item"),
    [
        (None, {}, "Traffic between zones, if they differ"),
        ("b", {}, "Traffic between zones"),
        ("a", {}, None),
        (None, {"nodes": ["mi-0123456789abcdef0"]}, None),
    ],
)
def test_a_server_given_by_address_is_billed_unless_it_is_known_to_be_near(zone, clients, item):
    result = diagnosed(lambda *_: 1024, target=NFS, facts=TargetFacts(zone=zone), clients=clients, **LOAD)
    assert zone_lines(result) == ({item: pytest.approx(0.02 * (8 * 20 + 1))} if item else {})


def test_clients_that_two_file_systems_share_can_be_in_the_zone_of_only_one():
    arms = [{"name": "near"}, {"name": "far", "target": {"volume": "fsvol-0123456789abcdef1"}}]
    evidence = evidence_of(lambda *_: 1024, target=FSX, facts=fsx_facts(), arms=arms, **LOAD)
    evidence.inventory.targets[1] = fsx_facts().model_copy(update={"zone": "b"})
    assert zone_lines(result_of(evidence)) == {"Traffic between zones": pytest.approx(0.02 * (4 * 20 + 1))}
