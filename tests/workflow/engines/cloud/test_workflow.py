"""Studies that go well, from the front door to the result."""

import itertools
import json
from datetime import UTC, datetime

import pytest

from flipbench.core.study.model import Study
from flipbench.workflow.engines.local import loop
from flipbench.workflow.engines.local.engine import Engine
from tests.doubles.fsx import FILE_SYSTEM
from tests.doubles.ontap import PASSWORD
from tests.doubles.windows.agent import WindowsAgent
from tests.ontap_bench import BY_ADDRESS
from tests.workflow.engines.cloud.direct_agent import DirectAgent
from tests.workflow.engines.cloud.protocol_agent import ProtocolAgent
from tests.workflow.engines.cloud.shell_agent import ShellAgent
from tests.workflow.engines.cloud.studies import SHORT, SMALL_READS, encryption, example, on_a_nas, on_existing_volume

pytestmark = pytest.mark.slow
LINUX_IMAGE = "/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64"


@pytest.mark.parametrize("agent", [ShellAgent, pytest.param(WindowsAgent, marks=pytest.mark.system)])
def test_the_smb_example_goes_from_a_post_to_verdicts_and_leaves_no_trace(cloud, agent, capfd):
    study = on_existing_volume("smb-encryption") | SHORT | {"stop": {"rounds": 2}}
    study["clients"]["os"] = "linux" if agent is ShellAgent else "windows"
    study["workloads"][0] |= {"bs": ["4k", "1m"], "size": "1m"}
    before = cloud.ontap.configuration()
    point = {
        "MetricName": "CPUUtilization",
        "Value": 37,
        "Timestamp": datetime.fromtimestamp(cloud.clock.now() + 60, UTC),
    }
    dimensions = [{"Name": "FileSystemId", "Value": FILE_SYSTEM}]
    cloud.aws.client("cloudwatch").put_metric_data(Namespace="AWS/FSx", MetricData=[point | {"Dimensions": dimensions}])

    study_id = cloud.submit(study)
    cloud.run_out()

    assert cloud.execution(study_id)["status"] == "SUCCEEDED"
    status, reply = cloud.request("GET", f"/studies/{study_id}")
    assert (status, reply["status"]) == (200, "completed")
    compared = {(c["workload"], c["baseline"], c["arm"], c["rounds"]) for c in reply["comparisons"]}
    assert compared == {(f"{rw}-{bs}", "off", "on", 2) for rw in ("randread", "randwrite") for bs in ("4k", "1m")}
    assert all(c["interval"] and c["verdict"] != "invalid" for c in reply["comparisons"])
    bundle = cloud.bundle(study_id)
    evidence = bundle.evidence()
    proofs = {(block.arm, proof.wanted, proof.proved) for block in evidence.blocks for proof in block.proofs}
    assert proofs == {("off", False, True), ("on", True, True)}
    assert [list(series.points.values()) for series in evidence.server.series if series.name == "cpu_percent"] == [[37]]
    assert (cloud.ontap.configuration(), cloud.leftovers()) == (before, {})
    assert [instance["InstanceType"] for instance in cloud.ec2.instances("terminated")] == ["c7i.4xlarge"]

    seen = [
        *(bundle.files.read(name).decode() for name in bundle.files.names()),
        cloud.agent.traces(),
        *capfd.readouterr(),
    ]
    seen += [str(cloud.history(study_id)), str([(i.script, i.parameters) for i in cloud.ssm.invocations])]
    seen += [str(cloud.aws.client("dynamodb").scan(TableName=cloud.world.stack.table))]
    assert not [text for text in seen if PASSWORD in text or json.dumps(PASSWORD)[1:-1] in text]
    assert set(PASSWORD) >= set("'\" ,$")


