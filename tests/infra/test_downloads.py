import datetime
import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519

from flipbench.core.errors import FlipbenchError
from infra import downloads

BUNDLE = "/bundle-us-east-1.pem"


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
def site(monkeypatch):
    server = HTTPServer(("127.0.0.1", 0), Site)
    server.pages, server.asked, server.missing_bytes = {"/fio": b"installer", BUNDLE: certificate()}, [], 0
    address = f"http://127.0.0.1:{server.server_port}"
    tool = downloads.Download("fio.msi", f"{address}/release", hashlib.sha256(b"installer").hexdigest())
    monkeypatch.setattr(downloads, "WINDOWS_TOOLS", (tool,))
    monkeypatch.setattr(downloads, "_CA_SITES", {"": address})
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_tool_is_fetched_again_only_if_it_has_changed_and_the_bundle_every_time(site, data):
    for _ in range(2):
        downloads.fetch_downloads(data, "us-east-1")
    assert (site.asked.count("/fio"), site.asked.count(BUNDLE)) == (1, 2)
    (data / "windows" / "fio.msi").write_bytes(b"changed")
    downloads.fetch_downloads(data, "us-east-1")
    assert files_in(data) == {"windows/fio.msi": b"installer", "fsx-ca.pem": site.pages[BUNDLE]}


def test_a_tool_without_its_published_hash_is_not_kept(site, data):
    site.pages["/fio"] = b"something else"
    with pytest.raises(FlipbenchError, match="not the published"):
        downloads.fetch_downloads(data, "us-east-1")
    assert files_in(data) == {}


def test_a_download_that_breaks_off_says_where_to_put_the_file_by_hand(site, data):
    site.missing_bytes = 5
    with pytest.raises(FlipbenchError, match=r"could not be fetched.*save it as .*fio\.msi"):
        downloads.fetch_downloads(data, "us-east-1")
    assert files_in(data) == {}


@pytest.mark.parametrize(("page", "why"), [(b"<html>Log in</html>", "did not return certificates"), (b"", "404")])
def test_another_regions_bundle_never_stands_in_for_one_that_cannot_be_had(site, data, page, why):
    downloads.fetch_downloads(data, "us-east-1")
    site.pages["/bundle-eu-west-1.pem"] = page
    with pytest.raises(FlipbenchError, match=why):
        downloads.fetch_downloads(data, "eu-west-1")
    assert "fsx-ca.pem" not in files_in(data)


@pytest.mark.parametrize(
    ("region", "host"),
    [
        ("ap-northeast-1", "fsx-aws-certificates.s3.amazonaws.com"),
        ("us-gov-east-1", "fsx-aws-us-gov-certificates.s3.us-gov-west-1.amazonaws.com"),
        ("cn-northwest-1", "fsx-aws-cn-certificates.s3.cn-north-1.amazonaws.com.cn"),
    ],
)
def test_each_partition_has_its_own_site_for_the_bundle(region, host):
    assert downloads.ca_bundle_url(region) == f"https://{host}/bundle-{region}.pem"


def test_a_region_that_is_not_known_yet_is_refused_before_any_download(site, data):
    with pytest.raises(FlipbenchError, match="Set AWS_REGION"):
        downloads.fetch_downloads(data, "${Token[AWS.Region.4]}")
    assert site.asked == []
