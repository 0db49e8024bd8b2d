"""Whether an SVM is set up for a study's NFS or SMB, and as whom its clients log in to a share."""

import re

from flipbench.core.errors import FlipbenchError
from flipbench.core.plugins.target import TargetContext
from flipbench.targets.ontap.rest import Api, OntapRefused, facts_of
from flipbench.targets.secrets import read_secret, runner_errors_for_user
from flipbench.workflow.engines.local.secret_files import read_secret_file
from flipbench_runner.secret import parse_secret

NTFS_ADVICE = (
    "The volume's security style is NTFS, where NFS works only if root maps to a Windows user. "
    "Set target.scratch: true, use protocol: smb, or add a mapping with `vserver name-mapping create`."
)


def require_smb_server(api: Api, access: TargetContext) -> None:
    svm = facts_of(access).svm_name
    found = api.find("/protocols/cifs/services", "enabled", where={"svm.name": svm})
    if not found:
        raise FlipbenchError(
            f"The SVM {svm} has no SMB server. Join it to a domain, or for a workgroup run on ONTAP: "
            f"vserver cifs create -vserver {svm} -cifs-server NAME -workgroup WORKGROUP"
        )
    if found[0].get("enabled") is False:
        raise FlipbenchError(f"The SMB server of {svm} is stopped. On ONTAP, run: vserver cifs start -vserver {svm}")


def require_root_mapping(api: Api, access: TargetContext) -> None:
    """Raises FlipbenchError if ONTAP shows that root maps to no Windows user, as on a new SVM."""
    where = {"svm.name": facts_of(access).svm_name}
    try:
        mappings = api.find("/name-services/name-mappings", "pattern", where=where | {"direction": "unix_win"})
        if any(_may_match_root(mapping.text("pattern")) for mapping in mappings):
            return
        services = api.find("/protocols/nfs/services", "windows.default_user", where=where)
    except OntapRefused:
        return
    if not any(service.text("windows.default_user") for service in services):
        raise FlipbenchError(NTFS_ADVICE)


def _may_match_root(pattern: str) -> bool:
    try:
        return re.fullmatch(pattern, "root") is not None
    except re.error:
        # ONTAP also takes a bare `*`.
        return True


def smb_user(access: TargetContext, secret_name: str) -> str:
    """Returns the user of an SMB or Kerberos secret, as a share's permissions name one."""
    world = access.world
    content = (read_secret(world.aws, secret_name) if world.stack else read_secret_file(secret_name)).content
    with runner_errors_for_user():
        secret = parse_secret(secret_name, content, ["username"], ["domain", "realm"])
    name, _, suffix = str(secret["username"]).partition("@")
    domain = suffix or secret.get("domain") or secret.get("realm") or ""
    # ONTAP looks a bare name up among the SVM's local users too.
    return name if "\\" in name or domain.upper() in ("", "WORKGROUP") else f"{domain}\\{name}"
