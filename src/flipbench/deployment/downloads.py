"""What deployment fetches for machines that may not reach the internet: Windows tools, and FSx's CA bundle."""

import hashlib
import http.client
import io
import re
import ssl
import urllib.request
import zipfile
from pathlib import Path
from typing import NamedTuple

from flipbench.aws import sdk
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
# Its place in the functions' package.
CA_BUNDLE = "functions/fsx-ca.pem"

# By the start of the region's name.
_CA_SITES = {
    "us-gov-": "https://fsx-aws-us-gov-certificates.s3.us-gov-west-1.amazonaws.com",
    "cn-": "https://fsx-aws-cn-certificates.s3.cn-north-1.amazonaws.com.cn",
    "": "https://fsx-aws-certificates.s3.amazonaws.com",
}


def fetch_windows_tool(tool: Download, cache: Path) -> Path:
    """Returns the tool's file in the cache, downloaded unless it is there already. Either way it has been checked."""
    path = cache / tool.name
    if path.exists() and hashlib.sha256(path.read_bytes()).hexdigest() == tool.sha256:
        return path
    path.unlink(missing_ok=True)
    content = _get(tool.url, f"Check the connection and HTTPS_PROXY, or fetch it yourself and save it as {path}.")
    if (found := hashlib.sha256(content).hexdigest()) != tool.sha256:
        raise FlipbenchError(
            f"{tool.url} has the SHA-256 {found}, not the published {tool.sha256}, so it was not kept. "
            f"Fetch it over another network, and save it as {path}."
        )
    _save(path, content)
    return path


def ca_bundle_url(region: str) -> str:
    if not re.fullmatch(r"[a-z]+(-[a-z]+)+-\d+", region):
        raise FlipbenchError(f"{region!r} is not a region. Set AWS_REGION to one, such as us-east-1.")
    site = next(site for start, site in _CA_SITES.items() if region.startswith(start))
    return f"{site}/bundle-{region}.pem"


def fetch_ca_bundle(region: str) -> bytes:
    """Downloads the certificate authorities of FSx for ONTAP.

    AWS adds to them over time, so there is no hash to pin, and TLS alone vouches for them.
    """
    url = ca_bundle_url(region)
    content = _get(url, "Check the connection and HTTPS_PROXY, and that the region has FSx for ONTAP.")
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=content.decode("ascii"))
    except (ValueError, ssl.SSLError):
        raise FlipbenchError(f"{url} did not return certificates. Check for a proxy that replaces pages.") from None
    return content


def deployed_ca_bundle(relay_function: str) -> bytes | None:
    """Returns the certificate authorities in a deployed function's package, or None if it has none."""
    link = sdk.client("lambda").get_function(FunctionName=relay_function)["Code"]["Location"]
    content = _get(link, "Check the connection, and deploy again.", shown=f"The package of {relay_function}")
    with zipfile.ZipFile(io.BytesIO(content)) as package:
        return package.read(CA_BUNDLE) if CA_BUNDLE in package.namelist() else None


def _get(url: str, fix: str, shown: str = "") -> bytes:
    """Returns what is at `url`. An error calls it `shown`, for an address that holds a signature."""
    try:
        with urllib.request.urlopen(url, timeout=60) as reply:
            content: bytes = reply.read()
    except (OSError, http.client.HTTPException) as error:
        raise FlipbenchError(f"{shown or url} could not be fetched ({error}). {fix}") from None
    return content


def _save(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    partial.write_bytes(content)
    partial.replace(path)