def shortened(name, read=example, **workload):
    study = read(name)
    study["trial"] = study.get("trial", {}) | ({} if name == "cloud-write" else SHORT["trial"]) | {"soak": "0s"}
    study["stop"] = study.get("stop", {}) | SHORT["stop"]
    first = {key: value[0] if isinstance(value, list) else value for key, value in study["workloads"][0].items()}
    first = {key: value for key, value in first.items() if key not in ("working_set", "io_size")}
    study.get("fio", {}).pop("working_set", None)
    return study | {"diagnose": {"rounds": 0}, "workloads": [first | {"size": "4m", "numjobs": 1} | workload]}


@pytest.mark.parametrize(
    ("name", "agent"),
    [
        ("ebs-vs-efs", ShellAgent),
        ("smb-multichannel", ShellAgent),
        ("cloud-write", ProtocolAgent),
        ("cheapest-storage", DirectAgent),
        ("disk", DirectAgent),
    ],
)
def test_each_other_example_runs_shortened(cloud, name):
    study = shortened(name, on_existing_volume if name == "cloud-write" else example)
    before = (cloud.ontap.configuration(), cloud.fsx.configuration())
    if name == "smb-multichannel":
        # Several clients need the machine to themselves, and have a test of their own.
        study["clients"]["os"], study["arms"] = "linux", study["arms"][:-1]
        cloud.replace_secret(
            study["target"]["smb_secret"], username="u", password="p", server=study["target"]["server"]
        )

    if name == "cheapest-storage":
        # A search for a capacity under each of five arms is slow, and has a test of its own.
        del study["workloads"][0]["capacity"]
        study["workloads"][0]["expect"] = {"iops": ">= 10000"}

    if name == "disk":
        study["target"], study["trial"]["warmup_rounds"] = {"kind": "ebs", "size": "8g"}, 0
        study["arms"][0]["fio"]["size"] = ["2m", "4m"]
        study["workloads"][0] |= {"runtime": "100ms", "ramp_time": "0s", "pause": "0s"}

    result = cloud.run(study)

    assert (result.status, result.cause) == ("completed", None)
    assert {(measurement.trials, measurement.failed_trials) for measurement in result.measurements} == {(1, 0)}
    assert (cloud.ontap.configuration(), cloud.fsx.configuration(), cloud.leftovers()) == (*before, {})


@pytest.mark.parametrize("agent", [DirectAgent])
def test_a_study_pasted_into_the_console_gives_its_verdicts_and_its_report(cloud):
    execution = cloud.start_from_console(on_a_nas())

    output = json.loads(execution["output"])
    assert (execution["status"], output["status"]) == ("SUCCEEDED", "completed")
    assert "random reads" in output["verdicts"][0]
    assert output["report"] == f"{cloud.index.get(output['id']).bundle}/report.html"


@pytest.mark.parametrize("keys", [{"workloads": [{"bs": "4q"}]}, {"trail": {}}])
def test_a_bad_study_fails_in_the_first_state_with_the_message_of_the_command_line(cloud, flipbench, study_file, keys):
    execution = cloud.start_from_console(on_a_nas(**keys))

    assert (execution["status"], cloud.steps, cloud.index.page(9)[0]) == ("FAILED", ["submit"], [])
    message = json.loads(execution["cause"])["errorMessage"]
    assert flipbench("plan", study_file(**keys)).stderr.endswith(f": {message}\n")


def test_hooks_are_refused_at_the_console(cloud):
    execution = cloud.start_from_console(on_a_nas(hooks={"x": {"get": "true", "set": "true"}}))
    assert "run only in local studies" in execution["cause"]


def test_both_engines_run_the_same_steps_in_the_same_order(cloud, data, monkeypatch):
    # On one target, AWS alone would put several rounds in a command.
    (data / "b").mkdir()
    arms = ["a", {"name": "b", "target": {"path": str(data / "b")}}]
    study = {"name": "both", "target": {"kind": "directory", "path": str(data)}, "arms": arms} | SHORT | SMALL_READS
    local_steps, run_step = [], loop.run_step
    monkeypatch.setattr(loop, "run_step", lambda name, *rest: local_steps.append(name) or run_step(name, *rest))
    engine = Engine()

    engine.run(engine.submit(Study.parse(study)))
    cloud.run(study | {"clients": {}})

    without_polls = [[step for step, _ in itertools.groupby(steps)] for steps in (local_steps, cloud.steps)]
    assert ["submit", *without_polls[0]] == without_polls[1]


