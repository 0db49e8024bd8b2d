"""The ONTAP double's QoS policies."""

import uuid

from tests.doubles.ontap_rules import Error, check, nest

POLICIES = "/storage/qos/policies"
_LIMITS = dict.fromkeys(("fixed.max_throughput_iops", "fixed.max_throughput_mbps"), int)
FIELDS = {POLICIES: ["uuid", "name", "svm.uuid", "svm.name", *_LIMITS]}


def add_policy(ontap, name, svm="svm1", **limits):
    if any(policy["name"] == name for policy in ontap.qos_policies):
        raise Error(409, 8454147, "A policy of this name exists.")
    fixed = {"max_throughput_iops": 0, "max_throughput_mbps": 0} | limits
    # One without an SVM is the cluster's.
    owner = {"svm": ontap.svms[svm]} if svm else {}
    ontap.qos_policies.append({"uuid": str(uuid.uuid4()), "name": name, "fixed": fixed} | owner)


def assign(ontap, volume, name):
    """A volume shows its policy's limits, and has no `qos` without a policy."""
    found = [policy for policy in ontap.qos_policies if policy["name"] == name]
    if name == "none":
        volume.pop("qos", None)
    elif found:
        volume["qos"] = {"policy": {"name": name} | found[0]["fixed"]}
    else:
        raise Error(400, 8454210, f'The policy "{name}" does not exist in this SVM.')


def change(ontap, method, policy, fields):
    """Returns the effect of a POST, or of a PATCH or DELETE of `policy`."""
    check(fields, _LIMITS | ({"name": str, "svm.uuid": str} if method == "POST" else {}))
    users = [
        v for v in ontap.volumes.values() if policy and v.get("qos", {}).get("policy", {}).get("name") == policy["name"]
    ]

    limits = (policy["fixed"] if policy else {}) | nest(fields).get("fixed", {})
    iops, mbps = limits.get("max_throughput_iops"), limits.get("max_throughput_mbps")
    if method != "DELETE" and iops and mbps and not 1 <= 1024 * mbps / iops <= 4096:
        raise Error(400, 8454260, "The ratio of max_throughput_mbps and max_throughput_iops must be within 1 to 4096.")

    def create():
        [svm] = [name for name, svm in ontap.svms.items() if svm["uuid"] == fields["svm.uuid"]]
        add_policy(ontap, fields["name"], svm, **nest(fields).get("fixed", {}))

    def patch():
        nest(fields, policy)
        for volume in users:
            assign(ontap, volume, policy["name"])

    def delete():
        # On FSx, deleting a policy that is in use succeeds, and lifts the limit.
        ontap.qos_policies.remove(policy)
        for volume in users:
            assign(ontap, volume, "none")

    return {"POST": create, "PATCH": patch, "DELETE": delete}[method]
