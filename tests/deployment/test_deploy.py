"""`flipbench deploy` and `destroy`, on moto with a double of CloudFormation."""

import contextlib
import json
import os
import subprocess
from unittest import mock

import pytest
from click.testing import CliRunner

from flipbench.cli.main import cli
from flipbench.core.errors import BadInput, FlipbenchError
from flipbench.core.state.index import Index
from flipbench.core.state.records import Record
from flipbench.deployment import account, deploying, packaging, stacks
from flipbench.deployment.account import zones_for_new_vpc
from flipbench.deployment.options import Options
from flipbench.workflow.engines.cloud.dynamodb import DynamoTable
from tests.cloud_template import ROOT
from tests.doubles.cloudformation import ChangeSets, Stack
from tests.doubles.deployment import LAB, service_outputs

VPC, SUBNET = "vpc-0123456789abcdef0", "subnet-0123456789abcdef0"
STUDY = "20260101-000000-0abcdef0"


class AccountLimits:
    service = "lambda"
    concurrency = 1000

    def GetAccountSettings(self, request):
        return {"AccountLimit": {"ConcurrentExecutions": self.concurrency}}


@pytest.fixture
def limits(aws):
    return aws.add(AccountLimits())


@pytest.fixture
def cloudformation(aws, limits, site, small_package, monkeypatch):
    monkeypatch.setattr(stacks, "_POLL_SECONDS", 0)
    # moto's EC2 takes seconds to start.
    monkeypatch.setattr(account, "zones_for_new_vpc", mock.Mock(return_value="us-east-1a,us-east-1b"))
    service = service_outputs(aws, Vpc=VPC)
    aws.client("s3").create_bucket(Bucket=service["Bucket"])
    return aws.add(ChangeSets(lambda name, given: LAB if "-lab" in name else service | {"Options": given["Options"]}))


def flipbench(*arguments, answer=None):
    """Runs a command in this process. With an `answer`, there is a terminal on which that is typed."""
    with mock.patch("flipbench.cli.consent.sys") as system:
        system.stdin.isatty.return_value = answer is not None
        return CliRunner().invoke(cli, arguments, input=answer, standalone_mode=False, catch_exceptions=False)


def keys(aws, bucket):
    return [item["Key"] for item in aws.client("s3").list_objects_v2(Bucket=bucket).get("Contents", [])]


def add_study(status="running"):
    record = Record(id=STUDY, name="a", series="a", bundle="s3://a", created_at=0, status=status)
    Index(DynamoTable("flipbench")).add(record, None)


def test_a_first_deployment_shows_its_changes_asks_and_prints_the_address(aws, cloudformation):
    done = flipbench("deploy", "--tags", "team=storage", "--max-cost-usd", "40", answer="y\n")
    steps = ["account 123456789012 in us-east-1", "Add 6 × AWS::Lambda::Function", "these changes?", "Made\n"]
    places = [done.stderr.rindex(step) for step in steps]
    assert places == sorted(places)
    assert done.stdout.endswith("export FLIPBENCH_API=https://api.invalid/api/\n")
    stack = cloudformation.stacks["flipbench"]
    assert [stack.parameters[key] for key in ("MaxCostUsd", "Zone2")] == ["40", "us-east-1b"]
    assert [each.request["Tags"] for each in cloudformation.all] == [[{"Key": "team", "Value": "storage"}]] * 2
    assert stack.parameters["CodeKey"] in keys(aws, "flipbench-code")
    assert keys(aws, "flipbench") == ["assets/runner.pyz", "assets/windows/fio.msi"]


def test_a_no_leaves_nothing_behind_and_changes_nothing(aws, cloudformation):
    assert flipbench("deploy", answer="n\n").return_value == 130
    assert (cloudformation.stacks, keys(aws, "flipbench")) == ({}, [])
    flipbench("deploy", "--yes")
    cloudformation.change_sets.clear()
    assert "Modify      Step" in flipbench("deploy", "--keep-days", "9", answer="n\n").stderr
    assert (cloudformation.stacks["flipbench"].parameters["KeepDays"], cloudformation.change_sets) == ("0", {})
    flipbench("destroy", answer="n\n")
    assert cloudformation.stacks.keys() == {"flipbench", "flipbench-code"}


