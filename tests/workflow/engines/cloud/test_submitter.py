"""What a submitter cannot do: the limits are the stack's owner's."""

import dataclasses
import io
import json
import re
import zipfile

import pytest

from flipbench.core.errors import BadInput, FlipbenchError
from flipbench.core.formats.inventory import ClientMachine
from flipbench.core.plugins.target_registry import parse_target
from flipbench.core.state.table import Write
from flipbench.core.study.model import Study
from flipbench.core.world import ClientsFailed
from flipbench.workflow.engines.cloud import fleets, lent_secrets
from flipbench.workflow.engines.cloud.admission import admit
from flipbench.workflow.engines.cloud.refused_schedules import refused_schedules
from flipbench_runner import RunnerError
from flipbench_runner.mounts import connect
from tests.doubles.fsx import FILE_SYSTEM, SVM, VOLUME
from tests.doubles.openzfs import ZFS_FILE_SYSTEM, ZFS_VOLUME
from tests.workflow.engines.cloud.direct_agent import fetch_task
from tests.workflow.engines.cloud.harness import Cloud
from tests.workflow.engines.cloud.simulated_agent import SimulatedAgent
from tests.workflow.engines.cloud.studies import on_a_nas

pytestmark = pytest.mark.slow

WINDOWS_NODE = {"os": "windows", "nodes": ["mi-0123456789abcdef0"]}
SHARE = {"kind": "smb", "server": "files.example.com", "share": "bench"}


@pytest.fixture(scope="module")
def cloud(shared_aws, tmp_path_factory):
    with Cloud(shared_aws, tmp_path_factory.mktemp("cloud"), SimulatedAgent).running() as running:
        yield running
        running.check_permissions()


def nfs(server, export="/", **keys):
    return on_a_nas(target={"kind": "nfs", "server": server, "export": export}, **keys)


def discover(cloud, study):
    (target,) = admit(cloud.world.stack, Study.parse(study))[1].rig.targets
    with cloud.aws.acting_as("step"):
        return target.discover(cloud.world, "s1")


def new_efs(cloud, **keys):
    name = cloud.efs.existing(cloud.subnets[1:], **keys)
    (address,) = (each["IpAddress"] for each in cloud.efs.mount_targets.values() if each["FileSystemId"] == name)
    return name, address


def test_an_untagged_efs_is_refused_by_address_and_by_name_before_a_launch(cloud):
    name, address = new_efs(cloud, tags=())
    launches = len(cloud.ec2.launches)
    assert f"aws efs tag-resource --resource-id {name}" in cloud.run(nfs(address)).cause
    assert len(cloud.ec2.launches) == launches
    with pytest.raises(FlipbenchError, match="not tagged"):
        discover(cloud, nfs(f"us-east-1b.{name}.efs.us-east-1.amazonaws.com"))


@pytest.mark.parametrize("server", ["127.0.0.1", "svm1.corp.example.invalid", f"{SVM}.{FILE_SYSTEM}.fsx.a.example"])
def test_an_untagged_fsx_is_refused_over_smb(cloud, monkeypatch, server):
    monkeypatch.setattr(cloud.fsx, "tags", {})
    with pytest.raises(FlipbenchError, match=f"aws fsx tag-resource .*{FILE_SYSTEM}"):
        discover(cloud, on_a_nas(target=SHARE | {"server": server, "smb_secret": "flipbench/smb-user"}))


def test_any_other_name_for_an_untagged_file_system_is_refused_by_the_client(cloud, monkeypatch):
    monkeypatch.setattr(cloud.fsx, "tags", {})
    assert cloud.run(nfs("127.1", arms=["only"])).status == "completed"
    (mount,) = next(iter(fetch_task(cloud, cloud.ssm.invocations[-1])["mounts"].values()))
    with pytest.raises(RunnerError, match=f"127.1 leads to {FILE_SYSTEM}, so it was not mounted"):
        connect(mount, {}, None)


def test_a_tagged_file_system_is_leased_and_placed_as_under_its_own_kind(cloud):
    ontap = discover(cloud, nfs("127.0.0.1", "//vol1/a/../b"))
    zfs = discover(cloud, nfs(cloud.openzfs.file_system["DNSName"], "/fsx/bench"))
    assert (ontap.resources["volume"], ontap.leases[1], ontap.zone) == (VOLUME, f"fsx:{FILE_SYSTEM}", "us-east-1a")
    assert (zfs.resources["volume"], zfs.leases[1]) == (ZFS_VOLUME, f"fsx:{ZFS_FILE_SYSTEM}")


def test_any_other_name_for_a_tagged_ontap_is_refused_since_its_ssd_would_go_unwatched(cloud):
    mount = parse_target(nfs("127.1")["target"]).mount(discover(cloud, nfs("127.1")), None)
    assert mount.refused_addresses["127.0.0.1"] == FILE_SYSTEM
    assert "127.0.0.1" not in discover(cloud, nfs("127.0.0.1")).refused_addresses


