"""The synthesized stack on moto: its own definition, documents, table and environments, with the real handlers.

Waits are skipped by moving a clock that the handlers and the runner share.
"""

import contextlib
import functools
import io
import json
import os
import threading
import time
from importlib import import_module
from types import SimpleNamespace
from unittest import mock

from botocore.response import StreamingBody
from jsonpath_ng.ext import parse as parse_json_path
from moto.stepfunctions.parser.models import stepfunctions_parser_backends

from flipbench.aws.tags import GENERATED_PREFIX
from flipbench.core.state.index import Index
from flipbench.deployment.packaging import build_runner
from flipbench.workflow.engines.cloud.world import stack_world
from flipbench.workflow.steps.context import Context
from tests.cloud_template import ACCOUNT, REGION, synthesized
from tests.doubles.buckets import Buckets
from tests.doubles.ebs import Ebs
from tests.doubles.ec2 import Ec2
from tests.doubles.efs import Efs
from tests.doubles.fsx import FILE_SYSTEM, FsxDouble
from tests.doubles.lustre import LustreSystems
from tests.doubles.new_ontap import NewOntapSystems
from tests.doubles.ontap import OntapDouble
from tests.doubles.openzfs import add_openzfs
from tests.doubles.ssm import Ssm
from tests.iam.check import check_calls
from tests.workflow.engines.cloud.shell_agent import ShellAgent

_MOTO = "moto.stepfunctions.parser.asl"


class Clock:
    def __init__(self, base=time.time):
        self.base, self.offset = base, 0.0

    def now(self):
        return self.base() + self.offset

    def advance_to(self, moment):
        self.offset += max(moment - self.now(), 0)

    def advance(self, seconds):
        self.offset += seconds


class Lambda:
    service = "lambda"
    passes_on = True

    def __init__(self, cloud):
        self.cloud = cloud

    def Invoke(self, request):
        functions = self.cloud.template.functions.items()
        (name,) = (name for name, function in functions if request["FunctionName"] in (function.arn, function.name))
        payload, reply = request["Payload"], {"StatusCode": 200}
        event = payload if isinstance(payload, dict) else json.loads(payload)
        try:
            answer = self.cloud.around(event, lambda: self.cloud.invoke(name, event)) if "step" in event else None
            answer = answer or self.cloud.invoke(name, event)
        except Exception as error:
            answer = {"errorMessage": str(error), "errorType": type(error).__name__}
            reply["FunctionError"] = "Unhandled"
        body = json.dumps(answer).encode()
        return reply | {"Payload": StreamingBody(io.BytesIO(body), len(body))}