def test_a_no_to_an_update_leaves_the_code_stack_as_it_was(cloudformation):
    flipbench("deploy", "--yes", "--tags", "team=storage")
    flipbench("deploy", "--tags", "team=other", answer="n\n")
    assert cloudformation.stacks["flipbench-code"].request["Tags"] == [{"Key": "team", "Value": "storage"}]
    flipbench("deploy", "--tags", "team=other", answer="y\n")
    assert cloudformation.stacks["flipbench-code"].request["Tags"] == [{"Key": "team", "Value": "other"}]
    # A stack that the CDK deployed has none.
    cloudformation.stacks["flipbench-code"].status = "DELETE_COMPLETE"
    flipbench("deploy", "--keep-days", "9", answer="n\n")
    assert cloudformation.stacks.keys() == {"flipbench"}


@pytest.mark.parametrize("command", ["deploy", "destroy"])
def test_without_a_terminal_it_needs_yes_before_anything_is_done(aws, command):
    with pytest.raises(BadInput, match="--yes: There is no terminal"):
        flipbench(command)
    assert not aws.calls


def test_an_update_keeps_earlier_choices_until_they_are_taken_away(cloudformation):
    boundary = "arn:aws:iam::123456789012:policy/boundary"
    flipbench("deploy", "--yes", "--boundary", boundary, "--alerts", "a@example.com")
    assert "up to date" in flipbench("deploy", "--yes").stderr
    flipbench("deploy", "--yes", "--alerts", "none")
    parameters = cloudformation.stacks["flipbench"].parameters
    assert (parameters["Boundary"], parameters["Alerts"]) == (boundary, "")
    assert account.zones_for_new_vpc.call_count == 1


def test_only_the_package_in_use_is_kept(aws, cloudformation, site):
    flipbench("deploy", "--yes")
    first = cloudformation.stacks["flipbench"].parameters["CodeKey"]
    site.pages["/bundle-us-east-1.pem"] *= 2
    cloudformation.failure = lambda name, parameters: "Denied"
    with pytest.raises(FlipbenchError):
        flipbench("deploy", "--yes")
    assert first in keys(aws, "flipbench-code")
    cloudformation.failure = lambda name, parameters: None
    flipbench("deploy", "--yes")
    assert (first in keys(aws, "flipbench-code"), len(keys(aws, "flipbench-code"))) == (False, 2)


@pytest.mark.slow
def test_the_network_is_checked_chosen_and_kept(aws, cloudformation):
    subnets = {each["AvailabilityZone"]: each["SubnetId"] for each in aws.client("ec2").describe_subnets()["Subnets"]}
    with pytest.raises(FlipbenchError, match=f"{VPC} has no subnet {subnets['us-east-1a']} in us-east-1"):
        flipbench("deploy", "--yes", "--vpc", VPC, "--subnets", subnets["us-east-1a"])
    assert not cloudformation.stacks
    assert zones_for_new_vpc() == "us-east-1a,us-east-1b"

    flipbench("deploy", "--yes")
    stack = cloudformation.stacks["flipbench"]
    with pytest.raises(FlipbenchError, match="cannot move"):
        flipbench("deploy", "--yes", "--vpc", VPC, "--subnets", SUBNET)
    with pytest.raises(FlipbenchError, match="cannot move"):
        flipbench("deploy", "--yes", "--zones", "us-east-1c,us-east-1d")
    stack.outputs = stack.outputs | {"Options": "{}"}
    with pytest.raises(FlipbenchError, match="from the printed template"):
        flipbench("deploy", "--yes")
    # As a stack whose zones were left to CloudFormation.
    stack.outputs |= {"Options": '{"name": "flipbench"}', "Subnets": f"{subnets['us-east-1d']},{subnets['us-east-1b']}"}
    flipbench("deploy", "--yes")
    assert (stack.parameters["Zone1"], stack.parameters["Zone2"]) == ("us-east-1d", "us-east-1b")


@pytest.mark.parametrize("replacement", ["True", "Conditional"])
def test_a_change_that_could_replace_the_table_is_refused(cloudformation, replacement):
    flipbench("deploy", "--yes")
    table = {"LogicalResourceId": "Table", "ResourceType": "AWS::DynamoDB::Table"}
    cloudformation.changes = [table | {"Action": "Modify", "Replacement": replacement}]
    with pytest.raises(FlipbenchError, match="replace or remove Table"):
        flipbench("deploy", "--yes", "--keep-days", "9")
    assert (cloudformation.stacks["flipbench"].parameters["KeepDays"], cloudformation.change_sets) == ("0", {})


