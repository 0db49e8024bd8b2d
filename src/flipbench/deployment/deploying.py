"""Deploys and destroys the service and the lab, with guards against the ways to lose a study or its results.

A deployment changes the runner and the steps under a running study. One that forgot its VPC would move the stack into
a new one. A stack that is destroyed takes with it the janitor that would have put the storage back.
"""

import dataclasses
import json
import tempfile
from collections import Counter
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from flipbench.aws import sdk
from flipbench.core.errors import FlipbenchError, NotFound
from flipbench.core.state.index import Index
from flipbench.deployment import account, packaging, stacks, uploads
from flipbench.deployment.options import LEAST_LAMBDA_MEMORY_MB, Options
from flipbench.deployment.stacks import ChangeSet, ResourceChange, Say, StackFailed
from flipbench.workflow.engines.cloud import deployment
from flipbench.workflow.engines.cloud.dynamodb import DynamoTable
from flipbench.workflow.engines.cloud.refused_schedules import refused_schedules

# Asks a question, and returns whether the answer was yes.
Ask = Callable[[str], bool]
# These hold results, schedules or test data, or are what the user's own network and callers refer to.
_IRREPLACEABLE = (
    "AWS::ApiGateway::RestApi",
    "AWS::DynamoDB::Table",
    "AWS::EC2::VPC",
    "AWS::FSx::FileSystem",
    "AWS::S3::Bucket",
)
# CloudFormation may say only that it "may" replace these, even for a new key, which certainly replaces a table.
_NOT_TO_RISK = ("AWS::DynamoDB::Table", "AWS::FSx::FileSystem")
# Its name is fixed, so it cannot be replaced, though a change set may say so where only the name's spelling changes.
_SCHEDULE_GROUP = "AWS::Scheduler::ScheduleGroup"


class Declined(FlipbenchError):
    def __init__(self) -> None:
        super().__init__("Nothing was changed.")


def deploy(given: Options, say: Say, ask: Ask) -> dict[str, str]:
    """Creates or updates the service, and returns its outputs. Raises Declined if the answer is no."""
    say(f"Deploying {given.name} to {account.describe_account()}.")
    _refuse_a_stranger(given.name)
    stacks.make_ready(given.name, say)
    deployed = stacks.outputs(given.name)
    options = _with_earlier_choices(given, deployed)
    if options.vpc:
        account.check_subnets(options.vpc, options.subnets)
    _refuse_while_running(deployed)
    if note := account.concurrency_note():
        say(note)

    with tempfile.TemporaryDirectory(prefix="flipbench-") as scratch:
        folder = Path(scratch)
        uploads.build(folder, _region(), deployed.get("RelayFunction"), say)
        had_code_stack = bool(stacks.outputs(_code_stack(options.name)))
        try:
            _deploy_within_memory_cap(options, folder, say, ask)
        except Declined:
            if not (deployed and had_code_stack):
                _delete_code_stack(options.name, say)
            raise
        service = stacks.outputs(options.name)
        uploads.upload_assets(service["Bucket"], folder)

    if began := _running(service):
        say(
            f"Warning: {', '.join(began)} began during the deployment, and may mix two releases. Cancel, and run again."
        )
    for refusal in refused_schedules(deployment.world_of(service)):
        say(refusal)
    return service


def deploy_lab(name: str, say: Say, ask: Ask) -> dict[str, str]:
    """Creates or updates the lab of the service `name`, and returns the service's outputs."""
    service, lab = deployment.outputs(name, "flipbench deploy"), f"{name}-lab"
    say(f"Deploying {lab} to {account.describe_account()}. It takes about 40 minutes.")
    say("The lab costs about 0.30 USD an hour in us-east-1, until `flipbench destroy --lab`.")
    _refuse_a_stranger(name)
    stacks.make_ready(lab, say)
    tags = Options.read(json.loads(service["Options"]).get).stack_tags
    if change_set := stacks.propose(lab, {"TemplateBody": packaging.template_text("lab")}, {"Name": name}, tags):
        # No study can be using a lab that does not exist yet.
        _review(change_set, {} if change_set.creates_stack else service, say, ask)
        stacks.execute(change_set, say)
    # Targets are plug-ins, which are loaded by name.
    ontap_lab = import_module("flipbench.targets.ontap.lab")
    ontap_lab.add_smb_server(deployment.world_of(service), stacks.outputs(lab), say)
    return service