class Cloud:
    def __init__(self, aws, folder, agent=ShellAgent, clock=None):
        self.aws, self.clock = aws, clock or Clock()
        # Wraps each task of the state machine: around(event, run) must return what run() does, or raise.
        self.around = lambda event, run: run()
        # Called with the seconds of each wait, before the clock moves.
        self.on_wait = lambda seconds: None
        # A loopback server that stands in for S3's clock. Without one, clients do not check theirs.
        self.clock_url = None
        self.steps = []
        self.events_seen = []
        self.template = self._with_network(synthesized())
        self.bucket = self.template.bucket["BucketName"]
        self._create_resources(folder)
        self.agent = agent(self, folder / "clients")
        self.buckets = aws.add(Buckets(folder / "clients/storage/s3"))
        self.ec2 = aws.add(Ec2())
        documents = {document.name: (system, document.content) for system, document in self.template.documents.items()}
        self.ssm = aws.add(Ssm(documents, self.ec2, self.agent))
        self.ebs, self.efs = aws.add(Ebs()), aws.add(Efs())
        aws.add(Lambda(self))

    @contextlib.contextmanager
    def running(self):
        variables = {k: v for function in self.template.functions.values() for k, v in function.environment.items()}
        parser = import_module(f"{_MOTO}.parse.asl_parser").AmazonStateLanguageParser
        with (
            OntapDouble(now=self.clock.now) as self.ontap,
            NewOntapSystems(self.clock.now) as self.new_ontap,
            mock.patch.dict(os.environ, variables),
            mock.patch("flipbench.workflow.engines.cloud.fleets.clock_url", lambda bucket: self.clock_url),
            mock.patch("flipbench.workflow.engines.cloud.world.now", self.clock.now),
            mock.patch(
                f"{_MOTO}.component.state.wait.wait_function.wait_function.WaitFunction._wait_interval",
                lambda _, env, wait_seconds: self._wait(wait_seconds),
            ),
            mock.patch(f"{_MOTO}.component.common.retry.retrier_decl.time", SimpleNamespace(sleep=self._wait)),
            # moto builds a whole parser for every path that it reads.
            mock.patch(f"{_MOTO}.utils.json_path.parse", functools.cache(parse_json_path)),
            # Parsing the definition, and making a client for each task, take moto longer than all else.
            mock.patch.object(parser, "parse", functools.partial(_parsed, parser.parse)),
            mock.patch(
                f"{_MOTO}.component.state.exec.state_task.lambda_eval_utils.boto_client_for",
                lambda **_: SimpleNamespace(invoke=lambda **request: Lambda(self).Invoke(request)),
            ),
        ):
            machine = self.template.state_machine
            self.machine = self.aws.client("stepfunctions").create_state_machine(
                name=machine["StateMachineName"],
                definition=json.dumps(self.template.definition),
                roleArn=machine["RoleArn"],
            )["stateMachineArn"]
            self.fsx = self.aws.add(FsxDouble(self.ontap, self.subnets[0]))
            self.fsx.store_secrets()
            self.openzfs = add_openzfs(self.aws, self.clock.now, self.subnets[0], self.fsx)
            self.aws.add(self.new_ontap).other = self.openzfs
            self.lustre = self.aws.add(LustreSystems(self.clock.now, self.new_ontap))
            self.agent.on_connect = self._connect
            self.aws.watchers.append(self._disconnect)
            self.world = stack_world()
            self.index = Index(self.world.table)
            try:
                yield self
            finally:
                self.agent.close()

    def invoke(self, name, event):
        function = self.template.functions[name]
        module, _, handler = function.handler.rpartition(".")
        context = SimpleNamespace(
            get_remaining_time_in_millis=lambda: function.timeout * 1000,
            function_name=function.name,
            invoked_function_arn=function.arn,
            memory_limit_in_mb=1024,
            aws_request_id="00000000-0000-0000-0000-000000000000",
        )
        if "step" in event:
            self.steps.append(event["step"])
            self.events_seen.append(event)
        with self.aws.acting_as(name):
            return json.loads(json.dumps(getattr(import_module(module), handler)(event, context)))

    def request(self, method, path, body=None, headers=None, query=None):
        """Through the API function, as API Gateway would call it. Returns the status and the parsed body."""
        event = {
            "httpMethod": method,
            "path": path,
            "resource": "/{proxy+}",
            "headers": {"content-type": "application/json"} | (headers or {}),
            "multiValueHeaders": {},
            "queryStringParameters": query,
            "multiValueQueryStringParameters": query and {name: [value] for name, value in query.items()},
            "requestContext": {"stage": "v1", "identity": {}},
            "body": body if body is None or isinstance(body, str) else json.dumps(body),
            "isBase64Encoded": False,
        }
        reply = self.invoke("api", event)
        return reply["statusCode"], json.loads(reply["body"] or "null")

    def submit(self, study):
        status, reply = self.request("POST", "/studies", study)
        assert status == 202, reply
        return reply["id"]

    def run(self, study):
        """Submits a study, lets all run out, and returns its Result."""
        study_id = self.submit(study)
        self.run_out()
        return self.result(study_id)

    def result(self, study_id):
        return self.bundle(study_id).result()

    def bundle(self, study_id):
        return Context(self.world, study_id).bundle

    def run_out(self, janitor_rounds=3):
        """Waits for every execution. While a study stays open, the janitor's timer fires a few times."""
        self.join()
        for _ in range(janitor_rounds):
            if not self.index.open_ids():
                break
            self.invoke("janitor", {"source": "aws.events"})
            self.join()
            self.clock.advance(300)
        # moto lets a catcher catch this, and Step Functions does not.
        assert not any("States.Runtime" in str(event) for event in self.events_seen)

    def join(self):
        while running := [thread for thread in threading.enumerate() if "_execution_logic" in thread.name]:
            running[0].join()

    def start_from_console(self, document, name="from-the-console"):
        machines = self.aws.client("stepfunctions")
        machines.start_execution(stateMachineArn=self.machine, name=name, input=json.dumps(document))
        self.join()
        return self.execution(name)

    def executions(self):
        return self.aws.client("stepfunctions").list_executions(stateMachineArn=self.machine)["executions"]

    def execution(self, name):
        return self.aws.client("stepfunctions").describe_execution(executionArn=self.execution_arn(name))

    def history(self, name):
        backend = stepfunctions_parser_backends[ACCOUNT][REGION]
        return backend.get_execution_history(self.execution_arn(name))["events"]

    def stop(self, name):
        self.aws.client("stepfunctions").stop_execution(executionArn=self.execution_arn(name))

    def execution_arn(self, name):
        return f"{self.machine.replace(':stateMachine:', ':execution:')}:{name}"

    def replace_secret(self, name, **fields):
        self.aws.client("secretsmanager").put_secret_value(SecretId=name, SecretString=json.dumps(fields))

    def check_permissions(self):
        """Every call made so far must be allowed by its role in the template."""
        check_calls(self.template, self.aws.calls, self.ssm.hybrid.get)
        self.aws.calls.clear()

    def leftovers(self):
        """All that a finished study must not leave, by kind."""
        secrets = self.aws.client("secretsmanager").list_secrets()["SecretList"]
        found = {
            "instances": [i["InstanceId"] for i in self.ec2.instances("running") if "flipbench:study" in str(i)],
            "volumes": self.ebs.volumes,
            "file systems": self.efs.file_systems | self.efs.mount_targets,
            "new FSx for ONTAP": self.new_ontap.file_systems,
            "new FSx for Lustre": self.lustre.created,
            "buckets": self.buckets.created,
            "uploads": self.buckets.uploads,
            "passwords": [each["Name"] for each in secrets if each["Name"].startswith(GENERATED_PREFIX)],
            # Those on a disk go with its volume.
            "data files": [path for path in self.agent.data_files() if "disk" not in path.parts[-3:]],
            "open studies": self.index.open_ids(),
            "leases": {
                key: held
                for key, held in json.loads(self.world.table.get("leases", "all") or "{}").items()
                if held and key != "max_held"
            },
        }
        return {kind: things for kind, things in found.items() if things}

    def ontap_of(self, mount):
        return self.new_ontap.ontap_of(mount) or self.ontap

    def _connect(self, node, mount):
        if mount["kind"] in ("lustre", "mountpoint"):
            return
        if FILE_SYSTEM in mount.get("server_names", []) or mount.get("server", "").endswith((".invalid", "127.0.0.1")):
            (address,) = (i["PrivateIpAddress"] for i in self.ec2.instances() if i["InstanceId"] == node)
            self.ontap_of(mount).connect(address, mount.get("share") or mount["export"], mount["kind"])

    def _disconnect(self, call):
        for instance in self.ec2.instances() if call.operation == "TerminateInstances" else ():
            if instance["InstanceId"] in call.parameters["InstanceIds"]:
                for ontap in (self.ontap, *self.new_ontap.ontaps.values()):
                    ontap.disconnect(instance["PrivateIpAddress"])

    def _wait(self, seconds):
        until = self.clock.now() + seconds
        self.on_wait(seconds)
        self.ssm.let_time_pass()
        self.clock.advance_to(until)
        self.ssm.let_time_pass()

    def _with_network(self, template):
        ec2 = self.aws.client("ec2")
        self.vpc = ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
        self.subnets = [
            ec2.create_subnet(VpcId=self.vpc, CidrBlock=f"10.0.{number}.0/24", AvailabilityZone=f"us-east-1{zone}")
            for number, zone in enumerate("ab")
        ]
        self.subnets = [reply["Subnet"]["SubnetId"] for reply in self.subnets]
        self.group = ec2.create_security_group(GroupName="clients", Description="clients", VpcId=self.vpc)["GroupId"]
        return template.with_values(subnets=self.subnets, security_group=self.group, vpc=self.vpc)

    def _create_resources(self, folder):
        client, variables = self.aws.client, self.template.functions["step"].environment
        keys = ("TableName", "KeySchema", "AttributeDefinitions", "BillingMode")
        client("dynamodb").create_table(**{key: self.template.table[key] for key in keys})
        client("s3").create_bucket(Bucket=self.bucket)
        build_runner(folder / "runner.pyz")
        client("s3").put_object(Bucket=self.bucket, Key="assets/runner.pyz", Body=(folder / "runner.pyz").read_bytes())
        client("iam").create_instance_profile(InstanceProfileName=variables["FLIPBENCH_INSTANCE_PROFILE"])
        client("sns").create_topic(Name=variables["FLIPBENCH_TOPIC"].rpartition(":")[2])
        if (bus := variables["FLIPBENCH_EVENT_BUS"].rpartition("/")[2]) != "default":
            client("events").create_event_bus(Name=bus)


_programs = {}


def _parsed(parse, definition):
    if definition not in _programs:
        _programs[definition] = parse(definition)
    return _programs[definition]
