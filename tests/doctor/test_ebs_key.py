import json

import pytest

from flipbench.doctor.checks import Checkup
from flipbench.doctor.ebs_key import check_default_ebs_key
from tests.doubles.ec2 import DefaultEbsKey

WHOLE_ACCOUNT = {"Effect": "Allow", "Principal": {"AWS": "arn:aws:iam::123456789012:root"}, "Action": "kms:*"}
ONE_ROLE = WHOLE_ACCOUNT | {"Principal": {"AWS": "arn:aws:iam::123456789012:role/admin"}}


def checked(aws, key):
    aws.add(DefaultEbsKey(key))
    checkup = Checkup()
    checkup.run("Key", check_default_ebs_key)
    return checkup.checks[0]


def test_awss_own_key_needs_nothing(aws):
    assert checked(aws, "alias/aws/ebs").status == "ok"


@pytest.mark.parametrize(
    ("statements", "enabled", "status", "said"),
    [
        ([WHOLE_ACCOUNT], True, "ok", "leaves access to IAM"),
        ([WHOLE_ACCOUNT], False, "failed", "is Disabled"),
        ([ONE_ROLE], True, "unknown", "kms:CreateGrant"),
        (
            [WHOLE_ACCOUNT, ONE_ROLE | {"Effect": "Deny", "Action": "kms:CreateGrant"}],
            True,
            "unknown",
            "a policy of its own",
        ),
    ],
)
def test_an_accounts_own_key_must_be_enabled_and_admit_the_stack(aws, statements, enabled, status, said):
    kms = aws.client("kms")
    policy = {"Version": "2012-10-17", "Statement": [each | {"Resource": "*"} for each in statements]}
    key = kms.create_key(Policy=json.dumps(policy))["KeyMetadata"]["Arn"]
    if not enabled:
        kms.disable_key(KeyId=key)
    check = checked(aws, key)
    assert (check.status, said in check.message) == (status, True), check.message
