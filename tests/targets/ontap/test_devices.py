"""Each client's LUN or namespace: made, mapped to it alone, proved, and deleted."""

import contextlib

import pytest

from flipbench.core import units
from flipbench.core.errors import BadInput, FlipbenchError, Transient
from flipbench.core.formats.inventory import ClientMachine
from flipbench.core.planning.build import make_plan
from flipbench.targets.ontap.connections import others
from flipbench.targets.ontap.portals import Portals
from tests.doubles import ontap_san as san
from tests.ontap_bench import BY_ADDRESS, CLIENT, NFS, named, study_of

pytest_plugins = ["tests.ontap_bench"]
both_protocols = pytest.mark.parametrize("protocol", ["iscsi", "nvme"])
OTHER = ClientMachine(id="mi-0fedcba9876543210")


@pytest.fixture
def attached(bench):
    bench.fsx.deployment_type, bench.fsx.throughput_mbps = "SINGLE_AZ_2", 384

    def attached(protocol, kind=NFS, clients=(CLIENT,), **keys):
        if kind is BY_ADDRESS:
            bench.put_secret()
        access = bench.opened(kind | {"protocol": protocol, "scratch": True} | keys)
        access.clients, access.file_bytes = list(clients), 16 * units.GIB
        bench.until_done(lambda: access.target.attach(access))
        return access

    return attached


def mount_of(access, client=CLIENT):
    return access.target.mount(access.facts, client).model_dump()


@both_protocols
@pytest.mark.parametrize("kind", [NFS, BY_ADDRESS], ids=["fsx", "by address"])
def test_each_client_has_a_device_of_its_own_and_all_is_deleted(bench, attached, protocol, kind):
    bench.ontap.connect_block_host(protocol, "10.0.9.9", "databases")
    before = bench.ontap.configuration()
    access = attached(protocol, kind, [CLIENT, OTHER])

    mounts = [mount_of(access, client) for client in (CLIENT, OTHER)]
    for mount in mounts:
        # The double holds the mount's id against the device that is mapped to its initiator.
        bench.ontap.san.log_in(mount, {})
        assert mount["portals"] == ["10.0.7.2", "10.0.7.1"]
    assert mounts[0]["device_id"] != mounts[1]["device_id"]
    devices = bench.ontap.san.records[san.LUNS if protocol == "iscsi" else san.NAMESPACES]
    assert [device["space"]["size"] for device in devices] == [22 * units.GIB] * 2
    assert others(access, "volume") == []
    access.target.confirm_folder(access)

    bench.until_done(lambda: access.target.destroy(access))
    assert bench.ontap.configuration() == before


def test_a_luns_id_is_netapps_prefix_and_its_serial_in_hex(bench, attached):
    """The id is the example in AWS's guide to mounting a LUN."""
    access = attached("iscsi")
    bench.ontap.san.records[san.LUNS][0]["serial_number"] = "lWB1N]RvnyaO"
    bench.until_done(lambda: access.target.attach(access))
    assert mount_of(access)["device_id"] == "naa.600a09806c5742314e5d52766e79614f"


@both_protocols
def test_whichever_reply_is_lost_nothing_is_made_twice_or_left(bench, attached, protocol):
    access = attached(protocol, clients=[])
    access.clients, lost = [CLIENT], []

    def lose_the_reply(path):
        lost.append(path)
        bench.ontap.replies_to_lose = 1

    def again_and_again(step):
        for _ in range(30):
            with contextlib.suppress(Transient):
                if not step(access):
                    return
            bench.wait(60)
        raise AssertionError("it never finished")

    bench.ontap.watchers.append(lose_the_reply)
    again_and_again(access.target.attach)
    assert (len(lost), sum(map(len, bench.ontap.san.configuration().values()))) == (3, 3)
    again_and_again(access.target.destroy)
    assert len(lost) >= 6
    assert not any(bench.ontap.san.configuration().values())


@pytest.mark.parametrize(("protocol", "things"), [("iscsi", "lun and igroup"), ("nvme", "namespace and subsystem")])
def test_devices_that_cannot_be_deleted_are_named_and_go_when_ontap_is_back(bench, attached, protocol, things):
    access = attached(protocol)
    bench.ontap.go_down()
    with pytest.raises(Transient, match=rf"did not answer.* {things} named {access.facts.ontap.volume_name}_\*"):
        access.target.destroy(access)
    bench.ontap.come_back()
    bench.until_done(lambda: access.target.destroy(access))
    assert (any(bench.ontap.san.configuration().values()), list(bench.ontap.volumes)) == (False, ["vol1"])


def test_many_clients_are_served_over_several_short_steps(bench, attached):
    access = attached("iscsi", clients=[])
    bench.ontap.page_size = 100
    access.clients = [ClientMachine(id=f"i-{number:017x}") for number in range(10)]
    assert access.target.attach(access) > 0
    assert len(bench.ontap.san.records[san.LUN_MAPS]) == 8
    bench.until_done(lambda: access.target.attach(access))
    assert len({mount.device_id for mount in access.facts.ontap.devices.values()}) == 10


