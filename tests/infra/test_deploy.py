"""The commands around the CDK's own, which is replaced here by a script that writes down its arguments."""

import json
import os
import subprocess
from unittest import mock

import pytest

from flipbench.core.errors import BadInput
from flipbench.core.state.table import Write
from flipbench.workflow.engines.cloud.dynamodb import DynamoTable
from infra import deploy
from infra.options import Options
from tests.cloud_template import ROOT
from tests.doubles.deployment import LAB, CloudFormation, service_outputs

VPC, SUBNET = "vpc-0123456789abcdef0", "subnet-0123456789abcdef0"


class AccountLimits:
    service = "lambda"
    concurrency = 1000

    def GetAccountSettings(self, request):
        return {"AccountLimit": {"ConcurrentExecutions": self.concurrency}}


@pytest.fixture
def limits(aws):
    return aws.add(AccountLimits())


@pytest.fixture
def cloudformation(aws, limits):
    options = json.dumps({"name": "flipbench", "zones": "a,b"})
    service = service_outputs(aws, Vpc=VPC, Options=options)
    return aws.add(CloudFormation(flipbench=service, CDKToolkit={"Version": "1"}))


@pytest.fixture
def stacks(cloudformation):
    return cloudformation.stacks


@pytest.fixture
def cdk(tmp_path, monkeypatch):
    (tmp_path / "calls").touch()
    (tmp_path / "cdk").write_text(f'#!/bin/sh\necho "$AWS_REGION $*" >> {tmp_path}/calls\nexit "${{CDK_EXIT:-0}}"\n')
    (tmp_path / "cdk").chmod(0o755)
    # Nothing else is on the path, so the real command cannot be reached.
    monkeypatch.setenv("PATH", str(tmp_path))
    for name in ("YES", "LAMBDA_MEMORY", "VPC", "SUBNETS", "ALERTS"):
        monkeypatch.delenv(name, raising=False)
    return lambda: (tmp_path / "calls").read_text().splitlines()


def test_deploying_bootstraps_only_a_new_account_and_prints_the_address(stacks, cdk, capsys):
    deploy.main("deploy")
    assert cdk() == ["us-east-1 deploy flipbench --context=name=flipbench --context=zones=a,b"]
    assert capsys.readouterr().out.endswith("export FLIPBENCH_API=https://api.invalid/api/\n")
    del stacks["CDKToolkit"]
    deploy.main("deploy")
    assert cdk()[1].startswith("us-east-1 bootstrap aws://123456789012/us-east-1")


def test_a_second_deployment_keeps_the_first_ones_choices(aws, stacks, cdk, monkeypatch):
    existing = aws.client("ec2").describe_subnets()["Subnets"][0]
    vpc, subnet = existing["VpcId"], existing["SubnetId"]
    stacks["flipbench"]["Options"] = json.dumps(Options(vpc=vpc, subnets=(subnet,)).context)
    monkeypatch.setenv("ALERTS", "storage@example.com")
    deploy.main("deploy")
    assert cdk()[0].endswith(f"--context=vpc={vpc} --context=subnets={subnet} --context=email=storage@example.com")


def test_a_subnet_of_another_vpc_is_refused_before_anything_is_deployed(aws, stacks, cdk, monkeypatch):
    del stacks["flipbench"]
    subnet = aws.client("ec2").describe_subnets()["Subnets"][0]["SubnetId"]
    monkeypatch.setenv("VPC", VPC)
    monkeypatch.setenv("SUBNETS", subnet)
    with pytest.raises(SystemExit, match=f"{VPC} has no subnet {subnet} in us-east-1"):
        deploy.main("deploy")
    assert not cdk()


