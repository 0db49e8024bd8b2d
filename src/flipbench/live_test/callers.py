"""API clients that each have exactly one of the stack's caller policies, through a role that lasts for one stage."""

import contextlib
import json
import secrets
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from flipbench.aws import sdk
from flipbench.client import Client
from flipbench.deployment.options import Options

POLICIES = ("ReadOnlyPolicy", "SubmitterPolicy", "DeleterPolicy")
# IAM takes a while to make a new role and its policies known everywhere.
_SPREAD_SECONDS = 20


@contextlib.contextmanager
def clients_by_policy(service: Mapping[str, str], sleep: Callable[[float], None]) -> Iterator[dict[str, Client]]:
    """Yields a client for each policy. Only the present user may assume the role, which is deleted afterwards."""
    iam, name = sdk.client("iam"), f"{service['Name']}-live-test-{secrets.token_hex(4)}"
    me = sdk.client("sts").get_caller_identity()
    trust = {
        "Effect": "Allow",
        "Action": "sts:AssumeRole",
        "Principal": {"AWS": me["Account"]},
        "Condition": {"StringEquals": {"aws:userid": me["UserId"]}},
    }
    options = Options.read(json.loads(service["Options"]).get)
    boundary = options.parameters["Boundary"]
    with contextlib.ExitStack() as undo:
        role = iam.create_role(
            RoleName=name,
            Description="Made by flipbench live-test, which deletes it within minutes",
            AssumeRolePolicyDocument=json.dumps({"Version": "2012-10-17", "Statement": [trust]}),
            Tags=[{"Key": key, "Value": value} for key, value in options.stack_tags.items()],
            **({"PermissionsBoundary": boundary} if boundary else {}),
        )["Role"]["Arn"]
        undo.callback(iam.delete_role, RoleName=name)
        for policy in POLICIES:
            iam.attach_role_policy(RoleName=name, PolicyArn=service[policy])
            undo.callback(iam.detach_role_policy, RoleName=name, PolicyArn=service[policy])
        sleep(_SPREAD_SECONDS)
        yield {policy: Client(service["ApiUrl"], session=_session(role, service[policy])) for policy in POLICIES}


def _session(role: str, policy: str) -> Any:
    """Returns a session that may do only what both the role and this one policy allow."""
    import boto3

    sts = sdk.client("sts")
    keys = sts.assume_role(RoleArn=role, RoleSessionName="live-test", PolicyArns=[{"arn": policy}])["Credentials"]
    return boto3.Session(keys["AccessKeyId"], keys["SecretAccessKey"], keys["SessionToken"], sts.meta.region_name)
