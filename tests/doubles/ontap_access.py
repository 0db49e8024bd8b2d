"""Who may reach the ONTAP double's volumes: export policies, share permissions and name mappings."""

import itertools
import re

from tests.doubles.ontap_kerberos import POLICIES
from tests.doubles.ontap_rules import Error, check

MAPPINGS = "/name-services/name-mappings"
FIELDS = {MAPPINGS: ["svm.uuid", "svm.name", "direction", "pattern"]}
_ids = itertools.count(8589934600)


def policy_of(ontap, volume):
    name = volume["nas"]["export_policy"]["name"]
    [policy] = [found for found in ontap.kerberos[POLICIES] if found["name"] == name]
    return policy


def admits(ontap, volume, address):
    """Whether an NFS client can mount the volume, and write in it as root."""
    mapped = any(re.fullmatch(found["pattern"], "root") for found in ontap.name_mappings)
    return (volume["nas"]["security_style"] != "ntfs" or mapped) and any(
        client["match"] in (address, "0.0.0.0/0") and {"nfs", "any"} & {*rule["protocols"]}
        for rule in policy_of(ontap, volume)["rules"]
        for client in rule["clients"]
    )


def require_policy(ontap, fields):
    names = [policy["name"] for policy in ontap.kerberos[POLICIES]]
    if fields.get("nas.export_policy.name", "default") not in names:
        raise Error(400, 1703954, "The export policy does not exist.")


def change_policy(ontap, method, keys, fields):
    policies = ontap.kerberos[POLICIES]
    for rule in fields.get("rules", []):
        if not all(rule.get(key) for key in ("clients", "ro_rule", "rw_rule")):
            raise Error(400, 262177, "A rule needs clients, ro_rule and rw_rule.")
    if method == "POST":
        check(fields, {"name": str, "svm.uuid": str, "rules": list})
        if any(policy["name"] == fields["name"] for policy in policies):
            raise Error(409, 1703946, "Duplicate entry.")
        [svm] = [svm for svm in ontap.svms.values() if svm["uuid"] == fields["svm.uuid"]]
        policies.append({"id": next(_ids), "svm": svm, "name": fields["name"], "rules": fields.get("rules", [])})
        return
    [policy] = [policy for policy in policies if [str(policy["id"])] == keys]
    if method == "PATCH":
        check(fields, {"rules": list})
        policy.update(fields)
    elif any(policy_of(ontap, volume) is policy for volume in ontap.volumes.values()):
        raise Error(409, 1703944, "The export policy is in use by a volume.")
    else:
        policies.remove(policy)


def delete_permission(share, user, kind):
    found = [entry for entry in share["acls"] if (entry["user_or_group"], entry["type"]) == (user, kind)]
    if not found:
        raise Error(404, 4, "entry doesn't exist")
    share["acls"].remove(found[0])