def test_a_client_that_never_got_a_device_has_a_mount_that_leads_nowhere(attached):
    assert (mount_of(attached("nvme"), OTHER)["device_id"], mount_of(attached("nvme"), OTHER)["portals"]) == ("", [])


def test_target_server_chooses_one_interface(attached):
    assert mount_of(attached("iscsi", BY_ADDRESS, server="10.0.7.2"))["portals"] == ["10.0.7.2"]
    with pytest.raises(FlipbenchError, match=r"at 10\.0\.7\.1, 10\.0\.7\.2, and not at 10\.0\.7\.9"):
        attached("iscsi", BY_ADDRESS, server="10.0.7.9")


def test_only_the_owners_ha_pair_is_connected_to():
    portals = Portals({"10.0.0.1": "a", "10.0.0.2": "b", "10.0.0.3": "c", "10.0.0.4": "d"}, "")
    assert portals.addresses_for("d", ["c", "d"]) == ["10.0.0.4", "10.0.0.3"]
    assert portals.addresses_for("d", []) == ["10.0.0.4"]


@pytest.mark.parametrize(
    ("protocol", "system", "message"),
    [
        ("nvme", {"deployment_type": "MULTI_AZ_1"}, "first generation, which has no NVMe/TCP"),
        ("iscsi", {"ha_pairs": 8}, "only up to 6 HA pairs"),
        (
            "iscsi",
            {"layout": {"AggregateConfiguration": {"Aggregates": ["aggr1"], "TotalConstituents": 8}}},
            "style: flexvol",
        ),
    ],
)
def test_a_file_system_without_the_protocol_is_refused_before_anything_is_made(bench, protocol, system, message):
    vars(bench.fsx).update(system)
    bench.fsx.layout.setdefault("VolumeStyle", "FLEXGROUP")
    with pytest.raises(FlipbenchError, match=message):
        bench.discovered(NFS | {"protocol": protocol, "scratch": True})


def test_a_stopped_service_is_refused_with_the_command_that_starts_it(bench, attached):
    bench.ontap.san.records[san.ISCSI_SERVICES][0]["enabled"] = False
    with pytest.raises(FlipbenchError, match="vserver iscsi modify -vserver svm1 -status-admin up"):
        attached("iscsi")


@pytest.mark.parametrize(
    ("keys", "study", "place", "message"),
    [
        ({"scratch": False}, {}, "target.scratch", "Set this to true"),
        ({"admin_secret": None}, {}, "target.admin_secret", "made through ONTAP"),
        ({"smb_secret": "flipbench/smb-user"}, {}, "target.smb_secret", "This is for SMB"),
        ({"kerberos_secret": "flipbench/kerberos"}, {}, "target.kerberos_secret", "iSCSI has no Kerberos"),
        ({}, {"clients": {"os": "windows"}}, "target.protocol", "multipath needs a restart"),
        ({"protocol": "NVMe"}, {"clients": {"os": "windows"}}, "target.protocol", "has no initiator"),
        ({}, {"settings": {"nvme.queues": 2}}, "settings.nvme.queues", "This is for NVMe/TCP"),
        ({}, {"settings": {"nfs.nconnect": 2}}, "settings.nfs.nconnect", "over iSCSI is not mounted with"),
        ({}, {"settings": {"iscsi.sessions": 17}}, "settings.iscsi.sessions", "16"),
    ],
)
def test_what_cannot_work_is_refused_in_the_plan(keys, study, place, message):
    with pytest.raises(BadInput) as refusal:
        make_plan(study_of(NFS | {"protocol": "iscsi", "scratch": True} | keys, {}, **study), "linux")
    [problem] = refusal.value.problems
    assert (problem.place, message in problem.message) == (place, True), problem


def proof(bench, access, setting, value, change=lambda live: None):
    live = bench.ontap.san.log_in(mount_of(access), {setting: value})
    change(live)
    return named(setting).prove(access, value, bench.evidence(**live))


@pytest.mark.parametrize(("protocol", "setting"), [("iscsi", "iscsi.sessions"), ("nvme", "nvme.queues")])
def test_a_setting_is_proved_only_while_ontap_lists_the_same_connections(bench, attached, protocol, setting):
    access = attached(protocol)
    listed = bench.ontap.san.records[san.SESSIONS if protocol == "iscsi" else san.CONTROLLERS]
    assert proof(bench, access, setting, 3).evidence.endswith("and ONTAP agrees")
    assert not proof(bench, access, setting, 3, lambda live: listed.pop()).proved
    assert not proof(bench, access, setting, 3, lambda live: listed.clear()).proved


def test_sessions_that_stand_idle_are_not_proved(bench, attached):
    def fail_over_only(live):
        for path in live["paths"][1:]:
            path.update(requests=0, carried=False)

    found = proof(bench, attached("iscsi"), "iscsi.sessions", 4, fail_over_only)
    assert (found.proved, "only 1 of the sessions carried I/O" in found.evidence) == (False, True)


def test_queues_that_only_the_client_claims_are_not_proved(bench, attached):
    found = proof(bench, attached("nvme"), "nvme.queues", 8, lambda live: live.update({"nvme.queues": 8}))
    assert (found.proved, "only 4 I/O queues" in found.evidence) == (False, True)
