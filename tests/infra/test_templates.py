"""The templates that ship in the package."""

import json

import pytest
from cfnlint.schema import PROVIDER_SCHEMA_MANAGER

from flipbench.deployment import packaging
from flipbench.deployment.options import MOST_SUBNETS, Options
from tests.cloud_template import REGION, ROOT, Template, synthesis

NAMES = ("service", "lab", "code")


@pytest.mark.slow
def test_they_are_what_the_cdk_app_makes():
    stale = [name for name in NAMES if packaging.template_text(name) != (synthesis() / f"{name}.json").read_text()]
    assert not stale, "Run `make templates`, and commit what it changes."


@pytest.mark.parametrize("name", NAMES)
def test_they_need_no_bootstrap(name):
    assert not [word for word in ("hnb659fds", "Bootstrap", "Custom::") if word in packaging.template_text(name)]


def test_those_that_are_sent_in_a_request_fit_in_it():
    assert max(len(packaging.template_text(name).encode()) for name in ("lab", "code")) <= 51_200


def test_the_flags_fill_every_parameter_and_leave_the_defaults_alone():
    declared = json.loads(packaging.template_text("service"))["Parameters"]
    defaults = {name: str(each["Default"]) for name, each in declared.items() if "Default" in each}
    assert Options().parameters | {"Options": "{}"} == defaults
    assert declared.keys() - defaults.keys() == {"CodeBucket", "CodeKey"}


def test_each_roles_policies_fit_in_iam_with_the_longest_names_and_the_most_subnets():
    subnets = tuple(f"subnet-{number:017x}" for number in range(MOST_SUBNETS))
    options = Options("n" * 32, "vpc-0123456789abcdef0", subnets, old_bucket="o" * 63)
    # CloudFormation names these after the stack and the logical id, and adds a random part.
    longest = {"AWS::S3::Bucket": 63, "AWS::DynamoDB::Table": 67, "AWS::IAM::Role": 64, "AWS::Logs::LogGroup": 75}

    class WithRealNames(Template):
        def _name(self, logical_id):
            return super()._name(logical_id).ljust(longest.get(self.raw["Resources"][logical_id]["Type"], 0), "x")

    template = WithRealNames(packaging.TEMPLATES / "service.json", options.parameters)

    def length(policy):
        return len(json.dumps(policy["PolicyDocument"], separators=(",", ":")).replace(REGION, "ap-southeast-2"))

    for name in template.ids("AWS::IAM::ManagedPolicy"):
        assert length(template.properties(name)) <= 6144, name
    for name in template.ids("AWS::IAM::Role"):
        role = template.properties(name)
        attached = [policy for policy in template.all("AWS::IAM::Policy") if template._name(name) in policy["Roles"]]
        assert sum(map(length, [*role.get("Policies", []), *attached])) <= 10_240, name
        assert len(role.get("ManagedPolicyArns", [])) <= 10, name


@pytest.mark.slow
def test_updating_a_stack_of_a008cd2_replaces_nothing_and_removes_only_what_holds_no_data():
    old = Template(ROOT / "tests/compatibility/format-1-a008cd2/template.json")
    new = Template(packaging.TEMPLATES / "service.json", {"CodeBucket": "code", "CodeKey": "key"})
    removed = {key for key in old.raw["Resources"] if key not in new.raw["Resources"]}
    # The CDK's function that copied the runner, and the gateway's snapshot of its routes.
    assert [key for key in removed if not key.startswith(("StorageAssets", "CustomCDK", "ApiGatewayDeployment"))] == []
    for key in old.raw["Resources"].keys() - removed:
        resource_type = old.raw["Resources"][key]["Type"]
        schema = PROVIDER_SCHEMA_MANAGER.get_resource_schema(REGION, resource_type).schema
        fixed = schema.get("createOnlyProperties", []) + schema.get("conditionalCreateOnlyProperties", [])
        names = {path.split("/")[2] for path in fixed}
        # With `UpdateMethod: NewVersion`, a document keeps its name.
        names -= {"Content"} if resource_type == "AWS::SSM::Document" else set()
        before, after = ({name: each.properties(key).get(name) for name in names} for each in (old, new))
        assert (new.raw["Resources"][key]["Type"], after) == (resource_type, before), key
