"""The service's stack: one construct per concern, joined here."""

import json
from dataclasses import asdict
from pathlib import Path

import aws_cdk as cdk
from aws_cdk import aws_lambda as lambda_
from constructs import Construct

from flipbench.core.world import Stack
from flipbench.workflow.engines.cloud.deployment import output_key
from infra.alarms import Alarms
from infra.api import Api
from infra.clients import Clients
from infra.functions import Functions
from infra.names import Names
from infra.network import Network
from infra.notices import Notices
from infra.options import Options
from infra.permissions import Permissions
from infra.schedules import Schedules
from infra.storage import Storage
from infra.workflow import Workflow


class Service(cdk.Stack):
    def __init__(self, scope: Construct, options: Options, *, code: Path, assets: Path) -> None:
        """Builds the stack.

        `code` is the folder of the functions' package; the folder `assets` is copied to the bucket.
        """
        super().__init__(scope, options.name, description="flipbench: what a storage change costs, and why")
        for key, value in options.stack_tags.items():
            cdk.Tags.of(self).add(key, value)
        names = Names(options.name)
        network = Network(self, options)
        storage = Storage(self, assets, options.raw_output_days)
        clients = Clients(self, names, storage.bucket)
        notices = Notices(self, names, options.email)
        schedules = Schedules(self, names)
        stack = Stack(
            name=options.name,
            table=storage.table.table_name,
            bucket=storage.bucket.bucket_name,
            state_machine=names.state_machine_arn,
            relay_function=names.of("relay"),
            linux_document=clients.linux_document,
            windows_document=clients.windows_document,
            instance_profile=clients.instance_profile,
            client_security_group=network.client_group,
            subnets=",".join(network.subnets),
            event_bus=notices.bus.event_bus_name,
            topic=notices.topic.topic_arn,
            schedule_group=schedules.group,
            schedule_role=schedules.role.role_arn,
            scheduled_function=names.function_arn("scheduled"),
            tags=",".join(f"{key}={value}" for key, value in options.stack_tags.items()),
            max_cost_usd=options.max_cost_usd or Stack.max_cost_usd,
            max_running=options.max_running or Stack.max_running,
            node_servers=",".join(options.allowed_servers),
        )
        permissions = Permissions(stack, clients.role.role_arn, options.readable_bucket)
        functions = Functions(self, stack, code, network, permissions)
        workflow = Workflow(self, names, functions)
        api = Api(self, names, functions.api)
        alarms = Alarms(self, names, notices.topic, workflow.state_machine, functions)
        # A first deployment that fails can roll back only while the bucket is empty, so the upload comes last.
        storage.upload.node.add_dependency(network, functions, workflow, api, alarms)
        if options.lambda_memory:
            self._cap_memory(int(options.lambda_memory))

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
        others = {output_key(field): value for field, value in asdict(stack).items() if value}
        others["Options"] = json.dumps(options.context)
        for key, value in (others | exported).items():
            export_name = names.of(key) if key in exported else None
            cdk.CfnOutput(self, f"{key}Output", key=key, value=value, export_name=export_name)

    def _cap_memory(self, most_mb: int) -> None:
        """Lowers the memory of every function, the CDK's own included, to what the account allows."""
        for construct in self.node.find_all():
            if isinstance(construct, lambda_.CfnFunction) and construct.memory_size:
                construct.memory_size = min(construct.memory_size, most_mb)
