"""What EC2 asks of KMS, with its caller's rights, where the account's default EBS key is its own."""

import pytest

from tests.cloud_template import REGION, synthesized
from tests.iam.check import decide
from tests.iam.mapping import arn, request

pytestmark = pytest.mark.slow

KEY = arn("kms", "key/01234567-89ab-cdef-0123-456789abcdef")
THROUGH_EC2 = {"kms:ViaService": f"ec2.{REGION}.amazonaws.com"}
FOR_A_VOLUME = {"kms:GrantIsForAWSResource": "true"}


def who_may(action, context):
    roles = [*synthesized().roles]
    decisions = decide(synthesized(), [(role, request(action, KEY, context)) for role in roles])
    return {role for role, allowed in zip(roles, decisions, strict=True) if allowed}


@pytest.mark.parametrize(
    "action", ["Decrypt", "DescribeKey", "GenerateDataKeyWithoutPlaintext", "ReEncryptFrom", "ReEncryptTo"]
)
def test_the_step_may_use_a_key_only_through_ec2(action):
    assert who_may(f"kms:{action}", THROUGH_EC2) == {"step"}
    assert not who_may(f"kms:{action}", {})
    assert not who_may(f"kms:{action}", {"kms:ViaService": f"s3.{REGION}.amazonaws.com"})


def test_the_step_may_grant_a_key_only_to_a_resource_of_ec2():
    assert who_may("kms:CreateGrant", THROUGH_EC2 | FOR_A_VOLUME) == {"step"}
    assert not who_may("kms:CreateGrant", THROUGH_EC2)
    assert not who_may("kms:CreateGrant", FOR_A_VOLUME)
