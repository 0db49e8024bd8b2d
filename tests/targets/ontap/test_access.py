"""Nobody else gains access through a study: not to its scratch volume, and not by a weaker setting."""

import json

import pytest

from flipbench.core.errors import BadInput
from flipbench.core.formats.inventory import ClientMachine
from flipbench.core.planning.build import make_plan
from tests.doubles.ontap_access import admits
from tests.ontap_bench import BY_ADDRESS, CLIENT, NFS, SMB, study_of

pytest_plugins = ["tests.ontap_bench"]
SCRATCH, ACCEPTED, STRANGER = {"scratch": True}, {"accept_weaker_security": True}, "10.9.9.9"
SCRATCH_SMB = SMB | SCRATCH | {"share": None}


def require(bench, name):
    if name == "ontap.share_encryption":
        bench.ontap.shares[0]["encryption"] = True
    else:
        bench.ontap.cifs["svm1"]["security"][name.removeprefix("ontap.")] = True


@pytest.mark.parametrize("name", ["ontap.smb_encryption", "ontap.share_encryption", "ontap.smb_signing"])
def test_what_the_server_requires_is_not_turned_off_unless_that_is_accepted(bench, name):
    require(bench, name)
    record = bench.run(study_of(SMB | {"disturb_others": True}, {name: False}, {name: True})).record
    assert (record.status, bench.ontap.changes, bench.clients.launched) == ("failed", [], False)
    assert "target.accept_weaker_security: true" in record.cause


@pytest.mark.parametrize("name", ["ontap.smb_encryption", "ontap.share_encryption", "ontap.smb_signing"])
def test_a_session_that_began_meanwhile_and_is_still_weak_is_listed_afterwards(bench, name):
    require(bench, name)
    before, connect = bench.ontap.configuration(), bench.clients.connect
    bench.ontap.connect("10.8.8.8")

    def with_a_stranger(mount):
        bench.ontap.connect(STRANGER)
        return connect(mount)

    bench.clients.connect = with_a_stranger
    result = bench.run(study_of(SMB | ACCEPTED | {"disturb_others": True}, {name: False})).bundle.result()
    [finding] = [finding for finding in result.findings if finding.code == "weak-session"]
    assert [address in finding.message for address in (STRANGER, "10.8.8.8", CLIENT.address)] == [True, False, False]
    assert "vserver cifs session close" in finding.remedy
    assert (result.status, bench.ontap.configuration()) == ("completed", before)


def scratch_volume(bench, access):
    return bench.ontap.volumes[access.facts.ontap.volume_name]


@pytest.mark.parametrize("keys", [NFS, BY_ADDRESS], ids=["fsx", "rest"])
def test_only_the_present_clients_can_mount_a_scratch_volume_and_its_policy_is_deleted(bench, keys):
    bench.put_secret()
    before, access = bench.ontap.configuration(), bench.opened(keys | SCRATCH)
    replacement = ClientMachine(id="i-0123456789abcdef1", address="10.0.0.6")

    def admitted():
        addresses = (CLIENT.address, replacement.address, STRANGER)
        return [address for address in addresses if admits(bench.ontap, scratch_volume(bench, access), address)]

    assert admitted() == []
    for client in (CLIENT, replacement):
        access.clients = [client]
        bench.until_done(lambda: access.target.attach(access))
        assert admitted() == [client.address]
    bench.until_done(lambda: access.target.destroy(access))
    assert (bench.ontap.configuration(), access.facts.findings) == (before, [])


@pytest.mark.parametrize("keys", [SCRATCH_SMB, NFS | SCRATCH | {"protocol": "iscsi"}], ids=["smb", "iscsi"])
def test_a_scratch_volume_for_another_protocol_cannot_be_mounted_over_nfs(bench, keys):
    access = bench.opened(keys)
    bench.until_done(lambda: access.target.attach(access))
    assert not any(admits(bench.ontap, scratch_volume(bench, access), at) for at in (CLIENT.address, STRANGER))


@pytest.mark.parametrize(
    ("keys", "login", "user"),
    [
        ({}, {}, "bench"),
        ({}, {"domain": "CORP"}, "CORP\\bench"),
        ({}, {"username": "bench@corp.example.com"}, "corp.example.com\\bench"),
        ({"smb_secret": None, "kerberos_secret": "flipbench/kerberos-user"}, {}, "CORP.EXAMPLE.INVALID\\bench"),
    ],
)
def test_a_scratch_share_is_for_the_studys_user_alone(bench, keys, login, user):
    secret = json.dumps({"username": "bench", "password": "x", "server": "localhost"} | login)
    bench.aws.client("secretsmanager").put_secret_value(SecretId="flipbench/smb-user", SecretString=secret)
    bench.opened(SCRATCH_SMB | keys)
    users = [[entry["user_or_group"] for entry in share["acls"]] for share in bench.ontap.shares]
    assert users == [["Everyone"], [user]]


@pytest.mark.parametrize(
    ("target", "keys"),
    [
        (NFS | SCRATCH | {"admin_secret": None}, {}),
        (SCRATCH_SMB | {"smb_secret": None}, {"clients": {"nodes": [CLIENT.id]}}),
    ],
)
def test_a_scratch_volume_that_cannot_be_closed_to_others_must_be_accepted(target, keys):
    with pytest.raises(BadInput, match="accept_weaker_security"):
        make_plan(study_of(target, {}, **keys))
    make_plan(study_of(target | ACCEPTED, {}, **keys))
