import dataclasses
import importlib
import json
import re

import pytest

from flipbench.api.models import ProblemDetails
from flipbench.core.world import Stack
from flipbench.deployment.options import Options
from flipbench.workflow.engines.cloud import deployment
from flipbench.workflow.engines.cloud.s3 import RAW_OUTPUT_TAG
from tests.cloud_template import synthesized
from tests.doubles.deployment import LAB

pytestmark = pytest.mark.slow


@pytest.fixture
def template():
    return synthesized()


def test_what_holds_results_keeps_its_logical_id_and_outlives_the_stack(template):
    """CloudFormation answers a new logical id with a new, empty resource. Never update these."""
    kept = {
        key: each["Type"]
        for key, each in template.raw["Resources"].items()
        if "Retain" in str(each.get("DeletionPolicy"))
    }
    assert kept == {"StorageBucket5CB7C8EA": "AWS::S3::Bucket", "StorageTableB43FDCE7": "AWS::DynamoDB::Table"}
    assert {template.raw["Resources"][key]["UpdateReplacePolicy"] for key in kept} == {"Retain"}
    assert [key["AttributeName"] for key in template.table["KeySchema"]] == ["pk", "sk"]


def test_what_users_refer_to_keeps_its_logical_id(template):
    """Replacing one would drop the schedules, subscriptions, rules, grants or address that depend on it."""
    kinds = ["Scheduler::ScheduleGroup", "SNS::Topic", "Events::EventBus", "ApiGateway::RestApi"]
    kinds += ["StepFunctions::StateMachine", "IAM::ManagedPolicy", "EC2::SecurityGroup", "EC2::VPC"]
    ids = [key for kind in kinds for key in template.ids(f"AWS::{kind}")]
    assert [key for key in ids if not key.startswith(("FunctionsStep", "NetworkFileServers"))] == [
        "SchedulesGroupC7F67308",
        "NoticesTopic898AF2CD",
        "NoticesBus45141EBC",
        "ApiGatewayED308F4C",
        "WorkflowStateMachine8F1B1C15",
        "ClientsNodePolicy266206D5",
        "ApiReadOnlyPolicyAFD5642D",
        "ApiSubmitterPolicy09A717EC",
        "ApiDeleterPolicyD738A478",
        "NetworkClients5F42A2A3",
        "NetworkRelay0A9E17C2",
        "NetworkVpc7FB7348F",
    ]


def test_the_labs_storage_keeps_its_logical_ids():
    resources = synthesized("flipbench-lab").raw["Resources"]
    storage = {key for key, each in resources.items() if each["Type"].startswith("AWS::FSx")}
    assert storage == {"FileSystem", "Svm", "NfsVolume", "SmbVolume"}


def test_results_are_encrypted_private_and_recoverable(template):
    assert template.bucket["BucketEncryption"]
    assert list(template.bucket["PublicAccessBlockConfiguration"].values()) == [True] * 4
    assert template.table["PointInTimeRecoverySpecification"]["PointInTimeRecoveryEnabled"]
    expiring = [
        rule.get("Prefix") for rule in template.bucket["LifecycleConfiguration"]["Rules"] if "ExpirationInDays" in rule
    ]
    assert expiring == ["tasks/", "incoming/"]


def test_keep_days_expires_only_raw_output():
    rules = synthesized("existing").bucket["LifecycleConfiguration"]["Rules"]
    (rule,) = (rule for rule in rules if rule.get("Prefix") == "bundles/")
    assert (rule["ExpirationInDays"], [tuple(tag.values()) for tag in rule["TagFilters"]]) == (90, [RAW_OUTPUT_TAG])


def test_the_stacks_tags_are_known_to_its_functions():
    template = synthesized("existing")
    assert template.functions["step"].environment["FLIPBENCH_TAGS"] == "team=storage,cost centre=7"


