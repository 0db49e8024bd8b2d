"""The bucket that holds the functions' package, which must exist before the service's own stack can be made."""

import aws_cdk as cdk
from aws_cdk import aws_s3 as s3
from constructs import Construct

from infra.nag import waive


class Code(cdk.Stack):
    def __init__(self, scope: Construct) -> None:
        super().__init__(
            scope, "code", description="flipbench code: the package and template that the service is made from"
        )
        bucket = s3.Bucket(
            self,
            "Code",
            encryption=s3.BucketEncryption.S3_MANAGED,
            block_public_access=s3.BlockPublicAccess.BLOCK_ALL,
            enforce_ssl=True,
            removal_policy=cdk.RemovalPolicy.DESTROY,
            lifecycle_rules=[s3.LifecycleRule(abort_incomplete_multipart_upload_after=cdk.Duration.days(1))],
        )
        waive(bucket, "S1", "It holds only published code, and is read only during a deployment.")
        cdk.CfnOutput(self, "BucketOutput", key="CodeBucket", value=bucket.bucket_name)