def destroy(name: str, say: Say, ask: Ask) -> None:
    where = account.describe_account()
    if not (stacks.find(name) or stacks.find(_code_stack(name))):
        raise NotFound(f"There is no stack named {name} in {where}. Check --stack, AWS_PROFILE and AWS_REGION.")
    _refuse_a_stranger(name)
    service = stacks.outputs(name)
    _refuse_while_open(service)
    if stacks.find(f"{name}-lab"):
        raise FlipbenchError("The lab is in this stack's network. Run `flipbench destroy --lab` first.")
    if not ask(f"Destroy {name} in {where}, with its schedules? Its results are kept."):
        raise Declined
    _refuse_while_open(service)
    say("This may take 40 minutes: CloudFormation waits for Lambda to release the relay's network interfaces.")
    stacks.delete(name, say)
    _delete_code_stack(name, say)
    if service:
        say(f"The results stay in the bucket {service['Bucket']} and the table {service['Table']}.")


def destroy_lab(name: str, say: Say, ask: Ask) -> None:
    where, lab = account.describe_account(), f"{name}-lab"
    if not stacks.find(lab):
        raise NotFound(f"There is no stack named {lab} in {where}. Check --stack, AWS_PROFILE and AWS_REGION.")
    _refuse_a_stranger(name)
    service = stacks.outputs(name)
    _refuse_while_open(service)
    if not ask(f"Destroy {lab} in {where}, with all that is on its file system?"):
        raise Declined
    _refuse_while_open(service)
    stacks.delete(lab, say)
    say("FSx may keep a final backup of each volume, which is billed. See `aws fsx describe-backups`.")


def _deploy_within_memory_cap(options: Options, folder: Path, say: Say, ask: Ask) -> None:
    """Deploys the service, and again with less memory if Lambda refuses: nothing shows a new account's cap sooner."""
    try:
        _deploy_service(options, folder, say, ask)
    except StackFailed as failure:
        cap_mb = account.refused_memory_cap_mb(str(failure))
        if cap_mb is None or cap_mb < LEAST_LAMBDA_MEMORY_MB or str(cap_mb) == options.lambda_memory:
            raise
        say(
            f"This account allows a function {cap_mb} MB, so the stack is deployed again with that. Its steps will "
            "be slower. Once AWS has lifted the cap, run `flipbench deploy --lambda-memory 3008`."
        )
        stacks.make_ready(options.name, say)
        _deploy_service(dataclasses.replace(options, lambda_memory=str(cap_mb)), folder, say, lambda _: True)


def _deploy_service(options: Options, folder: Path, say: Say, ask: Ask) -> None:
    stacks.make_ready(_code_stack(options.name), say)
    existing_bucket = stacks.outputs(_code_stack(options.name)).get("CodeBucket")
    bucket = existing_bucket or _deploy_code_stack(options, say)
    # CloudFormation takes a template of this size only from S3.
    template = folder / "service.json"
    template.write_text(packaging.template_text("service"), encoding="utf-8")
    template_key, code_key = (uploads.upload_by_hash(bucket, path) for path in (template, folder / uploads.FUNCTIONS))
    address = f"{sdk.client('s3').meta.endpoint_url}/{bucket}/{template_key}"

    parameters = options.parameters | {"CodeBucket": bucket, "CodeKey": code_key}
    change_set = stacks.propose(options.name, {"TemplateURL": address}, parameters, options.stack_tags)
    if change_set:
        _review(change_set, stacks.outputs(options.name), say, ask)
        stacks.execute(change_set, say)
    else:
        say("The stack is up to date.")
    # Its changes, such as new tags, have waited for the answer.
    if existing_bucket:
        _deploy_code_stack(options, say)
    # The next update needs this package to roll back to.
    uploads.delete_all(bucket, keep=(template_key, code_key))


def _review(change_set: ChangeSet, service: dict[str, str], say: Say, ask: Ask) -> None:
    """Shows a change set and asks. It is discarded unless it is safe and agreed to."""
    try:
        _show(change_set, say)
        if lost := [change.logical_id for change in change_set.changes if _loses_something(change)]:
            raise FlipbenchError(
                f"This could replace or remove {', '.join(lost)}, so nothing was changed. "
                "Deploy a second stack with --stack NAME."
            )
        if not ask("Make these changes?"):
            raise Declined
        # The build and the question may have taken minutes.
        _refuse_while_running(service)
    except BaseException:
        stacks.discard(change_set)
        raise


