"""`make deploy` and its kin: the CDK's command, with guards against the two ways to lose a running study.

A deployment that forgot its VPC would move the stack into a new one, and a stack that is destroyed takes
with it the janitor that would have put the storage back.
"""

import dataclasses
import json
import os
import subprocess
import sys

from flipbench.aws import sdk
from flipbench.core import units
from flipbench.core.errors import BadInput, FlipbenchError, NotFound, describe
from flipbench.core.state.index import Index
from flipbench.workflow.engines.cloud import deployment
from flipbench.workflow.engines.cloud.dynamodb import DynamoTable
from flipbench.workflow.engines.cloud.refused_schedules import refused_schedules
from infra import account
from infra.lab_smb import add_smb_server
from infra.options import LEAST_LAMBDA_MEMORY_MB, Options
from infra.packaging import ROOT

_WITHOUT_QUESTIONS = {"deploy": ["--require-approval=never"], "destroy": ["--force"]}
_NO_TERMINAL = "There is no terminal for the CDK to ask on: add YES=1 to agree beforehand."


def deploy(given: Options) -> None:
    options = _with_earlier_choices(given)
    _check_subnets(options)
    if not _outputs(options.name):
        _require_consent()
    account_id = sdk.client("sts").get_caller_identity()["Account"]
    print(f"Deploying {options.name} to account {account_id} in {_region()}.")
    if note := account.concurrency_note():
        print(note)
    if not _outputs("CDKToolkit"):
        _cdk(options, "bootstrap", f"aws://{account_id}/{_region()}")
    _deploy_within_memory_cap(options)
    service = _outputs(options.name)
    for refusal in refused_schedules(deployment.world_of(service)):
        print(f"\n{refusal}")
    print(f"\nexport FLIPBENCH_API={service['ApiUrl']}")
    if options.name != Options.name:
        print(f"export FLIPBENCH_STACK={options.name}")


def deploy_lab(given: Options) -> None:
    service = deployment.outputs(given.name, "make deploy")
    print("The lab costs about 0.30 USD an hour in us-east-1, until `make destroy-lab`. It takes about 40 minutes.")
    _cdk(_with_earlier_choices(given), "deploy", f"{given.name}-lab")
    add_smb_server(deployment.world_of(service), _outputs(f"{given.name}-lab"))
    print(f"\nexport FLIPBENCH_API={service['ApiUrl']}\nflipbench init smb-encryption --lab")


def destroy(given: Options) -> None:
    service = _idle_service(given.name)
    if _outputs(f"{given.name}-lab"):
        raise FlipbenchError("The lab is in this stack's network. Run `make destroy-lab` first.")
    _cdk(given, "destroy", given.name)
    print(f"The results stay in the bucket {service['Bucket']} and the table {service['Table']}.")


def destroy_lab(given: Options) -> None:
    _idle_service(given.name)
    _cdk(given, "destroy", f"{given.name}-lab")
    print("FSx may keep a final backup of each volume, which is billed. See `aws fsx describe-backups`.")


def _deploy_within_memory_cap(options: Options) -> None:
    """Deploys the service, and again with less memory if Lambda refuses: nothing shows a new account's cap sooner."""
    try:
        _cdk(options, "deploy", options.name)
    except FlipbenchError:
        cap_mb = account.refused_memory_cap_mb(options.name)
        if cap_mb is None or cap_mb < LEAST_LAMBDA_MEMORY_MB or str(cap_mb) == options.lambda_memory:
            raise
        print(
            f"\nThis account allows a function {cap_mb} MB, so the stack is deployed again with that. Its steps will "
            "be slower. Once AWS has lifted the cap, run `make deploy LAMBDA_MEMORY=3008`."
        )
        _cdk(dataclasses.replace(options, lambda_memory=str(cap_mb)), "deploy", options.name)


def _agreed() -> bool:
    """Returns whether YES=1 answers the CDK's questions."""
    try:
        return units.parse_switch(os.environ.get("YES") or "0")
    except ValueError as error:
        raise BadInput("YES", str(error)) from None


def _can_ask() -> bool:
    return _agreed() or sys.stdin.isatty()


