"""Throttles and lost replies at the AWS calls of a whole study, chosen by a seed."""

import json
import random
from unittest import mock

from botocore.exceptions import ReadTimeoutError

from flipbench.targets.ontap import logins
from flipbench.workflow.steps.context import Context
from tests.doubles.fsx import FILE_SYSTEM
from tests.workflow.engines.cloud.studies import SHORT, on_existing_volume

# `throttled`: refused until botocore gave up. `lost`: done, but no reply came before botocore gave up.
# `repeated`: done, but the reply was lost, so botocore sent it again.
KINDS = ("throttled", "lost", "repeated")
_THROTTLES = {
    "dynamodb": "ProvisionedThroughputExceededException",
    "ec2": "RequestLimitExceeded",
    "lambda": "TooManyRequestsException",
    "s3": "SlowDown",
}
_ONTAP = {key: on_existing_volume("smb-encryption")["target"][key] for key in ("kind", "volume", "admin_secret")}
# It changes a setting, launches a client, and creates an ONTAP volume, an EBS volume and a file system.
STUDY = SHORT | {
    "name": "faults",
    "arms": [
        {"name": "ontap", "target": _ONTAP, "settings": {"ontap.read_ahead": "file_prefetch"}},
        {"name": "scratch", "target": _ONTAP | {"scratch": True}},
        {"name": "ebs", "target": {"kind": "ebs", "size": "8g"}},
        {"name": "efs", "target": {"kind": "efs", "throughput_mode": "bursting"}},
    ],
    "workloads": [{"rw": "write", "size": "64k", "files": "fresh"}],
    "trial": {"runtime": "none"},
    "seed": 1,
}


class Trouble:
    """Chooses the calls to strike, and remembers them as (step, service, operation)."""

    def __init__(self):
        self.step, self.struck = None, set()
        # Of the latest study. Some calls are made only on the way back from a fault.
        self.seen = set()

    def begin_task(self, step):
        self.step = step

    def kind_for(self, site):
        raise NotImplementedError


class EachOnce(Trouble):
    """Strikes each call once, and leaves the next task alone, so that a study is never out of retries."""

    def __init__(self, kind, by_step=False):
        super().__init__()
        self.kind, self._start, self._quiet_tasks = kind, 0 if by_step else 1, 0

    def begin_task(self, step):
        super().begin_task(step)
        self._quiet_tasks = max(self._quiet_tasks - 1, 0)

    def kind_for(self, site):
        if self._quiet_tasks or site[self._start :] in self._keys(self.struck):
            return None
        # A repeated call does not fail its task, so the rest of that task's calls can be struck too.
        self._quiet_tasks = 0 if self.kind == "repeated" else 2
        return self.kind

    @property
    def missed(self):
        return self._keys(self.seen) - self._keys(self.struck)

    def _keys(self, sites):
        return {site[self._start :] for site in sites}


class Bursts(Trouble):
    """Strikes at random, and then up to five more calls to the same service, as a bad minute does."""

    def __init__(self, seed, rate=0.01):
        super().__init__()
        self._random, self._rate, self._left = random.Random(seed), rate, {}

    def kind_for(self, site):
        service = site[1]
        if not self._left.get(service) and self._random.random() < self._rate:
            self._left[service] = self._random.randint(1, 6)
        if not self._left.get(service):
            return None
        self._left[service] -= 1
        return self._random.choice(KINDS)


def run_troubled(cloud, trouble):
    """Runs STUDY through the trouble, checks that it left nothing behind, and returns its record."""
    trouble.seen.clear()
    cloud.ec2.forget_terminated()
    cloud.ontap.forget_idle_clients()
    before, call = cloud.ontap.configuration(), cloud.aws.call

    def troubled_call(client, operation, parameters):
        site = (trouble.step, client.meta.service_model.service_name, operation)
        # Calls without a role are the doubles' own. The API may still be answering when the first task begins.
        if cloud.aws.role in (None, "api") or trouble.step is None:
            return call(client, operation, parameters)
        trouble.seen.add(site)
        kind = trouble.kind_for(site)
        if kind is None:
            return call(client, operation, parameters)
        trouble.struck.add(site)
        return _strike(kind, client, operation, lambda: call(client, operation, parameters))

    def around(event, run):
        # Any task may find a new process.
        logins._unsaved_outcomes.clear()
        trouble.begin_task(event["step"])
        try:
            return run()
        finally:
            trouble.step = None

    with (
        mock.patch.object(cloud.aws, "call", troubled_call),
        mock.patch.object(cloud, "around", around),
        mock.patch("flipbench.workflow.engines.cloud.dynamodb.DynamoTable.back_off"),
        # Drawing the charts takes longer than the study.
        mock.patch("flipbench.workflow.steps.report.render_html", return_value=""),
    ):
        study_id = cloud.submit(STUDY)
        cloud.run_out(janitor_rounds=6)

    context = Context(cloud.world, study_id)
    record = context.record
    assert (cloud.ontap.configuration(), cloud.fsx.created, cloud.leftovers()) == (before, {}, {}), record.cause
    assert cloud.ontap.failed_logins == 0
    _check_secret_still_works(cloud, record)
    _check_result(context)
    cloud.check_permissions()
    return record


def _strike(kind, client, operation, send):
    service = client.meta.service_model.service_name
    if kind == "throttled":
        code = _THROTTLES.get(service, "ThrottlingException")
        raise client.exceptions.from_code(code)({"Error": {"Code": code, "Message": "Rate exceeded"}}, operation)
    reply = send()
    if kind == "lost":
        raise ReadTimeoutError(endpoint_url=service)
    # botocore is told never to invoke the relay twice.
    return reply if service == "lambda" else send()


def _check_secret_still_works(cloud, record):
    """Only ONTAP's own reply to a study's first login, if lost, may ask for the secret to be saved again."""
    if lost_first_login(record):
        cloud.replace_secret("flipbench/ontap", **json.loads(cloud.ontap.secret(FILE_SYSTEM)))
        return
    version = cloud.aws.client("secretsmanager").get_secret_value(SecretId="flipbench/ontap")["VersionId"]
    standing = json.loads(cloud.world.table.get("logins", f"flipbench/ontap {version}") or "{}")
    assert standing.get("unanswered", 0) == len(standing.get("unrecorded", [])) < 3, standing


def lost_first_login(record):
    return "got no reply" in (record.cause or "")


def _check_result(context):
    record, result = context.record, context.bundle.result()
    assert (result.status, result.cause) == (record.status, record.cause)
    blocks = [block for block in context.bundle.evidence().blocks if not block.abandoned]
    assert len({(block.kind, block.round, block.arm) for block in blocks}) == len(blocks)
    if record.status == "completed":
        assert {measurement.trials for measurement in result.measurements} == {1}
    else:
        assert (record.status, bool(record.cause), result.gate) == ("failed", True, "fail")
