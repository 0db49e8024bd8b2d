"""The synthesized stack, as tests read it. moto cannot deploy it, so references are resolved here.

Synthesis takes many seconds, so it runs once, in its own process, and is kept until one of its inputs changes.
"""

import fcntl
import functools
import hashlib
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from flipbench.deployment.options import Options

ROOT = Path(__file__).parents[1]
ACCOUNT, REGION = "123456789012", "us-east-1"
_INPUTS = ["infra/*.py", "statemachines/*", "runner/documents/*", "src/flipbench/core/world.py", "requirements.lock"]
_INPUTS += ["src/flipbench/targets/ports.py", "src/flipbench/aws/tags.py"]
_INPUTS += [f"src/flipbench/deployment/{name}.py" for name in ("options", "downloads", "packaging")]
_CHOICES = {
    "flipbench": Options(),
    "existing": Options(
        "existing",
        "vpc-0123456789abcdef0",
        ("subnet-0123456789abcdef0",),
        "storage@example.com",
        keep_days="90",
        tags="team=storage,cost centre=7",
        old_bucket="old-one",
        boundary=f"arn:aws:iam::{ACCOUNT}:policy/boundary",
    ),
    "new-account": Options("new-account", lambda_memory="512", zones="us-east-1b,us-east-1d"),
}
_NO_VALUE = {"Ref": "AWS::NoValue"}

# Per type: the property that names it, and its ARN's service and resource.
_NAMED = {
    "AWS::ApiGateway::Stage": ("StageName", "apigateway", "{}"),
    "AWS::DynamoDB::Table": ("TableName", "dynamodb", "table/{}"),
    "AWS::Events::EventBus": ("Name", "events", "event-bus/{}"),
    "AWS::Events::Rule": ("Name", "events", "rule/{}"),
    "AWS::IAM::InstanceProfile": ("InstanceProfileName", "iam", "instance-profile/{}"),
    "AWS::IAM::ManagedPolicy": ("ManagedPolicyName", "iam", "policy/{}"),
    "AWS::IAM::Role": ("RoleName", "iam", "role/{}"),
    "AWS::Lambda::Function": ("FunctionName", "lambda", "function:{}"),
    "AWS::Logs::LogGroup": ("LogGroupName", "logs", "log-group:{}:*"),
    "AWS::S3::Bucket": ("BucketName", "s3", "{}"),
    "AWS::Scheduler::ScheduleGroup": ("Name", "scheduler", "schedule-group/{}"),
    "AWS::SNS::Topic": ("TopicName", "sns", "{}"),
    "AWS::SSM::Document": ("Name", "ssm", "document/{}"),
    "AWS::StepFunctions::StateMachine": ("StateMachineName", "states", "stateMachine:{}"),
}
_REF_IS_ARN = {"AWS::IAM::ManagedPolicy", "AWS::SNS::Topic", "AWS::StepFunctions::StateMachine"}
_ID_PREFIXES = {
    "AWS::EC2::SecurityGroup": "sg-",
    "AWS::EC2::Subnet": "subnet-",
    "AWS::EC2::VPC": "vpc-",
    "AWS::FSx::FileSystem": "fs-",
    "AWS::FSx::Volume": "fsvol-",
}
_PSEUDO = {"AWS::AccountId": ACCOUNT, "AWS::Region": REGION, "AWS::Partition": "aws", "AWS::URLSuffix": "amazonaws.com"}


class Function(NamedTuple):
    name: str
    arn: str
    handler: str
    environment: dict
    timeout: int
    role: str  # an ARN


class Document(NamedTuple):
    name: str
    content: dict


class Role(NamedTuple):
    arn: str
    statements: list