@pytest.mark.parametrize("protocol", ["nfs", "smb"])
def test_kind_ontap_mounts_no_untagged_file_system_as_its_server(cloud, protocol):
    name, address = new_efs(cloud, tags=())
    target = {"kind": "ontap", "address": "127.0.0.1", "svm": "s", "volume": "v", "admin_secret": "flipbench/ontap"}
    if protocol == "smb":
        target |= {"protocol": "smb", "share": "bench", "smb_secret": "flipbench/smb-user"}
    with pytest.raises(FlipbenchError, match=f"aws efs tag-resource --resource-id {name}"):
        discover(cloud, on_a_nas(target=target | {"server": address}))
    target["server"] = "alias.example.com"
    refused = parse_target(target).mount(discover(cloud, on_a_nas(target=target)), ClientMachine(id="c"))
    assert (refused.refused_addresses[address], "127.0.0.1" in refused.refused_addresses) == (name, False)


def test_intelligent_tiering_is_refused_by_address_as_under_its_own_kind(cloud, monkeypatch):
    monkeypatch.setitem(cloud.openzfs.file_system, "StorageType", "INTELLIGENT_TIERING")
    with pytest.raises(FlipbenchError, match="charges for requests"):
        discover(cloud, nfs(cloud.openzfs.file_system["DNSName"], "/fsx/bench"))


def test_elastic_efs_costs_the_same_by_address_as_by_id(cloud):
    name, address = new_efs(cloud, ThroughputMode="elastic")
    writes = {"workloads": [{"rw": "randwrite", "bs": "4k", "size": "1m"}], "trial": {"runtime": "60s"}, "arms": ["a"]}

    def metered(study):
        planned = cloud.request("POST", "/plans", study)[1]["cost_lines"]
        spent = cloud.run(study).cost.lines
        return [e["usd"] for e in planned if "Elastic" in e["item"]], [e.usd for e in spent if "Elastic" in e.item]

    by_id = metered(on_a_nas(target={"kind": "efs", "file_system": name}, **writes))
    assert all(by_id)
    assert metered(nfs(address, **writes)) == by_id


def test_clients_take_only_the_stacks_or_tagged_subnets_and_groups(cloud):
    ec2 = cloud.aws.client("ec2")
    subnet = ec2.create_subnet(VpcId=cloud.vpc, CidrBlock="10.0.9.0/24")["Subnet"]["SubnetId"]
    group = ec2.create_security_group(GroupName="production", Description="-", VpcId=cloud.vpc)["GroupId"]
    study = on_a_nas(arms=["only"], clients={"subnet": subnet, "security_groups": [cloud.group, group]})
    ec2.create_tags(Resources=[subnet], Tags=[{"Key": "flipbench", "Value": "no"}, {"Key": "a", "Value": "allowed"}])
    assert f"aws ec2 create-tags --resources {subnet} {group} --tags" in cloud.run(study).cause
    ec2.create_tags(Resources=[subnet, group], Tags=[{"Key": "flipbench", "Value": "allowed"}])
    assert cloud.run(study).status == "completed"


def test_a_cost_limit_over_the_stacks_ceiling_is_refused(cloud):
    study = on_a_nas(clients={"instance_type": "p5.48xlarge", "count": 100})
    study["stop"] = {"max_cost_usd": 1e9, "max_time": "7200h"}
    nightly = {"expression": "rate(1 day)", "study": study}
    for method, path, body in (
        ("POST", "/plans", study),
        ("POST", "/studies", study),
        ("PUT", "/schedules/n", nightly),
    ):
        status, problem = cloud.request(method, path, body)
        assert (status, "allows a study 250.00 USD" in json.dumps(problem)) == (400, True), path


def test_a_ceiling_below_the_default_limit_becomes_the_limit(cloud):
    study, plan = admit(dataclasses.replace(cloud.world.stack, max_cost_usd="5"), Study.parse(on_a_nas()))
    assert plan.max_cost_usd == json.loads(study.model_dump_json(exclude_unset=True))["stop"]["max_cost_usd"] == 5


def test_a_study_waits_while_as_many_run_as_the_stack_allows(cloud, monkeypatch):
    monkeypatch.setenv("FLIPBENCH_MAX_RUNNING", "1")
    ids = [cloud.submit(nfs(f"nas{number}.example.com", arms=["only"])) for number in range(2)]
    cloud.run_out()
    first, second = sorted(map(cloud.index.get, ids), key=lambda record: record.started_at)
    assert (first.status, second.status) == ("completed", "completed")
    assert second.started_at >= json.loads(cloud.index.document(first.id, "inventory"))["torn_down_at"]


