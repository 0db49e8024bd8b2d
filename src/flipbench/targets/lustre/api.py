"""The FSx API's view of a Lustre file system, and the guards on an existing one."""

from collections.abc import Callable
from typing import Any

from flipbench.aws.file_servers import fsx_tagging_command
from flipbench.aws.sdk import error_code
from flipbench.core import units
from flipbench.core.errors import FlipbenchError
from flipbench.core.formats.inventory import SpaceFacts, TargetFacts
from flipbench.targets import addresses, creation, fsx_gauges
from flipbench.targets.fsx_windows import windows_of

# The newest minutes may lack some storage targets, whose space would then seem to be taken.
_SETTLED_SECONDS = 180


def describe(aws: Callable[..., Any], file_system: str) -> Any:
    try:
        listed = aws("fsx").describe_file_systems(FileSystemIds=[file_system])["FileSystems"]
    except Exception as error:
        if error_code(error) != "FileSystemNotFound":
            raise
        listed = []
    if not listed or listed[0]["FileSystemType"] != "LUSTRE":
        raise FlipbenchError(f"There is no FSx for Lustre {file_system} in this region. Correct target.file_system.")
    return listed[0]


def note_file_system(facts: TargetFacts, found: Any) -> None:
    """Adds to the facts how to mount the file system, and what it is."""
    lustre, size_gib = found["LustreConfiguration"], found.get("StorageCapacity", 0)
    deployment_type, tier = lustre["DeploymentType"], lustre.get("PerUnitStorageThroughput", 0)
    facts.address, facts.path, facts.subnet = found.get("DNSName"), lustre["MountName"], found["SubnetIds"][0]
    facts.resources["file_system"] = found["FileSystemId"]
    # EFA changes how many servers there are.
    in_tables = deployment_type == "PERSISTENT_2" and not lustre.get("EfaEnabled")
    facts.capacities = {"size_gib": size_gib, "tier": tier if in_tables else 0}
    facts.environment = {
        "Deployment type": deployment_type + (", with EFA, used over TCP" if lustre.get("EfaEnabled") else ""),
        "Lustre version": found.get("FileSystemTypeVersion", "unknown"),
        "Size": f"{size_gib:,} GiB" + (f" at {tier:,} MBps/TiB" if tier else ""),
        "Compression before the study": lustre.get("DataCompressionType", "NONE").lower(),
    }


def existing_facts(found: Any) -> TargetFacts:
    facts = TargetFacts(
        leases=[f"fsx:{found['FileSystemId']}"],
        space=SpaceFacts(ssd_bytes=found.get("StorageCapacity", 0) * units.GIB),
        windows=windows_of(found["LustreConfiguration"]),
    )
    note_file_system(facts, found)
    return facts


def read_space(aws: Callable[..., Any], facts: TargetFacts, now: float) -> None:
    """Notes how full an existing file system is, from CloudWatch."""
    known, whole = facts.space, {"FileSystemId": facts.resources["file_system"]}
    assert known, "the provisioned size is noted first"
    query = {"free": ("FreeDataStorageCapacity", whole)}
    if latest := fsx_gauges.latest_if_readable(aws, query, now - _SETTLED_SECONDS, "Sum"):
        known.ssd_used_bytes = max(known.ssd_bytes - latest["free"], 0)
    known.note_first_look(now)


def refuse_unusable(aws: Callable[..., Any], found: Any) -> None:
    name = found["FileSystemId"]
    if creation.tag_of(found, "flipbench") != "allowed":
        raise FlipbenchError(
            f"{name} is not tagged flipbench=allowed. If it may be put under load, run: "
            + fsx_tagging_command(found["ResourceARN"])
        )
    if found["Lifecycle"] != "AVAILABLE":
        raise FlipbenchError(f"{name} is {found['Lifecycle'].lower()}. Run the study when it is available.")
    if found.get("StorageType") == "INTELLIGENT_TIERING":
        raise FlipbenchError(addresses.intelligent_tiering_refusal(name))
    if bucket := _exported_to(aws, name):
        raise FlipbenchError(
            f"{name} exports all that is written to it to {bucket}, where the study's files would be billed and could "
            "stay. Remove target.file_system, and give the tier and size of one to create."
        )


def _exported_to(aws: Callable[..., Any], file_system: str) -> str | None:
    """Returns the place in S3 to which the top of the file system is exported automatically, if there is one."""
    request: dict[str, object] = {"Filters": [{"Name": "file-system-id", "Values": [file_system]}]}
    while True:
        page = aws("fsx").describe_data_repository_associations(**request)
        for link in page.get("Associations", []):
            if link.get("FileSystemPath") == "/" and link.get("S3", {}).get("AutoExportPolicy", {}).get("Events"):
                return str(link["DataRepositoryPath"])
        if not page.get("NextToken"):
            return None
        request["NextToken"] = page["NextToken"]
