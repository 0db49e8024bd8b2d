"""The six functions. They share one package, and each has its own role and log."""

from dataclasses import asdict

from aws_cdk import Duration, Fn
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_s3 as s3
from constructs import Construct

from flipbench.core.world import Stack
from flipbench.deployment.packaging import LAMBDA_PYTHON
from infra.nag import waive_wildcards
from infra.names import Names
from infra.network import Network
from infra.parameters import Parameters
from infra.permissions import Permissions, Statements
from infra.storage import log_group


class Functions(Construct):
    def __init__(
        self, scope: Construct, stack: Stack, parameters: Parameters, network: Network, may: Permissions
    ) -> None:
        super().__init__(scope, "Functions")
        self._names = Names(stack.name)
        self._memory_mb = parameters.memory_mb
        bucket = s3.Bucket.from_bucket_name(self, "CodeBucket", parameters.code_bucket)
        self._code = lambda_.Code.from_bucket(bucket, parameters.code_key)
        settings = {f"FLIPBENCH_{field.upper()}": value for field, value in asdict(stack).items()}

        self.step = self._function("step", may.step(), settings, seconds=300, managed=may.step_managed())
        self.report = self._function("report", may.report(), settings, seconds=900)
        self.janitor = self._function("janitor", may.janitor(), settings, seconds=120)
        self.api = self._function("api", may.api(), settings, seconds=29)
        self.scheduled = self._function("scheduled", may.scheduled(), settings, seconds=60)
        self.relay = self._function("relay", may.relay(), {}, seconds=55)

        relay = self.relay.node.default_child
        assert isinstance(relay, lambda_.CfnFunction)
        relay.vpc_config = lambda_.CfnFunction.VpcConfigProperty(
            subnet_ids=Fn.split(",", network.subnets), security_group_ids=[network.relay_group]
        )

    def _function(
        self,
        name: str,
        statements: Statements,
        settings: dict[str, str],
        *,
        seconds: int,
        managed: dict[str, Statements] | None = None,
    ) -> lambda_.Function:
        scope = Construct(self, name.title())
        log = log_group(scope, "Log")
        logging = iam.PolicyStatement(
            actions=["logs:CreateLogStream", "logs:PutLogEvents"], resources=[log.log_group_arn]
        )
        role = iam.Role(
            scope,
            "Role",
            assumed_by=iam.ServicePrincipal("lambda.amazonaws.com"),
            inline_policies={name: iam.PolicyDocument(statements=[logging, *statements])},
        )
        reason = "Studies make their resources as they run, so prefixes and tags limit them."
        waive_wildcards(role, statements, reason)
        for part, own in (managed or {}).items():
            description = f"Part of the role of flipbench's {name} function. Attach it to nothing else."
            policy = iam.ManagedPolicy(scope, f"{part}Policy", description=description, statements=own)
            waive_wildcards(policy, own, reason)
            role.add_managed_policy(policy)
        powertools = {"POWERTOOLS_SERVICE_NAME": self._names.stack, "POWERTOOLS_METRICS_NAMESPACE": "flipbench"}
        return lambda_.Function(
            scope,
            "Function",
            function_name=self._names.of(name),
            handler=f"functions.{name}.handler",
            code=self._code,
            runtime=lambda_.Runtime(f"python{LAMBDA_PYTHON}", lambda_.RuntimeFamily.PYTHON),
            architecture=lambda_.Architecture.ARM_64,
            timeout=Duration.seconds(seconds),
            memory_size=self._memory_mb[name],
            environment=settings | powertools,
            role=role,
            log_group=log,
        )
