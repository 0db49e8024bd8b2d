"""Every task of the state machine fails before its effect, fails after it, is delivered twice, and is stopped at.

The tasks are read from the definition, so a new state joins by itself.
"""

import copy

import pytest

from flipbench.core.state.leases import Leases
from flipbench.core.state.records import Record
from flipbench.core.world import ClientsFailed
from flipbench.workflow.engines.cloud.workflow import StepFailed, StudyFailed
from flipbench.workflow.steps.context import Context
from flipbench.workflow.steps.registry import FORWARD
from tests.doubles.aws import mocked_aws
from tests.doubles.fsx import FILE_SYSTEM
from tests.doubles.openzfs import OPENZFS
from tests.faults import Fault, every_fault_at
from tests.workflow.engines.cloud.harness import Cloud
from tests.workflow.engines.cloud.protocol_agent import ProtocolAgent
from tests.workflow.engines.cloud.studies import SHORT, example, on_existing_volume
from tests.workflow.engines.cloud.test_graph import TASKS, step_of

pytestmark = pytest.mark.slow
ONTAP = {key: on_existing_volume("smb-encryption")["target"][key] for key in ("kind", "volume", "admin_secret")}
# It changes a setting, launches a client, creates a volume and a file system, and waits for tiering.
STUDY = SHORT | {
    "name": "matrix",
    "arms": [
        {"name": "ontap", "target": ONTAP | {"protocol": "nfs"}, "settings": {"ontap.read_ahead": "file_prefetch"}},
        {"name": "ebs", "target": {"kind": "ebs", "size": "8g"}},
        {"name": "efs", "target": {"kind": "efs", "throughput_mode": "bursting"}},
    ],
    "workloads": [{"rw": "write", "size": "64k", "files": "fresh"}],
    "trial": {"runtime": "none", "settle": "tiered"},
    "seed": 1,
}
# It makes a LUN and a namespace. Only these steps treat them otherwise than the targets above.
DEVICE_STEPS = ("open_targets", "launch", "collect", "remove_files", "tear_down")
DEVICE_STUDY = STUDY | {
    "arms": [
        {"name": name, "target": ONTAP | {"protocol": name, "scratch": True}, "settings": {setting: 2}}
        for name, setting in (("iscsi", "iscsi.sessions"), ("nvme", "nvme.queues"))
    ],
    "trial": {"runtime": "none"},
}
# It makes a QoS policy for a scratch FlexGroup, changes an OpenZFS volume, and uses the client's own disks.
MODE_STEPS = ("apply", "restore", "tear_down")
MODE_STUDY = STUDY | {
    "clients": {"instance_type": "m6id.large"},
    "arms": [
        {
            "name": "qos",
            "target": ONTAP | {"scratch": True, "style": "flexgroup"},
            "settings": {"ontap.qos_max_iops": 900},
        },
        {"name": "openzfs", "target": OPENZFS, "settings": {"openzfs.compression": "lz4"}},
        {"name": "local", "target": {"kind": "instance-store"}},
    ],
    "trial": {"runtime": "none"},
}

# It opens a scratch volume to a Kerberos user, whose ticket goes with the client.
KERBEROS_STEPS = ("open_targets", "measure", "remove_files", "tear_down")
KERBEROS_STUDY = STUDY | {
    "arms": [
        {"name": flavour, "target": example("nfs-kerberos")["target"], "settings": {"nfs.sec": flavour}}
        for flavour in ("sys", "krb5p")
    ],
    "trial": {"runtime": "none"},
}
# It creates a file system that two targets share, with passwords, an SMB server and a LUN.
NEW_STEPS = ("open_targets", "tear_down")
NEW_STUDY = STUDY | {
    "target": {"kind": "fsx-ontap", "throughput_capacity": 128},
    "arms": [{"name": protocol, "target": {"protocol": protocol}} for protocol in ("smb", "iscsi")],
    "trial": {"runtime": "none"},
}
# It creates a Lustre file system, which FSx will not delete while it changes its compression.
LUSTRE_STEPS = ("open_targets", "apply", "tear_down")
LUSTRE_STUDY = STUDY | {
    "target": {"kind": "fsx-lustre"},
    "arms": [{"name": value, "settings": {"lustre.compression": value}} for value in ("none", "lz4")],
    "trial": {"runtime": "none"},
}
# It creates a bucket, and writes in an existing one.
BUCKET_STEPS = ("open_targets", "launch", "measure", "tear_down")
BUCKET_STUDY = STUDY | {
    "target": {"kind": "s3-mountpoint"},
    "arms": [{"name": "new"}, {"name": "existing", "target": {"bucket": "theirs", "prefix": "bench"}}],
    "workloads": [{"rw": "read", "bs": "1m", "size": "3m"}],
    "trial": {"runtime": "none"},
}


