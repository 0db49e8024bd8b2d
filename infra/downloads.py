"""What deployment fetches for machines that may not reach the internet: Windows tools, and FSx's CA bundle."""

import hashlib
import http.client
import re
import ssl
import urllib.request
from pathlib import Path
from typing import NamedTuple

from flipbench.core.errors import FlipbenchError


class Download(NamedTuple):
    name: str
    url: str
    sha256: str


# From the manifest of fio 3.41 in microsoft/winget-pkgs.
FIO = Download(
    "fio.msi",
    "https://github.com/axboe/fio/releases/download/fio-3.41/fio-3.41-x64.msi",
    "78da7ea3f21136577a28c806f79e2846af2bc7816da86eaed8f61c199d24153f",
)
# From python.org's index of Windows packages (`pythonembed-3.14-64`), as kept in python/pymanager.
PYTHON = Download(
    "python.zip",
    "https://www.python.org/ftp/python/3.14.3/python-3.14.3-embeddable-amd64.zip",
    "e69d3609130b1c06948620651d0f0ab2183ff978c2b174ddf3d3cae7ff226b89",
)
WINDOWS_TOOLS = (FIO, PYTHON)
# For runner/documents/windows.ps1, which checks each file again before it runs it.
PLACEHOLDERS = {"@FIO_SHA256@": FIO.sha256, "@PYTHON_SHA256@": PYTHON.sha256}
CA_BUNDLE = "fsx-ca.pem"

# By the start of the region's name.
_CA_SITES = {
    "us-gov-": "https://fsx-aws-us-gov-certificates.s3.us-gov-west-1.amazonaws.com",
    "cn-": "https://fsx-aws-cn-certificates.s3.cn-north-1.amazonaws.com.cn",
    "": "https://fsx-aws-certificates.s3.amazonaws.com",
}


def fetch_downloads(folder: Path, region: str) -> None:
    """Fills `folder/windows/` and `folder/fsx-ca.pem`. A file that is there is whole and has been checked."""
    bundle_url = ca_bundle_url(region)
    for tool in WINDOWS_TOOLS:
        _fetch_tool(tool, folder / "windows" / tool.name)
    _fetch_ca_bundle(bundle_url, folder / CA_BUNDLE)


def ca_bundle_url(region: str) -> str:
    if not re.fullmatch(r"[a-z]+(-[a-z]+)+-\d+", region):
        raise FlipbenchError(f"{region!r} is not a region. Set AWS_REGION to one, such as us-east-1.")
    site = next(site for start, site in _CA_SITES.items() if region.startswith(start))
    return f"{site}/bundle-{region}.pem"


def _fetch_tool(tool: Download, path: Path) -> None:
    if path.exists() and hashlib.sha256(path.read_bytes()).hexdigest() == tool.sha256:
        return
    path.unlink(missing_ok=True)
    content = _get(tool.url, f"Check the connection and HTTPS_PROXY, or fetch it yourself and save it as {path}.")
    if (found := hashlib.sha256(content).hexdigest()) != tool.sha256:
        raise FlipbenchError(
            f"{tool.url} has the SHA-256 {found}, not the published {tool.sha256}, so it was not kept. "
            f"Fetch it over another network, and save it as {path}."
        )
    _save(path, content)


def _fetch_ca_bundle(url: str, path: Path) -> None:
    """Downloads the certificate authorities of FSx for ONTAP.

    AWS adds to it over time, so it has no hash to pin, and TLS alone vouches for it.
    """
    # The last one may be another region's.
    path.unlink(missing_ok=True)
    content = _get(url, "Check the connection and HTTPS_PROXY, and that the region has FSx for ONTAP.")
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=content.decode("ascii"))
    except (ValueError, ssl.SSLError):
        raise FlipbenchError(f"{url} did not return certificates. Check for a proxy that replaces pages.") from None
    _save(path, content)


def _get(url: str, fix: str) -> bytes:
    try:
        with urllib.request.urlopen(url, timeout=60) as reply:
            content: bytes = reply.read()
    except (OSError, http.client.HTTPException) as error:
        raise FlipbenchError(f"{url} could not be fetched ({error}). {fix}") from None
    return content


def _save(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    partial.write_bytes(content)
    partial.replace(path)
