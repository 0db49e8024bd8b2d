"""The packaged functions under AWS's own runtime client, each in its own process on Lambda's Python.

They reach the test's mocked AWS over loopback HTTP. As in Lambda, they have no HOME and no fonts; and where the test
is root, they run as another user, who cannot write to the package.
"""

import contextlib
import json
import os
import queue
import re
import shutil
import subprocess
import tempfile
import threading
import time
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest import mock

from botocore.awsrequest import AWSRequest
from botocore.exceptions import ClientError
from moto.core.models import botocore_stubber

from flipbench.deployment import packaging
from tests.cloud_template import REGION, ROOT
from tests.doubles.scheduler import Scheduler
from tests.workflow.engines.cloud.harness import Cloud
from tests.workflow.engines.cloud.studies import on_a_nas

TOOLS = ROOT / ".tools"
_NOBODY = 65534
_CRASH_POLL_SECONDS = 0.5


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, headers, content = self.server.answer(self, body)
        self.send_response(status)
        for name, value in headers.items():
            if name.lower() != "content-length":
                self.send_header(name, str(value))
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_PUT = do_POST = do_DELETE = do_GET

    def log_message(self, *_):
        pass


class LoopbackServer(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.address = answer, f"127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()


class _Function:
    """One execution environment: Lambda's runtime API, and the process that polls it."""

    def __init__(self, function, python, package, variables):
        self._function, self._turn = function, threading.Lock()
        self._events, self._outcomes = queue.Queue(), queue.Queue()
        self._server, self._log = LoopbackServer(self._answer), package.parent / f"{function.name}.log"
        variables = variables | function.environment | {"AWS_LAMBDA_RUNTIME_API": self._server.address}
        reachable = all(folder.stat().st_mode & 1 for folder in TOOLS.resolve().parents)
        user = {"user": _NOBODY, "group": _NOBODY, "extra_groups": []} if os.geteuid() == 0 and reachable else {}
        with open(self._log, "wb") as log:
            command = [*python, "-s", "-m", "awslambdaric", function.handler]
            self._process = subprocess.Popen(command, cwd=package, env=variables, stdout=log, stderr=log, **user)

    def invoke(self, event):
        with self._turn:
            self._events.put(event)
            while self._process.poll() is None or not self._outcomes.empty():
                with contextlib.suppress(queue.Empty):
                    kind, answer = self._outcomes.get(timeout=_CRASH_POLL_SECONDS)
                    if kind == "error":
                        raise type(answer["errorType"], (Exception,), {})(answer["errorMessage"])
                    return answer
        raise RuntimeError(f"{self._function.name} crashed: {self._log.read_text()[-2000:]}")

    def stop(self):
        self._process.kill()
        self._process.wait()
        self._server.stop()
        print(self._log.read_text()[-2000:])

    def _answer(self, request, body):
        if request.path != "/2018-06-01/runtime/invocation/next":
            self._outcomes.put((request.path.rpartition("/")[2], json.loads(body)))
            return 202, {}, b""
        event = self._events.get()
        headers = {
            "Content-Type": "application/json",
            "Lambda-Runtime-Aws-Request-Id": "00000000-0000-0000-0000-000000000000",
            "Lambda-Runtime-Deadline-Ms": round((time.time() + self._function.timeout) * 1000),
            "Lambda-Runtime-Invoked-Function-Arn": self._function.arn,
        }
        return 200, headers, json.dumps(event).encode()


class PackagedCloud(Cloud):
    """The harness, with each function in a real runtime. `python` is a command, and `client` holds awslambdaric."""

    def __init__(self, aws, folder, package, python, client):
        super().__init__(aws, folder)
        self._package, self._python, self._client = package, python, client
        self.started = {}

    @contextlib.contextmanager
    def running(self):
        self._endpoint = LoopbackServer(self._call_aws)
        try:
            with super().running():
                yield self
        finally:
            for each in (*self.started.values(), self._endpoint):
                each.stop()

    def invoke(self, name, event):
        if name not in self.started:
            variables = {
                "AWS_ACCESS_KEY_ID": "testing",
                "AWS_SECRET_ACCESS_KEY": "testing",
                "AWS_REGION": REGION,
                "AWS_DEFAULT_REGION": REGION,
                "AWS_EC2_METADATA_DISABLED": "true",
                "AWS_ENDPOINT_URL": f"http://{self._endpoint.address}",
                "FONTCONFIG_FILE": str(self._package.parent / "no-fonts.conf"),
                "LAMBDA_TASK_ROOT": str(self._package),
                "LANG": "en_US.UTF-8",
                "PYTHONPATH": str(self._client),
                "TZ": ":UTC",
            }
            self.started[name] = _Function(self.template.functions[name], self._python, self._package, variables)
        return self.started[name].invoke(event)

    def _call_aws(self, request, body):
        """SSM and Step Functions go through the test's doubles and its state machine; the rest goes to moto."""
        service = re.search(r"/([\w-]+)/aws4_request", request.headers["Authorization"])[1]
        if service in ("ssm", "states", "pricing"):
            operation = request.headers["X-Amz-Target"].rpartition(".")[2]
            return self._call_double({"states": "stepfunctions"}.get(service, service), operation, json.loads(body))
        if service == "scheduler":
            given = json.loads(body) | {"Name": request.path.rpartition("/")[2]}
            return self._call_double(service, "CreateSchedule", given)
        if b"Action=RunInstances" in body[:30]:
            # EC2 takes the root volume's size from the image; moto wants it said.
            body += b"&BlockDeviceMapping.1.Ebs.VolumeSize=30"
        url = f"https://{service}.{REGION}.amazonaws.com{request.path}"
        headers = {name: value for name, value in request.headers.items() if name not in ("Host", "Content-Length")}
        with self.aws._lock:
            answer = botocore_stubber.process_request(AWSRequest(request.command, url, headers, body).prepare())
        status, headers, content = answer
        return status, headers, content.encode() if isinstance(content, str) else content

    def _call_double(self, service, operation, parameters):
        try:
            status, answer = 200, self.aws.call(self.aws.client(service), operation, parameters)
        except ClientError as error:
            said = error.response["Error"]
            status, answer = 400, {"__type": said["Code"], "message": said["Message"]}
        return status, {}, json.dumps(answer, default=lambda moment: moment.timestamp()).encode()


@contextlib.contextmanager
def built_package(machine):
    """Yields the functions' package, built and zipped by `flipbench deploy`'s own code under a strict umask."""
    folder = Path(tempfile.mkdtemp())
    variables = {"UV_OFFLINE": "1", "PATH": f"{TOOLS / 'lambda/bin'}:{os.environ['PATH']}"}
    usual = os.umask(0o027)
    try:
        with mock.patch.dict(os.environ, variables):
            packaging.build_functions(folder / "built", machine)
        packaging.zip_functions(folder / "built", folder / "functions.zip")
        os.umask(0o022)
        with zipfile.ZipFile(folder / "functions.zip") as archive:
            for entry in archive.infolist():
                os.chmod(archive.extract(entry, folder / "task"), entry.external_attr >> 16 & 0o777)
        (folder / "no-fonts.conf").write_text("<fontconfig></fontconfig>")
        for path in (folder, folder / "no-fonts.conf"):
            path.chmod(0o755)
        yield folder / "task"
    finally:
        os.umask(usual)
        shutil.rmtree(folder)


def use_every_function(cloud):
    """Takes a scheduled study from the API to its report, and asserts that each of the six functions did its part."""
    scheduler = cloud.aws.add(Scheduler(cloud.world.stack.schedule_group))
    study = on_a_nas(name="夜の計測", stop={"rounds": 2})
    schedule = {"expression": "cron(0 2 * * ? *)", "time_zone": "asia/tokyo", "study": study}
    status, stored = cloud.request("PUT", "/schedules/nightly", schedule)
    assert (status, stored.get("time_zone")) == (200, "Asia/Tokyo"), stored

    cloud.invoke("scheduled", scheduler.delivery("nightly", "2030-01-01T17:00:00Z"))
    cloud.join()
    study_id = cloud.request("GET", "/schedules/nightly")[1]["last_study"]
    result = cloud.request("GET", f"/studies/{study_id}/result")[1]
    assert (result["status"], result["name"]) == ("completed", "夜の計測"), result["cause"]
    assert [measurement["trials"] for measurement in result["measurements"]] == [2, 2]
    assert b"<svg" in cloud.bundle(study_id).files.read("report.html")
    assert (cloud.invoke("janitor", {"source": "aws.events"}), cloud.leftovers()) == ([], {})

    request = {"host": "localhost", "port": cloud.ontap.port, "method": "GET", "path": "/api/cluster"}
    reply = cloud.invoke("relay", request | {"ca": cloud.ontap.ca, "authorization": None})
    assert (reply["status"], reply["failure"]) == (401, None), reply
    assert cloud.started.keys() == cloud.template.functions.keys()
