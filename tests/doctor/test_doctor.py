"""Each test breaks one thing in a working account, and expects that check alone to fail, with its fix."""

import io
import itertools
import json
import re

import pytest
from click.testing import CliRunner

from flipbench.cli.main import cli
from flipbench.core.study.model import Study
from flipbench.doctor.checkup import check_study
from flipbench.workflow.engines.cloud.admission import plan_for_aws
from flipbench.workflow.engines.cloud.deployment import world_of
from flipbench.workflow.engines.cloud.workflow import TaskInput, run_task
from tests.doubles import ontap_kerberos, ontap_san
from tests.doubles.aws import Refusal
from tests.doubles.deployment import CloudFormation, service_outputs
from tests.doubles.ec2 import DefaultEbsKey, Ec2
from tests.doubles.fsx import FILE_SYSTEM, VOLUME, FsxDouble
from tests.doubles.ontap import PASSWORD, OntapDouble, RelayDouble
from tests.doubles.ssm import Ssm

SMB = {
    "kind": "fsx-ontap",
    "volume": VOLUME,
    "protocol": "smb",
    "share": "bench",
    "admin_secret": "flipbench/ontap",
    "smb_secret": "flipbench/smb-user",
}
ONTAP = {key: SMB[key] for key in ("kind", "volume", "admin_secret")}
EBS = {"kind": "ebs", "size": "10g"}
EVERYTHING = [{"IpProtocol": "-1", "IpRanges": [{"CidrIp": "0.0.0.0/0"}]}]
_tables = itertools.count()


class Quotas:
    service = "service-quotas"
    vcpus = 1000.0

    def GetServiceQuota(self, request):
        assert request == {"ServiceCode": "ec2", "QuotaCode": "L-1216C47A"}
        return {"Quota": {"Value": self.vcpus}}


class Fsx(FsxDouble):
    interface, route_tables = None, ()

    def _file_system(self):
        found = super()._file_system() | {"NetworkInterfaceIds": [self.interface]}
        if self.route_tables:
            found["OntapConfiguration"]["RouteTableIds"] = self.route_tables
        return found


class Functions(RelayDouble):
    """The relay, and the step function's own code."""

    def __init__(self, account):
        super().__init__()
        self.account = account

    def Invoke(self, request):
        if request["FunctionName"] != "flipbench-step":
            return super().Invoke(request)
        with self.aws.acting_as("step"):
            output = run_task(world_of(self.account.service), TaskInput.model_validate_json(request["Payload"]), 300)
        return {"StatusCode": 200, "Payload": io.BytesIO(output.model_dump_json().encode())}


class DryRuns:
    """moto wants the root volume's size before it answers a dry run, and EC2 takes that from the image."""

    service = "ec2"
    passes_on = True

    def RunInstances(self, request):
        if request.get("DryRun"):
            raise Refusal("DryRunOperation")
        return self.aws.moto("ec2", "RunInstances", request)


