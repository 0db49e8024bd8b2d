"""`kerberos_secret`, which targets of several kinds take: where it can be used, and whether it is well formed."""

from typing import Annotated

from pydantic import Field

from flipbench.core.errors import BadInput
from flipbench.core.plugins.checks import TargetCheckup
from flipbench.core.plugins.target import TargetContext
from flipbench.core.study.clients import Clients
from flipbench.targets.names import KerberosSecretName
from flipbench.targets.secrets import read_secret, runner_errors_for_user
from flipbench_runner.kerberos_secret import KEYS, parse_kerberos_secret

KerberosSecret = Annotated[
    KerberosSecretName | None,
    Field(description="The Secrets Manager name of a Kerberos login, for new clients that are in no domain."),
]
_DNS_PORT, _LDAP_PORT = 53, 389


def check_kerberos_clients(clients: Clients | None, smb_secret: str | None = None) -> None:
    """Raises BadInput unless these clients can log in with a `kerberos_secret`."""
    if smb_secret:
        raise BadInput(
            "target.kerberos_secret",
            "This and smb_secret are two ways to log in. Keep one, or give each to an arm of its own.",
        )
    if clients is None:
        raise BadInput(
            "target.kerberos_secret",
            "This would replace this machine's Kerberos configuration. Remove it to use the machine's own identity: "
            "its keytab, or root's ticket.",
        )
    if clients.nodes:
        raise BadInput(
            "target.kerberos_secret",
            "This replaces a client's Kerberos configuration, so it is only for clients that the study launches. "
            "Remove it to use the nodes' own domain identity, or remove clients.nodes.",
        )


def check_kerberos_secret(access: TargetContext, checkup: TargetCheckup, name: str) -> str | None:
    """Checks the secret for `doctor`, and returns its realm, or None if the check failed.

    It also asks for the clients' path to the KDC to be checked.
    """
    realms = []

    def check() -> str:
        with runner_errors_for_user():
            login = parse_kerberos_secret(name, read_secret(access.world.aws, name, KEYS).content)
        realms.append(login.realm)
        ports = [login.kdc_port]
        # Windows finds the controller through the domain's DNS, and then asks it by LDAP.
        if any(spec.os == "windows" for spec in access.client_specs):
            ports += [_DNS_PORT, _LDAP_PORT]
        checkup.clients_must_reach("the KDC", login.kdc, ports)
        return f"{name} is well formed. Only a client can try its password."

    return realms[0] if checkup.run("Kerberos secret", check) else None
