"""How a target with `kerberos_secret` finds the server's Kerberos name, and what is refused."""

import pytest

from flipbench.core.errors import BadInput, FlipbenchError
from flipbench.core.planning.build import make_plan
from tests.doubles.ontap_kerberos import INTERFACES, NFS_NAME, interface
from tests.ontap_bench import BY_ADDRESS, CLIENT, NFS, study_of

pytest_plugins = ["tests.ontap_bench"]
KERBEROS = {"kerberos_secret": "flipbench/kerberos-user"}
SMB = {"protocol": "smb", "share": "bench"}
NAS = {"kind": "nfs", "server": "nas.example.com", "export": "/bench"}


def mount_of(bench, keys):
    if keys["kind"] == "ontap":
        bench.put_secret()
    access = bench.opened(keys | KERBEROS)
    return access.target.mount(access.facts, CLIENT)


@pytest.mark.parametrize(
    ("keys", "name"),
    [
        (NFS, NFS_NAME),
        (BY_ADDRESS, NFS_NAME),
        (NFS | SMB, "svm1.corp.example.invalid"),
        (NFS | SMB | {"admin_secret": None}, "svm1.corp.example.invalid"),
        (BY_ADDRESS | SMB | {"server": "127.0.0.1"}, "svm1.corp.example.invalid"),
    ],
)
def test_clients_are_told_the_name_in_the_spn_and_an_address_that_needs_no_domain_dns(bench, keys, name):
    mount = mount_of(bench, keys)
    assert (mount.kerberos_name, mount.kerberos_secret) == (name, "flipbench/kerberos-user")
    assert "corp" not in mount.server.lower()
    assert bench.ontap.changes == []


def test_among_several_interfaces_the_mounted_one_gives_the_name(bench):
    svm = bench.ontap.svms["svm1"]
    bench.ontap.kerberos[INTERFACES] += [interface(svm, "10.0.0.2", "two.example"), interface(svm, "10.0.0.3", None)]
    assert mount_of(bench, BY_ADDRESS | {"server": "10.0.0.2"}).kerberos_name == "two.example"
    assert mount_of(bench, BY_ADDRESS | {"server": "two.example"}).kerberos_name == "two.example"
    with pytest.raises(FlipbenchError, match=r"Set target\.server to the IP address"):
        mount_of(bench, BY_ADDRESS)
    with pytest.raises(FlipbenchError, match=r"not enabled for NFS at 10\.0\.0\.3"):
        mount_of(bench, BY_ADDRESS | {"server": "10.0.0.3"})


def test_a_scratch_volume_lets_a_user_who_is_not_root_write_and_the_model_is_left_alone(bench):
    mount = mount_of(bench, NFS | {"scratch": True})
    modes = {volume["nas"]["path"]: volume["nas"]["unix_permissions"] for volume in bench.ontap.volumes.values()}
    assert modes == {"/vol1": 755, mount.export: 777}


@pytest.mark.parametrize(
    ("target", "study", "place", "message"),
    [
        (NFS | KERBEROS, {"clients": {"nodes": [CLIENT.id]}}, "target.kerberos_secret", "clients that the study"),
        (NFS | KERBEROS | {"admin_secret": None}, {}, "target.admin_secret", "Kerberos name is read"),
        (NFS | SMB | KERBEROS | {"smb_secret": "flipbench/smb"}, {}, "target.kerberos_secret", "two ways"),
        (NFS | {"kerberos_secret": "flipbench/ontap"}, {}, "target.kerberos_secret", "named flipbench/kerberos*"),
        (NFS | {"admin_secret": "flipbench/kerberos-admin"}, {}, "target.admin_secret", "Clients may read"),
        (NFS, {"settings": {"nfs.sec": "krb5p"}}, "settings.nfs.sec", "Add target.kerberos_secret"),
        (NFS | KERBEROS, {"settings": {"nfs.sec": "krb5x"}}, "settings.nfs.sec", "krb5"),
        ({"kind": "efs"}, {"settings": {"nfs.sec": "krb5"}}, "settings.nfs.sec", "has no Kerberos"),
        (NAS | KERBEROS | {"server": "10.0.0.1"}, {}, "target.server", "DNS name"),
    ],
)
def test_what_cannot_work_is_refused_in_the_plan(target, study, place, message):
    with pytest.raises(BadInput) as refusal:
        make_plan(study_of(target, {}, **study), "linux")
    [problem] = refusal.value.problems
    assert (problem.place, message in problem.message) == (place, True), problem


def test_a_joined_node_flips_the_flavour_without_a_secret():
    plan = make_plan(study_of(NAS, {"nfs.sec": "sys"}, {"nfs.sec": "KRB5P"}, clients={"nodes": [CLIENT.id]}), "linux")
    assert [arm.settings for arm in plan.arms] == [{"nfs.sec": "sys"}, {"nfs.sec": "krb5p"}]
