"""Whether clients' disks can be encrypted with the account's default EBS key. If not, each dies as it starts."""

import json

from flipbench.aws import sdk
from flipbench.core.errors import FlipbenchError
from flipbench.core.models import listed
from flipbench.core.plugins.checks import CannotCheck

_ACTIONS = "kms:CreateGrant, Decrypt, DescribeKey, GenerateDataKeyWithoutPlaintext and ReEncrypt*"


def check_default_ebs_key() -> str:
    chosen = sdk.client("ec2").get_ebs_default_kms_key_id()["KmsKeyId"]
    if chosen.endswith("alias/aws/ebs"):
        return "It is AWS's own."
    kms = sdk.client("kms")
    key = kms.describe_key(KeyId=chosen)["KeyMetadata"]
    if key["KeyManager"] == "AWS":
        return "It is AWS's own."
    if key["KeyState"] != "Enabled":
        raise FlipbenchError(
            f"{key['Arn']} is {key['KeyState']}. Enable it, or run `aws ec2 reset-ebs-default-kms-key-id`."
        )
    policy = json.loads(kms.get_key_policy(KeyId=key["Arn"], PolicyName="default")["Policy"])
    if not _leaves_it_to_iam(policy["Statement"], key["AWSAccountId"]):
        raise CannotCheck(
            f"{key['Arn']} has a policy of its own. Check that it allows the stack's `step` role {_ACTIONS}."
        )
    return f"{key['Arn']} leaves access to IAM, where the stack has it."


def _leaves_it_to_iam(statements: object, account: str) -> bool:
    """Returns whether a key policy gives the account every action, as the default does, and denies nothing."""
    found = False
    for statement in listed(statements):
        if statement["Effect"] == "Deny":
            return False
        principal = statement.get("Principal")
        named = listed(principal.get("AWS", [])) if isinstance(principal, dict) else []
        whole_account = any(name == account or name.endswith(f":iam::{account}:root") for name in named)
        if whole_account and "kms:*" in listed(statement.get("Action")) and "Condition" not in statement:
            found = True
    return found