class Account:
    """A new VPC as the stack makes it, with a file system that admits the clients and the relay."""

    def __init__(self, aws, ontap):
        aws.watchers.clear()
        self.aws, self.ontap, self.ec2 = aws, ontap, aws.client("ec2")
        self.vpc, self.subnet = self.network("10.0")
        self.table = self.ec2.create_route_table(VpcId=self.vpc)["RouteTable"]["RouteTableId"]
        self.ec2.associate_route_table(RouteTableId=self.table, SubnetId=self.subnet)
        gateway = self.ec2.create_internet_gateway()["InternetGateway"]["InternetGatewayId"]
        self.ec2.create_route(RouteTableId=self.table, DestinationCidrBlock="0.0.0.0/0", GatewayId=gateway)
        self.public_addresses(True)
        self.clients, self.relay, self.storage = (self.group(name) for name in ("clients", "relay", "storage"))
        self.admit(self.clients, 2049, self.clients)
        self.admit(self.storage, 445, self.clients)
        self.admit(self.storage, ontap.port, self.relay)
        self.fsx, self.quotas = aws.add(Fsx(ontap, self.subnet)), aws.add(Quotas())
        self.fsx.interface = self.interface(self.subnet, self.storage)["NetworkInterfaceId"]
        for name in ("flipbench/ontap", "flipbench/smb-user", "flipbench/kerberos-user"):
            self.forget_secret(name)
        self.fsx.store_secrets()
        aws.add(Functions(self))
        aws.add(DryRuns())
        aws.add(DefaultEbsKey())
        groups = {"ClientSecurityGroup": self.clients, "RelaySecurityGroup": self.relay}
        self.service = service_outputs(aws, f"table{next(_tables)}", Subnets=self.subnet, **groups)
        aws.add(CloudFormation(flipbench=self.service))

    def network(self, prefix):
        vpc = self.ec2.create_vpc(CidrBlock=f"{prefix}.0.0/16")["Vpc"]["VpcId"]
        made = self.ec2.create_subnet(VpcId=vpc, CidrBlock=f"{prefix}.1.0/24", AvailabilityZone="us-east-1a")
        return vpc, made["Subnet"]["SubnetId"]

    def group(self, name, vpc=None):
        return self.ec2.create_security_group(GroupName=name, Description=name, VpcId=vpc or self.vpc)["GroupId"]

    def interface(self, subnet, group):
        return self.ec2.create_network_interface(SubnetId=subnet, Groups=[group])["NetworkInterface"]

    def admit(self, group, port, source, call="authorize_security_group_ingress"):
        whom = {"IpRanges": [{"CidrIp": source}]} if "/" in source else {"UserIdGroupPairs": [{"GroupId": source}]}
        rule = {"IpProtocol": "tcp", "FromPort": port, "ToPort": port, **whom}
        getattr(self.ec2, call)(GroupId=group, IpPermissions=[rule])

    def close(self, group, port, source):
        self.admit(group, port, source, "revoke_security_group_ingress")

    def public_addresses(self, given):
        self.ec2.modify_subnet_attribute(SubnetId=self.subnet, MapPublicIpOnLaunch={"Value": given})

    def forget_secret(self, name):
        self.aws.client("secretsmanager").delete_secret(SecretId=name, ForceDeleteWithoutRecovery=True)

    def set_secret(self, name, text):
        self.aws.client("secretsmanager").put_secret_value(SecretId=name, SecretString=text)

    def checks(self, target=SMB, **keys):
        return check_study(plan_for_aws(Study.parse(study(target, **keys)))).checks

    def troubles(self, target=SMB, **keys):
        return {f"{c.status}: {c.subject}": c.message for c in self.checks(target, **keys) if c.status != "ok"}

    def failure(self, subject, target=SMB, **keys):
        ((found, message),) = self.troubles(target, **keys).items()
        assert found.startswith(f"failed: {subject}"), (found, message)
        return message


def study(target, **keys):
    return {
        "name": "test",
        "target": target,
        "clients": {"instance_type": "m5.large"} | keys.pop("clients", {}),
        "arms": [{"name": "only", "settings": keys.pop("settings", {})}],
        "workloads": [{"rw": "read", "size": "4m"}],
    }


@pytest.fixture
def account(shared_aws):
    with OntapDouble() as ontap:
        yield Account(shared_aws, ontap)


def test_a_working_account_passes_every_check_and_is_not_changed(account):
    account.aws.calls.clear()
    checks = account.checks(settings={"ontap.smb_encryption": True})
    assert [(check.status, re.sub(r" fsvol.*", "", check.subject)) for check in checks] == [
        ("ok", subject)
        for subject in (
            *("Target", "Settings", "SMB secret", "Admin secret", "Relay to ONTAP", "ONTAP"),
            *("Clients", "Launch as the step role", "Clients to AWS", "Clients to", "vCPU quota", "Default EBS key"),
        )
    ]
    assert "ONTAP 9.17.1" in checks[5].message
    assert not account.ontap.changes
    changing = {call.operation for call in account.aws.calls if not call.operation.startswith(("Describe", "Get"))}
    assert changing == {"Invoke", "PutItem", "Query", "RunInstances"}
    assert all(call.parameters["DryRun"] for call in account.aws.calls if call.operation == "RunInstances")


def test_a_closed_port_gives_the_command_that_opens_it(account):
    account.close(account.storage, 445, account.clients)
    assert account.failure("Clients to fsvol").endswith(
        f"aws ec2 authorize-security-group-ingress --group-id {account.storage} --protocol tcp --port 445 "
        f"--source-group {account.clients}"
    )
    account.admit(account.storage, 445, "10.0.1.0/25")
    assert account.failure("Clients to fsvol")
    account.admit(account.storage, 445, "10.0.0.0/16")
    assert not account.troubles()


def test_the_relays_way_to_ontap_is_checked_too(account):
    account.close(account.storage, account.ontap.port, account.relay)
    assert f"--port {account.ontap.port} --source-group {account.relay}" in account.failure("Relay to ONTAP")


