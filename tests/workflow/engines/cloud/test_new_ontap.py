"""Studies that create FSx for ONTAP, on an account that has no secret and no file system of theirs."""

import pytest

from tests.doubles.aws import Refusal
from tests.workflow.engines.cloud.protocol_agent import ProtocolAgent
from tests.workflow.engines.cloud.shell_agent import ShellAgent
from tests.workflow.engines.cloud.studies import SHORT, SMALL_READS, example
from tests.workflow.engines.cloud.test_workflow import shortened

pytestmark = pytest.mark.slow
NEW = {"kind": "fsx-ontap", "throughput_capacity": 128}
TWO_SIZES = {"name": "sizes", "target": NEW, "arms": [{"target": {"throughput_capacity": [128, 384]}}]}
TWO_SIZES |= SHORT | SMALL_READS


@pytest.fixture
def agent():
    return ProtocolAgent


@pytest.fixture(autouse=True)
def empty_account(cloud):
    for name in ("ontap", "smb-user", "kerberos-user"):
        cloud.aws.client("secretsmanager").delete_secret(SecretId=f"flipbench/{name}", ForceDeleteWithoutRecovery=True)
    yield
    assert (cloud.ontap.exchanges, cloud.leftovers()) == ([], {})


def made(cloud):
    configurations = (request["OntapConfiguration"] for request in cloud.new_ontap.requests)
    return [(each["DeploymentType"], each["ThroughputCapacityPerHAPair"]) for each in configurations]


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("cloud-write", [("SINGLE_AZ_1", 128), ("SINGLE_AZ_1", 512)]),
        ("protocols", [("SINGLE_AZ_2", 768)]),
        ("qos", [("SINGLE_AZ_1", 256)]),
    ],
)
def test_an_example_makes_what_it_needs_and_proves_its_settings(cloud, name, sizes):
    result = cloud.run(shortened(name))

    assert (result.status, result.cause, made(cloud)) == ("completed", None, sizes)
    assert {(measurement.trials, measurement.failed_trials) for measurement in result.measurements} == {(1, 0)}
    assert {proof.proved for block in cloud.bundle(result.id).blocks() for proof in block.proofs} == {True}
    assert not {"not-interleaved", "not-restored", "service-window"} & set(result.model_dump_json().split('"'))


@pytest.mark.parametrize("agent", [ShellAgent])
def test_the_smb_example_gets_a_workgroup_server_and_its_passwords_are_kept_nowhere(cloud, capfd):
    study = example("smb-encryption") | SHORT | SMALL_READS | {"clients": {}}
    result = cloud.run(study)

    assert (result.status, [c.verdict == "invalid" for c in result.comparisons]) == ("completed", [False])
    (ontap,) = cloud.new_ontap.ontaps.values()
    assert [entry["user_or_group"] for share in ontap.shares for entry in share["acls"]] == [*ontap.smb_users]
    bundle = cloud.bundle(result.id)
    seen = [bundle.files.read(name).decode() for name in bundle.files.names()]
    seen += [cloud.agent.traces(), *capfd.readouterr(), str(cloud.history(result.id))]
    seen += [str(cloud.aws.client("dynamodb").scan(TableName=cloud.world.stack.table))]
    passwords = {ontap.password, *ontap.smb_users.values()}
    assert (len(passwords), [password for password in passwords if password in "".join(seen)]) == (2, [])