def test_an_old_bucket_may_only_be_read_and_only_by_the_api():
    roles = synthesized("existing").roles.items()
    grants = [(name, each["Action"]) for name, role in roles for each in role.statements if "old-one" in str(each)]
    assert grants == [("api", "s3:ListBucket"), ("api", "s3:GetObject")]


def test_every_function_logs_to_a_group_that_expires(template):
    groups = template.ids("AWS::Logs::LogGroup")
    assert all(template.properties(group)["RetentionInDays"] for group in groups)
    functions = [template.raw["Resources"][key]["Properties"] for key in template.ids("AWS::Lambda::Function")]
    assert sorted(function["LoggingConfig"]["LogGroup"]["Ref"] for function in functions) == sorted(groups)


def test_nothing_is_billed_by_the_hour(template):
    kinds = {each["Type"].removeprefix("AWS::") for each in template.raw["Resources"].values()}
    assert not kinds & {"EC2::NatGateway", "EC2::EIP", "EC2::Instance", "KMS::Key", "SecretsManager::Secret"}
    assert [endpoint["VpcEndpointType"] for endpoint in template.all("AWS::EC2::VPCEndpoint")] == ["Gateway"]
    assert template.table["BillingMode"] == "PAY_PER_REQUEST"


def test_a_new_vpc_gives_public_addresses_and_admits_only_storage_protocols_among_its_own_groups(template):
    assert [subnet["MapPublicIpOnLaunch"] for subnet in template.all("AWS::EC2::Subnet")] == [True, True]
    clients, relay, servers = (template.outputs[f"{name}SecurityGroup"] for name in ("Client", "Relay", "FileServer"))
    rules = template.all("AWS::EC2::SecurityGroupIngress")
    for name in template.ids("AWS::EC2::SecurityGroup"):
        own = template.properties(name).get("SecurityGroupIngress", [])
        rules += [rule | {"GroupId": template.resolve({"Ref": name})} for rule in own]
    admitted = {}
    for rule in rules:
        ports = admitted.setdefault((rule["SourceSecurityGroupId"], rule["GroupId"]), set())
        ports.update(range(rule["FromPort"], rule["ToPort"] + 1))
    lustre = {988, *range(1018, 1024)}
    assert admitted == {
        (clients, clients): {2049},
        (clients, servers): {111, 445, 635, 2049, 3260, 4045, 4046, 4420} | lustre,
        (relay, servers): {443},
        (servers, servers): lustre,
        (servers, clients): lustre,
    }


def test_an_existing_vpc_gains_only_security_groups():
    template = synthesized("existing")
    kinds = {each["Type"] for each in template.raw["Resources"].values() if "::EC2::" in each["Type"]}
    assert kinds == {"AWS::EC2::SecurityGroup", "AWS::EC2::SecurityGroupIngress"}
    assert template.functions["step"].environment["FLIPBENCH_SUBNETS"] == "subnet-0123456789abcdef0"
    assert [each["Endpoint"] for each in template.all("AWS::SNS::Subscription")] == ["storage@example.com"]


def test_only_the_relay_is_in_the_vpc_and_it_is_told_nothing(template):
    inside = [each["FunctionName"] for each in template.all("AWS::Lambda::Function") if "VpcConfig" in each]
    assert inside == [template.functions["relay"].name]
    fields = {f"FLIPBENCH_{field.name.upper()}" for field in dataclasses.fields(Stack)}
    for name, function in template.functions.items():
        assert function.environment.keys() & fields == (set() if name == "relay" else fields)


@pytest.mark.parametrize("name", ["step", "report", "janitor", "api", "scheduled", "relay"])
def test_each_handler_exists(template, name):
    module, _, handler = template.functions[name].handler.rpartition(".")
    assert callable(getattr(importlib.import_module(module), handler))


