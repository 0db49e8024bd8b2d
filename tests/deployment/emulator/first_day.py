"""A user's first day, and an upgrade, in ministack. tests/deployment/test_in_ministack.py runs this."""

import io
import json
import sys
import zipfile
from pathlib import Path

from flipbench.aws import sdk
from tests.cloud_template import REGION, ROOT
from tests.deployment.emulator.account import Account
from tests.workflow.engines.cloud.studies import on_a_nas

# ministack cannot say which zones offer an instance type.
ZONES = ("--zones", "us-east-1a,us-east-1b")


def deploy_study_update_and_destroy(account):
    stack = ("--stack", "first-day")
    done = account.flipbench("deploy", "--yes", *stack, *ZONES, "--tags", "team=storage")
    assert "Windows clients need fio.msi" in done.stderr
    service = account.outputs("first-day")
    assert f"export FLIPBENCH_API={service['ApiUrl']}\n" in done.stdout
    account.serve_commands("first-day")
    api = ("--api", service["ApiUrl"])
    submitter = account.user_with("submitter", service["SubmitterPolicy"])
    reader = account.user_with("reader", service["ReadOnlyPolicy"])
    deleter = account.user_with("deleter", service["ReadOnlyPolicy"], service["DeleterPolicy"])

    (account.folder / "study.json").write_text(json.dumps(on_a_nas(stop={"rounds": 2})))
    assert "submitter policy" in account.flipbench("run", "study.json", *api, user=reader, code=1).stderr
    done = account.flipbench("run", "study.json", "--json", "--yes", user=submitter | {"FLIPBENCH_STACK": "first-day"})
    assert "on the stack first-day, in account 000000000000 in us-east-1" in done.stderr
    result = json.loads(done.stdout)
    assert (result["status"], [each["trials"] for each in result["measurements"]]) == ("completed", [2, 2])
    assert (account.instances("pending", "running"), account.agent.data_files()) == ([], [])

    account.flipbench("fetch", result["id"], "--out", "fetched", *api, user=submitter)
    assert "<svg" in (account.folder / "fetched/report.html").read_text()
    assert any("fio version" in path.read_text() for path in (account.folder / "fetched/blocks").rglob("*.json"))
    assert "deleter policy" in account.flipbench("delete", result["id"], *api, user=submitter, code=1).stderr
    account.flipbench("delete", result["id"], *api, user=deleter)
    assert "Contents" not in sdk.client("s3").list_objects_v2(Bucket=service["Bucket"], Prefix="bundles/")

    account.flipbench("deploy", "--yes", *stack, "--max-cost-usd", "5")
    assert account.outputs("first-day") | {"Options": ""} == service | {"MaxCostUsd": "5", "Options": ""}
    (account.folder / "dear.json").write_text(json.dumps(on_a_nas(stop={"max_cost_usd": 6})))
    assert "allows a study 5.00 USD" in account.flipbench("run", "dear.json", *api, user=submitter, code=2).stderr

    for name, policies in {
        "submitter": ["Submitter"],
        "reader": ["ReadOnly"],
        "deleter": ["ReadOnly", "Deleter"],
    }.items():
        for policy in policies:
            sdk.client("iam").detach_user_policy(UserName=name, PolicyArn=service[f"{policy}Policy"])
    account.flipbench("destroy", "--yes", *stack)
    assert sdk.client("lambda").list_functions()["Functions"] == []
    assert [bucket["Name"] for bucket in sdk.client("s3").list_buckets()["Buckets"]] == [service["Bucket"]]
    assert sdk.client("dynamodb").list_tables()["TableNames"] == [service["Table"]]


def update_a_stack_of_a008cd2(account):
    s3, dynamodb, scheduler = (sdk.client(name) for name in ("s3", "dynamodb", "scheduler"))
    before = deploy_as_the_cdk_did(account)
    stored = json.loads((ROOT / "tests/compatibility/format-1-a008cd2/schedule.json").read_text())
    for item in stored["items"]:
        dynamodb.put_item(TableName=before["Table"], Item=item)
    scheduler.create_schedule(**stored["scheduler"] | {"GroupName": before["ScheduleGroup"]})
    s3.put_object(Bucket=before["Bucket"], Key="bundles/kept", Body=b"kept")

    account.flipbench("deploy", "--yes")

    after = account.outputs("flipbench")
    assert {key: after[key] for key in before} | {"Options": ""} == before | {"Options": ""}
    assert s3.get_object(Bucket=after["Bucket"], Key="bundles/kept")["Body"].read() == b"kept"
    assert len(scheduler.list_schedules(GroupName=after["ScheduleGroup"])["Schedules"]) == 1
    assert stored["scheduler"]["Name"] in account.flipbench("schedule", "list", "--api", after["ApiUrl"]).stdout


def deploy_as_the_cdk_did(account):
    """Deploys the template of commit a008cd2, with what `cdk bootstrap` made and with empty functions."""
    text = (ROOT / "tests/compatibility/format-1-a008cd2/template.json").read_text()
    s3, bucket = sdk.client("s3"), f"cdk-hnb659fds-assets-{sdk.client('sts').get_caller_identity()['Account']}-{REGION}"
    s3.create_bucket(Bucket=bucket)
    with zipfile.ZipFile(package := io.BytesIO(), "w") as archive:
        archive.writestr("empty.py", "")
    for resource in json.loads(text)["Resources"].values():
        properties = resource.get("Properties", {})
        if key := (properties.get("Code") or properties.get("Content") or {}).get("S3Key"):
            s3.put_object(Bucket=bucket, Key=key, Body=package.getvalue())
    s3.put_object(Bucket=bucket, Key="template.json", Body=text)
    sdk.client("ssm").put_parameter(Name="/cdk-bootstrap/hnb659fds/version", Value="30", Type="String")
    cloudformation, address = sdk.client("cloudformation"), f"{s3.meta.endpoint_url}/{bucket}/template.json"
    cloudformation.create_stack(StackName="flipbench", TemplateURL=address, Capabilities=["CAPABILITY_IAM"])
    cloudformation.get_waiter("stack_create_complete").wait(StackName="flipbench", WaiterConfig={"Delay": 1})
    return account.outputs("flipbench")


if __name__ == "__main__":
    emulated = Account(Path(sys.argv[1]))
    deploy_study_update_and_destroy(emulated)
    update_a_stack_of_a008cd2(emulated)
    print("All passed.")
