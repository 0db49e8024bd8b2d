import json
from pathlib import Path

import pytest

from flipbench.core.formats.inventory import ClientMachine, TargetFacts
from flipbench.core.formats.tasks import SmbMount
from flipbench.core.plugins.target_registry import parse_target
from flipbench_runner import RunnerError, windows
from tests.doubles.windows.node import ORIGINALS

pytestmark = pytest.mark.system
SHARE = r"\\nas.corp.example\bench"
EVERYTHING = {"smb.signing": True, "smb.encryption": True, "smb.multichannel": True, "smb.connections": 8}


@pytest.fixture
def connect(node, workspace):
    def connect(settings=None, share="bench", secret="flipbench/smb", **login):
        server = node.state["server"]["name"]
        workspace.secrets["flipbench/smb"] = json.dumps(
            {"username": "me", "password": "right", "server": server} | login
        )
        mount = SmbMount(server=server, share=share, secret=secret, server_names=[server])
        connection = windows.connect(mount.model_dump(), settings or {}, workspace)
        connection.root.mkdir(exist_ok=True)
        return connection

    return connect


def other_user_connects(node, user="CORP\\alice"):
    session = {"server": "nas.corp.example", "share": "home", "user": user, "signed": False, "encrypted": False}
    node.state["sessions"].append(session | {"channels": 0})


def test_each_setting_is_proved_on_a_new_connection_and_one_left_out_has_its_original(node, connect):
    seen = []
    for settings in (EVERYTHING, {"smb.multichannel": False}, {"smb.multichannel": True, "smb.connections": 1}, {}):
        facts = connect(settings).describe()
        seen.append([facts[name] for name in EVERYTHING])
    assert seen[:3] == [[True, True, True, 8], [False, False, False, 1], [False, False, True, 1]]
    assert seen[3] == [False, False, True, 4]
    assert node.configuration == ORIGINALS


@pytest.mark.parametrize(
    ("cards", "said"),
    [([], "not offered"), ([{"rss": True, "queues": 2}], "on (queues: 2)"), ([{"rss": False, "queues": 2}], "off")],
)
def test_the_cards_receive_side_scaling_is_recorded(node, connect, cards, said):
    node.state["cards"] = cards
    assert connect().describe()["rss"] == said


def test_describing_leaves_no_file_and_writes_only_in_the_studys_folder(connect):
    connection = connect()
    connection.describe()
    assert [path.name for path in connection.root.rglob("*")] == ["flipbench-study-1"]


def test_the_proof_is_what_the_server_gave_not_what_was_asked(node, connect):
    node.state["server"].update(requires_signing=True, requires_encryption=True, most_channels=0)
    facts = connect(EVERYTHING | {"smb.signing": False, "smb.encryption": False}).describe()
    assert [facts[name] for name in EVERYTHING] == [True, True, False, 1]


def test_the_node_gets_back_the_settings_that_it_had_before_the_first_block(node, workspace, connect):
    own = {"RequireSecuritySignature": True, "EnableMultiChannel": False, "ConnectionCountPerRssNetworkInterface": 2}
    node.state["configuration"].update(own)
    node.state["mappings"].append({"kind": "global", "path": r"\\other\data"})
    connect({"smb.signing": False})
    connect({"smb.signing": False, "smb.multichannel": True, "smb.connections": 16})
    assert not own.items() & node.configuration.items()

    assert windows.disconnect_all(workspace) == []
    assert node.configuration == own
    assert [mapping["path"] for mapping in node.state["mappings"]] == [r"\\other\data"]
    assert windows.disconnect_all(workspace) == []


def test_an_existing_node_keeps_requiring_signing_unless_the_study_accepts_less(node, workspace):
    node.state["configuration"]["RequireSecuritySignature"] = True
    server = node.state["server"]["name"]
    workspace.secrets["flipbench/smb"] = json.dumps({"username": "me", "password": "right", "server": server})
    target = parse_target({"kind": "smb", "server": server, "share": "bench", "smb_secret": "flipbench/smb"})
    existing, launched = ClientMachine(id="mi-1"), ClientMachine(id="i-1", launched_at=1)

    def turn_off(target, client):
        windows.connect(target.mount(TargetFacts(), client).model_dump(), {"smb.signing": False}, workspace)

    with pytest.raises(RunnerError, match="accept_weaker_security"):
        turn_off(target, existing)
    assert node.configuration["RequireSecuritySignature"] is True
    turn_off(target, launched)
    turn_off(target.model_copy(update={"accept_weaker_security": True}), existing)
    assert node.configuration["RequireSecuritySignature"] is False


def test_settings_are_put_back_after_a_mapping_that_failed(node, workspace, connect):
    with pytest.raises(RunnerError, match=r"ネットワーク名が見つかりません.*Check the share's name"):
        connect(EVERYTHING, share="missing")
    assert node.configuration != ORIGINALS
    assert (windows.disconnect_all(workspace), node.configuration) == ([], ORIGINALS)


def test_a_setting_that_will_not_go_back_is_reported_with_the_command_to_type(node, workspace, connect):
    connect({"smb.signing": True})
    node.state["configuration_locked"] = True
    assert windows.disconnect_all(workspace) == [
        "Windows said: Access is denied.",
        "RequireSecuritySignature is not back. On the node, run: "
        "Set-SmbClientConfiguration -RequireSecuritySignature $false -Force.",
    ]
    assert node.state["mappings"] == []