class Template:
    """`raw` is the template with its parameters' conditions decided: what is not made is left out."""

    def __init__(self, path, values=None):
        self.path = path
        whole = json.loads(path.read_text())
        declared = whole.get("Parameters", {})
        self._values = _PSEUDO | {name: each.get("Default") for name, each in declared.items()} | (values or {})
        self._numbers = {name for name, each in declared.items() if each["Type"] == "Number"}
        self._conditions = {name: self.resolve(each) for name, each in whole.get("Conditions", {}).items()}
        for section in ("Resources", "Outputs"):
            made = whole[section].items()
            whole[section] = {key: each for key, each in made if self._conditions.get(each.get("Condition"), True)}
        self.raw = self._decided(whole)

    def _decided(self, value):
        match value:
            case {"Fn::If": [condition, if_true, if_false]}:
                return self._decided(if_true if self._conditions[condition] else if_false)
            case dict():
                return {key: each for key, inner in value.items() if (each := self._decided(inner)) != _NO_VALUE}
            case list():
                return [each for inner in value if (each := self._decided(inner)) != _NO_VALUE]
        return value

    def with_values(self, *, subnets=(), security_group=None, vpc=None):
        """The same template, with ids that exist in moto. A single subnet stands for both."""
        values = dict(self._values)
        for number, logical_id in enumerate(self.ids("AWS::EC2::Subnet") if subnets else []):
            values[logical_id] = subnets[number % len(subnets)]
        if security_group:
            values[self.id_of("AWS::EC2::SecurityGroup", "NetworkClients")] = security_group
        if vpc:
            values[self.id_of("AWS::EC2::VPC")] = vpc
        return Template(self.path, values)

    def ids(self, kind, prefix=""):
        return [key for key, each in self.raw["Resources"].items() if each["Type"] == kind and key.startswith(prefix)]

    def id_of(self, kind, prefix=""):
        (logical_id,) = self.ids(kind, prefix)
        return logical_id

    def properties(self, logical_id):
        return self.resolve(self.raw["Resources"][logical_id].get("Properties", {}))

    def all(self, kind, prefix=""):
        """The resolved properties of each resource of a type."""
        return [self.properties(logical_id) for logical_id in self.ids(kind, prefix)]

    def resolve(self, value):
        match value:
            case {"Ref": name}:
                return self._ref(name)
            case {"Fn::GetAtt": [name, "Arn"]}:
                return self._arn(name)
            case {"Fn::GetAtt": [name, "GroupId"]}:
                return self._ref(name)
            case {"Fn::GetAtt": [name, attribute]}:
                return f"{name}.{attribute}"
            case {"Fn::Join": [separator, parts]}:
                return separator.join(self.resolve(parts))
            case {"Fn::Split": [separator, text]} if "Fn::ImportValue" not in text:
                return self.resolve(text).split(separator)
            case {"Fn::Equals": [one, other]}:
                return str(self.resolve(one)) == str(self.resolve(other))
            case {"Fn::Not": [condition]}:
                return not self.resolve(condition)
            case {"Fn::Sub": str(text)}:
                return re.sub(r"\$\{([\w:]+)\}", lambda found: self._ref(found[1]), text)
            case dict():
                return {key: self.resolve(each) for key, each in value.items()}
            case list():
                return [self.resolve(each) for each in value]
        return value

    def _name(self, logical_id):
        resource = self.raw["Resources"][logical_id]
        if prefix := _ID_PREFIXES.get(resource["Type"]):
            return prefix + hashlib.sha256(logical_id.encode()).hexdigest()[:17]
        key = _NAMED.get(resource["Type"], [None])[0]
        return self.resolve(resource.get("Properties", {}).get(key)) or f"flipbench-{logical_id.lower()}"

    def _ref(self, name):
        if name in self._values:
            return int(self._values[name]) if name in self._numbers else self._values[name]
        return self._arn(name) if self.raw["Resources"][name]["Type"] in _REF_IS_ARN else self._name(name)

    def _arn(self, logical_id):
        _, service, resource = _NAMED[self.raw["Resources"][logical_id]["Type"]]
        place = {"s3": ":", "iam": f":{ACCOUNT}"}.get(service, f"{REGION}:{ACCOUNT}")
        return f"arn:aws:{service}:{place}:{resource.format(self._name(logical_id))}"

    @functools.cached_property
    def state_machine(self):
        """Its properties, with `StateMachineName` and `RoleArn`."""
        return self.properties(self.id_of("AWS::StepFunctions::StateMachine"))

    @property
    def definition(self):
        text = self.state_machine["DefinitionString"]
        for name, value in self.state_machine["DefinitionSubstitutions"].items():
            text = text.replace(f"${{{name}}}", value)
        return json.loads(text)

    @functools.cached_property
    def functions(self):
        found = {}
        for logical_id in self.ids("AWS::Lambda::Function", "Functions"):
            each = self.properties(logical_id)
            found[each["Handler"].split(".")[1]] = Function(
                each["FunctionName"],
                self._arn(logical_id),
                each["Handler"],
                each["Environment"]["Variables"],
                each["Timeout"],
                each["Role"],
            )
        return found

    @functools.cached_property
    def documents(self):
        documents = self.all("AWS::SSM::Document")
        return {each["Name"].rpartition("-")[2]: Document(each["Name"], each["Content"]) for each in documents}

    @property
    def table(self):
        """Its properties, with the `TableName` that it would be given."""
        logical_id = self.id_of("AWS::DynamoDB::Table")
        return self.properties(logical_id) | {"TableName": self._name(logical_id)}

    @property
    def bucket(self):
        """Its properties, with the `BucketName` that it would be given."""
        logical_id = self.id_of("AWS::S3::Bucket")
        return self.properties(logical_id) | {"BucketName": self._name(logical_id)}

    @property
    def rules(self):
        return self.all("AWS::Events::Rule")

    @property
    def outputs(self):
        return {key: self.resolve(output["Value"]) for key, output in self.raw["Outputs"].items()}

    @functools.cached_property
    def roles(self):
        """Each function's role, the others, and each exported policy as if a role had only that."""
        prefixes = {name: f"Functions{name.title()}Role" for name in self.functions}
        prefixes |= {"client": "ClientsRole", "workflow": "WorkflowRole", "scheduler": "SchedulesRole"}
        roles = {name: self._role(self.id_of("AWS::IAM::Role", prefix)) for name, prefix in prefixes.items()}
        policies = {
            "reader": "ApiReadOnly",
            "submitter": "ApiSubmitter",
            "deleter": "ApiDeleter",
            "node": "ClientsNode",
        }
        for name, prefix in policies.items():
            policy = self.properties(self.id_of("AWS::IAM::ManagedPolicy", prefix))
            roles[name] = Role(f"arn:aws:iam::{ACCOUNT}:role/{name}", policy["PolicyDocument"]["Statement"])
        return roles

    def _role(self, logical_id):
        role = self.properties(logical_id)
        managed = {self._arn(each): self.properties(each) for each in self.ids("AWS::IAM::ManagedPolicy")}
        policies = [
            *role.get("Policies", []),
            *(managed[arn] for arn in role.get("ManagedPolicyArns", [])),
            *(each for each in self.all("AWS::IAM::Policy") if self._name(logical_id) in each["Roles"]),
        ]
        return Role(
            self._arn(logical_id), [each for policy in policies for each in policy["PolicyDocument"]["Statement"]]
        )


