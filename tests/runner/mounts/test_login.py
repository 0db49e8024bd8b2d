import pytest

from flipbench.core.formats.tasks import SmbMount
from flipbench_runner import RunnerError, mounts
from flipbench_runner.mounts.login import Login, login_for
from tests.runner.orders import PASSWORD, secret

MOUNT = SmbMount(server="10.0.0.1", share="b", secret="flipbench/smb", server_names=["fs-1", "files.test"]).model_dump()


@pytest.mark.parametrize(
    ("keys", "domain"),
    [
        ({}, None),
        ({"domain": "CORP"}, "CORP"),
        ({"username": "CORP\\bench"}, "CORP"),
        ({"server": "Files.Test."}, None),
    ],
)
def test_a_secret_for_this_server_gives_its_login(workspace, keys, domain):
    workspace.secrets["flipbench/smb"] = secret(**keys)
    login = login_for(MOUNT, workspace)
    assert login == Login("bench", PASSWORD, domain)
    assert "$HOME" not in repr(login) + repr(workspace)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (secret(server="other.test"), "set its `server` to fs-1 or files.test"),
        (secret(server="files.test.example"), "is for another server"),
        (secret(server=None), "needs `server`"),
        (secret(password=f"{PASSWORD}\ndomain=x"), "needs `password`, as text on one line"),
        (secret(username=7), "needs `username`"),
        (PASSWORD, "not a JSON object"),
        ("[]", "not a JSON object"),
        (None, "not a JSON object"),
    ],
)
def test_any_other_secret_is_not_sent_or_quoted(workspace, programs, text, said):
    programs.add("mount")
    workspace.secrets["flipbench/smb"] = text
    with pytest.raises(RunnerError, match=said) as refusal:
        mounts.connect(MOUNT, {}, workspace)
    assert "$HOME" not in str(refusal.value)
    assert programs.calls("mount") == []
