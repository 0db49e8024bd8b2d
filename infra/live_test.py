"""`make live-test`: one tiny real study on the deployed stack, with an effect planted so that the answer is known.

It launches one Linux client with one small volume, takes about ten minutes, and costs a few cents.
"""

import sys
from collections.abc import Mapping

from flipbench.aws import sdk
from flipbench.client import Client
from flipbench.core.errors import FlipbenchError, describe
from flipbench.core.formats.results import Result
from flipbench.workflow.engines.cloud import deployment

STUDY: Mapping[str, object] = {
    "name": "live-test",
    "target": {"kind": "ebs", "type": "gp3", "size": "4g"},
    "clients": {"instance_type": "m6i.large"},
    "arms": [{"name": "fast", "fio": {"rate_iops": 500}}, {"name": "slow", "fio": {"rate_iops": 400}}],
    "workloads": [{"rw": "randread", "bs": "4k", "size": "16m", "iodepth": 4}],
    "trial": {"runtime": "2s", "ramp": "0s"},
    "stop": {"rounds": 4, "max_cost_usd": 1},
    "diagnose": {"rounds": 0},
}
_PLANTED_CHANGE, _TOLERANCE = -0.2, 0.02


def faults(result: Result, report: str) -> list[str]:
    found = [] if result.status == "completed" else [f"The study's status is {result.status}."]
    changes = [each.change for each in result.comparisons if each.verdict == "worse" and each.change is not None]
    if len(changes) != 1 or abs(changes[0] - _PLANTED_CHANGE) > _TOLERANCE:
        found.append(f"The verdict is not `worse` by about {-_PLANTED_CHANGE:.0%}.")
    if result.name not in report:
        found.append("The report is not this study's.")
    return found + [f"{left} was left behind, and is billed." for left in _leftovers(result.id)]


def _leftovers(study_id: str) -> list[str]:
    ec2, tagged = sdk.client("ec2"), [{"Name": "tag:flipbench:study", "Values": [study_id]}]
    instances = [
        each for found in ec2.describe_instances(Filters=tagged)["Reservations"] for each in found["Instances"]
    ]
    volumes = ec2.describe_volumes(Filters=tagged)["Volumes"]
    return [
        *(each["InstanceId"] for each in instances if each["State"]["Name"] != "terminated"),
        *(each["VolumeId"] for each in volumes if each["State"] not in ("deleting", "deleted")),
    ]


def run(client: Client) -> None:
    study_id = client.submit(STUDY).id
    print(f"Started {study_id}. It takes about ten minutes; `flipbench status {study_id}` shows how far it is.")
    result = client.wait(study_id)
    if found := faults(result, client.report(study_id)):
        raise FlipbenchError(" ".join([*found, f"See `flipbench status {study_id}`."]))
    print("Passed: the planted 20% was found, the report is there, and nothing was left behind.")


if __name__ == "__main__":
    try:
        run(Client(deployment.outputs(deployment.stack_name(), "flipbench deploy")["ApiUrl"]))
    except Exception as error:
        sys.exit(f"Error: {describe(error)}")
