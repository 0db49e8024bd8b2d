"""The lab's SMB set-up, over HTTPS to a server that takes only what NetApp's own library says may be posted."""

import json
from importlib import import_module
from urllib.parse import urlsplit

import pytest

from flipbench.core.errors import FlipbenchError
from flipbench.targets.ontap import lab as lab_smb
from flipbench.workflow.engines.cloud.deployment import world_of
from tests.doubles.deployment import LAB, service_outputs
from tests.doubles.fsx import FILE_SYSTEM, VOLUME, FsxDouble
from tests.doubles.ontap import OntapDouble, RelayDouble
from tests.doubles.ontap_rules import flat

SCHEMAS = {"services": "CifsService", "local-users": "LocalCifsUser", "shares": "CifsShare"}


class NewOntap(OntapDouble):
    """An SVM with no SMB server. Making one is a job, and users and shares need it."""

    def __init__(self):
        super().__init__()
        self.made = {kind: [] for kind in SCHEMAS}

    def _answer(self, method, path, headers, content):
        kind = urlsplit(path).path.removeprefix("/api/protocols/cifs/")
        if kind not in SCHEMAS:
            return super()._answer(method, path, headers, content)
        status, reply = (
            (200, {"records": self.made[kind]}) if method == "GET" else self._post(kind, json.loads(content))
        )
        return status, {}, json.dumps(reply).encode()

    def _post(self, kind, body):
        schema = getattr(import_module("netapp_ontap.resources"), SCHEMAS[kind])()._schema_instance
        unknown = [field for field in flat(body) if field not in schema.postable_fields]
        if unknown or self.made[kind] or (kind != "services" and not self.made["services"]):
            return 400, {"error": {"message": f"Not now, or not {unknown}", "code": "262179"}}
        if kind != "services":
            self.made[kind].append(body)
            return 201, {}
        record = {"uuid": "job", "state": "queued", "description": f"POST /api/protocols/cifs/{kind}"}
        self.jobs["job"] = {"record": record, "effect": lambda: self.made[kind].append(body), "looks": 0, "path": ""}
        return 202, {"job": {"uuid": "job"}}


@pytest.fixture
def ontap(aws):
    with NewOntap() as ontap:
        ec2, secrets = aws.client("ec2"), aws.client("secretsmanager")
        aws.add(FsxDouble(ontap, ec2.describe_subnets()["Subnets"][0]["SubnetId"]))
        aws.add(RelayDouble())
        user = {"username": "bench", "domain": "LAB", "password": "Generated1", "server": FILE_SYSTEM}
        secrets.create_secret(Name=LAB["SmbSecret"], SecretString=json.dumps(user))
        secrets.create_secret(Name=LAB["AdminSecret"], SecretString=ontap.secret(FILE_SYSTEM))
        yield ontap


def test_a_slow_server_is_waited_for_and_a_second_run_adds_nothing(aws, ontap, monkeypatch, capsys):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    ontap.job_looks = 12
    world, svm = world_of(service_outputs(aws)), {"svm": {"uuid": ontap.svms["svm1"]["uuid"]}}
    for _ in range(2):
        lab_smb.add_smb_server(world, LAB | {"SmbVolume": VOLUME}, print)
        assert ontap.made == {
            "services": [svm | {"name": "LAB", "workgroup": "WORKGROUP"}],
            "local-users": [svm | {"name": "LAB\\bench", "password": "Generated1"}],
            "shares": [svm | {"name": LAB["Share"], "path": "/vol1"}],
        }
    printed = capsys.readouterr().out
    assert "still creating LAB" in printed and "Generated1" not in printed

    ontap.reset_password("another")
    with pytest.raises(FlipbenchError, match="401"):
        lab_smb.add_smb_server(world, LAB | {"SmbVolume": VOLUME}, print)
    assert ontap.failed_logins == 1
