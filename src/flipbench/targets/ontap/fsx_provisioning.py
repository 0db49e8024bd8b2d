"""Creates an FSx for ONTAP file system and its SVM for a study, and empties it so that it can be deleted."""

from functools import partial
from typing import Any

from flipbench.aws import instances, network
from flipbench.core.errors import FlipbenchError
from flipbench.core.plugins.target import TargetContext
from flipbench.targets import creation, fsx_creation
from flipbench.targets.fsx_creation import IN_TRANSITION
from flipbench.targets.ontap import fsx, fsx_passwords, fsx_scratch
from flipbench.targets.ontap.fsx_sizing import Sizing
from flipbench.targets.ontap.scratch import name_of

_SVM_NAME = "flipbench"


def provide(access: TargetContext, sizing: Sizing) -> fsx.Svm | None:
    """Returns the SVM of the target's file system, or None while either is being made."""
    system = fsx_creation.provide(access, partial(_request, access, sizing))
    if system is None:
        return None
    listed = fsx.svm_descriptions(access.world.aws, system["FileSystemId"])
    found = next((svm for svm in listed if svm["Name"] == _SVM_NAME), None)
    if found is None:
        if fsx_creation.first_user(access).number == access.number:
            _create_svm(access, system["FileSystemId"])
        return None
    if found["Lifecycle"] not in ("CREATING", "PENDING", "CREATED"):
        reason = found.get("LifecycleTransitionReason", {}).get("Message", f"It is {found['Lifecycle'].lower()}")
        raise FlipbenchError(f"FSx could not make the SVM: {reason.rstrip('.')}. Run the study again.")
    is_ready = found["Lifecycle"] == "CREATED" and found.get("UUID")
    return fsx.svm(access.world.aws, found["StorageVirtualMachineId"]) if is_ready else None


def subnets_to_use(sizing: Sizing, subnets: list[Any]) -> list[str]:
    """Returns the ids of the file system's subnets, given one in each zone with the clients' first."""
    if sizing.multi_az and len(subnets) < 2:
        raise FlipbenchError(
            "A Multi-AZ file system needs two zones, and the stack has subnets in only one. "
            "Use a Single-AZ target.deployment, or deploy with a subnet in another zone."
        )
    return [subnet["SubnetId"] for subnet in subnets[: 2 if sizing.multi_az else 1]]


def _request(access: TargetContext, sizing: Sizing, subnets: list[Any]) -> dict[str, object]:
    """Stores the file system's passwords, and returns the arguments of CreateFileSystem."""
    ids = subnets_to_use(sizing, subnets)
    configuration = fsx_creation.usual_configuration(access) | {
        "DeploymentType": sizing.deployment_type,
        "ThroughputCapacityPerHAPair": sizing.throughput_mbps,
        "FsxAdminPassword": fsx_passwords.generate(access, "admin"),
    }
    users = [target for target in access.all_targets if target.new_server == access.target.new_server]
    if any(target.network_protocol == "smb" for target in (access.target, *users)):
        fsx_passwords.generate(access, "smb")
    if sizing.ssd_iops:
        configuration["DiskIopsConfiguration"] = {"Mode": "USER_PROVISIONED", "Iops": sizing.ssd_iops}
    if sizing.multi_az:
        configuration |= {"PreferredSubnetId": ids[0], "RouteTableIds": _route_tables(access)}
    return {
        "FileSystemType": "ONTAP",
        "StorageCapacity": sizing.ssd_gib,
        "SubnetIds": ids,
        "OntapConfiguration": configuration,
    }


def _route_tables(access: TargetContext) -> list[str]:
    """Returns the route tables of the relay and the clients, which need routes to a Multi-AZ file system."""
    subnets = set(creation.stack_of(access.world).subnets.split(","))
    for spec in access.client_specs:
        subnets |= {spec.subnet} if spec.subnet else set()
        subnets |= {node["SubnetId"] for node in instances.described(spec.nodes[: spec.size])} if spec.nodes else set()
    return sorted({network.route_table(network.in_subnet(subnet, ()))["RouteTableId"] for subnet in subnets})


def _create_svm(access: TargetContext, file_system: str) -> None:
    with fsx_creation.refusals_for_user("the SVM"):
        access.world.aws("fsx").create_storage_virtual_machine(
            ClientRequestToken=fsx_creation.token(access, "svm"),
            FileSystemId=file_system,
            Name=_SVM_NAME,
            RootVolumeSecurityStyle="UNIX",
            Tags=creation.tags(access),
        )


def delete_contents(access: TargetContext, file_system: str) -> bool:
    """Deletes the target's volume and, once no target has one, the SVM. Returns whether the file system is empty."""
    aws = access.world.aws
    volumes = [volume for volume in fsx.volumes_in(aws, "file-system-id", file_system) if not volume.is_root]
    for volume in volumes:
        if volume.name == name_of(access) and volume.lifecycle not in IN_TRANSITION:
            fsx_scratch.delete_without_backup(aws, volume.id)
    if volumes:
        return False
    svms = fsx.svm_descriptions(aws, file_system)
    for svm in svms:
        if svm["Lifecycle"] not in IN_TRANSITION:
            aws("fsx").delete_storage_virtual_machine(StorageVirtualMachineId=svm["StorageVirtualMachineId"])
    return not svms
