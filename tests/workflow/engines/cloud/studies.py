"""Short studies for the workflow."""

from unittest import mock

from flipbench.cli.lab import fill_lab_ids
from flipbench.core.study.document import read_document
from flipbench.loading.examples import example_text
from tests.cloud_template import ROOT
from tests.doubles.fsx import VOLUME

SHORT = {"trial": {"runtime": "100ms", "ramp": "0s"}, "stop": {"rounds": 1}, "diagnose": {"rounds": 0}}
SMALL_READS = {"workloads": [{"rw": "randread", "size": "1m"}]}


def example(name):
    return read_document((ROOT / "examples" / f"{name}.yaml").read_bytes()).data


def on_existing_volume(name):
    """An example as `init --lab` writes it, for the FSx double's volume and secrets."""
    lab = {"NfsVolume": VOLUME, "SmbVolume": VOLUME, "Share": "bench"}
    lab |= {"AdminSecret": "flipbench/ontap", "SmbSecret": "flipbench/smb-user"}
    with mock.patch("flipbench.cli.lab.lab_outputs", lambda: lab):
        return read_document(fill_lab_ids(example_text(name)).encode()).data


def encryption(**keys):
    """The SMB example on a Linux client, with one small workload. It flips the whole SVM, so it has to restore that."""
    study = on_existing_volume("smb-encryption")
    study["target"] |= {"scratch": False, "share": "bench"}
    study["arms"] = [{"name": name, "settings": {"ontap.smb_encryption": name == "on"}} for name in ("off", "on")]
    return study | {"clients": {}} | SHORT | SMALL_READS | keys


def on_a_nas(**keys):
    target = {"kind": "nfs", "server": "nas.example.com", "export": "/bench"}
    return {"name": "nas", "target": target, "arms": ["a", "b"]} | SHORT | SMALL_READS | keys
