"""SSM Run Command, which moto only pretends to run. An agent does the work; this keeps the service's rules."""

import datetime
import re
import threading
import uuid
from dataclasses import dataclass

from tests.doubles.aws import Refusal


@dataclass
class Invocation:
    command: str
    node: str
    system: str
    script: str
    parameters: dict
    status: str = "InProgress"
    details: str = "InProgress"
    stderr: str = ""
    stdout: str = ""
    listed: bool = False

    def end(self, status, stderr="", details=None):
        self.status, self.stderr, self.details = status, stderr, details or status


class Ssm:
    """`agent.start(invocation)` begins the work, and `agent.finish()` ends all that can end."""

    service = "ssm"

    def __init__(self, documents, ec2, agent):
        self.documents, self.ec2, self.agent = documents, ec2, agent
        self.invocations = []
        # Hybrid node id to its tags; and the nodes whose agent has gone quiet.
        self.hybrid = {}
        self.silent = set()
        # Called with each invocation before it starts. If it returns true, the agent never gets it.
        self.intercept = lambda invocation: False
        self._registered = set()
        self._lock = threading.Lock()

    def DescribeInstanceInformation(self, request):
        (wanted,) = request["Filters"]
        if len(wanted["Values"]) > 100 or request.get("MaxResults", 10) > 50:
            raise Refusal("ValidationException")
        nodes = {i["InstanceId"]: i for i in self.ec2.instances("running")} | {node: {} for node in self.hybrid}
        asked = [node for node in wanted["Values"] if node in nodes]
        # A new instance is not there the first time that anyone asks.
        known = [node for node in asked if node in self._registered]
        self._registered.update(asked)
        rows = [
            {
                "InstanceId": node,
                "PingStatus": "ConnectionLost" if node in self.silent else "Online",
                "PlatformType": "Windows" if nodes[node].get("Platform") == "windows" else "Linux",
                "IPAddress": nodes[node].get("PrivateIpAddress", "192.0.2.7"),
            }
            for node in known
        ]
        return _page("InstanceInformationList", rows, request, 10)

    def register(self, *nodes):
        self._registered.update(nodes)

    def ListTagsForResource(self, request):
        return {"TagList": [{"Key": key, "Value": value} for key, value in self.hybrid[request["ResourceId"]].items()]}

    def SendCommand(self, request):
        nodes = request["InstanceIds"]
        if len(nodes) > 50 or len(request["Comment"]) > 100 or request["TimeoutSeconds"] < 30:
            raise Refusal("ValidationException")
        if request["DocumentName"] not in self.documents:
            raise Refusal("InvalidDocument")
        running = {instance["InstanceId"] for instance in self.ec2.instances("running")} | self.hybrid.keys()
        if not (self._registered & running).issuperset(nodes):
            raise Refusal("InvalidInstanceId")
        system, content = self.documents[request["DocumentName"]]
        parameters = _checked(content["parameters"], request["Parameters"])
        (step,) = content["mainSteps"]
        script = re.sub(r"\{\{ *(\w+) *\}\}", lambda m: parameters[m[1]], "\n".join(step["inputs"]["runCommand"]))
        command = str(uuid.uuid4())
        for node in nodes:
            invocation = Invocation(command, node, system, script, parameters)
            self.invocations.append(invocation)
            if node not in self.silent and not self.intercept(invocation):
                self.agent.start(invocation)
        return {"Command": {"CommandId": command}}

    def ListCommandInvocations(self, request):
        if request.get("MaxResults", 50) > 50:
            raise Refusal("ValidationException")
        rows = [
            {
                "CommandId": i.command,
                "InstanceId": i.node,
                "Status": i.status,
                "Comment": "flipbench {Study} {Task}".format(**i.parameters),
                "RequestedDateTime": datetime.datetime.fromtimestamp(number, datetime.UTC),
            }
            for number, i in enumerate(self.invocations)
            if i.listed
            and request.get("CommandId", i.command) == i.command
            and request.get("InstanceId", i.node) == i.node
        ]
        if "CommandId" not in request:
            rows.reverse()
        return _page("CommandInvocations", rows, request, 50)

    def GetCommandInvocation(self, request):
        for found in self.invocations:
            if (found.command, found.node) == (request["CommandId"], request["InstanceId"]):
                output = {"StandardErrorContent": found.stderr[:8000], "StandardOutputContent": found.stdout[:24000]}
                return {"StatusDetails": found.details} | output
        raise Refusal("InvocationDoesNotExist")

    def let_time_pass(self):
        """Until time has passed, a new command lists no invocations."""
        with self._lock:
            self.agent.finish()
            for invocation in self.invocations:
                invocation.listed = True


def _checked(declared, given):
    if declared.keys() != given.keys():
        raise Refusal("InvalidParameters")
    for name, (value,) in given.items():
        rule = declared[name]
        if value not in rule.get("allowedValues", [value]) or not re.search(rule.get("allowedPattern", ""), value):
            raise Refusal("InvalidParameters", f"{name} does not match its pattern")
    return {name: value for name, (value,) in given.items()}


def _page(key, rows, request, usual_size):
    start = int(request.get("NextToken", 0))
    end = start + request.get("MaxResults", usual_size)
    return {key: rows[start:end]} | ({"NextToken": str(end)} if end < len(rows) else {})
