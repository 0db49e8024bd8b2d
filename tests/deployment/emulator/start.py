"""Starts ministack, with the least that it needs to take our templates. It runs in ministack's own environment."""

from ministack import app
from ministack.services import ec2, lambda_svc, tagging
from ministack.services.cloudformation import engine, provisioners


def only_named(logical_id, properties, stack):
    return properties.get("Name", f"{stack}-{logical_id}"), {}


# It lacks these. The last is in the stack of commit a008cd2.
for resource_type in ("AWS::SSM::Document", "AWS::EC2::SecurityGroupIngress", "Custom::CDKBucketDeployment"):
    provisioners._RESOURCE_HANDLERS[resource_type] = {"create": only_named, "delete": lambda *_: None}

# Its IAM does not look up EC2's tags, on which the step role's right to terminate depends.
tagging._RESOURCE_TAG_COLLECTORS["ec2"] = lambda: [
    (f"arn:aws:ec2:us-east-1:000000000000:instance/{name}", tags) for name, tags in ec2._tags.items()
]

code_url = lambda_svc._presigned_code_url
# Its link to a function's package is plain HTTP, which it does not serve beside TLS.
lambda_svc._presigned_code_url = lambda name: "https://127.0.0.1/" + code_url(name).split("/", 3)[3]

resolve = engine._resolve_refs
# So that the API's address is not one of AWS's.
engine._resolve_refs = lambda value, *rest, **named: (
    "aws.test" if value == {"Ref": "AWS::URLSuffix"} else resolve(value, *rest, **named)
)

app.main()
