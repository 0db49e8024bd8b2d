"""The kinds of target, by the name that a study gives as `kind`."""

from collections.abc import Mapping
from importlib import import_module

from pydantic import JsonValue

from flipbench.core import units
from flipbench.core.errors import BadInput, suggest
from flipbench.core.plugins.target import Target

# Kind to its module and class in `flipbench.targets`. A study imports only the kinds that it uses.
TARGETS = {
    "directory": ("directory", "Directory"),
    "ebs": ("ebs.target", "Ebs"),
    "efs": ("efs.target", "Efs"),
    "fsx-lustre": ("lustre.target", "FsxLustre"),
    "fsx-ontap": ("ontap.fsx_ontap", "FsxOntap"),
    "fsx-openzfs": ("openzfs.target", "FsxOpenZfs"),
    "instance-store": ("instance_store.target", "InstanceStore"),
    "nfs": ("nfs", "Nfs"),
    "ontap": ("ontap.generic", "Ontap"),
    "s3-mountpoint": ("mountpoint.target", "S3Mountpoint"),
    "smb": ("smb", "Smb"),
}
# The kinds that another class stands for when they have a certain key: that key, and its module and class.
_VARIANTS = {"fsx-ontap": ("throughput_capacity", "ontap.fsx_new", "NewFsxOntap")}
# What `flipbench serve` accepts: the kinds that use no secret and reach nothing but their path.
LOCAL_API_KINDS = ("directory",)


def target_class(kind: str) -> type[Target]:
    return _load(*TARGETS[kind])


def _load(module: str, name: str) -> type[Target]:
    found: type[Target] = getattr(import_module(f"flipbench.targets.{module}"), name)
    return found


def parse_target(keys: Mapping[str, JsonValue]) -> Target:
    if not keys:
        raise BadInput("target", "This is missing. Add one, such as {kind: directory, path: /mnt/data}.")
    if "kind" not in keys:
        raise BadInput("target.kind", f"This key is missing. Use one of: {', '.join(TARGETS)}.")
    kind = units.normalize(keys["kind"])
    if kind not in TARGETS:
        raise BadInput("target.kind", f"{units.shown(keys['kind'])} is not known. {suggest(kind, TARGETS)}")
    variant = _VARIANTS.get(kind)
    chosen = _load(*variant[1:]) if variant and keys.get(variant[0]) is not None else target_class(kind)
    return chosen.parse({**keys, "kind": kind}, "target")
