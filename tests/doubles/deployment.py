"""A deployed stack as it looks from outside: CloudFormation's outputs, and a network and table on moto."""

import dataclasses
import datetime
import json

from flipbench.core.world import Stack
from flipbench.workflow.engines.cloud.deployment import output_key
from tests.doubles.aws import Refusal

LAB = {
    "FileSystem": "fs-0123456789abcdef0",
    "NfsVolume": "fsvol-000000000000000aa",
    "SmbVolume": "fsvol-000000000000000bb",
    "Share": "lab-share",
    "AdminSecret": "flipbench/ontap-lab",
    "SmbSecret": "flipbench/smb-lab",
}


class CloudFormation:
    service = "cloudformation"

    def __init__(self, **stacks):
        # Each stack's outputs, by its name.
        self.stacks = stacks

    def DescribeStacks(self, request):
        name = request["StackName"]
        if name not in self.stacks:
            raise Refusal("ValidationError", f"Stack with id {name} does not exist")
        outputs = [{"OutputKey": key, "OutputValue": value} for key, value in self.stacks[name].items()]
        status = "CREATE_COMPLETE" if outputs else "ROLLBACK_COMPLETE"
        made = datetime.datetime(2026, 1, 1)
        return {"Stacks": [{"StackName": name, "CreationTime": made, "StackStatus": status, "Outputs": outputs}]}


def service_outputs(aws, table="flipbench", **given):
    """Creates the table too."""
    aws.client("dynamodb").create_table(
        TableName=table,
        KeySchema=[{"AttributeName": "pk", "KeyType": "HASH"}, {"AttributeName": "sk", "KeyType": "RANGE"}],
        AttributeDefinitions=[{"AttributeName": name, "AttributeType": "S"} for name in ("pk", "sk")],
        BillingMode="PAY_PER_REQUEST",
    )
    usual = {output_key(field.name): "flipbench" for field in dataclasses.fields(Stack)}
    usual |= {"MaxCostUsd": "250", "MaxRunning": "10"}
    options = json.dumps({"name": "flipbench"})
    return usual | {"Table": table, "ApiUrl": "https://api.invalid/api/", "Options": options} | given
