"""For `doctor`: where a client reaches an FSx file system."""

from flipbench.aws import network, sdk
from flipbench.core.errors import FlipbenchError
from flipbench.core.plugins.checks import CannotCheck, NetworkLocation

# By the file system's type: its part of the description, and the option that changes that part.
_CONFIGURATIONS = {
    "LUSTRE": ("LustreConfiguration", "--lustre-configuration"),
    "ONTAP": ("OntapConfiguration", "--ontap-configuration"),
    "OPENZFS": ("OpenZFSConfiguration", "--open-zfs-configuration"),
}


def network_ends(source: NetworkLocation, file_system: str) -> list[NetworkLocation]:
    """Returns the file system's network interfaces. Raises FlipbenchError if `source` has no route to them."""
    (found,) = sdk.client("fsx").describe_file_systems(FileSystemIds=[file_system])["FileSystems"]
    if not found.get("NetworkInterfaceIds"):
        raise CannotCheck(f"FSx lists no network interface for {file_system}. Check its security groups yourself.")
    ends = network.interfaces(NetworkInterfaceIds=found["NetworkInterfaceIds"])
    configuration, option = _CONFIGURATIONS[found["FileSystemType"]]
    # A Multi-AZ file system's addresses float, and FSx routes them only in the tables that it is given.
    tables, own = found[configuration].get("RouteTableIds"), network.route_table(source)["RouteTableId"]
    if tables and source.vpc == ends[0].vpc and own not in tables:
        raise FlipbenchError(
            f"{own} has no route to the floating addresses of {file_system}. Run:\n"
            f"aws fsx update-file-system --file-system-id {file_system} {option} AddRouteTableIds={own}"
        )
    return ends
