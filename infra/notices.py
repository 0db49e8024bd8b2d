"""Where news of studies goes: every event to the bus, and bad news and alarms to the topic."""

from aws_cdk import Aws
from aws_cdk import aws_events as events
from aws_cdk import aws_iam as iam
from aws_cdk import aws_sns as sns
from constructs import Construct

from infra.names import Names
from infra.parameters import Parameters, only_if


class Notices(Construct):
    def __init__(self, scope: Construct, names: Names, parameters: Parameters) -> None:
        super().__init__(scope, "Notices")
        self.bus = events.EventBus(self, "Bus", event_bus_name=names.stack)
        # Alarms cannot publish to a topic under the AWS-managed key, and a key of our own is billed while idle.
        self.topic = sns.Topic(self, "Topic", display_name=names.stack, enforce_ssl=True)
        self.topic.add_to_resource_policy(
            iam.PolicyStatement(
                sid="Alarms",
                principals=[iam.ServicePrincipal("cloudwatch.amazonaws.com")],
                actions=["sns:Publish"],
                resources=[self.topic.topic_arn],
                conditions={"StringEquals": {"aws:SourceAccount": Aws.ACCOUNT_ID}},
            )
        )
        email = sns.Subscription(
            self, "Email", topic=self.topic, protocol=sns.SubscriptionProtocol.EMAIL, endpoint=parameters.alerts
        )
        only_if(parameters.has_alerts, email)
