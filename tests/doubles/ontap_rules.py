"""What the ONTAP double accepts as a change, what it refuses, and what else a change does."""

import re

_WHEN = ("none", "inline", "background", "both")
_POLICIES = ("none", "snapshot_only", "auto", "all")
# Each settable field, with its type or its values.
CIFS = dict.fromkeys(
    ("security.smb_encryption", "security.smb_signing", "options.multichannel", "options.large_mtu"), bool
) | {"options.smb_credits": range(2, 8193)}
NFS = {
    "transport.tcp_max_transfer_size": int,
    "protocol.v41_features.pnfs_enabled": bool,
    "protocol.v4_session_slots": range(1, 2001),
}
VOLUME = {
    "nas.path": str,
    "nas.unix_permissions": int,
    "nas.export_policy.name": str,
    "access_time_enabled": bool,
    "qos.policy.name": str,
    "cloud_write_enabled": bool,
    "aggressive_readahead_mode": ("none", "file_prefetch", "cross_file_sequential_read"),
    "tiering.policy": _POLICIES,
    "tiering.min_cooling_days": range(2, 184),
    "efficiency.compression": _WHEN,
    "efficiency.dedupe": _WHEN,
    "efficiency.cross_volume_dedupe": _WHEN,
}
NEW_VOLUME = {
    **dict.fromkeys(("name", "svm.uuid", "comment", "nas.path", "nas.export_policy.name", "snapshot_policy.name"), str),
    "aggregates": list,
    "size": int,
    "style": ("flexvol", "flexgroup"),
    "constituents_per_aggregate": range(1, 1001),
    "guarantee.type": ("none", "volume"),
    "nas.security_style": ("unix", "ntfs", "mixed"),
    "nas.unix_permissions": int,
    "tiering.policy": _POLICIES,
}


class Error(Exception):
    def __init__(self, status, code, message):
        self.status, self.code, self.message = status, code, message


def flat(record, prefix=""):
    fields = {}
    for key, value in record.items():
        fields |= flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return fields


def nest(fields, into=None):
    into = {} if into is None else into
    for field, value in fields.items():
        *parents, last = field.split(".")
        place = into
        for parent in parents:
            place = place.setdefault(parent, {})
        place[last] = value
    return into


def check(fields, allowed):
    for field, value in fields.items():
        if field not in allowed:
            raise Error(400, 262196, f'Field "{field}" cannot be set in this operation')
        rule = allowed[field]
        if not (type(value) is rule if isinstance(rule, type) else value in rule):
            raise Error(400, 262197, f'The value "{value}" is invalid for field "{field}"')


def patch(record, fields, allowed):
    check(fields, allowed)
    nest(fields, record)


def patch_nfs(service, fields):
    check(fields, NFS)
    size = fields.get("transport.tcp_max_transfer_size", 65536)
    if size % 4096 or not 8192 <= size <= 1048576:
        raise Error(400, 3277140, "The TCP transfer size must be a multiple of 4096, from 8192 to 1048576.")
    nest(fields, service)


def patch_volume(volume, fields):
    after = flat(volume) | fields
    policy = after["tiering.policy"]
    if after["cloud_write_enabled"] and policy != "all":
        raise Error(400, 918601, 'Cloud write needs the tiering policy "all".')
    if "tiering.min_cooling_days" in fields and policy not in ("auto", "snapshot_only"):
        raise Error(400, 918196, 'Cooling days need the tiering policy "auto" or "snapshot_only".')
    if after["efficiency.dedupe"] != "both" and after["efficiency.cross_volume_dedupe"] not in (
        "none",
        after["efficiency.dedupe"],
    ):
        raise Error(400, 6881332, "Cross-volume deduplication needs deduplication.")
    if policy != volume["tiering"]["policy"]:
        volume["tiering"] = {"auto": {"min_cooling_days": 31}, "snapshot_only": {"min_cooling_days": 2}}.get(policy, {})
    nest(fields, volume)
    features = {after[field] for field in VOLUME if field.startswith("efficiency.")}
    volume["efficiency"]["state"] = {("none",): "disabled", ("both",): "enabled"}.get(tuple(features), "custom")


def create_volume(ontap, fields):
    if fields["name"] in ontap.volumes:
        raise Error(400, 917536, "Duplicate volume name.")
    if not re.fullmatch(r"[A-Za-z_]\w{0,202}", fields["name"]):
        raise Error(400, 917888, "A volume name has only letters, digits and underscores.")
    if fields.get("aggregates") != [{"name": ontap.aggregate["name"]}]:
        raise Error(400, 787140, "One of aggregates.name or aggregates.uuid must be given.")
    if (fields.get("style") == "flexgroup") != ("constituents_per_aggregate" in fields):
        raise Error(400, 918242, "On one aggregate, constituents_per_aggregate is what makes a FlexGroup.")
    if fields.get("nas.security_style") == "ntfs" and "nas.unix_permissions" in fields:
        raise Error(400, 262197, "UNIX permissions cannot be set on a volume whose security style is NTFS.")
    [svm] = [name for name, svm in ontap.svms.items() if svm["uuid"] == fields["svm.uuid"]]
    volume = ontap.add_volume(fields["name"], svm, fields.get("tiering.policy", "none"))
    nest({field: value for field, value in fields.items() if field.startswith("nas.")}, volume)


def delete_volume(ontap, volume, force):
    if volume["nas"]["path"]:
        raise Error(400, 524546, "The volume must be unmounted before it is taken offline.")
    if ontap.san.holds_mapped_device(volume["name"]):
        raise Error(400, 917897, "The volume has a mapped LUN or namespace.")
    ontap.remove_volume(volume["name"], force)


def create_share(ontap, fields):
    check(fields, dict.fromkeys(("name", "svm.uuid", "path"), str) | {"acls": list})
    if not any(service["svm"]["uuid"] == fields["svm.uuid"] for service in ontap.cifs.values()):
        raise Error(400, 655399, "A CIFS server must exist for the SVM to create a CIFS share.")
    if any(share["name"] == fields["name"] for share in ontap.shares):
        raise Error(409, 655399, "The share already exists.")
    for volume in ontap.volumes.values():
        if (volume["svm"]["uuid"], volume["nas"]["path"]) == (fields["svm.uuid"], fields["path"]):
            # NetApp's reference does not say that naming others takes the place of Everyone.
            ontap.add_share(fields["name"], volume)["acls"] += fields.get("acls", [])
            return
    raise Error(400, 655551, "The path does not exist in the SVM's namespace.")
