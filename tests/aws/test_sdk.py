import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from flipbench.aws import sdk

KEYS = {"AccessKeyId": "testing", "SecretAccessKey": "testing", "Token": "testing", "Expiration": "2199-01-01T00:00Z"}


@pytest.fixture
def config(tmp_path, monkeypatch):
    """An empty AWS configuration file, with no credentials or region in the environment."""
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_DEFAULT_REGION"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    (tmp_path / "config").touch()
    return tmp_path / "config"


@pytest.fixture
def credential_server():
    """A loopback server that gives credentials to whoever asks, and notes the paths that were asked for."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(KEYS).encode())

        do_PUT = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_containers_credentials_are_found(config, credential_server, monkeypatch):
    monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", f"{credential_server.url}/role")
    assert sdk.has_credentials()
    assert credential_server.asked == ["/role"]


def test_the_instance_metadata_service_is_not_asked(config, credential_server, monkeypatch):
    """The loopback server stands in for it."""
    monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", credential_server.url)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "false")
    assert not sdk.has_credentials()
    assert credential_server.asked == []


def test_a_profile_made_by_aws_login_gives_its_credentials(config, tmp_path, monkeypatch):
    user = "arn:aws:iam::123456789012:user/me"
    config.write_text(f"[default]\nlogin_session = {user}\nregion = eu-west-1\n")
    keys = {"accessKeyId": "LOGGEDIN", "secretAccessKey": "s", "sessionToken": "t", "accountId": "123456789012"}
    token = {"accessToken": keys | {"expiresAt": "2199-01-01T00:00:00Z"}, "refreshToken": "r", "dpopKey": "k"}
    (tmp_path / f"{hashlib.sha256(user.encode()).hexdigest()}.json").write_text(json.dumps(token | {"clientId": "c"}))
    monkeypatch.setenv("AWS_LOGIN_CACHE_DIRECTORY", str(tmp_path))
    assert sdk.has_credentials()
    assert sdk.session().get_credentials().access_key == "LOGGEDIN"


def test_aws_region_comes_before_the_profiles_region(config, monkeypatch):
    config.write_text("[default]\nregion = eu-west-1\naws_access_key_id = a\naws_secret_access_key = b\n")
    assert sdk.session().region_name == "eu-west-1"
    script = "from flipbench.aws import sdk; print(sdk.client('sqs').meta.region_name)"
    printed = subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"AWS_REGION": "ap-northeast-1"})
    assert printed == b"ap-northeast-1\n"
