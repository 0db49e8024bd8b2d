"""One target of each kind, with the facts that a study would have found about it."""

from flipbench.core.formats.inventory import TargetFacts
from flipbench.core.plugins.storage import StorageUse
from flipbench.core.plugins.target_registry import parse_target
from tests.core.diagnosis.cases import FSX, fsx_facts

SAMPLES = {
    "directory": ({"path": "/mnt/data"}, TargetFacts()),
    "ebs": ({"type": "gp3"}, TargetFacts(volumes={"i-1": ["vol-1"]})),
    "efs": ({}, TargetFacts(resources={"file_system": "fs-0123456789abcdef0"})),
    "fsx-lustre": ({}, TargetFacts(resources={"file_system": "fs-0123456789abcdef0"}, capacities={"size_gib": 1200})),
    "fsx-ontap": (FSX, fsx_facts()),
    "fsx-openzfs": ({"volume": FSX["volume"]}, fsx_facts(256)),
    "instance-store": ({}, TargetFacts()),
    "nfs": ({"server": "files", "export": "/data"}, TargetFacts()),
    "ontap": ({"address": "filer", "svm": "a", "volume": "b", "admin_secret": "flipbench/ontap"}, TargetFacts()),
    "s3-mountpoint": ({}, TargetFacts(resources={"bucket": "flipbench-data-0"})),
    "smb": ({"server": "files", "share": "data"}, TargetFacts()),
}


def sample_of(kind):
    keys, facts = SAMPLES[kind]
    return parse_target(keys | {"kind": kind}), facts


def model_of(kind):
    target, facts = sample_of(kind)
    return target.storage_model(facts, StorageUse(stored_bytes=2**30, instance_type="i4i.large"))