def test_an_interrupted_deployment_says_how_to_finish_it(stacks, cdk, monkeypatch):
    monkeypatch.setattr(deploy, "_cdk", mock.Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(SystemExit, match="run `make deploy` again"):
        deploy.main("deploy")


def test_a_first_deployment_without_a_terminal_needs_yes(stacks, cdk, monkeypatch):
    del stacks["flipbench"]
    with pytest.raises(SystemExit, match="add YES=1"):
        deploy.main("deploy")
    assert not cdk()
    monkeypatch.setenv("YES", "1")
    monkeypatch.setenv("CDK_EXIT", "1")
    with pytest.raises(SystemExit, match="Fix what it says above"):
        deploy.main("deploy")
    assert cdk()[0].endswith("--context=zones=us-east-1a,us-east-1b --require-approval=never")


def test_yes_also_answers_for_destroying(stacks, cdk, monkeypatch):
    monkeypatch.setenv("YES", "1")
    deploy.main("destroy")
    assert cdk()[0].endswith(" --force")


def test_a_stack_whose_zones_were_left_to_cloudformation_keeps_them(aws, stacks, cdk):
    subnets = {s["AvailabilityZone"]: s["SubnetId"] for s in aws.client("ec2").describe_subnets()["Subnets"]}
    stacks["flipbench"] |= {"Options": "{}", "Subnets": f"{subnets['us-east-1d']},{subnets['us-east-1b']}"}
    deploy.main("deploy")
    assert cdk()[0].endswith("--context=zones=us-east-1d,us-east-1b")


def test_an_account_that_caps_memory_is_deployed_again_under_its_cap(cloudformation, limits, cdk, tmp_path, capsys):
    script = f'#!/bin/sh\necho "$*" >> {tmp_path}/calls\ncase "$*" in *memory=512*) ;; *) exit 1 ;; esac\n'
    (tmp_path / "cdk").write_text(script)
    limits.concurrency = 10
    refusal = "'MemorySize' value failed to satisfy constraint: Member must have value less than or equal to 512"
    cloudformation.events += [("UPDATE_IN_PROGRESS", "User Initiated"), ("UPDATE_FAILED", refusal)]
    deploy.main("deploy")
    assert ["lambda_memory=512" in call for call in cdk()] == [False, True]
    said = capsys.readouterr().out
    assert "10 functions at once" in said
    assert "allows a function 512 MB" in said

    cloudformation.events += [("UPDATE_IN_PROGRESS", "User Initiated"), ("UPDATE_FAILED", "Another reason")]
    with pytest.raises(SystemExit, match="did not finish"):
        deploy.main("deploy")
    assert len(cdk()) == 3


def test_a_stack_is_not_moved_to_another_vpc(stacks, cdk, monkeypatch):
    monkeypatch.setenv("VPC", "vpc-00000000000000001")
    monkeypatch.setenv("SUBNETS", SUBNET)
    with pytest.raises(SystemExit, match="cannot move"):
        deploy.main("deploy")
    assert not cdk()


def test_a_failed_deployment_prints_no_address(stacks, cdk, monkeypatch, capsys):
    monkeypatch.setenv("CDK_EXIT", "1")
    with pytest.raises(SystemExit, match="`cdk deploy` did not finish"):
        deploy.main("deploy")
    assert "FLIPBENCH_API" not in capsys.readouterr().out


@pytest.mark.parametrize("command", ["destroy", "destroy-lab"])
def test_nothing_is_destroyed_under_an_open_study(stacks, cdk, command):
    table = DynamoTable("flipbench")
    table.write(Write("list/open", "20260101-000000-abcdef", ""))
    with pytest.raises(SystemExit, match="20260101-000000-abcdef"):
        deploy.main(command)
    assert not cdk()
    table.write(Write("list/open", "20260101-000000-abcdef", None))
    deploy.main(command)
    assert cdk()[0].split()[1:3] == ["destroy", command.replace("destroy", "flipbench")]


def test_the_lab_goes_before_the_service(stacks, cdk):
    stacks["flipbench-lab"] = LAB
    with pytest.raises(SystemExit, match="make destroy-lab"):
        deploy.main("destroy")


def test_the_lab_needs_the_service_and_then_gets_its_smb_server(stacks, cdk, monkeypatch, capsys):
    given = []
    monkeypatch.setattr(deploy, "add_smb_server", lambda world, lab: given.append((world.stack.name, lab, cdk())))
    stacks["flipbench-lab"] = LAB
    deploy.main("deploy-lab")
    assert given == [
        ("flipbench", LAB, ["us-east-1 deploy flipbench-lab --context=name=flipbench --context=zones=a,b"])
    ]
    assert "USD an hour" in capsys.readouterr().out
    del stacks["flipbench"]
    with pytest.raises(SystemExit, match="Run `make deploy`"):
        deploy.main("deploy-lab")


@pytest.mark.parametrize(
    ("given", "place"),
    [
        ({"name": "Flip Bench"}, "STACK"),
        ({"name": "aws-bench"}, "STACK"),
        ({"vpc": VPC}, "SUBNETS"),
        ({"subnets": SUBNET}, "VPC"),
        ({"vpc": "default", "subnets": SUBNET}, "VPC"),
        ({"vpc": VPC, "subnets": f"{SUBNET},us-east-1a"}, "SUBNETS"),
        ({"email": "storage"}, "ALERTS"),
        ({"keep_days": "90d"}, "KEEP_DAYS"),
        ({"tags": "team"}, "TAGS"),
        ({"tags": "flipbench=allowed"}, "TAGS"),
        ({"old_bucket": "s3://results"}, "OLD_BUCKET"),
        ({"lambda_memory": "128"}, "LAMBDA_MEMORY"),
        ({"lambda_memory": "1g"}, "LAMBDA_MEMORY"),
    ],
)
def test_a_bad_choice_is_refused_by_name(given, place):
    with pytest.raises(BadInput, match=f"^{place}: "):
        Options.read(given.get)


def test_make_passes_the_choices_on(tmp_path):
    (tmp_path / "scripts").mkdir()
    (tmp_path / ".venv").mkdir()
    (tmp_path / ".venv/installed").touch()
    for name, text in {"scripts/install-node-tools": "", "python": 'echo "$* $FLIPBENCH_STACK $VPC"'}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    command = ["make", "-f", ROOT / "infra/deploy.mk", "deploy", "BIN=.", "STACK=second", f"VPC={VPC}"]
    printed = subprocess.check_output(command, cwd=tmp_path, env={"PATH": os.environ["PATH"]}, text=True)
    assert printed == f"-m infra.deploy deploy second {VPC}\n"
