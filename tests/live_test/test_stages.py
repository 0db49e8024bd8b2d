"""`flipbench live-test` on the synthesized stack, with made-up trials: whole, and then with each part broken."""

import datetime
import fnmatch
import json
import threading
import time
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from werkzeug.wrappers import Request, Response

from flipbench.cli.main import cli
from flipbench.client import Client
from flipbench.core.errors import BadInput
from flipbench.live_test import callers, stages
from flipbench.live_test.leftovers import leftovers
from tests.doubles.aws import Refusal
from tests.doubles.deployment import LAB, CloudFormation
from tests.doubles.fsx import VOLUME
from tests.doubles.windows.agent import WindowsImage
from tests.ui.deployed import deployed

pytestmark = [pytest.mark.slow, pytest.mark.system]
ROLES = {"ReadOnlyPolicy": "reader", "SubmitterPolicy": "submitter", "DeleterPolicy": "deleter"}


class AnyPrice:
    """A Price List that has one price for a request to S3, and one for all else."""

    service = "pricing"
    lacks = None

    def GetProducts(self, request):
        if request["ServiceCode"] == self.lacks:
            return {"PriceList": []}
        usd = "0.000005" if any(each["Value"].startswith("S3-API") for each in request["Filters"]) else "0.05"
        terms = {"OnDemand": {"a": {"priceDimensions": {"b": {"unit": "Hrs", "pricePerUnit": {"USD": usd}}}}}}
        usages = ("TimedStorage-ByteHrs", "ETDataAccess-Bytes", "EBS:VolumeP-IOPS.gp3", "ProvisionedTP-MiBpsHrs")
        products = [{"product": {"attributes": {"usagetype": usage}}, "terms": terms} for usage in usages]
        return {"PriceList": [*map(json.dumps, products)]}


class AnyMetric:
    """A CloudWatch that has every point of every series, except those of the space in use."""

    service = "cloudwatch"
    lacks = None

    def GetMetricData(self, request):
        start, end = (round(request[key].timestamp()) for key in ("StartTime", "EndTime"))
        results = []
        for query in request["MetricDataQueries"]:
            asked = query["MetricStat"]
            silent = asked["Metric"]["Namespace"] == self.lacks or asked["Metric"]["MetricName"].startswith("Storage")
            moments = [] if silent else range(start, end, asked["Period"])
            times = [datetime.datetime.fromtimestamp(moment, datetime.UTC) for moment in moments]
            results.append({"Id": query["Id"], "Timestamps": times, "Values": [10.0] * len(times)})
        return {"MetricDataResults": results}


class Sts:
    """Gives a session whose key names its one policy, which the role must have too."""

    service = "sts"

    def AssumeRole(self, request):
        ((policy,),) = (each.values() for each in request["PolicyArns"])
        attached = self.aws.client("iam").list_attached_role_policies(RoleName=request["RoleArn"].rpartition("/")[2])
        assert policy in [each["PolicyArn"] for each in attached["AttachedPolicies"]]
        keys = {"AccessKeyId": policy, "SecretAccessKey": "s", "SessionToken": "t", "Expiration": "2030-01-01"}
        return {"Credentials": keys}


class Stops:
    """Notes each execution that was stopped. moto shows that only once the execution's thread goes on."""

    service = "stepfunctions"

    def __init__(self):
        self.stopped = set()

    def StopExecution(self, request):
        self.aws.moto("stepfunctions", "StopExecution", request)
        self.stopped.add(request["executionArn"].rpartition(":")[2])
        return {"stopDate": "2030-01-01"}