def _require_consent() -> None:
    """Refuses at once what the CDK would refuse only after building and uploading everything."""
    if not _can_ask():
        raise FlipbenchError(f"A new stack's roles need your approval. {_NO_TERMINAL}")


def _with_earlier_choices(given: Options) -> Options:
    deployed = _outputs(given.name)
    if not deployed:
        return given if given.vpc else dataclasses.replace(given, zones=account.zones_for_new_vpc())
    options = Options.read((json.loads(deployed["Options"]) | given.context).get)
    if options.vpc and options.vpc != json.loads(deployed["Options"]).get("vpc"):
        raise FlipbenchError(
            f"{given.name} is in {deployed['Vpc']}, and cannot move. Leave out VPC and SUBNETS, "
            "or deploy a second stack with STACK=NAME."
        )
    if not options.vpc and not options.zones:
        options = dataclasses.replace(options, zones=account.zones_of(deployed["Subnets"].split(",")))
    return options


def _check_subnets(options: Options) -> None:
    """Refuses subnets that are not in the VPC.

    CloudFormation would find a wrong one only minutes in, and then roll everything back.
    """
    if not options.vpc:
        return
    pages = sdk.client("ec2").get_paginator("describe_subnets")
    found = pages.paginate(Filters=[{"Name": "vpc-id", "Values": [options.vpc]}]).search("Subnets[].SubnetId")
    if strangers := sorted({*options.subnets} - {*found}):
        raise FlipbenchError(
            f"{options.vpc} has no subnet {', '.join(strangers)} in {_region()}. Check VPC, SUBNETS and the region."
        )


def _idle_service(name: str) -> dict[str, str]:
    service = deployment.outputs(name, "make deploy")
    if open_ids := Index(DynamoTable(service["Table"])).open_ids():
        raise FlipbenchError(
            f"These studies are running or not yet cleaned up: {', '.join(open_ids)}. "
            "Let them end, or end them with `flipbench cancel`, and try again."
        )
    return service


def _outputs(stack: str) -> dict[str, str]:
    """Returns a stack's outputs, or none if it is not deployed."""
    try:
        return deployment.outputs(stack, "make deploy")
    except NotFound:
        return {}


def _region() -> str:
    return str(sdk.client("cloudformation").meta.region_name)


def _cdk(options: Options, *arguments: str) -> None:
    context = [f"--context={key}={value}" for key, value in options.context.items()]
    # boto3 and the CDK prefer different variables, and must agree.
    region = {"AWS_REGION": _region(), "AWS_DEFAULT_REGION": _region()}
    if _agreed():
        context += _WITHOUT_QUESTIONS.get(arguments[0], [])
    sys.stdout.flush()
    if subprocess.run(["cdk", *arguments, *context], cwd=ROOT, env=os.environ | region, check=False).returncode:
        fix = "Fix what it says above, and try again." if _can_ask() else f"See what it says above. {_NO_TERMINAL}"
        raise FlipbenchError(f"`cdk {arguments[0]}` did not finish. {fix}")


def main(command: str) -> None:
    commands = {"deploy": deploy, "deploy-lab": deploy_lab, "destroy": destroy, "destroy-lab": destroy_lab}
    variables = {"name": "FLIPBENCH_STACK", "vpc": "VPC", "subnets": "SUBNETS", "email": "ALERTS"}
    variables |= {
        "keep_days": "KEEP_DAYS",
        "tags": "TAGS",
        "old_bucket": "OLD_BUCKET",
        "lambda_memory": "LAMBDA_MEMORY",
        "max_cost_usd": "MAX_COST_USD",
        "max_running": "MAX_RUNNING",
        "node_servers": "NODE_SERVERS",
    }
    try:
        commands[command](Options.read(lambda key: os.environ.get(variables.get(key, ""))))
    except KeyboardInterrupt:
        sys.exit(f"Stopped. CloudFormation goes on with what it was given; run `make {command}` again to finish.")
    except Exception as error:
        sys.exit(f"Error: {describe(error)}")


if __name__ == "__main__":
    main(sys.argv[1])