def test_nfs_3_needs_more_ports(account):
    nfs = {"kind": "fsx-ontap", "volume": VOLUME}
    account.admit(account.storage, 2049, account.clients)
    assert not account.troubles(nfs)
    assert re.findall(r"--port (\d+)", account.failure("Clients to", nfs, settings={"nfs.version": 3})) == [
        "111",
        "635",
    ]


def test_a_group_that_lets_nothing_out_cannot_reach_ssm(account):
    account.ec2.revoke_security_group_egress(GroupId=account.clients, IpPermissions=EVERYTHING)
    assert f"egress --group-id {account.clients} --protocol tcp --port 443" in account.failure("Clients to AWS", EBS)


def test_a_public_subnet_without_public_addresses_cannot_reach_ssm(account):
    account.public_addresses(False)
    assert f"--subnet-id {account.subnet} --map-public-ip-on-launch" in account.failure("Clients to AWS")


def test_endpoints_stand_in_for_a_way_out_if_they_admit_the_clients(account):
    account.ec2.delete_route(RouteTableId=account.table, DestinationCidrBlock="0.0.0.0/0")
    assert account.failure("Clients to AWS").endswith("endpoints for ssm, ssmmessages, s3, secretsmanager.")
    group, prefix = account.group("endpoints"), "com.amazonaws.us-east-1"
    account.ec2.create_vpc_endpoint(VpcId=account.vpc, ServiceName=f"{prefix}.s3", RouteTableIds=[account.table])
    for service in ("ssm", "ssmmessages"):
        inside = {"SubnetIds": [account.subnet], "SecurityGroupIds": [group], "PrivateDnsEnabled": True}
        account.ec2.create_vpc_endpoint(
            VpcId=account.vpc, ServiceName=f"{prefix}.{service}", VpcEndpointType="Interface", **inside
        )
    assert f"--group-id {group} --protocol tcp --port 443" in account.failure("Clients to AWS", EBS)
    account.admit(group, 443, account.clients)
    assert not account.troubles(EBS)
    assert account.failure("Clients to AWS").endswith("endpoints for secretsmanager.")


@pytest.mark.parametrize("prefix", ["10.9", "10.0"], ids=["apart", "overlapping"])
def test_a_file_system_in_another_vpc_needs_a_route(account, prefix):
    vpc, subnet = account.network(prefix)
    account.fsx.interface = account.interface(subnet, account.group("far", vpc))["NetworkInterfaceId"]
    troubles = account.troubles()
    assert [subject.split(" fsvol")[0] for subject in troubles] == ["failed: Relay to ONTAP", "failed: Clients to"]
    assert all(f"Add one to {account.table}, or deploy flipbench into {vpc}" in said for said in troubles.values())


def test_a_multi_az_file_system_must_know_the_route_table(account):
    account.fsx.route_tables = ["rtb-0123456789abcdef0"]
    assert f"AddRouteTableIds={account.table}" in account.troubles()["failed: Relay to ONTAP"]
    account.fsx.route_tables = [account.table]
    assert not account.troubles()


def test_an_untagged_file_system_is_not_logged_in_to(account):
    account.fsx.tags = {}
    failed, unknown = account.troubles().items()
    assert failed[0].startswith("failed: Target") and "aws fsx tag-resource" in failed[1]
    assert unknown[0] == "unknown: Clients"
    assert not account.ontap.exchanges


@pytest.mark.parametrize(("name", "subject"), [("flipbench/ontap", "Admin"), ("flipbench/smb-user", "SMB")])
def test_a_secret_must_exist_be_whole_and_name_its_server(account, name, subject):
    for content, said in {
        PASSWORD: "Store JSON like",
        json.dumps({"username": "a", "password": PASSWORD}): "needs `server`",
        json.dumps({"username": "a", "password": f"{PASSWORD}\n", "server": FILE_SYSTEM}): "on one line",
        json.dumps({"username": "a", "password": PASSWORD, "server": "elsewhere"}): FILE_SYSTEM,
    }.items():
        account.set_secret(name, content)
        assert said in (message := account.failure(subject))
        assert "quoted" not in message
    account.forget_secret(name)
    assert f"no secret {name}" in account.failure(subject)


def test_a_wrong_password_is_sent_once_however_often_doctor_runs(account):
    account.ontap.reset_password("another")
    for _ in range(2):
        assert "401" in account.failure("ONTAP")
    assert account.ontap.failed_logins == 1


def test_a_setting_needs_its_ontap_version(account):
    account.ontap.version = (9, 9, 1)
    assert not account.troubles(settings={"ontap.smb_encryption": True})
    assert "needs ONTAP 9.10, and this is 9.9.1" in account.failure("ONTAP", settings={"ontap.smb_multichannel": True})


