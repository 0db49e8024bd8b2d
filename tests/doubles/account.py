"""A VPC and instances on moto, with the EBS and EFS doubles: enough to drive one target without the workflow."""

import dataclasses

from flipbench.aws.sdk import study_tags
from flipbench.core.formats.inventory import ClientMachine
from flipbench.core.plugins.target import TargetContext
from flipbench.core.plugins.target_registry import parse_target
from flipbench.core.world import Stack, World
from tests.doubles.ebs import Ebs
from tests.doubles.efs import Efs

STUDY = "20260101-000000-abcdef"


class Account:
    """moto's EC2 is slow to start, so tests may share `aws`: each Account has its own VPC and doubles."""

    def __init__(self, aws):
        aws.calls.clear()
        aws.watchers.clear()
        self.aws, self.ec2, self.now = aws, aws.client("ec2"), 1e9
        self.ebs, self.efs = aws.add(Ebs()), aws.add(Efs())
        vpc = self.ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
        self.subnets = {}
        for number, zone in enumerate("abc"):
            made = self.ec2.create_subnet(
                VpcId=vpc, CidrBlock=f"10.0.{number}.0/24", AvailabilityZone=f"us-east-1{zone}"
            )
            self.subnets[zone] = made["Subnet"]["SubnetId"]
        self.group = self.ec2.create_security_group(GroupName="clients", Description="clients", VpcId=vpc)["GroupId"]
        # The stack has no subnet in zone a.
        own = {"client_security_group": self.group, "subnets": f"{self.subnets['b']},{self.subnets['c']}"}
        stack = Stack(**{field.name: "flipbench" for field in dataclasses.fields(Stack)} | own)
        self.world = World(None, None, None, aws.client, None, stack, lambda: self.now, None)

    def clients(self, count=1, zone="b", launched=True, in_group=True):
        tags = study_tags("flipbench", STUDY) if launched else [{"Key": "flipbench", "Value": "allowed"}]
        reply = self.ec2.run_instances(
            ImageId="ami-12c6146b",
            MinCount=count,
            MaxCount=count,
            SubnetId=self.subnets[zone],
            SecurityGroupIds=[self.group] * in_group,
            TagSpecifications=[{"ResourceType": "instance", "Tags": tags}],
        )
        return [ClientMachine(id=instance["InstanceId"]) for instance in reply["Instances"]]

    def access(self, keys, clients=(), number=0, study=STUDY):
        """A target as the first step after `accept` finds it, with nothing recorded."""
        target = parse_target(keys)
        facts = target.discover(self.world, study)
        return TargetContext(self.world, study, number, target, facts, list(clients), list(clients), lambda: None)

    def finish(self, method, *accesses):
        """Repeats a step over some targets, as the engine does, until none asks to wait."""
        for _ in range(500):
            wait_seconds = max([getattr(access.target, method)(access) for access in accesses])
            if not wait_seconds:
                return
            self.now += wait_seconds
        raise AssertionError(f"{method} never finished")

    def calls(self, operation):
        return [call.parameters for call in self.aws.calls if call.operation == operation]
