"""A study that fails explains itself: in its bundle, in the log, in `status` and in the archive of `support`."""

import json
import logging
import re
import zipfile

import pytest
from click.testing import CliRunner

from flipbench.api.models import StudyStatus
from flipbench.cli.main import cli
from flipbench.cli.studies import status_document
from tests.cloud_template import ACCOUNT
from tests.doubles.aws import Refusal
from tests.doubles.cloudformation import ChangeSets, Stack
from tests.workflow.engines.cloud.simulated_agent import SimulatedAgent
from tests.workflow.engines.cloud.studies import on_a_nas

pytestmark = pytest.mark.slow


class Logs:
    service = "logs"

    def __init__(self, lines):
        self.lines = lines

    def FilterLogEvents(self, request):
        wanted = request["filterPattern"].strip('"') if request["logGroupName"] == "flipbench-step-log" else "nothing"
        return {"events": [{"message": line} for line in self.lines if wanted in line]}


class Configurations:
    service = "lambda"

    def GetFunctionConfiguration(self, request):
        if request["FunctionName"] == "flipbench-janitor":
            raise Refusal("AccessDeniedException")
        return {"LoggingConfig": {"LogGroup": f"{request['FunctionName']}-log"}}


@pytest.fixture
def agent():
    return SimulatedAgent


@pytest.fixture
def log_lines():
    """The functions' log, as their own formatter writes it."""
    logger, lines, handler = logging.getLogger("flipbench"), [], logging.Handler()
    handler.emit = lambda record: lines.append(logger.handlers[0].format(record))
    import flipbench.workflow.engines.cloud.workflow  # noqa: F401

    logger.addHandler(handler)
    yield lines
    logger.removeHandler(handler)


def faults_of(cloud, study_id):
    files = cloud.bundle(study_id).files
    return {name.removeprefix("faults/"): files.read(name).decode() for name in files.names("faults/")}


def test_a_failed_study_keeps_its_clients_evidence_logs_each_step_and_goes_in_one_archive(cloud, log_lines, tmp_path):
    def fail(invocation):
        invocation.stdout = "nfs: server nas.example.com not responding"
        invocation.end("Failed", f"mount.nfs: timed out on {invocation.node}")
        return True

    cloud.ssm.intercept = fail
    result = cloud.run(on_a_nas(labels={"owner": "kim@example.com"}))
    client = cloud.ssm.invocations[0].node
    assert (result.status, cloud.leftovers()) == ("failed", {})
    evidence = faults_of(cloud, result.id)
    assert evidence[f"{client}/console.txt"] == f"The console of {client}, running"
    assert evidence[f"{client}/kernel.txt"] == "nfs: server nas.example.com not responding"
    assert re.search(rf"{result.id} 00001\.\w+: Failed\nmount.nfs: timed out", evidence[f"{client}/commands.txt"])

    lines = [line for line in map(json.loads, log_lines) if "step" in line]
    assert [line["step"] for line in lines] == cloud.steps
    assert {(line["study"], line["seconds"] >= 0) for line in lines} == {(result.id, True)}
    assert {"next", "wait", "ClientsFailed", "StudyFailed", "failed"} <= {line["outcome"] for line in lines}

    status = StudyStatus.model_validate(cloud.request("GET", f"/studies/{result.id}")[1])
    said = [line.text for line in status_document(status, result, None).sections[-1].parts]
    assert said[-2].endswith(f"?region=us-east-1#/v2/executions/details/{cloud.execution_arn(result.id)}")

    stack = Stack("flipbench", "CREATE_COMPLETE", outputs=cloud.template.outputs)
    stack.coming = [("Step", "UPDATE_FAILED", f"arn:aws:iam::{ACCOUNT}:user/kim may not do this")]
    for double in (ChangeSets(None), Logs(log_lines), Configurations()):
        cloud.aws.add(double).all = [stack]
    done = CliRunner().invoke(cli, ["support", result.id, "--output", tmp_path / "a.zip"], catch_exceptions=False)
    assert "Left out: logs/janitor.json could not be read" in done.stderr
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        files = {name: archive.read(name).decode() for name in archive.namelist()}
    assert "ExecutionFailed" in files[f"executions/{result.id}.json"]
    assert len(json.loads(files["logs/step.json"])) == len(lines)
    assert "mount.nfs: timed out" in files["ssm-invocations.json"]
    assert "may not do this" in files["stack-events.json"]
    assert ["not responding" in text for name, text in files.items() if name.endswith("/kernel.txt")] == [True]
    private = (ACCOUNT, client, cloud.bucket, cloud.subnets[0], "nas.example", "/bench", "kim", "flipbench-lent")
    assert [word for word in private if word in json.dumps(files)] == []


def test_a_lost_client_leaves_its_evidence_and_a_healthy_one_leaves_none(cloud):
    def lose(invocation):
        if len(cloud.ssm.invocations) > 1:
            return False
        cloud.ssm.silent.add(invocation.node)
        return True

    cloud.ssm.intercept = lose
    result = cloud.run(on_a_nas())
    lost = cloud.ssm.invocations[0].node
    evidence = faults_of(cloud, result.id)
    assert (result.status, {name.partition("/")[0] for name in evidence}) == ("completed", {lost})
    assert evidence[f"{lost}/console.txt"].endswith(", running")


def test_evidence_that_cannot_be_read_or_kept_does_not_keep_a_client_running(cloud):
    def refuse(call):
        if call.operation == "GetConsoleOutput" or "faults/" in call.parameters.get("Key", ""):
            raise Refusal("AccessDenied")

    cloud.aws.watchers.append(refuse)
    cloud.ssm.intercept = lambda invocation: invocation.end("Failed") or True
    assert (cloud.run(on_a_nas()).status, cloud.leftovers()) == ("failed", {})
