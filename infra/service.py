"""The service's stack: one construct per concern, joined here."""

from dataclasses import asdict

import aws_cdk as cdk
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from constructs import Construct

from flipbench.core.world import Stack
from flipbench.workflow.engines.cloud.deployment import output_key
from infra.alarms import Alarms
from infra.api import Api
from infra.clients import Clients
from infra.functions import Functions
from infra.nag import waive_conditions, waive_wildcards
from infra.names import Names
from infra.network import Network
from infra.notices import Notices
from infra.parameters import Parameters, choose, only_if
from infra.permissions import Permissions, reading_old_bundles
from infra.schedules import Schedules
from infra.storage import Storage
from infra.workflow import Workflow


class Service(cdk.Stack):
    def __init__(self, scope: Construct) -> None:
        super().__init__(scope, "flipbench", description="flipbench: what a storage change costs, and why")
        parameters = Parameters(self)
        names = Names(parameters.name)
        network = Network(self, parameters)
        storage = Storage(self, parameters)
        clients = Clients(self, names, storage.bucket)
        notices = Notices(self, names, parameters)
        schedules = Schedules(self, names)
        stack = Stack(
            name=parameters.name,
            table=storage.table.table_name,
            bucket=storage.bucket.bucket_name,
            state_machine=names.state_machine_arn,
            relay_function=names.of("relay"),
            linux_document=clients.linux_document,
            windows_document=clients.windows_document,
            instance_profile=clients.instance_profile,
            client_security_group=network.client_group,
            subnets=network.subnets,
            event_bus=notices.bus.event_bus_name,
            topic=notices.topic.topic_arn,
            schedule_group=schedules.group,
            schedule_role=schedules.role.role_arn,
            scheduled_function=names.function_arn("scheduled"),
            tags=parameters.tags,
            max_cost_usd=parameters.max_cost_usd,
            max_running=parameters.max_running,
            node_servers=parameters.node_servers,
            file_server_security_group=network.file_server_group,
        )
        functions = Functions(self, stack, parameters, network, Permissions(stack, clients.role.role_arn))
        workflow = Workflow(self, names, functions)
        api = Api(self, names, functions.api)
        Alarms(self, names, notices.topic, workflow.state_machine, functions)
        self._allow_old_bucket(parameters, functions.api)
        self._apply_boundary(parameters)
        waive_conditions(self)

        exported = {
            "ApiUrl": api.url,
            "ReadOnlyPolicy": api.read_only_policy.managed_policy_arn,
            "SubmitterPolicy": api.submitter_policy.managed_policy_arn,
            "DeleterPolicy": api.deleter_policy.managed_policy_arn,
            "NodePolicy": clients.node_policy.managed_policy_arn,
            "Vpc": network.vpc,
            "Subnets": stack.subnets,
            "ClientSecurityGroup": network.client_group,
            "RelaySecurityGroup": network.relay_group,
        }
        # For `flipbench doctor`, and for the next deployment.
        others = {output_key(field): value for field, value in asdict(stack).items()}
        others["Options"] = parameters.options
        may_be_empty = {"Tags": parameters.has_tags, "NodeServers": parameters.has_node_servers}
        for key, value in (others | exported).items():
            export_name = names.of(key) if key in exported else None
            condition = may_be_empty.get(key)
            cdk.CfnOutput(self, f"{key}Output", key=key, value=value, export_name=export_name, condition=condition)

    def _allow_old_bucket(self, parameters: Parameters, api: lambda_.Function) -> None:
        assert api.role
        statements = reading_old_bundles(parameters.old_bucket)
        policy = iam.Policy(self, "OldBundles", roles=[api.role], statements=statements)
        waive_wildcards(policy, statements, "Bundles are allowed by prefix.")
        only_if(parameters.has_old_bucket, policy)

    def _apply_boundary(self, parameters: Parameters) -> None:
        for construct in self.node.find_all():
            if isinstance(construct, iam.CfnRole):
                construct.permissions_boundary = choose(parameters.has_boundary, parameters.boundary, cdk.Aws.NO_VALUE)
