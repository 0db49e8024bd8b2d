"""`doctor` on OpenZFS, an instance store and a pinned image."""

import time

import pytest

from flipbench.aws import network
from tests.aws.test_images import AMI, Images
from tests.cloud_template import ACCOUNT
from tests.doctor.test_doctor import account
from tests.doubles.buckets import Buckets
from tests.doubles.lustre import EXISTING, LustreSystems
from tests.doubles.openzfs import OPENZFS, add_openzfs

__all__ = ["account"]
STORE = {"kind": "instance-store"}


@pytest.fixture
def zfs(account):
    double = add_openzfs(account.aws, time.time, account.subnet, account.fsx)
    double.file_system["NetworkInterfaceIds"] = [account.fsx.interface]
    account.admit(account.storage, 2049, account.clients)
    return double


def test_openzfs_needs_the_volumes_tag_for_a_setting_and_more_ports_for_nfs_3(account, zfs):
    compressing = {"openzfs.compression": "lz4"}
    assert account.troubles(OPENZFS, settings=compressing) == {}
    zfs.volume_tags = {}
    assert account.troubles(OPENZFS) == {}
    assert "aws fsx tag-resource" in account.failure("OpenZFS volume", OPENZFS, settings=compressing)
    assert "20001" in account.failure("Clients to OpenZFS", OPENZFS, settings={"nfs.version": 3})
    assert zfs.actions == []


def test_an_instance_store_is_looked_up_for_the_clients_type(account):
    clients = {"instance_type": "m5d.large"}
    assert "m5d.large has 1 × 75 GB." in [check.message for check in account.checks(STORE, clients=clients)]
    assert "needs 2 disks" in account.failure("Instance store", STORE | {"raid": 1}, clients=clients)


def test_an_image_that_the_instance_type_cannot_run_is_found(account):
    account.aws.add(Images(Architecture="arm64"))
    assert "is for arm64" in account.failure("Clients", {"kind": "ebs"}, clients={"image": AMI})


def test_a_new_file_system_needs_its_group_open_and_for_multi_az_two_zones(account):
    new = {"kind": "fsx-ontap", "throughput_capacity": 128, "protocol": "smb"}
    account.service["FileServerSecurityGroup"] = account.storage
    assert "--port 443" in account.failure("Relay to ONTAP", new)
    account.admit(account.storage, 443, account.relay)
    assert account.troubles(new) == {}
    assert "needs two zones" in account.failure("New file system", new | {"deployment": "multi_az_1"})
    account.close(account.storage, 445, account.clients)
    assert "--port 445" in account.failure("Clients to a new FSx", new)
    assert [call.operation for call in account.aws.calls if call.operation == "CreateFileSystem"] == []


def test_lustre_needs_its_ports_and_an_existing_one_its_tag(account):
    lustre = account.aws.add(LustreSystems(time.time, account.fsx))
    new, existing = {"kind": "fsx-lustre"}, {"kind": "fsx-lustre", "file_system": EXISTING}
    account.service["FileServerSecurityGroup"] = account.storage
    lustre.add_existing(account.subnet)["NetworkInterfaceIds"] = [account.fsx.interface]
    assert "988" in account.failure("Clients to a new FSx", new)
    assert "988" in account.failure("Clients to Lustre", existing)
    for port in (988, *range(1018, 1024)):
        account.admit(account.storage, port, account.clients)
    assert (account.troubles(new), account.troubles(existing)) == ({}, {})
    assert "makes 4" in account.failure("Settings", existing, settings={"lustre.stripe_count": 5})
    lustre.add_existing(account.subnet, tags=())
    assert "aws fsx tag-resource" in str(account.troubles(existing))
    assert lustre.requests == []


def test_a_bucket_needs_its_tag_and_a_path_that_is_free(account, tmp_path):
    buckets, ec2 = account.aws.add(Buckets(tmp_path)), account.aws.client("ec2")
    account.service["StateMachine"] = f"arn:aws:states:us-east-1:{ACCOUNT}:stateMachine:flipbench"
    new, existing = {"kind": "s3-mountpoint"}, {"kind": "s3-mountpoint", "bucket": "theirs"}
    buckets.add_existing("theirs")
    assert (account.troubles(new), account.troubles(existing)) == ({}, {})
    buckets.add_existing("theirs", tags={})
    assert "aws s3control tag-resource" in str(account.troubles(existing))

    place = network.in_subnet(account.subnet, [])
    table = network.route_table(place)["RouteTableId"]
    nat = ec2.create_nat_gateway(SubnetId=account.subnet, ConnectivityType="private")["NatGateway"]["NatGatewayId"]
    ec2.delete_route(RouteTableId=table, DestinationCidrBlock="0.0.0.0/0")
    ec2.create_route(RouteTableId=table, DestinationCidrBlock="0.0.0.0/0", NatGatewayId=nat)
    assert "aws ec2 create-vpc-endpoint" in account.failure("Traffic to S3", new)
    ec2.create_vpc_endpoint(
        VpcId=place.vpc, ServiceName="com.amazonaws.us-east-1.s3", VpcEndpointType="Gateway", RouteTableIds=[table]
    )
    assert (account.troubles(new), buckets.created) == ({}, [])
