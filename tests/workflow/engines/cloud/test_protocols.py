"""Whole studies over iSCSI, NVMe/TCP and Kerberos, on the synthesized stack."""

import pytest

from flipbench.results.report.redact import redacted
from flipbench.results.report.sources import Sources
from flipbench_runner import mounts
from tests.doubles import ontap_san
from tests.workflow.engines.cloud.protocol_agent import ProtocolAgent
from tests.workflow.engines.cloud.shell_agent import ShellAgent
from tests.workflow.engines.cloud.studies import SHORT, SMALL_READS, example, on_existing_volume

pytestmark = pytest.mark.slow


def proofs_of(cloud, result):
    blocks = cloud.bundle(result.id).evidence().blocks
    return {(block.arm, proof.setting, proof.proved) for block in blocks for proof in block.proofs}


@pytest.mark.parametrize("agent", [ProtocolAgent])
def test_the_protocols_example_compares_all_four_and_leaves_nothing(cloud):
    cloud.fsx.deployment_type, cloud.fsx.throughput_mbps = "SINGLE_AZ_2", 384
    before = cloud.ontap.configuration()

    result = cloud.run(on_existing_volume("protocols") | SHORT | SMALL_READS)

    assert result.status == "completed", result.cause
    assert {(c.baseline, c.arm) for c in result.comparisons} == {("nfs", arm) for arm in ("smb", "iscsi", "nvme")}
    proofs = proofs_of(cloud, result)
    assert {("iscsi", "iscsi.sessions", True), ("nvme", "nvme.queues", True)} <= proofs
    assert all(proved for _, _, proved in proofs)
    paths = {arm.name: arm.environment.get("paths that carried I/O") for arm in result.arms}
    assert paths == {"nfs": None, "smb": None, "iscsi": "2 of 4, to 10.0.7.2", "nvme": "1 of 2, to 10.0.7.2"}
    assert (cloud.ontap.configuration(), cloud.leftovers()) == (before, {})
    hidden, _, _ = redacted(result, cloud.bundle(result.id).evidence(), Sources())
    assert "10.0.7." not in hidden.model_dump_json()


@pytest.mark.parametrize("agent", [ProtocolAgent])
def test_a_client_that_replaces_a_lost_one_gets_a_new_lun_and_the_old_one_is_deleted(cloud):
    mapped = []

    def lose(invocation):
        mapped.append(tuple(found["igroup"]["name"] for found in cloud.ontap.san.records[ontap_san.LUN_MAPS]))
        if not invocation.parameters["Task"].startswith("00002."):
            return False
        cloud.aws.client("ec2").terminate_instances(InstanceIds=[invocation.node])
        invocation.end("Failed", details="Terminated")
        cloud.ssm.silent.add(invocation.node)
        return True

    cloud.ssm.intercept = lose
    arms = [{"target": {"protocol": "iscsi"}, "settings": {"iscsi.sessions": [1, 2]}}]

    result = cloud.run(on_existing_volume("protocols") | SHORT | SMALL_READS | {"arms": arms})

    assert (result.status, [m.trials for m in result.measurements]) == ("completed", [1, 1])
    assert [len(names) for names in dict.fromkeys(mapped)] == [1, 1]
    assert not any(cloud.ontap.san.configuration().values())


@pytest.mark.parametrize("agent", [ProtocolAgent])
@pytest.mark.parametrize(
    ("protocol", "fault", "said"),
    [("iscsi", "silent", "iSCSI or NVMe connections"), ("nvme", "stays connected", "nvme disconnect")],
)
def test_an_existing_node_that_may_keep_its_sessions_is_named_and_held_until_it_closes_them(
    cloud, monkeypatch, protocol, fault, said
):
    node, faults = "mi-0123456789abcdef0", [fault]
    cloud.fsx.deployment_type, cloud.fsx.throughput_mbps = "SINGLE_AZ_2", 384
    cloud.ssm.hybrid[node] = {"flipbench": "allowed"}
    cloud.ssm.register(node)
    before = cloud.ontap.configuration()

    def around(event, run):
        if event["step"] == "remove_files" and "silent" in faults:
            cloud.ssm.silent.add(node)
        return run()

    cloud.around = around
    still_open = ["The connection could not be closed. Run: nvme disconnect -n nqn.example"]
    monkeypatch.setattr(mounts, "disconnect_all", lambda workspace: still_open if faults else [])
    keys = {"arms": [{"target": {"protocol": protocol}}], "clients": {"nodes": [node]}}

    result = cloud.run(on_existing_volume("protocols") | SHORT | SMALL_READS | keys)

    [finding] = [finding for finding in result.findings if finding.code == "not-restored"]
    assert (result.status, node in finding.message, said in finding.message) == ("failed", True, True)
    assert cloud.ontap.configuration() == before
    assert {"open studies", "leases"} <= cloud.leftovers().keys()

    faults.clear()
    cloud.ssm.silent.clear()
    cloud.clock.advance(3600)
    cloud.run_out()

    assert [finding for finding in cloud.result(result.id).findings if finding.code == "not-restored"] == []
    assert cloud.leftovers() == {}


@pytest.mark.parametrize("agent", [ShellAgent])
def test_the_kerberos_example_hands_clients_their_secret_and_no_password_is_kept(cloud):
    result = cloud.run(example("nfs-kerberos") | SHORT | SMALL_READS)

    assert result.status == "completed", result.cause
    assert [c.arm for c in result.comparisons] == ["sec-krb5", "sec-krb5i", "sec-krb5p"]
    assert {(f"sec-{flavour}", "nfs.sec", True) for flavour in ("sys", "krb5p")} <= proofs_of(cloud, result)
    s3 = cloud.aws.client("s3")
    for stored in s3.list_objects_v2(Bucket=cloud.bucket)["Contents"]:
        assert b"a password" not in s3.get_object(Bucket=cloud.bucket, Key=stored["Key"])["Body"].read()