class Service:
    """The stack, with a gateway that applies the template's policies, and with Scheduler's and the janitor's timers."""

    def __init__(self, gateway, monkeypatch):
        self.gateway, self.cloud, aws = gateway, gateway.cloud, gateway.cloud.aws
        self.fires = self.sweeps = True
        self.prices, self.metrics = aws.add(AnyPrice()), aws.add(AnyMetric())
        self.statements = {name: self.cloud.template.roles[role].statements for name, role in ROLES.items()}
        outputs = self.cloud.template.outputs | {"ApiUrl": gateway.url}
        for name, statements in self.statements.items():
            document = json.dumps({"Version": "2012-10-17", "Statement": statements})
            outputs[name] = aws.client("iam").create_policy(PolicyName=name, PolicyDocument=document)["Policy"]["Arn"]
        self.stacks = aws.add(CloudFormation(flipbench=outputs)).stacks
        self.stops = aws.add(Stops())
        aws.add(Sts())
        aws.add(WindowsImage())
        self.cloud.agent.iops = lambda options, place: float(options.get("rate_iops", 1000))
        self.cloud.agent.live = self._log_in
        self.cloud.on_wait = self._hold_until_cancelled
        self._now, self._held, self._fired = 0, None, set()
        answer = gateway.answer
        monkeypatch.setattr(gateway, "answer", lambda *request: self._authorize(answer, *request))
        monkeypatch.setattr(stages, "time", SimpleNamespace(monotonic=lambda: self._now, sleep=self._sleep))
        monkeypatch.setattr(callers, "Client", self._client_as)

    def add_lab(self):
        self.stacks["flipbench-lab"] = LAB | {"NfsVolume": VOLUME, "SmbVolume": VOLUME}
        self.stacks["flipbench-lab"] |= {"AdminSecret": "flipbench/ontap", "SmbSecret": "flipbench/smb-user"}

    def live_test(self, *only):
        """Returns the command's outcome, and each row of its summary as (stage, check, outcome, what was seen)."""
        arguments = ["live-test", "--yes", *(f"--only={stage}" for stage in only)]
        done = CliRunner().invoke(cli, arguments, standalone_mode=False, catch_exceptions=False)
        rows = [line[2:-2].split(" | ") for line in done.stdout.splitlines() if line.startswith("| ")]
        return done, rows[1:]

    def failures(self, *only):
        done, rows = self.live_test(*only)
        assert done.return_value == 1
        return {check: seen for _, check, outcome, seen in rows if outcome == "failed"}

    def _client_as(self, url, session):
        """Requests to loopback are not signed, so the address says who calls."""
        return Client(f"{url}/as/{session.get_credentials().access_key.rpartition('/')[2]}")

    def _authorize(self, answer, request):
        method, target = request.method, request.environ["RAW_URI"]
        if target.startswith("/as/"):
            _, _, policy, route = target.split("/", 3)
            statement, target = self.statements[policy][0], f"/{route}"
            resources = statement["Resource"] if isinstance(statement["Resource"], list) else [statement["Resource"]]
            if not any(fnmatch.fnmatch(method + target.partition("?")[0], r.partition("/api/")[2]) for r in resources):
                return Response('{"title": "Forbidden", "status": 403, "detail": "Not authorized."}', 403)
        return answer(Request(request.environ | {"RAW_URI": target}))

    def _log_in(self, task, mount):
        if mount["kind"] == "iscsi":
            return self.cloud.ontap.san.log_in(mount, task["settings"])
        return self.cloud.lustre.seen_by_client(mount)

    def _hold_until_cancelled(self, seconds):
        for study_id in self.cloud.index.open_ids():
            record = self.cloud.index.get(study_id)
            waits = {"live-test-scheduled": "", "live-test-cancelled": "Round"}.get(record.name)
            if (
                waits is not None
                and record.progress.activity.startswith(waits)
                and not (record.clean_ups or record.cause)
            ):
                self._held = study_id
                while self._is_held():
                    time.sleep(0.02)

    def _is_held(self):
        return self._held and self._held not in self.stops.stopped

    def _sleep(self, seconds):
        """Lets the timers fire. The command looks only while no execution has work to do, so it never races one."""
        self._settle()
        self._now += max(seconds, 200)
        for name in self.gateway.scheduler.schedules.keys() - self._fired if self.fires else ():
            self._fired.add(name)
            self.gateway.fire(name, "2030-01-01T00:00:00Z")
            self._settle()
        if self.sweeps:
            self.cloud.invoke("janitor", {"source": "aws.events"})
        self._settle()

    def _settle(self):
        while any("_execution_logic" in thread.name for thread in threading.enumerate()) and not self._is_held():
            time.sleep(0.05)


@pytest.fixture
def service(aws, tmp_path, monkeypatch):
    with deployed(aws, tmp_path) as gateway:
        yield Service(gateway, monkeypatch)


def fail_commands(service, said, when=lambda invocation: True):
    def intercept(invocation):
        if when(invocation) and not invocation.parameters["Task"].startswith("remove"):
            invocation.end("Failed", said)
            return True
        return False

    service.cloud.ssm.intercept = intercept