@pytest.mark.parametrize(
    "target",
    [
        SHARE,
        {"kind": "directory", "path": r"\\Files.example.com\bench"},
        {"kind": "directory", "path": "//files.example.com/bench"},
        {"kind": "directory", "path": r"\\?\UNC\files.example.com\bench\a"},
        SHARE
        | {"kind": "ontap", "protocol": "smb", "address": "a", "svm": "s", "volume": "v"}
        | {"admin_secret": "flipbench/ontap"},
    ],
)
def test_a_windows_node_logs_in_as_itself_only_where_the_owner_allows(cloud, target):
    study = Study.parse(on_a_nas(target=target, clients=WINDOWS_NODE))
    with pytest.raises(BadInput, match=r"flipbench deploy --node-servers files\.example\.com`"):
        admit(cloud.world.stack, study)
    admit(dataclasses.replace(cloud.world.stack, node_servers="other,files.example.com"), study)


@pytest.mark.parametrize(
    "target", [SHARE | {"smb_secret": "flipbench/smb-user"}, {"kind": "directory", "path": r"D:\data"}]
)
def test_a_windows_node_needs_no_leave_for_its_own_disk_or_the_owners_secret(cloud, target):
    assert admit(cloud.world.stack, Study.parse(on_a_nas(target=target, clients=WINDOWS_NODE)))


def test_a_study_lends_only_its_secrets_follows_a_correction_and_takes_them_back(cloud):
    manager, stack = cloud.aws.client("secretsmanager"), cloud.world.stack

    def lend(study):
        with cloud.aws.acting_as("step"):
            return lent_secrets.lend(stack, study, ["flipbench/smb-missing", "flipbench/smb-user"])

    (copy,), (another,) = lend("s1"), lend("s2")
    assert copy.split("/")[3] != another.split("/")[3]
    cloud.replace_secret("flipbench/smb-user", password="corrected")
    assert lend("s1") == [copy]
    assert "corrected" in manager.get_secret_value(SecretId=copy)["SecretString"]
    with cloud.aws.acting_as("step"):
        for study in ("s1", "s2", "s2"):
            cloud.world.fleets.terminate(study, [])
    assert not [each["Name"] for each in manager.list_secrets()["SecretList"] if "lent" in each["Name"]]


def test_a_studys_id_does_not_lead_a_client_to_its_tasks_or_uploads(cloud):
    s3, tokens = cloud.aws.client("s3"), []
    for _ in range(2):
        study_id = cloud.submit(on_a_nas(arms=["only"]))
        cloud.run_out()
        assert cloud.result(study_id).status == "completed"
        listed = s3.list_objects_v2(Bucket=cloud.bucket, Prefix=f"tasks/{study_id}/")["Contents"]
        listed += s3.list_objects_v2(Bucket=cloud.bucket, Prefix=f"incoming/{study_id}/")["Contents"]
        names = [re.search(r"\.([0-9a-f]{32})[./]", item["Key"]) for item in listed]
        assert all(names), listed
        tokens += {name[1] for name in names}
    assert len(set(tokens)) == len(tokens) == 2


@pytest.mark.parametrize("limit", ["_MAX_ARCHIVE_BYTES", "_MAX_FILE_BYTES", "_MAX_UNPACKED_BYTES", "_MAX_FILES"])
def test_an_archive_over_a_limit_is_not_read(cloud, monkeypatch, limit):
    with zipfile.ZipFile(archive := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as packed:
        for name in "ab":
            packed.writestr(name, bytes(1000))
    cloud.aws.client("s3").put_object(Bucket=cloud.bucket, Key="incoming/s/t/c.zip", Body=archive.getvalue())
    assert cloud.world.fleets.results("s", "t", "c")["a"] == bytes(1000)
    monkeypatch.setattr(fleets, limit, 1)
    with pytest.raises(ClientsFailed, match="handed in more than is allowed"):
        cloud.world.fleets.results("s", "t", "c")


def test_the_stored_schedules_that_would_now_be_refused_are_listed(cloud):
    stored = {
        "dear": on_a_nas(stop={"max_cost_usd": 300}),
        "fine": on_a_nas(),
        "group": on_a_nas(clients={"security_groups": ["sg-0123456789abcdef0"]}),
        "untagged": nfs(new_efs(cloud, tags=())[1]),
    }
    cloud.world.table.write(*(Write("scheduled-studies", name, json.dumps(study)) for name, study in stored.items()))
    dear, group, untagged = refused_schedules(cloud.world)
    assert "'dear' would be refused" in dear and "--max-cost-usd 300.00" in dear
    assert "'group' would be refused" in group and "aws ec2 create-tags" in group
    assert "'untagged' would be refused" in untagged and "aws efs tag-resource" in untagged
