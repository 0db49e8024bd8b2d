"""The server's side of Kerberos. It is the user's to set up: a study only reads it, and says what is missing."""

from collections.abc import Collection, Mapping, Sequence

from flipbench.core.errors import FlipbenchError
from flipbench.core.models import Value
from flipbench.core.plugins.checks import CannotCheck
from flipbench.core.plugins.target import TargetContext
from flipbench.targets.ontap.rest import Api, connect, facts_of

_MANUAL = "docs/kerberos.md has the steps."


def find_nfs_principal(api: Api, access: TargetContext) -> str:
    """Notes the host in the SPN of the interface that clients mount, and returns the SPN's realm."""
    facts, address = facts_of(access), access.facts.address
    where = {"svm.name": facts.svm_name}
    found = api.find("/protocols/nfs/kerberos/interfaces", "enabled", "spn", "interface.ip.address", where=where)
    mounted = [record for record in found if record.text("interface.ip.address") == address]
    spns = {record.text("spn") for record in mounted or found if record.get("enabled") is True}
    if not spns:
        raise FlipbenchError(
            f"Kerberos is not enabled for NFS at {address}, in the SVM {facts.svm_name}. Enable it with "
            f"`vserver nfs kerberos interface enable`; {_MANUAL}"
        )
    spns = {spn for spn in spns if _host_of(spn) == address} or spns
    if len(spns) > 1:
        raise FlipbenchError(
            f"The SVM {facts.svm_name} has the SPNs {', '.join(sorted(spns))}, and ONTAP does not say which is "
            f"{address}'s. Set target.server to the IP address of one interface."
        )
    [spn] = spns
    facts.kerberos_name = _host_of(spn)
    return spn.rpartition("@")[2]


def find_smb_principal(api: Api, access: TargetContext) -> str:
    """Notes the SMB server's name in its domain, and returns the domain's realm."""
    facts = facts_of(access)
    found = api.find("/protocols/cifs/services", "name", "ad_domain.fqdn", where={"svm.name": facts.svm_name})
    if not found or not found[0].text("ad_domain.fqdn"):
        raise FlipbenchError(
            f"The SVM {facts.svm_name} is in no domain, so Kerberos cannot work. Join it to one, or use smb_secret."
        )
    domain = found[0].text("ad_domain.fqdn")
    facts.kerberos_name = f"{found[0].text('name')}.{domain}".lower()
    return domain.upper()


def require_realm(server_realm: str, user_realm: str) -> None:
    """Raises FlipbenchError unless the user is in the server's realm.

    A client is told of one KDC, so it cannot follow a trust into another realm.
    """
    if server_realm.upper() != user_realm:
        raise FlipbenchError(
            f"The server is in the realm {server_realm}, and the secret's user is in another. "
            "Store a user of the server's realm."
        )


def flavours_of(arm_settings: Sequence[Mapping[str, Value]]) -> set[str]:
    """Returns the values of `nfs.sec` that these arms ask for."""
    return {str(settings["nfs.sec"]) for settings in arm_settings if "nfs.sec" in settings}


def check_export(access: TargetContext, policy: str | None, flavours: Collection[str]) -> str:
    """Checks for `doctor` that an export policy, by default the volume's, lets each security flavour write."""
    api, svm = connect(access), facts_of(access).svm_name
    if policy is None:
        where = {"svm.name": svm, "name": facts_of(access).volume_name}
        volumes = api.find("/storage/volumes", "nas.export_policy.name", where=where)
        if not volumes:
            raise FlipbenchError(f"The SVM {svm} has no volume {where['name']}. Correct target.svm or target.volume.")
        policy = volumes[0].text("nas.export_policy.name")
    found = api.find("/protocols/nfs/export-policies", "rules", where={"svm.name": svm, "name": policy})
    if not found:
        raise CannotCheck(f"ONTAP does not show the export policy {policy}. Check that it allows each nfs.sec.")
    allowed = set()
    for rule in found[0].records("rules"):
        reading, writing = rule.get("ro_rule"), rule.get("rw_rule")
        assert isinstance(reading, list) and isinstance(writing, list), "ONTAP requires both of every rule"
        allowed |= {f for f in flavours if all(f in listed or "any" in listed for listed in (reading, writing))}
    if lacking := sorted(set(flavours) - allowed):
        wanted = ",".join(sorted(flavours))
        raise FlipbenchError(
            f"No rule of the export policy {policy} lets {', '.join(lacking)} write. Use a scratch volume, which gets "
            "a policy of its own; or add a rule for the clients alone, with their addresses for CLIENTS: vserver "
            f"export-policy rule create -vserver {svm} -policyname {policy} -ruleindex 1 -clientmatch CLIENTS "
            f"-protocol nfs -rorule {wanted} -rwrule {wanted} -superuser {wanted}"
        )
    return f"The export policy {policy} lets {', '.join(sorted(flavours))} write."


def _host_of(spn: str) -> str:
    return spn.removeprefix("nfs/").rpartition("@")[0]
