"""What moto's EC2 lets pass: client tokens, and instances that take time to end."""

import copy

from moto.core import DEFAULT_ACCOUNT_ID
from moto.ec2.models import ec2_backends

from tests.doubles.aws import Refusal


class Ec2:
    service = "ec2"
    passes_on = True

    def __init__(self):
        self.launches = {}
        self.refusal = None
        self._ending = set()

    def RunInstances(self, request):
        token = request["ClientToken"]
        if len(token) > 64:
            raise Refusal("InvalidParameterValue", "The client token is too long")
        if self.refusal:
            raise Refusal(*self.refusal)
        if token not in self.launches:
            sized = copy.deepcopy(request)
            # EC2 takes the root volume's size from the image; moto wants it said.
            for mapping in sized["BlockDeviceMappings"]:
                mapping["Ebs"].setdefault("VolumeSize", 30)
            self.launches[token] = (request, self.aws.moto("ec2", "RunInstances", sized))
        if self.launches[token][0] != request:
            raise Refusal("IdempotentParameterMismatch")
        return self.launches[token][1]

    def GetConsoleOutput(self, request):
        running = request["InstanceId"] in {instance["InstanceId"] for instance in self.instances("running")}
        if request.get("Latest") and not running:
            raise Refusal("UnsupportedOperation")
        return {"Output": f"The console of {request['InstanceId']}, {'running' if running else 'ended'}"}

    def TerminateInstances(self, request):
        self._ending.update(request["InstanceIds"])
        return self.aws.moto("ec2", "TerminateInstances", request)

    def DescribeInstances(self, request):
        reply = self.aws.moto("ec2", "DescribeInstances", request)
        for instance in (i for reservation in reply["Reservations"] for i in reservation["Instances"]):
            if instance["InstanceId"] in self._ending:
                self._ending.remove(instance["InstanceId"])
                instance["State"] = {"Code": 32, "Name": "shutting-down"}
        return reply

    def forget_terminated(self):
        """As EC2 does after an hour. Each instance that moto keeps slows its every describe call."""
        reservations = ec2_backends[DEFAULT_ACCOUNT_ID]["us-east-1"].reservations
        for name, reservation in list(reservations.items()):
            if all(instance.state == "terminated" for instance in reservation.instances):
                del reservations[name]

    def instances(self, *states):
        """Read from moto's own store, since it takes long to describe them."""
        return [
            {
                "InstanceId": instance.id,
                "InstanceType": instance.instance_type,
                "PrivateIpAddress": instance.private_ip,
                "Platform": instance.platform,
                "Tags": {tag["key"]: tag["value"] for tag in instance.get_tags()},
            }
            for instance in ec2_backends[DEFAULT_ACCOUNT_ID]["us-east-1"].all_instances()
            if not states or instance.state in states
        ]


class DefaultEbsKey:
    service = "ec2"

    def __init__(self, key="alias/aws/ebs"):
        self.key = key

    def GetEbsDefaultKmsKeyId(self, request):
        return {"KmsKeyId": self.key}
