"""What the roles may do in the buckets that studies measure.

A bucket that a study creates is known by its name, which no role can give to another. An existing one is known by its
tag, which no role can set. In either, only keys in this stack's own folder are reached.
"""

from aws_cdk import Aws
from aws_cdk import aws_iam as iam

from flipbench.aws.buckets import DATA_FOLDER, SECRET_CHARACTERS, new_bucket_prefix
from infra.names import arn

_NEW = f"{new_bucket_prefix(Aws.ACCOUNT_ID)}*"


def for_clients(stack: str) -> list[iam.PolicyStatement]:
    """Allows what Mountpoint does. A listing must name a study's secret folder, so no client can learn another's."""
    actions = "s3:GetObject s3:PutObject s3:DeleteObject s3:AbortMultipartUpload"
    return _in_folder(stack, actions, "s3:ListBucket", listed=f"*/{'?' * SECRET_CHARACTERS}/*")


def for_step(stack: str) -> list[iam.PolicyStatement]:
    """Allows checking any bucket, creating and deleting a study's own, and emptying the stack's folder in either."""
    checking = "GetBucketLocation GetBucketTagging GetBucketAbac GetBucketVersioning GetEncryptionConfiguration"
    owning = "s3:CreateBucket s3:TagResource s3:PutMetricsConfiguration s3:DeleteBucket"
    # S3 may ask for either action to delete the version named null.
    emptying = "s3:DeleteObject s3:DeleteObjectVersion s3:AbortMultipartUpload"
    return [
        iam.PolicyStatement(actions=[f"s3:{action}" for action in checking.split()], resources=[_arn("*")]),
        iam.PolicyStatement(actions=owning.split(), resources=[_arn(_NEW)]),
        *_in_folder(stack, emptying, "s3:ListBucketVersions", listed="*"),
        # IAM cannot limit this listing to a prefix.
        *_in_either("s3:ListBucketMultipartUploads"),
        iam.PolicyStatement(actions=["ec2:DescribeVpcEndpoints"], resources=["*"]),
    ]


def _in_folder(stack: str, actions: str, list_action: str, listed: str) -> list[iam.PolicyStatement]:
    folder = f"{DATA_FOLDER}/{stack}/"
    prefixes = [f"{folder}{listed}", f"*/{folder}{listed}"]
    return [*_in_either(actions, keys=f"/{folder}*"), *_in_either(list_action, prefixes=prefixes)]


def _in_either(actions: str, keys: str = "", prefixes: list[str] | None = None) -> list[iam.PolicyStatement]:
    """Returns a statement for new buckets, and one for tagged ones. The `*` of a name also matches a key's folders."""
    own = {"aws:ResourceAccount": Aws.ACCOUNT_ID}
    listing = {"StringLike": {"s3:prefix": prefixes}} if prefixes else {}
    return [
        iam.PolicyStatement(
            actions=actions.split(), resources=[_arn(name + keys)], conditions={"StringEquals": own | tag, **listing}
        )
        for name, tag in ((_NEW, {}), ("*", {"aws:ResourceTag/flipbench": "allowed"}))
    ]


def _arn(resource: str) -> str:
    return arn("s3", resource, region="", account="")
