"""The bucket and the table. Both outlive the stack, so their logical ids must never change."""

from aws_cdk import Aws, Duration, Fn, RemovalPolicy
from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk import aws_logs as logs
from aws_cdk import aws_s3 as s3
from constructs import Construct

from flipbench.workflow.engines.cloud.s3 import RAW_OUTPUT_TAG
from infra.nag import waive
from infra.parameters import Parameters

# Kept, unless the stack's very first deployment fails and they are still empty.
_KEPT = RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE
_SCRATCH_DAYS = 30


def log_group(scope: Construct, name: str) -> logs.LogGroup:
    return logs.LogGroup(scope, name, retention=logs.RetentionDays.THREE_MONTHS, removal_policy=RemovalPolicy.DESTROY)


class Storage(Construct):
    def __init__(self, scope: Construct, parameters: Parameters) -> None:
        super().__init__(scope, "Storage")
        scratch = Duration.days(_SCRATCH_DAYS)
        rules = [
            s3.LifecycleRule(prefix="tasks/", expiration=scratch, noncurrent_version_expiration=Duration.days(1)),
            s3.LifecycleRule(prefix="incoming/", expiration=scratch, noncurrent_version_expiration=Duration.days(1)),
            s3.LifecycleRule(
                noncurrent_version_expiration=scratch,
                abort_incomplete_multipart_upload_after=Duration.days(1),
                expired_object_delete_marker=True,
            ),
        ]
        self.bucket = s3.Bucket(
            self,
            "Bucket",
            encryption=s3.BucketEncryption.S3_MANAGED,
            block_public_access=s3.BlockPublicAccess.BLOCK_ALL,
            enforce_ssl=True,
            versioned=True,
            removal_policy=_KEPT,
            lifecycle_rules=rules,
        )
        self._expire_raw_output(parameters, position=len(rules))
        waive(self.bucket, "S1", "It holds measurements and no secret. Access logs would outgrow the results.")

        self.table = dynamodb.Table(
            self,
            "Table",
            partition_key=dynamodb.Attribute(name="pk", type=dynamodb.AttributeType.STRING),
            sort_key=dynamodb.Attribute(name="sk", type=dynamodb.AttributeType.STRING),
            billing_mode=dynamodb.BillingMode.PAY_PER_REQUEST,
            point_in_time_recovery_specification=dynamodb.PointInTimeRecoverySpecification(
                point_in_time_recovery_enabled=True
            ),
            removal_policy=_KEPT,
        )

    def _expire_raw_output(self, parameters: Parameters, position: int) -> None:
        """Adds the rule that expires fio's raw output, unless the stack is to keep it."""
        key, value = RAW_OUTPUT_TAG
        # A rule's prefix has no wildcards, so the files under each bundle's blocks/ are picked out by a tag.
        rule = {
            "ExpirationInDays": parameters.keep_days,
            "Prefix": "bundles/",
            "Status": "Enabled",
            "TagFilters": [{"Key": key, "Value": value}],
        }
        bucket = self.bucket.node.default_child
        assert isinstance(bucket, s3.CfnBucket)
        unless_kept = Fn.condition_if(parameters.keeps_raw_output.logical_id, Aws.NO_VALUE, rule)
        bucket.add_property_override(f"LifecycleConfiguration.Rules.{position}", unless_kept)