def test_sizes_are_made_together_near_the_clients_with_no_backups_and_are_priced_and_billed(cloud):
    cloud.new_ontap.creation_seconds, counts = 1500, []
    cloud.on_wait = lambda _: counts.append((len(cloud.new_ontap.file_systems), len(cloud.ec2.instances())))
    study = shortened("which-fsx-size") | {"clients": {"subnet": cloud.subnets[1]}}
    study["arms"][0]["target"]["throughput_capacity"] = [384, 128]
    result = cloud.run(study)

    assert (result.status, counts[0]) == ("completed", (2, 0))
    for request in cloud.new_ontap.requests:
        assert request["SubnetIds"] == [cloud.subnets[1]]
        assert request["OntapConfiguration"]["AutomaticBackupRetentionDays"] == 0
    iops_usd = (12000 - 3072) * 0.017
    assert {m.arm: m.monthly_usd for m in result.measurements} == {
        "fsx-128": pytest.approx(128 * 0.72 + 128 + iops_usd, abs=0.01),
        "fsx-384": pytest.approx(384 * 1.6 + 128 + iops_usd, abs=0.01),
    }
    billed = [line.usd for line in result.cost.lines if "128 MBps" in line.item]
    assert billed[0] > 1500 / 3600 * (128 * 0.72 + 128 + iops_usd) / 730


def test_multi_az_gets_two_zones_and_routes_and_a_lost_first_login_is_repeated(cloud):
    def lose_the_first_reply(seconds):
        for ontap in cloud.new_ontap.ontaps.values():
            ontap.replies_to_lose = int(not ontap.exchanges)

    cloud.on_wait = lose_the_first_reply
    result = cloud.run(TWO_SIZES | {"target": NEW | {"deployment": "multi_az_1", "ssd": "2t"}, "arms": ["a"]})

    (request,) = cloud.new_ontap.requests
    assert (result.status, request["SubnetIds"], request["StorageCapacity"]) == ("completed", cloud.subnets, 2048)
    assert len(request["OntapConfiguration"]["RouteTableIds"]) == 1


@pytest.mark.parametrize(
    ("trouble", "said"),
    [
        ({"failure": "No capacity in this zone."}, "No capacity in this zone"),
        ({"quota": 1}, "raise the account's FSx quota"),
        ({"creation_seconds": 4000}, "cost limit"),
    ],
)
def test_a_failure_during_creation_launches_nothing_and_deletes_what_was_begun(cloud, trouble, said):
    vars(cloud.new_ontap).update(trouble)
    cloud.on_wait = lambda seconds: cloud.clock.advance(seconds * 4)
    result = cloud.run(TWO_SIZES | {"stop": {"rounds": 1, "max_cost_usd": 1.2}})

    assert (result.status, said in result.cause, cloud.ec2.instances()) == ("failed", True, []), result.cause
    assert made(cloud) and any("FSx for ONTAP" in line.item for line in result.cost.lines)


def test_clients_do_not_count_towards_the_cost_limit_while_the_file_system_is_made(cloud):
    cloud.new_ontap.creation_seconds = 2400
    cloud.on_wait = lambda seconds: cloud.ec2.instances() or cloud.clock.advance(seconds * 4)
    # The client costs 2.86 USD an hour, and the file system 0.30.
    keys = {"clients": {"instance_type": "c7i.16xlarge"}, "stop": {"rounds": 1, "max_cost_usd": 1.5}}
    result = cloud.run(TWO_SIZES | {"target": NEW, "arms": ["a"]} | keys)
    assert (result.status, result.cause) == ("completed", None)


def test_a_file_system_whose_creation_was_never_answered_is_found_by_the_janitor(cloud, monkeypatch):
    create = cloud.new_ontap.CreateFileSystem

    def lose_the_reply(request):
        create(request)
        cloud.stop(cloud.index.open_ids()[0])
        raise Refusal("InternalServerError")

    monkeypatch.setattr(cloud.new_ontap, "CreateFileSystem", lose_the_reply)
    cloud.new_ontap.unlisted_seconds = 90
    result = cloud.run(TWO_SIZES)

    assert (len(made(cloud)), cloud.index.get(result.id).clean_ups) == (1, 1)


def test_files_that_cannot_fit_are_refused_before_anything_is_made(cloud):
    cloud.start_from_console(TWO_SIZES | {"workloads": [{"size": "900g", "numjobs": 1}]})
    cloud.run_out()
    assert (made(cloud), "Too little space" in str(cloud.history("from-the-console"))) == ([], True)
