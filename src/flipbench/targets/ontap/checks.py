"""For `doctor`: whether ONTAP can be reached, and logged in to."""

from functools import partial

from flipbench.aws import network, sdk
from flipbench.core.errors import FlipbenchError
from flipbench.core.plugins.checks import CannotCheck, NetworkLocation, TargetCheckup
from flipbench.core.plugins.target import TargetContext
from flipbench.targets.ontap import credentials
from flipbench.targets.ontap.logins import Postponed
from flipbench.targets.ontap.rest import connect


def check_admin_login(access: TargetContext, checkup: TargetCheckup, secret: str) -> None:
    """Checks the admin secret, the relay's path to ONTAP, and the login itself."""
    if not checkup.run("Admin secret", partial(_check_secret, access)):
        return
    for subnet in checkup.relay_subnets:
        checkup.run("Relay to ONTAP", partial(_check_relay, access, subnet, checkup.relay_security_group, secret))
    # A closed path costs no login: the password is sent only after TLS is up.
    checkup.run("ONTAP", partial(_log_in, access, checkup))


def _check_secret(access: TargetContext) -> str:
    connect(access)
    return "It is well formed, and names this server."


def _check_relay(access: TargetContext, subnet: str, security_group: str, secret: str) -> str:
    relay = network.in_subnet(subnet, [security_group])
    login = credentials.fetch(access.world, secret)
    return network.check_path(relay, access.target.network_ends(relay, access.facts), login.server, [login.port])


def _log_in(access: TargetContext, checkup: TargetCheckup) -> str:
    """Logs in once, through the relay. It is recorded like a study's, so a wrong password is never sent twice."""
    try:
        version = access.facts.environment["ONTAP version"] = connect(access).log_in()
        checkup.check_settings()
        # Opening a target that has `scratch` would create a volume.
        if not access.target.disposable and access.target.open(access):
            raise Postponed("ONTAP is busy. Try again shortly.", 0)
    except Postponed as postponed:
        raise CannotCheck(str(postponed)) from None
    return f"Logged in to ONTAP {version}, which has every setting of the study."


def fsx_network_ends(source: NetworkLocation, file_system: str) -> list[NetworkLocation]:
    (found,) = sdk.client("fsx").describe_file_systems(FileSystemIds=[file_system])["FileSystems"]
    if not found.get("NetworkInterfaceIds"):
        raise CannotCheck(f"FSx lists no network interface for {file_system}. Check its security groups yourself.")
    ends = network.interfaces(NetworkInterfaceIds=found["NetworkInterfaceIds"])
    # A Multi-AZ file system's addresses float, and FSx routes them only in the tables that it is given.
    tables, own = found["OntapConfiguration"].get("RouteTableIds"), network.route_table(source)["RouteTableId"]
    if tables and source.vpc == ends[0].vpc and own not in tables:
        raise FlipbenchError(
            f"{own} has no route to the floating addresses of {file_system}. Run:\n"
            f"aws fsx update-file-system --file-system-id {file_system} --ontap-configuration AddRouteTableIds={own}"
        )
    return ends
