import pytest

from flipbench.core.errors import FlipbenchError
from flipbench.core.formats.inventory import ClientMachine
from flipbench.targets.ontap.connections import others
from tests.ontap_bench import CLIENT, NFS, SMB, STUDY_ID, named

pytest_plugins = ["tests.ontap_bench"]


def test_a_change_is_refused_while_others_are_connected_unless_the_study_accepts_that(bench):
    for number in range(7):
        bench.ontap.connect(f"10.0.9.{number}")
    with pytest.raises(FlipbenchError, match=r"10\.0\.9\.4 and 2 more.*disturb_others"):
        named("ontap.smb_signing").guard(bench.opened(SMB), True)
    named("ontap.smb_signing").guard(bench.opened(SMB | {"disturb_others": True}), True)


def test_only_the_clients_that_a_change_reaches_are_in_its_way(bench):
    ontap = bench.ontap
    ontap.add_svm("svm2")
    ontap.add_share("near", ontap.add_volume("vol2"))
    ontap.add_share("far", ontap.add_volume("vol3", "svm2"))
    for address, share in {"10.0.1.1": "bench", "10.0.1.2": "near", "10.0.1.3": "far"}.items():
        ontap.connect(address, share)
    for number in (1, 2, 3):
        ontap.connect(f"10.0.2.{number}", f"/vol{number}", "nfs")
    access = bench.opened(SMB)
    assert others(access, "smb") == ["10.0.1.1", "10.0.1.2"]
    assert others(access, "nfs") == ["10.0.2.1", "10.0.2.2"]
    assert others(access, "volume") == ["10.0.1.1", "10.0.2.1"]
    assert len(others(access, "server")) == 6


def test_the_studys_own_clients_present_lost_or_on_a_second_interface_are_not_others(bench):
    access = bench.opened(SMB)
    access.all_clients.append(ClientMachine(id="i-lost", address="10.0.0.6"))
    evidence = bench.evidence(machine={"addresses": ["10.0.0.7"]})
    for address in (CLIENT.address, "::ffff:10.0.0.6", "10.0.0.7"):
        bench.ontap.connect(address)
    named("ontap.smb_signing").prove(access, False, evidence)
    assert others(access, "server") == []


def test_an_nfs_client_that_has_been_silent_for_an_hour_is_not_connected(bench):
    bench.ontap.connect("10.0.9.1", "/vol1", "nfs", idle_seconds=3500)
    bench.ontap.connect("10.0.9.2", "/vol1", "nfs", idle_seconds=3700)
    assert others(bench.opened(NFS), "nfs") == ["10.0.9.1"]


def test_the_last_studys_client_is_no_stranger_until_its_address_is_used_again(bench):
    first, second = bench.opened(NFS), bench.opened(NFS)
    second.all_clients = []
    bench.ontap.connect(CLIENT.address, "/vol1", "nfs")
    bench.ontap.disconnect(CLIENT.address)
    assert others(second, "nfs") == [CLIENT.address]
    first.target.destroy(first)
    bench.wait(60)
    assert others(second, "nfs") == []
    bench.ontap.connect(CLIENT.address, "/vol1", "nfs")
    assert others(second, "nfs") == [CLIENT.address]


@pytest.mark.parametrize(("protocol", "shown"), [("iscsi", "iqn.2005-03"), ("nvme", "nqn.2014-08")])
def test_a_file_system_is_not_failed_over_beneath_a_block_host(bench, protocol, shown):
    bench.ontap.add_svm("svm2")
    bench.ontap.add_volume("luns", "svm2")
    bench.ontap.connect_block_host(protocol, "10.0.9.9", "databases", "luns")
    with pytest.raises(FlipbenchError, match=f"other clients are connected: {shown}"):
        named("fsx.throughput_capacity").guard(bench.opened(NFS), 512)


@pytest.mark.parametrize("protocol", ["iscsi", "nvme"])
def test_a_block_host_is_in_the_way_only_of_changes_to_its_volume_or_its_server(bench, protocol):
    bench.ontap.add_volume("vol10")
    bench.ontap.connect_block_host(protocol, "10.0.9.1", "here", "vol1")
    bench.ontap.connect_block_host(protocol, "10.0.9.2", "elsewhere", "vol10")
    bench.ontap.connect_block_host(protocol, "10.0.9.3", f"flipbench_{STUDY_ID.replace('-', '_')}_1", "vol1")
    access = bench.opened(NFS)
    found = {reach: [host[-1] for host in others(access, reach)] for reach in ("smb", "nfs", "volume", "server")}
    assert found == {"smb": [], "nfs": [], "volume": ["1"], "server": ["1", "2"]}