def test_a_misspelt_share_is_found(account):
    assert "Did you mean 'bench'?" in account.failure("ONTAP", SMB | {"share": "bnech"})


def test_no_scratch_volume_is_made(account):
    assert not account.troubles({key: value for key, value in SMB.items() if key != "share"} | {"scratch": True})
    assert not account.fsx.created


def test_the_quota_counts_what_is_already_running(account):
    account.quotas.vcpus = 5.0
    assert not account.troubles(EBS, clients={"count": 2})
    (running,) = account.ec2.run_instances(ImageId="ami-12c6146b", MinCount=1, MaxCount=1, InstanceType="m5.large")[
        "Instances"
    ]
    message = account.failure("vCPU quota", EBS, clients={"count": 2})
    account.ec2.terminate_instances(InstanceIds=[running["InstanceId"]])
    assert "needs 4 vCPUs, and 2 of the account's 5" in message
    assert message.endswith("--quota-code L-1216C47A --desired-value 6")


def test_clients_need_a_real_subnet_with_their_group_in_its_vpc(account):
    assert "Correct it in the study" in account.failure("Clients", EBS, clients={"subnet": "subnet-0123456789abcdef0"})
    assert "of the same VPC" in account.failure("Clients", EBS, clients={"subnet": account.network("10.9")[1]})


def test_a_server_is_judged_only_as_far_as_it_can_be_seen(account):
    def nfs(server):
        return {"kind": "nfs", "server": server, "export": "/data"}

    address = account.interface(account.subnet, account.storage)["PrivateIpAddress"]
    assert "--port 2049" in account.failure("Clients to", nfs(address))
    assert "no route to 192.168.0.5" in account.failure("Clients to", nfs("192.168.0.5"))
    assert list(account.troubles(nfs("files.invalid"))) == ["unknown: Clients to files.invalid:/data"]


def test_efs_must_admit_the_clients(account):
    assert not account.troubles({"kind": "efs"})
    efs, tags = account.aws.client("efs"), [{"Key": "flipbench", "Value": "allowed"}]
    made = efs.create_file_system(CreationToken="doctor", Tags=tags)["FileSystemId"]
    efs.create_mount_target(FileSystemId=made, SubnetId=account.subnet, SecurityGroups=[account.storage])
    message = account.failure("Clients to EFS", {"kind": "efs", "file_system": made})
    assert f"--group-id {account.storage} --protocol tcp --port 2049" in message


def test_existing_nodes_must_be_tagged_and_online(account):
    ssm, node = account.aws.add(Ssm({}, account.aws.add(Ec2()), None)), "mi-0123456789abcdef0"
    ssm.hybrid[node] = {}
    ssm.register(node)
    keys = {"target": {"kind": "directory", "path": "/mnt"}, "clients": {"nodes": [node]}}
    assert "not tagged flipbench=allowed" in account.troubles(**keys)["failed: Clients"]
    ssm.hybrid[node] = {"flipbench": "allowed"}
    assert list(account.troubles(**keys)) == ["unknown: Hybrid nodes"]
    ssm.silent.add(node)
    assert "lost touch" in account.troubles(**keys)["failed: Clients"]


def test_what_the_profile_may_not_read_is_unknown(account):
    def refuse(call):
        if call.operation == "GetServiceQuota":
            raise Refusal("AccessDeniedException")

    account.aws.watchers.append(refuse)
    assert list(account.troubles(EBS)) == ["unknown: vCPU quota"]


def test_the_command_prints_each_check_and_exits_1_on_a_failure(account, tmp_path):
    (tmp_path / "study.json").write_text(json.dumps(study(SMB)))
    arguments = ["doctor", str(tmp_path / "study.json")]
    assert CliRunner().invoke(cli, arguments).exit_code == 0
    account.close(account.storage, 445, account.clients)
    done = CliRunner().invoke(cli, arguments)
    assert done.exit_code == 1
    assert re.search(r"^failed  Clients to .*Run:\n +aws ec2 authorize", done.stdout, re.MULTILINE)
    checks = json.loads(CliRunner().invoke(cli, [*arguments, "--json"]).stdout)["checks"]
    assert [check["status"] for check in checks].count("failed") == 1


def test_a_local_study_gets_the_local_checks(flipbench, study_file, data):
    done = flipbench("doctor", study_file())
    assert (done.returncode, done.stdout.split()[0]) == (0, "ok")
    data.rmdir()
    done = flipbench("doctor", study_file())
    assert (done.returncode, "does not exist" in done.stderr) == (2, True)