def _loses_something(change: ResourceChange) -> bool:
    if change.resource_type == _SCHEDULE_GROUP:
        return change.action == "Remove"
    if change.action == "May replace":
        return change.resource_type in _NOT_TO_RISK
    return change.resource_type in _IRREPLACEABLE and change.action in ("Replace", "Remove")


def _show(change_set: ChangeSet, say: Say) -> None:
    if change_set.creates_stack:
        counts = Counter(change.resource_type for change in change_set.changes)
        lines = [f"Add {count} × {resource_type}" for resource_type, count in sorted(counts.items())]
    else:
        lines = [f"{c.action:<11} {c.logical_id} ({c.resource_type})" for c in change_set.changes]
    say("The change set:")
    for line in lines or ["Only parameters and outputs change."]:
        say(f"  {line}")


def _code_stack(name: str) -> str:
    return f"{name}-code"


def _deploy_code_stack(options: Options, say: Say) -> str:
    """Creates or updates the small stack that holds the functions' package, and returns its bucket."""
    name = _code_stack(options.name)
    if change_set := stacks.propose(name, {"TemplateBody": packaging.template_text("code")}, {}, options.stack_tags):
        say(f"Preparing {name}, a bucket for the functions' package.")
        stacks.execute(change_set, say)
    return stacks.outputs(name)["CodeBucket"]


def _delete_code_stack(name: str, say: Say) -> None:
    if bucket := stacks.outputs(_code_stack(name)).get("CodeBucket"):
        uploads.delete_all(bucket)
    stacks.delete(_code_stack(name), say)


def _refuse_a_stranger(name: str) -> None:
    """Refuses to touch a stack that has one of our names but was not made from our template."""
    for stack_name, template in ((name, "service"), (_code_stack(name), "code"), (f"{name}-lab", "lab")):
        stack = stacks.find(stack_name)
        ours = json.loads(packaging.template_text(template))["Description"].partition(":")[0] + ":"
        if stack is None:
            continue
        # A stack under review has no template yet.
        if stack["StackStatus"] == "REVIEW_IN_PROGRESS":
            is_ours = stacks.has_only_our_change_sets(stack_name)
        else:
            is_ours = stacks.template_description(stack_name).startswith(ours)
        if not is_ours:
            raise FlipbenchError(f"The stack {stack_name} is not flipbench's own. Choose another name with --stack.")


def _with_earlier_choices(given: Options, deployed: dict[str, str]) -> Options:
    if not deployed:
        return given if given.vpc or given.zones else dataclasses.replace(given, zones=account.zones_for_new_vpc())
    earlier = json.loads(deployed["Options"])
    if not earlier:
        raise FlipbenchError(f"{given.name} was deployed from the printed template. Update it in the same way.")
    if given.vpc and given.vpc != earlier.get("vpc"):
        raise FlipbenchError(
            f"{given.name} is in {deployed['Vpc']}, and cannot move. Leave out --vpc and --subnets, "
            "or deploy a second stack with --stack NAME."
        )
    if not earlier.get("vpc"):
        zones = earlier.get("zones") or account.zones_of(deployed["Subnets"].split(","))
        if given.zones and given.zones != zones:
            raise FlipbenchError(f"{given.name} is in {zones}, and cannot move. Leave out --zones.")
        earlier["zones"] = zones
    return Options.read((earlier | given.chosen).get)


def _running(service: dict[str, str]) -> list[str]:
    """Returns the studies that are queued or running. One that only awaits a restore may need the update for it."""
    index = Index(DynamoTable(service["Table"]))
    return [study_id for study_id in index.open_ids() if not index.get_or_stand_in(study_id).finished]


def _refuse_while_running(service: dict[str, str]) -> None:
    if service and (running := _running(service)):
        raise FlipbenchError(
            f"These studies are running or queued: {', '.join(running)}. "
            "Let them end, or end them with `flipbench cancel`, and try again."
        )


def _refuse_while_open(service: dict[str, str]) -> None:
    if service and (open_ids := Index(DynamoTable(service["Table"])).open_ids()):
        raise FlipbenchError(
            f"These studies are running or not yet cleaned up: {', '.join(open_ids)}. "
            "Let them end, or end them with `flipbench cancel`, and try again."
        )


def _region() -> str:
    return str(sdk.client("cloudformation").meta.region_name)
