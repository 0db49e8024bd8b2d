"""The runner over iSCSI, NVMe/TCP and Kerberos, against a real kernel, targets, KDCs and file servers."""

import subprocess

import pytest

from tests.runner.guest import boot


def add_domain(root):
    subprocess.run(["/usr/bin/python3", "-B", "-E", boot.HERE / "directory.py", root / "domain"], check=True)


@pytest.fixture(scope="session")
def guest(tmp_path_factory):
    return boot.shared(tmp_path_factory, "protocol_cases", cpus=2, disks=["servers"], add_files=add_domain)
