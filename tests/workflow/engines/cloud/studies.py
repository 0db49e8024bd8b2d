"""Short studies for the workflow."""

from flipbench.core.study.document import read_document
from tests.cloud_template import ROOT

SHORT = {"trial": {"runtime": "100ms", "ramp": "0s"}, "stop": {"rounds": 1}, "diagnose": {"rounds": 0}}
SMALL_READS = {"workloads": [{"rw": "randread", "size": "1m"}]}


def example(name):
    return read_document((ROOT / "examples" / f"{name}.yaml").read_bytes()).data


def encryption(**keys):
    """The SMB example on a Linux client, with one small workload. It flips the whole SVM, so it has to restore that."""
    study = example("smb-encryption")
    study["target"] |= {"scratch": False, "share": "bench"}
    study["arms"] = [{"name": name, "settings": {"ontap.smb_encryption": name == "on"}} for name in ("off", "on")]
    return study | {"clients": {}} | SHORT | SMALL_READS | keys


def on_a_nas(**keys):
    target = {"kind": "nfs", "server": "nas.example.com", "export": "/bench"}
    return {"name": "nas", "target": target, "arms": ["a", "b"]} | SHORT | SMALL_READS | keys