def test_a_mapping_that_will_not_go_does_not_keep_the_settings_from_going_back(node, workspace, connect):
    connect(EVERYTHING)
    node.state["mappings_locked"] = True
    assert f"{SHARE} may still be mapped" in windows.disconnect_all(workspace)[-1]
    assert node.configuration == ORIGINALS


def test_a_study_that_never_connected_starts_no_powershell(node, workspace):
    assert (windows.disconnect_all(workspace), node.commands) == ([], [])


def test_a_connection_that_something_else_holds_open_is_refused(node, connect):
    other_user_connects(node)
    with pytest.raises(RunnerError, match=r"keeps its connection to nas\.corp\.example open \(home\)"):
        connect(EVERYTHING)
    assert node.state["logins"] == []


def test_if_that_begins_mid_study_files_can_still_be_reached_but_nothing_is_proved(node, connect):
    connect()
    other_user_connects(node, "WORKGROUP\\me")
    connection = connect()
    assert [mapping["path"] for mapping in node.state["mappings"]] == [SHARE]
    with pytest.raises(RunnerError, match="no changed setting would take effect"):
        connection.describe()


def test_the_nodes_own_mapping_of_the_share_is_left_alone(node, workspace, connect):
    node.state["mappings"].append({"kind": "global", "path": SHARE.upper()})
    with pytest.raises(RunnerError, match="its own mapping"):
        connect(EVERYTHING)
    windows.disconnect_all(workspace)
    assert (len(node.state["mappings"]), node.configuration) == (1, ORIGINALS)


def test_a_connection_that_has_gone_proves_nothing(node, connect):
    connection = connect()
    node.state["sessions"].clear()
    with pytest.raises(RunnerError, match="has no connection"):
        connection.describe()


def test_a_refused_password_is_tried_once(node, connect):
    for _ in range(3):
        with pytest.raises(RunnerError, match="will not try again"):
            connect(password="wrong")
    assert len(node.state["logins"]) == 1


def test_a_secret_for_another_server_never_reaches_powershell(node, connect):
    with pytest.raises(RunnerError, match="for another server"):
        connect(server="elsewhere")
    assert node.commands == []


@pytest.mark.parametrize(
    ("login", "sent"),
    [
        ({}, "WORKGROUP\\me"),
        ({"domain": "CORP"}, "CORP\\me"),
        ({"username": "CORP\\me"}, "CORP\\me"),
        ({"username": "me@corp.example"}, "me@corp.example"),
    ],
)
def test_the_user_name_is_always_qualified(node, connect, login, sent):
    connect(**login)
    assert node.state["logins"] == [sent]


def test_names_and_passwords_with_powershell_in_them_stay_text(node, workspace, connect):
    share, password = "[a-z]* $(ni ran) '’;`共有$", " a\"b 'c', $(ni ran) `$env:PATH %PATH% 鍵🔑\\ "
    node.state["server"].update(share=share, password=password)
    node.state["mappings"].append({"kind": "global", "path": r"\\nas.corp.example\b"})
    for _ in range(2):
        assert connect(share=share, password=password, username="$(ni ran)").describe()["dialect"] == "3.1.1"
    assert windows.disconnect_all(workspace) == []

    assert node.state["logins"] == ["WORKGROUP\\$(ni ran)"] * 2
    assert len(node.state["mappings"]) == 1
    scripts = "".join(path.read_text() for path in workspace.work.glob("*.ps1"))
    assert "ni ran" not in f"{node.commands}{scripts}"
    assert "%PATH%" not in "".join(path.read_text() for path in workspace.work.iterdir())


@pytest.mark.parametrize(("has_spn", "authentication"), [(True, "kerberos"), (False, "ntlm")])
def test_a_joined_node_uses_its_own_identity_and_says_how(node, workspace, connect, has_spn, authentication):
    node.state.update(joined=True, tickets=["cifs/nas.corp.example.other"])
    node.state["server"]["has_spn"] = has_spn
    facts = connect({"smb.encryption": True}, secret=None).describe()
    assert (facts["authentication"], facts["smb.encryption"], node.state["logins"]) == (authentication, True, [])
    assert (windows.disconnect_all(workspace), node.state["mappings"]) == ([], [])


def test_a_node_in_no_domain_needs_a_secret(connect):
    with pytest.raises(RunnerError, match="in no domain"):
        connect(secret=None)


@pytest.mark.parametrize(
    ("server", "ciphers", "wanted"),
    [
        ({}, "AES_128_GCM, AES_256_GCM", (None, "AES-256-GCM")),
        ({}, "AES_128_CCM, AES_128_GCM", (None, "AES-128-GCM")),
        ({}, "", (None, None)),
        ({"name": "10.0.0.5"}, "AES_256_GCM", ("ntlm", "AES-256-GCM")),
        ({"dialect": "3.0.2"}, "AES_128_GCM, AES_128_CCM", (None, "AES-128-CCM")),
    ],
)
def test_authentication_and_cipher_are_stated_only_where_they_are_certain(node, connect, server, ciphers, wanted):
    node.state["server"].update(server)
    node.state["configuration"]["EncryptionCiphers"] = ciphers
    facts = connect({"smb.encryption": True}).describe()
    assert (facts["authentication"], facts["cipher"]) == wanted


def test_an_ipv6_address_is_spelt_as_a_unc_path_needs(node, workspace):
    node.state.update(joined=True)
    node.state["server"]["name"] = "fd00--5.ipv6-literal.net"
    connection = windows.connect(SmbMount(server="fd00::5", share="bench").model_dump(), {}, workspace)
    assert connection.root == Path(r"\\fd00--5.ipv6-literal.net\bench")