def test_every_stage_passes_after_the_cost_is_given_and_nothing_is_left(service):
    service.add_lab()
    with pytest.raises(BadInput, match="--yes"):
        CliRunner().invoke(cli, ["live-test"], standalone_mode=False, catch_exceptions=False)
    assert service.cloud.executions() == []

    done, rows = service.live_test()

    assert {row[2] for row in rows} == {"passed"}, done.stdout
    assert list(dict.fromkeys(row[0] for row in rows)) == [
        "api",
        "linux",
        "cancel",
        "windows",
        "s3",
        "fsx",
        "lab",
        "leftovers",
    ]
    assert (done.return_value, done.stderr.index("USD") < done.stderr.index("Stage api")) == (0, True)
    assert (service.cloud.leftovers(), service.gateway.scheduler.schedules) == ({}, {})
    assert service.cloud.aws.client("iam").list_roles()["Roles"] == []


def test_a_loose_policy_a_silent_schedule_and_a_dead_janitor_each_fail_and_the_rest_go_on(service):
    service.statements["ReadOnlyPolicy"] = service.statements["SubmitterPolicy"]
    service.fires = service.sweeps = False
    failures = service.failures("api", "cancel", "lab")
    assert "It allows cancel, list, plan, schedule, submit" in failures.pop("ReadOnlyPolicy allows just what it should")
    assert "waiting for the schedule" in failures.pop("A submitter's schedule starts its study")
    assert "waiting for the janitor" in failures.pop("A running study is cancelled, and the janitor cleans up")
    left = failures.pop("Nothing is left")
    # The instance and its volume, with their ids hidden.
    assert ("the open study" in left, "resource-2" in left, "vol-" in left, failures) == (True, True, False, {})
    assert service.gateway.scheduler.schedules == {}


def test_a_wrong_answer_missing_figures_missing_prices_and_a_missing_package_each_fail(service):
    service.cloud.agent.iops = lambda options, place: 100
    service.metrics.lacks, service.prices.lacks = "AWS/EFS", "AmazonEFS"

    def on_arm(invocation):
        return service.cloud.index.get(invocation.parameters["Study"]).name == "live-test-disks"

    fail_commands(service, "Amazon Linux lacks one of btrfs-progs.", on_arm)
    failures = service.failures("linux")
    assert "The truth is -20%" in failures.pop("Two Linux clients find a planted loss of 20%")
    assert "none for efs" in failures.pop("CloudWatch has figures for EBS and EFS")
    assert "no single price for efs" in failures.pop("The Price List has the prices of instances, EBS and EFS")
    assert "lacks one of btrfs-progs" in failures.pop("The study live-test-disks completes")
    assert failures == {}


def test_a_broken_windows_client_and_an_unreachable_lab_each_fail(service):
    def no_fsx(call):
        if call.role == "step" and call.service == "fsx":
            raise Refusal("AccessDeniedException", "A boundary denies this.")

    service.add_lab()
    service.cloud.aws.watchers.append(no_fsx)
    fail_commands(service, "msiexec ended with 1603.", lambda invocation: invocation.system == "windows")
    _, rows = service.live_test("windows", "lab")
    failed = {check.split()[2]: seen for _, check, outcome, seen in rows if outcome == "failed"}
    assert "msiexec ended with 1603" in failed.pop("live-test-windows")
    assert ["A boundary denies this" in seen for seen in failed.values()] == [True] * 4
    assert [check for _, check, outcome, _ in rows if outcome == "passed"] == ["Nothing is left"]


def test_a_new_file_system_that_cannot_be_deleted_is_named_with_its_passwords(service):
    def no_deleting(call):
        if call.operation == "DeleteFileSystem":
            raise Refusal("AccessDeniedException", "A boundary denies this.")

    service.sweeps, service.cloud.on_wait = False, lambda seconds: service.cloud.clock.advance(600)
    service.cloud.aws.watchers.append(no_deleting)
    left = service.failures("fsx")["Nothing is left"]
    assert ("resource-" in left, left.count("flipbench-generated/")) == (True, 2), left


def test_a_new_bucket_that_cannot_be_deleted_is_found(service):
    def no_deleting(call):
        if call.operation == "DeleteBucket":
            raise Refusal("AccessDenied", "A boundary denies this.")

    service.sweeps, service.cloud.on_wait = False, lambda seconds: service.cloud.clock.advance(600)
    service.cloud.aws.watchers.append(no_deleting)
    assert "Nothing is left" in service.failures("s3")
    (execution,) = service.cloud.executions()
    assert leftovers("flipbench", [execution["name"]], on_fsx=False) == service.cloud.buckets.created != []
