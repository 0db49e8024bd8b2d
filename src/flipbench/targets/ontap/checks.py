"""For `doctor`: whether ONTAP can be reached, and logged in to."""

from collections.abc import Callable
from functools import partial

from flipbench.aws import network
from flipbench.core.plugins.checks import CannotCheck, TargetCheckup
from flipbench.core.plugins.target import TargetContext
from flipbench.targets.ontap import credentials
from flipbench.targets.ontap.logins import Postponed
from flipbench.targets.ontap.rest import connect

Inspection = Callable[[TargetContext], None]


def check_admin_login(access: TargetContext, checkup: TargetCheckup, secret: str, inspect: Inspection) -> bool:
    """Checks the admin secret, the relay's path to ONTAP, and the login itself. Returns whether it logged in."""
    if not checkup.run("Admin secret", partial(_check_secret, access)):
        return False
    for subnet in checkup.relay_subnets:
        checkup.run("Relay to ONTAP", partial(_check_relay, access, subnet, checkup.relay_security_group, secret))
    # A closed path costs no login: the password is sent only after TLS is up.
    return checkup.run("ONTAP", partial(_log_in, access, checkup, inspect))


def _check_secret(access: TargetContext) -> str:
    connect(access)
    return "It is well formed, and names this server."


def _check_relay(access: TargetContext, subnet: str, security_group: str, secret: str) -> str:
    relay = network.in_subnet(subnet, [security_group])
    login = credentials.fetch(access.world, secret)
    return network.check_path(relay, access.target.network_ends(relay, access.facts), login.server, [login.port])


def _log_in(access: TargetContext, checkup: TargetCheckup, inspect: Inspection) -> str:
    """Logs in once, through the relay. It is recorded like a study's, so a wrong password is never sent twice."""
    try:
        wait_seconds = access.target.identify(access)
        inspect(access)
        # Opening a target that has `scratch` would create a volume.
        if wait_seconds or (not access.target.disposable and access.target.open(access)):
            raise Postponed("ONTAP is busy. Try again shortly.", 0)
        checkup.check_settings()
    except Postponed as postponed:
        raise CannotCheck(str(postponed)) from None
    return f"Logged in to ONTAP {access.facts.environment['ONTAP version']}, which has every setting of the study."
