"""For `doctor`: where a client reaches an EFS file system."""

from ipaddress import IPv4Network

from flipbench.aws import network, sdk
from flipbench.core.errors import FlipbenchError
from flipbench.core.formats.inventory import TargetFacts
from flipbench.core.plugins.checks import NetworkLocation
from flipbench.targets.efs.facts import EfsFacts


def network_ends(source: NetworkLocation, facts: TargetFacts) -> list[NetworkLocation]:
    if not (file_system := EfsFacts.of(facts).file_system):
        if not set(facts.security_groups) <= set(source.groups):
            raise FlipbenchError(f"A new file system admits only {facts.security_groups[0]}. Add the node to it.")
        return [source._replace(groups=tuple(facts.security_groups))]
    listed = sdk.client("efs").get_paginator("describe_mount_targets").paginate(FileSystemId=file_system)
    for found in listed.search("MountTargets[]"):
        end = network.in_subnet(found["SubnetId"], ())
        if end.zone == source.zone:
            groups = sdk.client("efs").describe_mount_target_security_groups(MountTargetId=found["MountTargetId"])
            return [end._replace(addresses=IPv4Network(found["IpAddress"]), groups=tuple(groups["SecurityGroups"]))]
    raise FlipbenchError(f"{file_system} has no mount target in {source.zone}. Create one, or set clients.subnet.")