def test_a_failure_names_the_first_resource_and_the_next_try_starts_afresh(aws, cloudformation):
    cloudformation.failure = lambda name, parameters: "A policy denies this." if name == "flipbench" else None
    with pytest.raises(
        FlipbenchError, match=r"^First \(AWS::Lambda::Function\) failed first: A policy denies this\.\n"
    ):
        flipbench("deploy", "--yes")
    # CloudFormation can delete the bucket of a first deployment only while it is empty.
    assert keys(aws, "flipbench") == []
    cloudformation.failure = lambda name, parameters: None
    flipbench("deploy", "--yes")
    assert cloudformation.stacks["flipbench"].status == "CREATE_COMPLETE"


def test_an_account_that_caps_memory_is_deployed_again_under_its_cap(cloudformation, limits):
    limits.concurrency = 10
    refusal = "'MemorySize' value failed to satisfy constraint: Member must have value less than or equal to 512"
    cloudformation.failure = lambda name, parameters: int(parameters.get("ReportMemory", 0)) > 512 and refusal
    said = flipbench("deploy", answer="y\n").stderr
    assert ("10 functions at once" in said, "allows a function 512 MB" in said) == (True, True)
    assert cloudformation.stacks["flipbench"].parameters["StepMemory"] == "512"


def test_an_interrupted_deployment_is_finished_by_running_it_again(aws, cloudformation):
    def interrupt(call):
        stack = cloudformation.stacks.get("flipbench")
        if call.operation == "DescribeStackEvents" and stack and stack.status == "CREATE_IN_PROGRESS":
            raise KeyboardInterrupt

    aws.watchers.append(interrupt)
    assert "run the command again" in flipbench("deploy", "--yes").stderr
    aws.watchers.clear()
    flipbench("deploy", "--yes")
    assert "assets/runner.pyz" in keys(aws, "flipbench")


@pytest.mark.parametrize("command", [["deploy"], ["destroy"], ["destroy", "--lab"]])
def test_nothing_is_changed_under_a_running_study(aws, cloudformation, command):
    flipbench("deploy", "--yes")
    cloudformation.all.append(Stack("flipbench-lab", "CREATE_COMPLETE", description="flipbench lab: FSx"))
    add_study()
    aws.calls.clear()
    with pytest.raises(FlipbenchError, match=STUDY):
        flipbench(*command, "--yes")
    assert not [call.operation for call in aws.calls if not call.operation.startswith(("Describe", "Get", "Query"))]


def test_a_study_that_begins_while_the_question_is_open_stops_the_update(cloudformation):
    flipbench("deploy", "--yes")
    with pytest.raises(FlipbenchError, match=STUDY):
        deploying.deploy(Options(keep_days="9"), print, lambda question: add_study() or True)
    assert cloudformation.stacks["flipbench"].parameters["KeepDays"] == "0"


def test_a_study_that_awaits_its_restore_allows_an_update_but_no_destruction(cloudformation):
    flipbench("deploy", "--yes")
    add_study("failed")
    assert flipbench("deploy", "--yes", "--keep-days", "9").return_value == 0
    with pytest.raises(FlipbenchError, match="not yet cleaned up"):
        flipbench("destroy", "--yes")


def test_destroying_builds_and_downloads_nothing_and_keeps_the_results(aws, cloudformation, site, monkeypatch):
    flipbench("deploy", "--yes")
    site.asked.clear()
    monkeypatch.delattr(packaging, "build_functions")
    said = flipbench("destroy", "--yes").stderr
    assert ("may take 40 minutes" in said, "results stay in the bucket flipbench " in said) == (True, True)
    assert (cloudformation.stacks, site.asked, bool(keys(aws, "flipbench"))) == ({}, [], True)
    with pytest.raises(FlipbenchError, match="no stack named flipbench in account"):
        flipbench("destroy", "--yes")


@pytest.mark.parametrize("command", ["deploy", "destroy"])
@pytest.mark.parametrize("name", ["shop", "shop-code"])
def test_someone_elses_stack_is_left_alone(cloudformation, command, name):
    cloudformation.all.append(Stack(name, "ROLLBACK_COMPLETE", description="The shop"))
    with pytest.raises(FlipbenchError, match=f"{name} is not flipbench's own"):
        flipbench(command, "--yes", "--stack", "shop")
    assert cloudformation.stacks.keys() == {name}