def test_names_that_are_written_out_match_their_resources(template):
    environment = template.functions["api"].environment
    machine = template.resolve({"Ref": template.id_of("AWS::StepFunctions::StateMachine")})
    assert environment["FLIPBENCH_STATE_MACHINE"] == machine
    assert environment["FLIPBENCH_SCHEDULED_FUNCTION"] == template.functions["scheduled"].arn
    assert environment["FLIPBENCH_RELAY_FUNCTION"] == template.functions["relay"].name


def test_the_janitor_is_woken_by_bad_endings_and_by_the_clock(template):
    ended, sweep = template.rules
    assert ended["EventPattern"]["detail"] == {
        "stateMachineArn": [template.outputs["StateMachine"]],
        "status": ["FAILED", "TIMED_OUT", "ABORTED"],
    }
    assert sweep["ScheduleExpression"] == "rate(5 minutes)"
    assert {target["Arn"] for rule in template.rules for target in rule["Targets"]} == {
        template.functions["janitor"].arn
    }


def test_every_route_needs_a_signature_and_is_throttled(template):
    assert {method["AuthorizationType"] for method in template.all("AWS::ApiGateway::Method")} == {"AWS_IAM"}
    ((settings,),) = [stage["MethodSettings"] for stage in template.all("AWS::ApiGateway::Stage")]
    assert (settings["ResourcePath"], settings["HttpMethod"], settings["ThrottlingRateLimit"]) == ("/*", "*", 20)


def test_the_gateways_own_refusals_are_problem_documents(template):
    responses = template.all("AWS::ApiGateway::GatewayResponse")
    assert {"DEFAULT_4XX", "DEFAULT_5XX"} < {response["ResponseType"] for response in responses}
    for response in responses:
        body = response["ResponseTemplates"]["application/json"].replace("$context.error.messageString", '"Why."')
        assert json.loads(body)["detail"]
        assert list(response["ResponseParameters"].values()) == ["'application/problem+json'"]


def test_a_function_that_crashes_is_answered_with_its_log(template):
    responses = template.all("AWS::ApiGateway::GatewayResponse")
    (body,) = (r["ResponseTemplates"]["application/json"] for r in responses if r["ResponseType"] == "DEFAULT_5XX")
    (function,) = (f for f in template.all("AWS::Lambda::Function") if f.get("FunctionName") == "flipbench-api")
    assert ProblemDetails.model_validate_json(body).detail.endswith(f"tail {function['LoggingConfig']['LogGroup']}")


def test_alarms_watch_studies_and_the_janitor_and_may_reach_the_topic(template):
    alarms = template.all("AWS::CloudWatch::Alarm")
    assert {(alarm["Namespace"], alarm["MetricName"], *alarm["Dimensions"][0].values()) for alarm in alarms} == {
        ("flipbench", "StudiesFailed", "service", "flipbench"),
        ("flipbench", "NotRestored", "service", "flipbench"),
        ("AWS/States", "ExecutionsFailed", "StateMachineArn", template.outputs["StateMachine"]),
        ("AWS/Lambda", "Errors", "FunctionName", "flipbench-janitor"),
        ("AWS/Lambda", "Errors", "FunctionName", "flipbench-scheduled"),
    }
    assert all(alarm["AlarmActions"] == [template.outputs["Topic"]] for alarm in alarms)
    (policy,) = template.all("AWS::SNS::TopicPolicy")
    allowed = [each["Principal"] for each in policy["PolicyDocument"]["Statement"] if each["Effect"] == "Allow"]
    assert allowed == [{"Service": "cloudwatch.amazonaws.com"}]


