import json

import pytest

from flipbench.core.formats.tasks import BlockMount, NfsMount
from flipbench_runner import RunnerError, needs
from flipbench_runner.kerberos_secret import parse_kerberos_secret

LOGIN = {"username": "bench", "password": " pass word ", "realm": "CORP.EXAMPLE.COM", "kdc": "10.0.0.10"}


@pytest.mark.parametrize(
    "typed",
    [
        {"username": "CORP\\bench"},
        {"username": "bench@corp.example.com"},
        {"realm": " corp.example.com. "},
        {"kdc": "10.0.0.10:88 "},
    ],
)
def test_a_login_reads_the_same_however_it_was_typed(typed):
    login = parse_kerberos_secret("s", json.dumps(LOGIN | typed))
    assert (login.principal, login.password) == ("bench@CORP.EXAMPLE.COM", " pass word ")
    assert (login.kdc, login.kdc_port) == ("10.0.0.10", 88)


@pytest.mark.parametrize(
    ("key", "value"),
    [("realm", "HIDDEN }"), ("kdc", "hidden, 10.0.0.2"), ("kdc", None), ("username", "hidden@other.example")],
)
def test_a_bad_value_is_named_by_its_key_and_never_shown(key, value):
    with pytest.raises(RunnerError, match=f"`{key}`") as refusal:
        parse_kerberos_secret("s", json.dumps(LOGIN | {key: value}))
    assert "hidden" not in str(refusal.value).lower()


def test_a_new_client_is_given_the_packages_of_its_protocol():
    nfs = NfsMount(server="a", export="/", kerberos_secret="flipbench/kerberos")
    iscsi = BlockMount(kind="iscsi", portals=[], target="", initiator="", device_id="")
    assert set(needs.mount_programs(nfs.model_dump()).values()) == {"nfs-utils", "krb5-workstation"}
    assert "iscsi-initiator-utils" in needs.mount_programs(iscsi.model_dump()).values()
