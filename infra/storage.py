"""The bucket and the table. Both outlive the stack, so their logical ids must never change."""

from pathlib import Path

from aws_cdk import Duration, RemovalPolicy, Size, Stack
from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk import aws_iam as iam
from aws_cdk import aws_logs as logs
from aws_cdk import aws_s3 as s3
from aws_cdk import aws_s3_deployment as deployment
from constructs import Construct

from flipbench.workflow.engines.cloud.s3 import RAW_OUTPUT_TAG
from infra.nag import waive, waive_wildcards

# Kept, unless the stack's very first deployment fails and they are still empty.
_KEPT = RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE
_SCRATCH_DAYS = 30


def log_group(scope: Construct, name: str) -> logs.LogGroup:
    return logs.LogGroup(scope, name, retention=logs.RetentionDays.THREE_MONTHS, removal_policy=RemovalPolicy.DESTROY)


class Storage(Construct):
    def __init__(self, scope: Construct, assets: Path, raw_output_days: int | None) -> None:
        super().__init__(scope, "Storage")
        scratch = Duration.days(_SCRATCH_DAYS)
        self.bucket = s3.Bucket(
            self,
            "Bucket",
            encryption=s3.BucketEncryption.S3_MANAGED,
            block_public_access=s3.BlockPublicAccess.BLOCK_ALL,
            enforce_ssl=True,
            versioned=True,
            removal_policy=_KEPT,
            lifecycle_rules=[
                s3.LifecycleRule(prefix="tasks/", expiration=scratch),
                s3.LifecycleRule(prefix="incoming/", expiration=scratch),
                s3.LifecycleRule(
                    noncurrent_version_expiration=scratch,
                    abort_incomplete_multipart_upload_after=Duration.days(1),
                    expired_object_delete_marker=True,
                ),
            ],
        )
        if raw_output_days:
            # A rule's prefix has no wildcards, so the files under each bundle's blocks/ are picked out by a tag.
            self.bucket.add_lifecycle_rule(
                prefix="bundles/", tag_filters=dict([RAW_OUTPUT_TAG]), expiration=Duration.days(raw_output_days)
            )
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
        self.upload = self._upload(assets)

    def _upload(self, assets: Path) -> Construct:
        upload = deployment.BucketDeployment(
            self,
            "Assets",
            sources=[deployment.Source.asset(str(assets))],
            destination_bucket=self.bucket,
            destination_key_prefix="assets/",
            memory_limit=1024,
            ephemeral_storage_size=Size.gibibytes(1),
            log_group=log_group(self, "AssetsLog"),
        )
        copier = upload.handler_role.node.scope or Stack.of(self)
        reason = "The CDK's own function, which copies the assets while the stack is deployed."
        logging = "arn:<AWS::Partition>:iam::aws:policy/service-role/AWSLambdaBasicExecutionRole"
        verbs = ("Abort", "DeleteObject", "GetBucket", "GetObject", "List")
        for rule in ("L1", f"IAM4[Policy::{logging}]", *(f"IAM5[Action::s3:{verb}*]" for verb in verbs)):
            waive(copier, rule, reason)
        synthesizer = Stack.of(self).synthesizer
        staging = f"cdk-{synthesizer.bootstrap_qualifier}-assets-<AWS::AccountId>-<AWS::Region>"
        copied = [self.bucket.arn_for_objects("*"), f"arn:<AWS::Partition>:s3:::{staging}/*"]
        waive_wildcards(copier, [iam.PolicyStatement(resources=copied)], reason)
        return upload