@pytest.mark.parametrize("platform", ["linux", "windows"])
def test_a_document_is_filled_in_and_its_parameters_cannot_hold_syntax(template, platform):
    content = template.documents[platform].content
    text = json.dumps(content)
    assert template.bucket["BucketName"] in text
    assert not re.search(r"@[A-Z_0-9]+@", text)
    assert set(re.findall(r"\{\{ *(.*?) *\}\}", text)) == content["parameters"].keys()
    assert len(text) < 64 * 1024
    good = {
        "Study": "20261225-ab12",
        "Task": "block-1",
        "Secrets": "flipbench-lent/a/b/c/flipbench/smb,flipbench-lent/a/b/c/flipbench/smb2",
        "Install": "true",
        "Timeout": "60",
    }
    for name, parameter in content["parameters"].items():
        assert re.fullmatch(parameter["allowedPattern"], good[name])
        for bad in ["", "..", *(f"{good[name]}{mark}x" for mark in "'\"$`;&| \n\\*(’")]:
            assert not re.fullmatch(parameter["allowedPattern"], bad), (name, bad)


def test_the_lab_is_small_tagged_and_built_on_what_the_service_exports(template):
    lab = synthesized("flipbench-lab")
    (file_system,) = lab.all("AWS::FSx::FileSystem")
    assert (file_system["StorageCapacity"], file_system["OntapConfiguration"]["ThroughputCapacity"]) == (1024, 128)
    assert {"Key": "flipbench", "Value": "allowed"} in file_system["Tags"]
    assert file_system["OntapConfiguration"]["FsxAdminPassword"].startswith("{{resolve:secretsmanager:")
    imported = set(re.findall(r'"Fn::ImportValue": "(.*?)"', json.dumps(lab.resolve(lab.raw["Resources"]))))
    exported = {
        template.resolve(each["Export"]["Name"]) for each in template.raw["Outputs"].values() if "Export" in each
    }
    assert imported and imported <= exported


def test_the_labs_secrets_name_their_server():
    lab = synthesized("flipbench-lab")
    admin, user = lab.properties("AdminSecret"), lab.properties("SmbSecret")
    assert (admin["Name"], user["Name"]) == (lab.outputs["AdminSecret"], lab.outputs["SmbSecret"])
    for text in (admin["SecretString"], user["GenerateSecretString"]["SecretStringTemplate"]):
        assert json.loads(text)["server"] == lab.outputs["FileSystem"]


def test_the_outputs_are_those_that_the_commands_read(template):
    stack = deployment.world_of(template.outputs).stack
    environment = template.functions["step"].environment
    assert all(environment[f"FLIPBENCH_{field.upper()}"] == value for field, value in dataclasses.asdict(stack).items())
    assert {"ApiUrl", "Vpc", "RelaySecurityGroup"} < template.outputs.keys()
    assert synthesized("flipbench-lab").outputs.keys() == LAB.keys()
    assert Options.read(json.loads(synthesized("existing").outputs["Options"]).get).vpc == "vpc-0123456789abcdef0"


def test_a_boundary_is_on_every_role_or_on_none(template):
    bounded = {role.get("PermissionsBoundary") for role in synthesized("existing").all("AWS::IAM::Role")}
    assert bounded == {"arn:aws:iam::123456789012:policy/boundary"}
    assert not any("PermissionsBoundary" in role for role in template.all("AWS::IAM::Role"))


def test_under_a_memory_cap_no_function_asks_for_more_and_none_is_replaced(template):
    capped = synthesized("new-account")
    assert {function["MemorySize"] for function in capped.all("AWS::Lambda::Function")} == {512}
    assert len(capped.ids("AWS::Lambda::Function")) == 6
    assert capped.ids("AWS::Lambda::Function") == template.ids("AWS::Lambda::Function")


def test_chosen_zones_do_not_depend_on_default_subnets_and_keep_the_same_subnets(template):
    chosen = synthesized("new-account")
    assert "Fn::GetAZs" not in json.dumps(chosen.raw)
    subnets = chosen.all("AWS::EC2::Subnet")
    assert [subnet["AvailabilityZone"] for subnet in subnets] == ["us-east-1b", "us-east-1d"]
    assert [subnet["CidrBlock"] for subnet in subnets] == [s["CidrBlock"] for s in template.all("AWS::EC2::Subnet")]
    assert chosen.ids("AWS::EC2::Subnet") == template.ids("AWS::EC2::Subnet")
