import pytest

from flipbench_runner.mounts import smb_cipher
from flipbench_runner.mounts.connection import Workspace
from flipbench_runner.windows import powershell
from tests.doubles.windows.node import Host, Node


@pytest.fixture(scope="session")
def powershell_host():
    host = Host()
    yield host
    host.close()


@pytest.fixture
def node(powershell_host, monkeypatch):
    made = Node(powershell_host)
    monkeypatch.setattr(powershell.subprocess, "run", made.run)
    # The node's server is only a name, so nothing may connect to it.
    monkeypatch.setattr(smb_cipher, "_exchange", made.negotiate)
    return made


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """Here a UNC path or a drive is one relative name, so a folder of that name stands for it."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "work").mkdir()
    return Workspace("study-1", tmp_path / "work", {})