@pytest.mark.parametrize("agent", [DirectAgent])
def test_a_launched_client_is_in_the_targets_zone_and_ends_itself_after_the_deadline(cloud):
    result = cloud.run(encryption(stop={"rounds": 1, "max_time": "2h"}))

    ((request, reply),) = cloud.ec2.launches.values()
    ends = datetime.fromtimestamp(cloud.index.get(result.id).started_at + 2.5 * 3600, UTC)
    assert f"OnCalendar={ends:%Y-%m-%d %H:%M:%S} UTC" in request["UserData"]
    assert request["InstanceInitiatedShutdownBehavior"] == "terminate"
    assert reply["Instances"][0]["Placement"]["AvailabilityZone"] == "us-east-1a"


@pytest.mark.alone
def test_several_clients_start_together_on_their_own_files_and_are_summed(cloud):
    # From the page cache, so that the cap is reached however slow the disk is.
    workloads = [{"rw": "randread", "size": "1m", "rate_iops": 200, "direct": 0, "invalidate": 0}]
    # Several clients would otherwise get random gaps, and 400 I/Os at random vary by 5%.
    workloads[0]["rate_process"] = "linear"
    arms = [{"name": "clients", "clients": {"count": [1, 2]}}]
    result = cloud.run(on_a_nas(arms=arms, workloads=workloads, trial={"runtime": "2s", "ramp": "0s"}))

    assert [m.read.iops for m in result.measurements] == pytest.approx([200, 400], rel=0.05)
    bundle = cloud.bundle(result.id)
    jobs = [bundle.files.read(name) for name in bundle.files.names("blocks/") if name.endswith("trial-000.fio")]
    assert (len(set(jobs)), len(cloud.ec2.instances()), cloud.leftovers()) == (3, 2, {})


def test_existing_nodes_are_used_only_if_tagged_and_are_never_terminated(cloud):
    ec2, hybrid = cloud.aws.client("ec2"), "mi-0123456789abcdef0"
    image = cloud.aws.client("ssm").get_parameter(Name=LINUX_IMAGE)["Parameter"]["Value"]
    node = cloud.aws.moto("ec2", "RunInstances", {"ImageId": image, "MinCount": 1, "MaxCount": 1})["Instances"][0][
        "InstanceId"
    ]
    cloud.ssm.hybrid[hybrid] = {"flipbench": "allowed"}
    cloud.ssm.register(node, hybrid)
    study = on_a_nas(arms=[{"name": name, "clients": {"nodes": [name]}} for name in (node, hybrid)])

    refused = cloud.run(study)
    assert (refused.status, cloud.ssm.invocations) == ("failed", [])
    assert f"{node} is not tagged flipbench=allowed" in refused.cause

    ec2.create_tags(Resources=[node], Tags=[{"Key": "flipbench", "Value": "allowed"}])
    assert cloud.run(study).cause is None
    assert {(i.node, i.parameters["Install"]) for i in cloud.ssm.invocations} == {(node, "false"), (hybrid, "false")}
    assert ([instance["InstanceId"] for instance in cloud.ec2.instances("running")], cloud.leftovers()) == ([node], {})


def test_a_lost_reply_before_the_lease_is_waited_out_and_not_taken_for_a_queue(cloud):
    cloud.replace_secret("flipbench/ontap", **json.loads(cloud.ontap.secret("localhost")))
    study = on_a_nas(target=BY_ADDRESS)
    assert cloud.run(study).status == "completed"

    cloud.steps.clear()
    cloud.ontap.replies_to_lose = 1
    assert cloud.run(study).status == "completed"
    assert (cloud.steps.count("lease"), "queue" in cloud.steps) == (2, False)