@pytest.fixture(scope="module")
def cloud(tmp_path_factory):
    """One for all cases: each must leave it as it found it."""
    with mocked_aws() as aws, Cloud(aws, tmp_path_factory.mktemp("cloud"), ProtocolAgent).running() as running:
        running.index.add(Record(id="ahead", name="x", series="x", bundle="", created_at=0, closed=True), None)
        running.fsx.deployment_type, running.fsx.throughput_mbps = "SINGLE_AZ_2", 384
        # Time flies, so that tiering has settled by the second look.
        running.on_wait = lambda seconds: running.clock.advance(120)
        yield running


@every_fault_at([step_of(task) for task in TASKS.values()])
def test_nothing_is_left_behind(cloud, step, kind):
    strike(cloud, STUDY, step, kind)


@every_fault_at(DEVICE_STEPS)
def test_no_lun_or_namespace_is_left_behind(cloud, step, kind):
    strike(cloud, DEVICE_STUDY, step, kind)


@every_fault_at(MODE_STEPS)
def test_no_qos_policy_or_openzfs_setting_is_left_behind(cloud, step, kind):
    before = dict(cloud.openzfs.configuration)
    strike(cloud, MODE_STUDY, step, kind)
    assert cloud.openzfs.configuration == before
    assert {action["Status"] for action in cloud.openzfs.actions} <= {"COMPLETED"}


@every_fault_at(KERBEROS_STEPS)
def test_no_client_with_a_ticket_and_no_open_volume_is_left_behind(cloud, step, kind):
    before = copy.deepcopy(cloud.ontap.kerberos)
    strike(cloud, KERBEROS_STUDY, step, kind, preparations=1)
    assert cloud.ontap.kerberos == before


@every_fault_at(NEW_STEPS)
def test_no_new_file_system_or_password_is_left_behind(cloud, step, kind):
    before = len(cloud.new_ontap.requests)
    strike(cloud, NEW_STUDY, step, kind)
    assert len(cloud.new_ontap.requests) - before == (0 if (step, kind) == ("open_targets", "fails before") else 1)


@every_fault_at(LUSTRE_STEPS)
def test_no_lustre_file_system_is_left_behind(cloud, step, kind):
    before = len(cloud.lustre.requests)
    strike(cloud, LUSTRE_STUDY, step, kind)
    assert len(cloud.lustre.requests) - before == (0 if (step, kind) == ("open_targets", "fails before") else 1)


@every_fault_at(BUCKET_STEPS)
def test_no_bucket_or_key_is_left_behind(cloud, step, kind):
    cloud.buckets.add_existing("theirs", keys=["bench/kept"])
    strike(cloud, BUCKET_STUDY, step, kind)
    assert cloud.buckets.keys("theirs") == ["bench/kept"]


def strike(cloud, study, step, kind, preparations=None):
    cloud.ec2.forget_terminated()
    cloud.ontap.forget_idle_clients()
    before, leases, execution = cloud.ontap.configuration(), Leases(cloud.world.table), []
    # A forward step fails for good. Clean-up has no such failure: it is tried again, and then by the janitor.
    error = StudyFailed("Something broke.") if step in (*FORWARD, "submit", "queue") else StepFailed("A throttle.")
    fault = Fault(
        step,
        kind,
        error,
        lambda: cloud.stop(execution[0]),
        ClientsFailed("A client failed."),
        preparations=preparations or len(study["arms"]),
    )

    def around(event, run):
        execution.append(event["execution"])
        if event["step"] == "queue":
            leases.release("ahead")
        return fault(event["step"], run)

    cloud.around = around
    if step == "queue":
        leases.take("ahead", [f"fsx:{FILE_SYSTEM}"])

    study_id = cloud.submit(study)
    cloud.run_out()

    assert fault.struck, cloud.index.get(study_id).cause
    assert (cloud.ontap.configuration(), cloud.leftovers()) == (before, {})
    context = Context(cloud.world, study_id)
    fault.check(context.bundle, context.record)
    assert context.record.status == "completed" or cloud.execution(study_id)["status"] != "SUCCEEDED"
    cloud.check_permissions()
