"""The six functions. They share one package, and each has its own role and log."""

from dataclasses import asdict
from pathlib import Path

from aws_cdk import Duration
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from constructs import Construct

from flipbench.core.world import Stack
from infra.nag import waive_wildcards
from infra.names import Names
from infra.network import Network
from infra.packaging import LAMBDA_PYTHON
from infra.permissions import Permissions, Statements
from infra.storage import log_group


class Functions(Construct):
    def __init__(self, scope: Construct, stack: Stack, code: Path, network: Network, may: Permissions) -> None:
        super().__init__(scope, "Functions")
        self._names = Names(stack.name)
        self._code = lambda_.Code.from_asset(str(code))
        settings = {f"FLIPBENCH_{field.upper()}": value for field, value in asdict(stack).items()}

        # Lambda gives a whole core at 1,769 MB.
        self.step = self._function("step", may.step(), settings, seconds=300, memory_mb=1769)
        self.report = self._function("report", may.report(), settings, seconds=900, memory_mb=3008)
        self.janitor = self._function("janitor", may.janitor(), settings, seconds=120, memory_mb=512)
        self.api = self._function("api", may.api(), settings, seconds=29, memory_mb=1769)
        self.scheduled = self._function("scheduled", may.scheduled(), settings, seconds=60, memory_mb=1024)
        self.relay = self._function("relay", may.relay(), {}, seconds=55, memory_mb=512)

        relay = self.relay.node.default_child
        assert isinstance(relay, lambda_.CfnFunction)
        relay.vpc_config = lambda_.CfnFunction.VpcConfigProperty(
            subnet_ids=network.subnets, security_group_ids=[network.relay_group]
        )

    def _function(
        self, name: str, statements: Statements, settings: dict[str, str], *, seconds: int, memory_mb: int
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
        waive_wildcards(role, statements, "Studies make their resources as they run, so prefixes and tags limit them.")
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
            memory_size=memory_mb,
            environment=settings | powertools,
            role=role,
            log_group=log,
        )