def test_without_credentials_it_says_so(flipbench, study_file):
    done = flipbench("doctor", study_file(**study(EBS)))
    assert (done.returncode, "Set AWS_PROFILE" in done.stderr) == (1, True)


@pytest.mark.parametrize(("protocol", "port"), [("iscsi", 3260), ("nvme", 4420)])
def test_a_block_protocol_needs_its_port_and_its_service_and_nothing_is_made(account, protocol, port):
    account.fsx.deployment_type, account.fsx.throughput_mbps = "SINGLE_AZ_2", 384
    target = ONTAP | {"protocol": protocol, "scratch": True}
    assert f"--port {port} " in account.failure("Clients to a scratch volume", target)
    account.admit(account.storage, port, account.clients)
    assert account.troubles(target) == {}
    for services in (ontap_san.ISCSI_SERVICES, ontap_san.NVME_SERVICES):
        account.ontap.san.records[services].clear()
    assert f"vserver {protocol} create" in account.failure("", target)
    assert account.ontap.changes == []


def test_kerberos_is_checked_from_the_secret_to_the_export_policy(account):
    target, settings = ONTAP | {"kerberos_secret": "flipbench/kerberos-user"}, {"nfs.sec": "krb5p"}
    controller = account.group("controller")
    kdc = account.interface(account.subnet, controller)["PrivateIpAddress"]
    account.admit(account.storage, 2049, account.clients)
    account.set_secret("flipbench/kerberos-user", ontap_kerberos.secret(kdc=kdc))

    def failure(subject):
        return account.failure(subject, target, settings=settings)

    assert "--port 88 " in failure("Clients to the KDC")
    account.admit(controller, 88, account.clients)
    assert account.troubles(target, settings=settings) == {}

    [rule] = account.ontap.kerberos[ontap_kerberos.POLICIES][0]["rules"]
    rule["rw_rule"] = ["sys", "krb5"]
    advice = failure("Export policy")
    assert "No rule of the export policy default lets krb5p write" in advice
    assert ("rule modify" in advice, "rule create" in advice, "-clientmatch" in advice) == (False, True, True)
    assert account.troubles(target | {"scratch": True}, settings=settings) == {}
    rule["rw_rule"] = ["any"]

    account.set_secret("flipbench/kerberos-user", ontap_kerberos.secret(kdc=kdc, realm="OTHER.INVALID"))
    assert "Store a user of the server's realm" in failure("Kerberos on the server")
    account.set_secret("flipbench/kerberos-user", ontap_kerberos.secret(kdc=""))
    assert "needs `kdc`" in failure("Kerberos secret")

    account.set_secret("flipbench/kerberos-user", ontap_kerberos.secret(kdc=kdc))
    account.ontap.kerberos[ontap_kerberos.INTERFACES][0]["enabled"] = False
    assert "Kerberos is not enabled for NFS" in failure("ONTAP")


def test_a_wrong_generation_a_missing_smb_server_and_an_ntfs_volume_are_found(account):
    account.admit(account.storage, 2049, account.clients)
    slow = ONTAP | {"scratch": True, "accept_slow_changes": True}
    assert "Use one of: 128" in account.failure("Settings", slow, settings={"fsx.throughput_capacity": 384})
    account.ontap.volumes["vol1"]["nas"]["security_style"] = "ntfs"
    assert "NTFS" in account.failure("ONTAP", ONTAP)
    assert "NTFS" in account.troubles(ONTAP | {"admin_secret": None})["unknown: Security style"]
    del account.ontap.cifs["svm1"]
    assert "no SMB server" in account.failure("ONTAP", SMB | {"scratch": True, "share": None})
    assert account.ontap.changes == []


def test_a_study_that_would_turn_required_encryption_off_is_found(account):
    account.ontap.cifs["svm1"]["security"]["smb_encryption"] = True
    assert "accept_weaker_security" in account.failure("ONTAP", settings={"ontap.smb_encryption": False})


def test_a_policy_that_refuses_only_the_step_role_is_seen_and_nothing_is_launched(account):
    def organization(call):
        if (call.role, call.operation) == ("step", "RunInstances"):
            said = "An explicit deny in a service control policy. Encoded authorization failure message: abc"
            raise Refusal("UnauthorizedOperation", said)

    account.aws.calls.clear()
    assert account.troubles(EBS) == {}
    assert [call.parameters["DryRun"] for call in account.aws.calls if call.operation == "RunInstances"] == [True]
    account.aws.watchers.append(organization)
    assert "service control policy. Ask for the stack's step role" in account.failure("Launch as the step role", EBS)
