"""The EFS and FSx file systems of this account and region, with every name and address that reaches each."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

_Aws = Callable[..., Any]
_ALLOWED = {"Key": "flipbench", "Value": "allowed"}
_ID_IN_NAME = re.compile(r"(?:^|\.)(fs-[0-9a-f]{8,})\.(?:efs|efs-fips|fsx)\.")
_MAX_FILTER_VALUES = 200


class AwsFileSystem(NamedTuple):
    id: str
    # `EFS`, or FSx's type: `ONTAP`, `OPENZFS`, `WINDOWS` or `LUSTRE`.
    type: str
    allowed: bool
    # The command that tags it flipbench=allowed.
    tagging_command: str
    # Each name and IPv4 address, with the subnet that is behind it.
    subnets: dict[str, str]
    # On ONTAP: the SVM that answers at each of those.
    svms: dict[str, str]
    # FSx's, such as `SSD` or `INTELLIGENT_TIERING`.
    storage_type: str = "SSD"

    def answers_at(self, host: str) -> bool:
        """Whether `host` is one of its addresses, or a name that AWS gave it."""
        return host in self.subnets or self.id in _ID_IN_NAME.findall(host)


def file_servers(aws: _Aws) -> list[AwsFileSystem]:
    return [*_efs(aws), *_fsx(aws)]


def fsx_tagging_command(arn: str) -> str:
    """Returns the command that tags an FSx file system or volume flipbench=allowed."""
    return f"aws fsx tag-resource --resource-arn {arn} --tags Key=flipbench,Value=allowed"


def _listed(aws: _Aws, service: str, operation: str, key: str, **request: Any) -> list[Any]:
    pages = aws(service).get_paginator(operation).paginate(**request)
    return [item for page in pages for item in page.get(key, [])]


def _efs(aws: _Aws) -> Iterator[AwsFileSystem]:
    for system in _listed(aws, "efs", "describe_file_systems", "FileSystems"):
        name = system["FileSystemId"]
        try:
            targets = _listed(aws, "efs", "describe_mount_targets", "MountTargets", FileSystemId=name)
        except aws("efs").exceptions.FileSystemNotFound:
            # Another study has just deleted its own.
            continue
        command = f"aws efs tag-resource --resource-id {name} --tags Key=flipbench,Value=allowed"
        subnets = {target["IpAddress"]: target["SubnetId"] for target in targets if "IpAddress" in target}
        yield AwsFileSystem(name, "EFS", _ALLOWED in system["Tags"], command, subnets, {})


def _fsx(aws: _Aws) -> Iterator[AwsFileSystem]:
    systems = _listed(aws, "fsx", "describe_file_systems", "FileSystems")
    if not systems:
        return
    all_svms = _listed(aws, "fsx", "describe_storage_virtual_machines", "StorageVirtualMachines")
    interfaces = _interface_addresses(aws, [name for each in systems for name in each.get("NetworkInterfaceIds", [])])
    for system in systems:
        name, kind = system["FileSystemId"], system["FileSystemType"]
        svms = {
            host.lower(): svm["StorageVirtualMachineId"]
            for svm in all_svms
            if svm["FileSystemId"] == name
            for endpoint in svm.get("Endpoints", {}).values()
            for host in (endpoint.get("DNSName"), *endpoint.get("IpAddresses", []))
            if host
        }
        zfs, windows = system.get("OpenZFSConfiguration", {}), system.get("WindowsConfiguration", {})
        # The addresses of a Multi-AZ file system float, and so belong to no interface.
        hosts = [
            *svms,
            system.get("DNSName"),
            zfs.get("EndpointIpAddress"),
            windows.get("PreferredFileServerIp"),
            *(alias["Name"] for alias in windows.get("Aliases", [])),
            *(address for each in system.get("NetworkInterfaceIds", []) for address in interfaces.get(each, [])),
        ]
        configuration = system.get("OntapConfiguration") or zfs or windows
        subnet = configuration.get("PreferredSubnetId") or system["SubnetIds"][0]
        command = fsx_tagging_command(system["ResourceARN"])
        subnets = {host.lower(): subnet for host in hosts if host}
        allowed = _ALLOWED in system.get("Tags", [])
        yield AwsFileSystem(name, kind, allowed, command, subnets, svms, system.get("StorageType", "SSD"))


def _interface_addresses(aws: _Aws, ids: list[str]) -> dict[str, list[str]]:
    found = {}
    for start in range(0, len(ids), _MAX_FILTER_VALUES):
        wanted = [{"Name": "network-interface-id", "Values": ids[start : start + _MAX_FILTER_VALUES]}]
        for interface in _listed(aws, "ec2", "describe_network_interfaces", "NetworkInterfaces", Filters=wanted):
            found[interface["NetworkInterfaceId"]] = [a["PrivateIpAddress"] for a in interface["PrivateIpAddresses"]]
    return found


def volume_at(aws: _Aws, server: AwsFileSystem, host: str, export: str) -> str | None:
    """Returns the id of the FSx volume that holds an NFS export, or None if that is not known."""
    wanted = [{"Name": "file-system-id", "Values": [server.id]}]
    by_path = {}
    for volume in _listed(aws, "fsx", "describe_volumes", "Volumes", Filters=wanted):
        path = volume.get("OpenZFSConfiguration", {}).get("VolumePath")
        if (ontap := volume.get("OntapConfiguration")) and ontap["StorageVirtualMachineId"] == server.svms.get(host):
            path = ontap.get("JunctionPath")
        if path and f"{export}/".startswith(f"{path.rstrip('/')}/"):
            by_path[path] = str(volume["VolumeId"])
    return by_path[max(by_path, key=len)] if by_path else None