@pytest.mark.parametrize("command", ["deploy", "destroy"])
@pytest.mark.parametrize(("proposed", "is_ours"), [(["theirs"], False), ([], False), (["flipbench-1"], True)])
def test_a_stack_under_review_is_ours_only_if_we_proposed_it(cloudformation, command, proposed, is_ours):
    cloudformation.all.append(stack := Stack("shop"))
    cloudformation.change_sets |= {f"arn:change-set/{name}": (stack, {}) for name in proposed}
    with contextlib.nullcontext() if is_ours else pytest.raises(FlipbenchError, match="shop is not flipbench's own"):
        flipbench(command, "--yes", "--stack", "shop")
    assert stack.status == ("DELETE_COMPLETE" if is_ours else "REVIEW_IN_PROGRESS")


def test_the_lab_comes_after_the_service_gets_its_smb_server_and_goes_first(cloudformation, monkeypatch):
    monkeypatch.setattr("flipbench.targets.ontap.lab.add_smb_server", add_smb_server := mock.Mock())
    with pytest.raises(FlipbenchError, match="Run `flipbench deploy`"):
        flipbench("deploy", "--lab", "--yes")
    flipbench("deploy", "--yes", "--tags", "team=storage")
    assert "USD an hour" in flipbench("deploy", "--lab", "--yes").stderr
    assert add_smb_server.call_args.args[1] == LAB
    assert cloudformation.stacks["flipbench-lab"].request["Tags"] == [{"Key": "team", "Value": "storage"}]
    with pytest.raises(FlipbenchError, match="flipbench destroy --lab"):
        flipbench("destroy", "--yes")
    flipbench("destroy", "--lab", "--yes")
    assert cloudformation.stacks.keys() == {"flipbench", "flipbench-code"}


def test_the_template_and_its_files_are_given_without_calling_aws(aws, site, small_package, tmp_path):
    assert "CodeKey" in json.loads(flipbench("deploy", "--print-template").stdout)["Parameters"]
    assert "FileSystem" in json.loads(flipbench("deploy", "--print-template", "--lab").stdout)["Resources"]
    flipbench("deploy", "--build", str(tmp_path / "out"))
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["assets", "functions.zip"]
    with pytest.raises(BadInput, match="not empty"):
        flipbench("deploy", "--build", str(tmp_path / "out"))
    assert not aws.calls


@pytest.mark.parametrize(
    ("flag", "arguments"),
    [
        ("--stack", ["--stack", "Flip Bench"]),
        ("--stack", ["--stack", "aws-bench"]),
        ("--subnets", ["--vpc", VPC]),
        ("--vpc", ["--subnets", SUBNET]),
        ("--vpc", ["--vpc", "default", "--subnets", SUBNET]),
        ("--subnets", ["--vpc", VPC, "--subnets", f"{SUBNET},us-east-1a"]),
        ("--subnets", ["--vpc", VPC, "--subnets", ",".join(f"subnet-{n:017x}" for n in range(17))]),
        ("--zones", ["--zones", "us-east-1a"]),
        ("--alerts", ["--alerts", "storage"]),
        ("--keep-days", ["--keep-days", "90d"]),
        ("--tags", ["--tags", "team"]),
        ("--tags", ["--tags", "flipbench=allowed"]),
        ("--boundary", ["--boundary", "boundary"]),
        ("--old-bucket", ["--old-bucket", "s3://results"]),
        ("--lambda-memory", ["--lambda-memory", "128"]),
        ("--lambda-memory", ["--lambda-memory", "1g"]),
        ("--max-cost-usd", ["--max-cost-usd", "0"]),
    ],
)
def test_a_bad_choice_is_refused_by_name(flag, arguments):
    with pytest.raises(BadInput, match=f"^{flag}: "):
        flipbench("deploy", *arguments)


def test_make_calls_the_command_with_its_variables_as_flags(tmp_path):
    (tmp_path / ".venv").mkdir()
    (tmp_path / ".venv/installed").touch()
    (tmp_path / "flipbench").write_text('#!/bin/sh\nprintf "%s\\n" "$FLIPBENCH_STACK" "$@"\n')
    (tmp_path / "flipbench").chmod(0o755)

    def make(*words):
        command = ["make", "-f", ROOT / "infra/deploy.mk", "BIN=.", "STACK=second", *words]
        return subprocess.check_output(command, cwd=tmp_path, env={"PATH": os.environ["PATH"]}, text=True).splitlines()

    stack, name, *flags = make("deploy", "TAGS=cost centre=7", "YES=1")
    given = cli.get_command(None, name).make_context(name, flags).params
    assert (stack, given["tags"], given["yes"], given["vpc"]) == ("second", "cost centre=7", True, "")
    assert make("destroy-lab", "YES=0") == ["second", "destroy", "--lab"]
