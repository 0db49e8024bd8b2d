import datetime
import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519

from flipbench.deployment import downloads, packaging


def certificate():
    key, name = ed25519.Ed25519PrivateKey.generate(), x509.Name.from_rfc4514_string("CN=Test CA")
    today = datetime.datetime.now(datetime.UTC)
    built = x509.CertificateBuilder(name, name, key.public_key(), 1, today, today + datetime.timedelta(days=1))
    return built.sign(key, None).public_bytes(serialization.Encoding.PEM)


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        page = self.server.pages.get(self.path, b"")
        # GitHub serves a release's files from another address.
        self.send_response(302 if self.path == "/release" else 200 if page else 404)
        self.send_header("Location", "/fio")
        self.send_header("Content-Length", str(len(page) + self.server.missing_bytes))
        self.end_headers()
        self.wfile.write(page)

    def log_message(self, *_):
        pass


@pytest.fixture
def site(monkeypatch, tmp_path):
    """Stands in for every address that a deployment downloads from."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    server = HTTPServer(("127.0.0.1", 0), Site)
    server.pages, server.asked, server.missing_bytes = (
        {"/fio": b"installer", "/bundle-us-east-1.pem": certificate()},
        [],
        0,
    )
    address = f"http://127.0.0.1:{server.server_port}"
    tool = downloads.Download("fio.msi", f"{address}/release", hashlib.sha256(b"installer").hexdigest())
    monkeypatch.setattr(downloads, "WINDOWS_TOOLS", (tool,))
    monkeypatch.setattr(downloads, "_CA_SITES", {"": address})
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def small_package(monkeypatch):
    """A package of one file, in place of the real one, which takes seconds to build."""

    def build(folder):
        (folder / "functions").mkdir(parents=True)
        (folder / "functions/step.py").touch()

    monkeypatch.setattr(packaging, "build_functions", build)
