"""Only the user who started `serve` or `ui` may use it, and then only for a bundle's own files."""

import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from tests.api.serving import serving

NOBODY = 65534
_GET = 'exec 3<>/dev/tcp/127.0.0.1/$0; printf "GET $1 HTTP/1.0\\r\\nHost: 127.0.0.1:$0\\r\\n\\r\\n" >&3; head -n 1 <&3'


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("served")) as running:
        yield running


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can run a program as another user")
@pytest.mark.parametrize("path", ["/studies", "/"])
def test_another_user_is_refused(served, path):
    def status(**who):
        command = ["bash", "-c", _GET, served.url.rpartition(":")[2], path]
        return subprocess.run(command, capture_output=True, text=True, cwd="/", **who).stdout.split()[1]

    assert (status(), status(user=NOBODY)) == ("200", "403")


@pytest.mark.parametrize("look_up", ["_in_proc", "_in_lsof"])
def test_a_connection_is_the_owners_only_while_it_is_open(look_up):
    from flipbench.api import peers

    if look_up == "_in_lsof" and not shutil.which("lsof"):
        pytest.skip("lsof is not on PATH")
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()) as client:
        ends = client.getsockname(), server.getsockname()
        with server.accept()[0]:
            assert getattr(peers, look_up)(*ends)
            client.close()
            # The kernel may show a closed socket as root's.
            assert not getattr(peers, look_up)(*ends)


def test_a_file_that_is_not_the_bundles_is_neither_listed_nor_served(served):
    study_id = served.client.submit(served.study()).id
    served.client.wait(study_id)
    folder = Path(served.client.status(study_id).bundle)
    own = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    (folder / ".env").write_text("TOKEN=1")
    assert [link["name"] for link in served.request("GET", f"/studies/{study_id}/bundle").json()["files"]] == own
    for name in (".env", "blocks/../.env"):
        assert served.request("GET", f"/files/{study_id}/{name.replace('/', '%2F')}").status == 404
