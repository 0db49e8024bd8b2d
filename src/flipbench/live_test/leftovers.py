"""Looks in AWS itself, and not in the service's own records, for what studies left behind."""

import re
from collections.abc import Iterator
from typing import Any

from flipbench.aws import sdk
from flipbench.aws.buckets import DATA_FOLDER, new_bucket_prefix
from flipbench.aws.tags import GENERATED_PREFIX
from flipbench.workflow.engines.cloud import lent_secrets

_TAG = "flipbench:study"


def leftovers(stack: str, studies: list[str], on_fsx: bool) -> list[str]:
    """Returns the id of each thing that these studies made and that still exists."""
    return list(_find(stack, studies, on_fsx)) if studies else []


def _find(stack: str, studies: list[str], on_fsx: bool) -> Iterator[str]:
    tagged = [{"Name": f"tag:{_TAG}", "Values": studies}]
    instances = sdk.client("ec2").get_paginator("describe_instances").paginate(Filters=tagged)
    yield from instances.search("Reservations[].Instances[] | [?State.Name != 'terminated'].InstanceId")
    volumes = sdk.client("ec2").get_paginator("describe_volumes").paginate(Filters=tagged)
    yield from volumes.search("Volumes[?State != 'deleting' && State != 'deleted'].VolumeId")

    for found in sdk.client("efs").get_paginator("describe_file_systems").paginate().search("FileSystems[]"):
        if _is_ours(found, studies) and found["LifeCycleState"] not in ("deleting", "deleted"):
            yield found["FileSystemId"]
    if on_fsx:
        for found in sdk.client("fsx").get_paginator("describe_file_systems").paginate().search("FileSystems[]"):
            if _is_ours(found, studies) and found["Lifecycle"] != "DELETING":
                yield found["FileSystemId"]
        pages = sdk.client("fsx").get_paginator("describe_volumes").paginate()
        for found in pages.search("Volumes[?Lifecycle != 'DELETING']"):
            # A volume's description leaves out its tags, but its name has the study's id.
            if any(study.replace("-", "_") in found["Name"] for study in studies):
                yield found["VolumeId"]

    for name in _new_buckets():
        if _is_ours({"Tags": sdk.client("s3").get_bucket_tagging(Bucket=name)["TagSet"]}, studies):
            yield name

    own = [{"Key": "name", "Values": [f"{prefix}/{stack}/" for prefix in (lent_secrets.PREFIX, GENERATED_PREFIX)]}]
    for name in (
        sdk.client("secretsmanager").get_paginator("list_secrets").paginate(Filters=own).search("SecretList[].Name")
    ):
        if any(study in name for study in studies):
            yield name


def _new_buckets() -> Iterator[str]:
    s3 = sdk.client("s3")
    pages = s3.get_paginator("list_buckets").paginate(Prefix=f"{DATA_FOLDER}-", BucketRegion=s3.meta.region_name)
    return (name for name in pages.search("Buckets[].Name") if re.match(new_bucket_prefix(r"\d{12}"), name))


def _is_ours(file_system: Any, studies: list[str]) -> bool:
    return any(tag["Key"] == _TAG and tag["Value"] in studies for tag in file_system.get("Tags", []))
