"""An account in ministack, with the wheel installed beside it. It must run in namespaces of its own."""

import contextlib
import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
import threading
import time
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

from botocore import xform_name

from flipbench.aws import sdk
from tests.cloud_template import ROOT, Template
from tests.doubles.aws import Refusal
from tests.doubles.https import certificates
from tests.doubles.ssm import Ssm
from tests.lambda_runtime import LoopbackServer
from tests.workflow.engines.cloud.shell_agent import ShellAgent

MINISTACK = ROOT / ".tools/ministack/bin/python"
_DOMAIN = "us-east-1.aws.test"
_AMAZON_LINUX = "ami-0c2023a1b2c3d4e5f"
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1
# The command, with every download sent to a closed port on loopback.
_WITHOUT_DOWNLOADS = """
from flipbench.cli.main import main
from flipbench.deployment import downloads
downloads.WINDOWS_TOOLS = [tool._replace(url="http://127.0.0.1:9/tool") for tool in downloads.WINDOWS_TOOLS]
downloads._CA_SITES = {"": "http://127.0.0.1:9"}
main()
"""


class Account:
    def __init__(self, folder):
        assert [name for _, name in socket.if_nameindex()] == ["lo"], "this needs a network namespace"
        self.folder, self.ssm = folder, None
        with socket.socket() as control:
            fcntl.ioctl(control, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
        (folder / "hosts").write_text("127.0.0.1 localhost\n")
        subprocess.run(["mount", "--bind", folder / "hosts", "/etc/hosts"], check=True)
        authority, own = certificates(f"*.execute-api.{_DOMAIN}", "127.0.0.1")
        (folder / "ca.pem").write_text(authority)
        (folder / "server.pem").write_bytes(own)
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            del os.environ[name]
        self._install()
        os.environ.update(
            AWS_ENDPOINT_URL="https://127.0.0.1",
            AWS_CA_BUNDLE=str(folder / "ca.pem"),
            SSL_CERT_FILE=str(folder / "ca.pem"),
            XDG_CONFIG_HOME=str(folder / "config"),
        )
        self._start_ministack()

    def flipbench(self, *arguments, user=None, code=0):
        """Runs the installed command, with nothing else on PATH. `user` is from `user_with`."""
        programs = self.folder / "venv/bin"
        command = (
            [programs / "python", "-c", _WITHOUT_DOWNLOADS] if arguments[0] == "deploy" else [programs / "flipbench"]
        )
        variables = os.environ | {"PATH": str(programs), "UV_OFFLINE": "1"} | (user or {})
        began = time.monotonic()
        done = subprocess.run(
            [*command, *arguments],
            cwd=self.folder,
            env=variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        print(
            f"$ flipbench {' '.join(arguments)}  # {time.monotonic() - began:.0f} s\n{done.stderr[-3000:]}{done.stdout}"
        )
        assert done.returncode == code
        return done

    def outputs(self, stack):
        """Returns a stack's outputs, and makes its API's name lead to ministack."""
        (found,) = sdk.client("cloudformation").describe_stacks(StackName=stack)["Stacks"]
        outputs = {each["OutputKey"]: each["OutputValue"] for each in found["Outputs"]}
        with open(self.folder / "hosts", "a") as hosts:
            hosts.write(f"127.0.0.1 {urlsplit(outputs['ApiUrl']).hostname}\n")
        return outputs

    def user_with(self, name, *policies):
        """Makes an IAM user, and returns the variables that sign as that user."""
        iam = sdk.client("iam")
        iam.create_user(UserName=name)
        for policy in policies:
            iam.attach_user_policy(UserName=name, PolicyArn=policy)
        key = iam.create_access_key(UserName=name)["AccessKey"]
        return {"AWS_ACCESS_KEY_ID": key["AccessKeyId"], "AWS_SECRET_ACCESS_KEY": key["SecretAccessKey"]}

    def serve_commands(self, stack):
        """Puts the SSM double in front of the stack's own Linux document, with the uploaded runner and real fio."""
        outputs, deployed = self.outputs(stack), self.folder / "deployed.json"
        deployed.write_text(json.dumps(sdk.client("cloudformation").get_template(StackName=stack)["TemplateBody"]))
        document = Template(deployed, {"Name": stack, "StorageBucket5CB7C8EA": outputs["Bucket"]}).documents["linux"]
        aws = SimpleNamespace(
            client=sdk.client,
            moto=lambda service, operation, request: getattr(sdk.client(service), xform_name(operation))(**request),
            acting_as=lambda role: contextlib.nullcontext(),
        )
        clock = SimpleNamespace(offset=0, advance_to=lambda moment: None)
        self.agent = ShellAgent(
            SimpleNamespace(aws=aws, bucket=outputs["Bucket"], clock=clock), self.folder / "clients"
        )
        self.agent.outlasts_waits = lambda invocation: True
        self.ssm = Ssm({document.name: ("linux", document.content)}, self, self.agent)

    def instances(self, *states):
        reservations = sdk.client("ec2").describe_instances()["Reservations"]
        return [each for found in reservations for each in found["Instances"] if each["State"]["Name"] in states]

    def _install(self):
        def run(*command):
            subprocess.run([sys.executable, "-m", *map(str, command)], cwd=ROOT, check=True)

        run("hatchling", "build", "-t", "wheel", "-d", self.folder / "dist")
        run("uv", "venv", "--quiet", "--offline", "--python", sys.executable, self.folder / "venv")
        wanted = [
            *(self.folder / "dist").glob("*.whl"),
            "--compile-bytecode",
            "--constraints",
            ROOT / "requirements.lock",
        ]
        run("uv", "pip", "install", "--quiet", "--offline", "--python", self.folder / "venv/bin/python", *wanted)

    def _start_ministack(self):
        self._ssm_lock = threading.Lock()
        (self.folder / "tmp").mkdir()
        # It lacks FSx and the Price List, which here have nothing to list.
        nothing = json.dumps({"FileSystems": [], "StorageVirtualMachines": [], "PriceList": []}).encode()
        empty = f"http://{LoopbackServer(lambda request, body: (200, {}, nothing)).address}"
        variables = {
            "AUTH": "true",
            "BIND_HOST": "127.0.0.1",
            "MINISTACK_HOST": _DOMAIN,
            # With this it also listens on 443.
            "USE_SSL": "1",
            "MINISTACK_SSL_CERT": str(self.folder / "server.pem"),
            "MINISTACK_SSL_KEY": str(self.folder / "server.pem"),
            "SFTP_ENABLED": "0",
            "IOT_MTLS_ENABLED": "0",
            "DOCKER_HOST": "unix:///nonexistent",
            "SFN_WAIT_SCALE": "0.2",
            "TMPDIR": str(self.folder / "tmp"),
            # The functions inherit these.
            "AWS_ENDPOINT_URL_SSM": f"http://{LoopbackServer(self._answer_as_ssm).address}",
            "AWS_ENDPOINT_URL_FSX": empty,
            "AWS_ENDPOINT_URL_PRICING": empty,
            "PYTHONPATH": str(Path(__file__).parent),
        }
        with open(self.folder / "ministack.log", "wb") as log:
            command = [MINISTACK, Path(__file__).with_name("start.py")]
            # It ends with the namespace's first process.
            server = subprocess.Popen(command, cwd=self.folder, env=os.environ | variables, stdout=log, stderr=log)
        while server.poll() is None:
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", 443)):
                return
            time.sleep(0.2)
        raise RuntimeError((self.folder / "ministack.log").read_text())

    def _answer_as_ssm(self, request, body):
        operation = request.headers["X-Amz-Target"].rpartition(".")[2]
        if operation == "GetParameter":
            return 200, {}, json.dumps({"Parameter": {"Value": _AMAZON_LINUX}}).encode()
        with self._ssm_lock:
            self.ssm.let_time_pass()
            try:
                return (
                    200,
                    {},
                    json.dumps(getattr(self.ssm, operation)(json.loads(body)), default=datetime.timestamp).encode(),
                )
            except Refusal as refusal:
                return 400, {}, json.dumps({"__type": refusal.code, "message": refusal.message}).encode()
