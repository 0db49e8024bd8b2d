"""Judges recorded calls against the roles in the template. moto skips IAM, so iam-simulate decides."""

import atexit
import functools
import json
import os
import subprocess
from pathlib import Path

from tests.cloud_template import ACCOUNT, REGION, ROOT
from tests.doubles import buckets, fsx_creation
from tests.doubles.openzfs import ZFS_FILE_SYSTEM, ZFS_VOLUME
from tests.iam.mapping import Mapping

_decisions = {}


def check_calls(template, calls, tags_of=lambda resource_id: None):
    """Fails with each call that its role may not make. Calls without a role are the test's own.

    `tags_of` gives a resource's tags, or None to have them read from the mocked AWS, which must still be up.
    """
    calls = [call for call in list(calls) if call.role]

    @functools.cache
    def tags(resource_id):
        given = tags_of(resource_id)
        return _mocked_tags(resource_id, calls) if given is None else given

    mapping = Mapping(template, calls, tags)
    asked = list(dict.fromkeys((call.role, request) for call in calls for request in mapping.requests(call)))
    refused = [
        f"{role} may not {request.action} on {request.resource} with {dict(request.context)}"
        for (role, request), allowed in zip(asked, decide(template, asked), strict=True)
        if not allowed
    ]
    assert not refused, "infra/permissions.py refuses these calls:\n" + "\n".join(refused)


def decide(template, asked):
    """Whether each (role, request) is allowed. A request that IAM would never make is an error, not a refusal."""
    policies = {role: json.dumps(template.roles[role].statements) for role in {role for role, _ in asked}}
    if new := [(role, request) for role, request in asked if (policies[role], request) not in _decisions]:
        batch = [
            request._asdict()
            | {"context": dict(request.context)}
            | {"principal": template.roles[role].arn, "statements": template.roles[role].statements}
            for role, request in new
        ]
        simulator = _simulator()
        print(json.dumps(batch), file=simulator.stdin, flush=True)
        answer = simulator.stdout.readline()
        assert answer, "iam-simulate did not answer. Run `make test-tools`."
        for (role, request), decision in zip(new, json.loads(answer), strict=True):
            assert not decision.startswith("Error"), f"{role}, {request}: {decision}"
            _decisions[policies[role], request] = decision == "Allowed"
    return [_decisions[policies[role], request] for role, request in asked]


@functools.cache
def _simulator():
    process = subprocess.Popen(
        ["node", Path(__file__).with_name("simulate.cjs")],
        env=os.environ | {"NODE_PATH": str(ROOT / ".tools" / "node_modules")},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )
    atexit.register(process.kill)
    return process


def _mocked_tags(resource_id, calls):
    """moto's own stores are read where they can be, since they keep the tags of what was deleted."""
    from moto.ec2.models import ec2_backends
    from moto.efs.models import efs_backends

    from flipbench.aws import sdk

    if resource_id.startswith("s3:"):
        return buckets.TAGS_SEEN_BY_IAM.get(resource_id.removeprefix("s3:"), {})
    if resource_id in fsx_creation.TAGS:
        return fsx_creation.TAGS[resource_id]
    if resource_id.startswith("mi-"):
        tags = sdk.client("ssm").list_tags_for_resource(ResourceType="ManagedInstance", ResourceId=resource_id)
        return {tag["Key"]: tag["Value"] for tag in tags["TagList"]}
    if resource_id == ZFS_VOLUME:
        volume = f"arn:aws:fsx:{REGION}:{ACCOUNT}:volume/{ZFS_FILE_SYSTEM}/{ZFS_VOLUME}"
        return {
            tag["Key"]: tag["Value"] for tag in sdk.client("fsx").list_tags_for_resource(ResourceARN=volume)["Tags"]
        }
    if resource_id.startswith("fsvol-"):
        # FSx lists volumes without their tags, and its double refuses to delete any that it did not make.
        made = [call.parameters for call in calls if (call.service, call.operation) == ("fsx", "CreateVolume")]
        return {tag["Key"]: tag["Value"] for each in made[-1:] for tag in each.get("Tags", [])}
    if not resource_id.startswith("fs-"):
        return dict(ec2_backends[ACCOUNT][REGION].tags.get(resource_id, {}))
    if tags := efs_backends[ACCOUNT][REGION].tagging_service.get_tag_dict_for_resource(resource_id):
        return tags
    found = sdk.client("fsx").describe_file_systems()["FileSystems"]
    return {t["Key"]: t["Value"] for each in found if each["FileSystemId"] == resource_id for t in each.get("Tags", [])}
