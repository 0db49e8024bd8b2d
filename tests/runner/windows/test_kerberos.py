import json

import pytest

from flipbench.core.formats.tasks import SmbMount
from flipbench_runner import RunnerError, windows

pytestmark = pytest.mark.system
SERVER = "nas.corp.example"


@pytest.fixture
def connect(node, workspace):
    def connect(password="right", kerberos=True):
        login = {"username": "me", "password": password}
        workspace.secrets["flipbench/kerberos"] = json.dumps(login | {"realm": "CORP.EXAMPLE", "kdc": "127.0.0.1"})
        workspace.secrets["flipbench/smb"] = json.dumps(login | {"server": SERVER})
        mount = SmbMount(server="127.0.0.1", share="bench", kerberos_secret="flipbench/kerberos", kerberos_name=SERVER)
        if not kerberos:
            mount = SmbMount(server=SERVER, share="bench", secret="flipbench/smb", server_names=[SERVER])
        connection = windows.connect(mount.model_dump(), {}, workspace)
        connection.root.mkdir(exist_ok=True)
        return connection

    return connect


def ntlm_policy(node):
    return node.state["ntlm_values"].get("RestrictSendingNTLMTraffic")


@pytest.mark.parametrize("original", [None, 1])
def test_a_client_outside_the_domain_maps_with_kerberos_and_is_put_back(node, workspace, connect, original):
    node.state["ntlm_values"] = {"RestrictSendingNTLMTraffic": original} if original else {"NtlmMinClientSec": 0}
    connect()
    assert connect().describe()["authentication"] == "kerberos"
    [rule] = node.state["dns_rules"]
    assert (rule["Namespace"], rule["NameServers"]) == (["corp.example", ".corp.example"], ["127.0.0.1"])
    assert (node.state["logins"], ntlm_policy(node)) == (["me@corp.example"] * 2, 2)

    assert windows.disconnect_all(workspace) == []
    assert (node.state["dns_rules"], node.state["mappings"], ntlm_policy(node)) == ([], [], original)


def test_a_server_without_an_spn_is_not_measured_over_ntlm_instead(node, connect):
    node.state["server"]["has_spn"] = False
    with pytest.raises(RunnerError, match=r"NTLM authentication has been disabled.*name is the one in its SPN"):
        connect()


def test_an_arm_with_an_smb_secret_may_use_ntlm_after_one_with_kerberos(node, connect):
    connect()
    connect(kerberos=False)
    assert (node.state["logins"][-1], ntlm_policy(node)) == ("WORKGROUP\\me", None)


def test_a_refused_password_is_sent_once(node, connect):
    for password in ("stale", "right"):
        with pytest.raises(RunnerError, match="KDC refused the login in flipbench/kerberos"):
            connect(password)
    assert len(node.state["logins"]) == 1
