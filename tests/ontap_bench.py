"""An ONTAP double, and a World that reaches it as a deployed stack does, with a clock that tests move.

Tests import it before they load it as a plugin, hence: PYTEST_DONT_REWRITE
"""

import dataclasses
import threading
import time
from pathlib import Path
from unittest import mock

import pytest

from flipbench.core.formats.inventory import ClientMachine
from flipbench.core.formats.tasks import ClientReport, DirectoryMount
from flipbench.core.plugins.flip import flip, in_order
from flipbench.core.plugins.setting import BlockEvidence
from flipbench.core.plugins.setting_registry import setting_named
from flipbench.core.plugins.target import TargetContext
from flipbench.core.plugins.target_registry import parse_target
from flipbench.core.state.index import Index
from flipbench.core.state.records import new_id
from flipbench.core.study.model import Study
from flipbench.core.world import Stack
from flipbench.results.bundle.folder import Folder
from flipbench.workflow.engines.cloud.services import cloud_world
from flipbench.workflow.engines.local.loop import Loop
from flipbench.workflow.engines.local.sqlite import SqliteTable
from flipbench.workflow.steps.accept import new_record
from flipbench.workflow.steps.context import Context
from flipbench_runner.task import run_task
from tests.doubles.fsx import VOLUME, FsxDouble
from tests.doubles.ontap import OntapDouble, RelayDouble

NFS = {"kind": "fsx-ontap", "volume": VOLUME, "admin_secret": "flipbench/ontap"}
SMB = NFS | {"protocol": "smb", "share": "bench", "smb_secret": "flipbench/smb-user"}
BY_ADDRESS = {
    "kind": "ontap",
    "address": "localhost",
    "svm": "svm1",
    "volume": "vol1",
    "admin_secret": "flipbench/ontap",
}
CLIENT = ClientMachine(id="i-0123456789abcdef0", address="10.0.0.5")
# Each setting, with a value that the double does not start with.
CHANGED = {
    "ontap.smb_encryption": True,
    "ontap.share_encryption": True,
    "ontap.smb_signing": True,
    "ontap.smb_multichannel": True,
    "ontap.smb_large_mtu": False,
    "ontap.tiering_policy": "snapshot_only",
    "ontap.cloud_write": True,
    "ontap.read_ahead": "file_prefetch",
    "ontap.compression": "none",
    "ontap.deduplication": "none",
    "ontap.nfs_transfer_size": 262144,
    "ontap.nvme_cache": False,
    "ontap.atime": False,
    "ontap.pnfs": True,
    "ontap.nfs_session_slots": 16,
    "ontap.smb_credits": 512,
    "ontap.qos_max_iops": 2000,
    "ontap.qos_max_mbps": 50,
}
STUDY_ID = "20260101-000000-0123abcd"


def named(name):
    return setting_named(name, {})


def study_of(target, *settings, **keys):
    """A short study with an arm for each of `settings`."""
    return Study.parse(
        {
            "name": "test",
            "target": target,
            "arms": [{"name": "abcd"[number], "settings": chosen} for number, chosen in enumerate(settings)],
            "workloads": [{"rw": "read", "bs": "64k", "size": "256k", "ioengine": "psync", "direct": 0}],
            "trial": {"runtime": "100ms", "ramp": "0s"},
            "stop": {"rounds": 1},
            "diagnose": {"rounds": 0},
        }
        | keys
    )


class FolderClients:
    """One client, which opens a session on the double and runs the real runner in the volume's folder."""

    def __init__(self, bench):
        self.bench, self.client, self.launched = bench, CLIENT, False
        # Called with each task's mount; returns the client's folder.
        self.connect = self._connect

    def leases(self, spec):
        return []

    def launch(self, study, spec, fleet, near, until):
        fleet.clients, self.launched = [self.client], True
        return True

    def lead_seconds(self, spec):
        return 0

    def send(self, task, spec):
        mounts = [DirectoryMount(path=str(self.connect(mount))) for mount in task.mounts[CLIENT.id]]
        local = task.model_copy(update={"mounts": {CLIENT.id: mounts}})
        run_task(local.model_dump(mode="json"), CLIENT.id, self.bench.folder / task.study, threading.Event(), {})
        return []

    def finished(self, study, command):
        return True

    def results(self, study, task, client):
        return {path.name: path.read_bytes() for path in (self.bench.folder / study / task).iterdir()}

    def lost(self, clients):
        return []

    def terminate(self, study, known):
        self.bench.ontap.disconnect(CLIENT.address)
        return True

    def _connect(self, mount):
        if mount.kind == "nfs":
            self.bench.ontap.connect(CLIENT.address, mount.export, "nfs")
            return self.bench.folder_of(mount.export.lstrip("/"))
        return self.bench.folder_of(self.bench.ontap.connect(CLIENT.address, mount.share)["volumes"][0]["name"])