@functools.cache
def synthesized(stack="flipbench"):
    """`flipbench` has the defaults, `flipbench-lab` is its lab, and `existing` is in an existing VPC.

    `new-account` has chosen zones, and the least memory.
    """
    if stack == "flipbench-lab":
        return Template(synthesis() / "lab.json", {"AWS::StackName": stack})
    return Template(synthesis() / "service.json", _CHOICES[stack].parameters | {"CodeBucket": "code", "CodeKey": "key"})


@functools.cache
def synthesis():
    """The folder of what the CDK app makes of its present source: the templates, and cdk-nag's reports."""
    inputs = sorted(path for pattern in _INPUTS for path in ROOT.glob(pattern))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in [*inputs, Path(__file__)])).hexdigest()
    folder = ROOT / "build" / "templates" / digest[:16]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (folder.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            command = [sys.executable, "-m", "tests.cloud_template", str(folder)]
            done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr
    return folder


def _synthesize(folder):
    import shutil

    from infra.app import synthesize

    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        out, kept = Path(scratch, "out"), Path(scratch, "kept")
        kept.mkdir()
        synthesize(out, kept)
        for path in out.glob("*validation-report.json"):
            shutil.copy(path, kept)
        (kept / "canary.txt").write_text(_refusal_of_a_careless_stack(Path(scratch, "canary")))
        kept.rename(folder)


def _refusal_of_a_careless_stack(out):
    """Shows that cdk-nag is awake. It is done here because starting the CDK takes most of a synthesis."""
    from aws_cdk import Stack, aws_sqs

    from infra.nag import checked_app

    app = checked_app(str(out))
    aws_sqs.Queue(Stack(app, "careless"), "Queue")
    try:
        app.synth()
    except RuntimeError:
        return (out / "validation-report.json").read_text()
    return ""


if __name__ == "__main__":
    _synthesize(Path(sys.argv[1]))
