"""CloudFormation's change sets, statuses and events. It makes no resources, except the bucket of the code stack."""

import datetime
import json
import uuid
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from tests.doubles.aws import Refusal

_STACK = "AWS::CloudFormation::Stack"
_NOW = datetime.datetime(2026, 1, 1)


@dataclass
class Stack:
    name: str
    status: str = "REVIEW_IN_PROGRESS"
    request: dict = field(default_factory=dict)
    description: str = ""
    outputs: dict = field(default_factory=dict)
    id: str = field(default_factory=lambda: f"arn:stack/{uuid.uuid4()}")
    events: list = field(default_factory=list)
    # Events that have yet to happen. One does at each look.
    coming: list = field(default_factory=list)

    @property
    def parameters(self):
        return {each["ParameterKey"]: each["ParameterValue"] for each in self.request["Parameters"]}


class ChangeSets:
    """`outputs(name, parameters)` gives the outputs of a stack other than the code stack."""

    service = "cloudformation"
    passes_on = True

    def __init__(self, outputs):
        self.all, self.change_sets, self._outputs = [], {}, outputs
        # Given a stack's name and parameters, returns why a resource fails, or None.
        self.failure = lambda name, parameters: None
        # What an update does.
        self.changes = [{"Action": "Modify", "LogicalResourceId": "Step", "ResourceType": "AWS::Lambda::Function"}]

    @property
    def stacks(self):
        return {stack.name: stack for stack in self.all if stack.status != "DELETE_COMPLETE"}

    def DescribeStacks(self, request):
        stack = self._look_at(request["StackName"])
        outputs = [{"OutputKey": key, "OutputValue": value} for key, value in stack.outputs.items()]
        known = {"StackId": stack.id, "StackName": stack.name, "CreationTime": _NOW, "StackStatus": stack.status}
        return {"Stacks": [known | {"Outputs": outputs}]}

    def GetTemplate(self, request):
        """As botocore gives it: parsed, though its model says that it is text."""
        return {"TemplateBody": {"Description": self._look_at(request["StackName"]).description}}

    def DescribeStackEvents(self, request):
        events, start = self._look_at(request["StackName"]).events[::-1], int(request.get("NextToken", 0))
        return {"StackEvents": events[start : start + 2]} | (
            {"NextToken": str(start + 2)} if events[start + 2 :] else {}
        )

    def CreateChangeSet(self, request):
        name, template = request["StackName"], self._template(request)
        declared, given = template.get("Parameters", {}), {each["ParameterKey"] for each in request["Parameters"]}
        if given - declared.keys() or any("Default" not in declared[key] for key in declared.keys() - given):
            raise Refusal("ValidationError", "The parameters do not match the template's")
        if "AWS::IAM::" in json.dumps(template) and "CAPABILITY_IAM" not in request["Capabilities"]:
            raise Refusal("InsufficientCapabilitiesException")
        status = self.stacks[name].status if name in self.stacks else None
        updatable = ("CREATE_COMPLETE", "UPDATE_COMPLETE", "UPDATE_ROLLBACK_COMPLETE")
        if status not in ((None, "REVIEW_IN_PROGRESS") if request["ChangeSetType"] == "CREATE" else updatable):
            raise Refusal("ValidationError", f"Stack {name} is in {status} state and can not be updated")
        if status is None:
            self.all.append(Stack(name))
        wanted = {"Template": template, "Parameters": request["Parameters"], "Tags": request["Tags"]}
        self.change_sets[arn := f"arn:change-set/{request['ChangeSetName']}"] = (self.stacks[name], wanted)
        return {"Id": arn, "StackId": self.stacks[name].id}

    def DescribeChangeSet(self, request):
        stack, wanted = self.change_sets[request["ChangeSetName"]]
        if wanted == stack.request:
            return {"Status": "FAILED", "StatusReason": "The submitted information didn't contain changes."}
        resources = wanted["Template"]["Resources"].items()
        added = [{"Action": "Add", "LogicalResourceId": key, "ResourceType": each["Type"]} for key, each in resources]
        changes = added if stack.status == "REVIEW_IN_PROGRESS" else self.changes
        return {"Status": "CREATE_COMPLETE", "Changes": [{"ResourceChange": change} for change in changes]}

    def ListChangeSets(self, request):
        stack = self._look_at(request["StackName"])
        arns = [arn for arn, (owner, _) in self.change_sets.items() if owner is stack]
        return {"Summaries": [{"ChangeSetId": arn, "ChangeSetName": arn.partition("/")[2]} for arn in arns]}

    def DeleteChangeSet(self, request):
        del self.change_sets[request["ChangeSetName"]]
        return {}

    def ExecuteChangeSet(self, request):
        stack, wanted = self.change_sets.pop(request["ChangeSetName"])
        verb = "CREATE" if stack.status == "REVIEW_IN_PROGRESS" else "UPDATE"
        parameters = Stack(stack.name, request=wanted).parameters
        stack.description = wanted["Template"]["Description"]
        stack.coming = [(stack.name, f"{verb}_IN_PROGRESS", "User Initiated")]
        if reason := self.failure(stack.name, parameters):
            back = "ROLLBACK" if verb == "CREATE" else "UPDATE_ROLLBACK"
            stack.coming += [
                ("Cancelled", f"{verb}_FAILED", "Resource creation cancelled"),
                ("First", f"{verb}_FAILED", reason),
                (stack.name, f"{back}_IN_PROGRESS", "The following resource(s) failed"),
                ("Later", "DELETE_FAILED", "An effect of the first"),
                (stack.name, f"{back}_COMPLETE", ""),
            ]
            return {}
        stack.coming += [("Made", f"{verb}_COMPLETE", ""), (stack.name, f"{verb}_COMPLETE", "")]
        stack.request = wanted
        if "CodeBucket" in wanted["Template"]["Outputs"]:
            self.aws.client("s3").create_bucket(Bucket=stack.name)
            stack.outputs = {"CodeBucket": stack.name}
        else:
            stack.outputs = self._outputs(stack.name, parameters)
        return {}

    def DeleteStack(self, request):
        stack = self._look_at(request["StackName"])
        if "CodeBucket" in stack.outputs:
            # S3 refuses, unless it is empty.
            self.aws.client("s3").delete_bucket(Bucket=stack.outputs["CodeBucket"])
        if stack.status == "REVIEW_IN_PROGRESS":
            self._happen(stack, stack.name, "DELETE_COMPLETE", "")
        else:
            stack.coming = [(stack.name, "DELETE_IN_PROGRESS", "User Initiated"), (stack.name, "DELETE_COMPLETE", "")]
        return {}

    def _look_at(self, name):
        stack = self.stacks.get(name) or next((each for each in self.all if each.id == name), None)
        if stack is None:
            raise Refusal("ValidationError", f"Stack with id {name} does not exist")
        if stack.coming:
            self._happen(stack, *stack.coming.pop(0))
        return stack

    def _happen(self, stack, resource, status, reason):
        stack.status = status if resource == stack.name else stack.status
        event = {"StackId": stack.id, "StackName": stack.name, "Timestamp": _NOW, "EventId": str(uuid.uuid4())}
        event |= {"LogicalResourceId": resource, "ResourceStatus": status, "ResourceStatusReason": reason}
        stack.events.append(event | {"ResourceType": _STACK if resource == stack.name else "AWS::Lambda::Function"})

    def _template(self, request):
        if "TemplateURL" in request:
            _, bucket, key = urlsplit(request["TemplateURL"]).path.split("/", 2)
            stored = self.aws.client("s3").get_object(Bucket=bucket, Key=key)
            return json.load(stored["Body"])
        if len(request["TemplateBody"].encode()) > 51_200:
            raise Refusal("ValidationError", "Member must have length less than or equal to 51200")
        return json.loads(request["TemplateBody"])