class Bench:
    def __init__(self, aws, folder, make_ontap=OntapDouble):
        self.aws, self.folder, self.skipped_seconds = aws, Path(folder), 0.0
        self.ontap = make_ontap(now=self.now)
        aws.add(_Subnets())
        aws.add(_Topic())
        self.fsx, self.relay = aws.add(FsxDouble(self.ontap, "subnet-0123456789abcdef0")), aws.add(RelayDouble())
        self.fsx.store_secrets()
        self.clients = FolderClients(self)
        names = dict.fromkeys((field.name for field in dataclasses.fields(Stack)), "flipbench") | {"max_running": "10"}
        self.world = cloud_world(
            table=SqliteTable(self.folder / "state.sqlite"),
            fleets=self.clients,
            open_bundle=Folder,
            wake=lambda _: None,
            stack=Stack(**names | {"event_bus": "default"}),
            now=self.now,
        )
        # Called before each of the study's waits.
        self.on_wait = lambda: None

    def now(self):
        return time.time() + self.skipped_seconds

    def wait(self, seconds):
        self.on_wait()
        self.skipped_seconds += seconds

    def folder_of(self, volume):
        folder = self.ontap.folders.setdefault(volume, self.folder / "volumes" / volume)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def put_secret(self, server="localhost", **keys):
        content = self.ontap.secret(server, **keys)
        self.aws.client("secretsmanager").put_secret_value(SecretId="flipbench/ontap", SecretString=content)

    def discovered(self, keys, study=STUDY_ID):
        target = parse_target(keys)
        facts = target.discover(self.world, study)
        return TargetContext(self.world, study, 0, target, facts, [CLIENT], [CLIENT], lambda: None)

    def opened(self, keys, study=STUDY_ID):
        access = self.discovered(keys, study)
        self.until_done(lambda: access.target.open(access))
        return access

    def until_done(self, step):
        for _ in range(100):
            if not (seconds := step()):
                return
            self.wait(seconds)
        raise AssertionError("it never finished")

    def flip(self, access, values):
        for setting, value in in_order([(named(name), value) for name, value in values.items()]):
            self.until_done(lambda setting=setting, value=value: flip(access, setting, value, lambda: None))

    def evidence(self, asked=None, machine=None, **connection):
        """Of a block that begins now."""
        report = ClientReport(status="finished", machine=machine or {}, before=connection, after=connection)
        return BlockEvidence(self.now(), [CLIENT], {CLIENT.id: report}, asked or {})

    def run(self, study):
        """Through the product's own steps. Returns the study's Context."""
        study_id = new_id(self.now())
        Index(self.world.table).add(
            new_record(study_id, study, str(self.folder / "bundles" / study_id), self.now()), study
        )
        # Drawing the charts takes longer than the study.
        with mock.patch("flipbench.workflow.steps.report.render_html", return_value=""):
            Loop(self.world, study_id, self.wait, lambda: None).run()
        return Context(self.world, study_id)


class _Subnets:
    """moto's EC2 takes seconds to import."""

    service = "ec2"

    def DescribeSubnets(self, request):
        return {"Subnets": [{"SubnetId": subnet, "AvailabilityZone": "us-east-1b"} for subnet in request["SubnetIds"]]}


class _Topic:
    """Where a study that failed says so."""

    service = "sns"

    def Publish(self, request):
        return {"MessageId": "1"}


@pytest.fixture
def bench(aws, tmp_path):
    made = Bench(aws, tmp_path)
    with made.ontap:
        yield made
