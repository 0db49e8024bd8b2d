"""The ONTAP double's Kerberos set-up, which a study only reads."""

import json

INTERFACES, POLICIES = "/protocols/nfs/kerberos/interfaces", "/protocols/nfs/export-policies"
FIELDS = {
    INTERFACES: ["svm.uuid", "svm.name", "enabled", "spn", "interface.ip.address"],
    POLICIES: ["svm.uuid", "svm.name", "id", "name", "rules"],
}
REALM, NFS_NAME = "CORP.EXAMPLE.INVALID", "nfs.corp.example.invalid"


def set_up(svm):
    """Returns the records of an SVM that was set up as the manual says."""
    rule = {key: ["sys", "krb5", "krb5i", "krb5p"] for key in ("ro_rule", "rw_rule")}
    rule |= {"clients": [{"match": "0.0.0.0/0"}], "protocols": ["any"]}
    return {
        INTERFACES: [interface(svm, "127.0.0.1", NFS_NAME)],
        POLICIES: [{"id": 8589934593, "svm": svm, "name": "default", "rules": [rule]}],
    }


def interface(svm, address, name):
    enabled = {"enabled": True, "spn": f"nfs/{name}@{REALM}"} if name else {"enabled": False}
    return {"svm": svm, "interface": {"ip": {"address": address}}} | enabled


def secret(**keys):
    return json.dumps({"username": "bench", "password": "a password", "realm": REALM, "kdc": "10.0.0.10"} | keys)
