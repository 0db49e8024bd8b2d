"""One HTTPS request to ONTAP, sent once, and only to a server whose certificate was verified.

This is all that the relay runs, so it imports only the standard library. It follows no redirect and uses no
proxy. A failure says whether the password may have left, since only then can it count as a failed login.
"""

import http.client
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

_CONNECT_SECONDS = 5
_REPLY_SECONDS = 25
# A Lambda function's reply is at most 6 MB, and quoting JSON within JSON makes it grow.
_LONGEST_REPLY_BYTES = 4_000_000

# Only after `lost` can the server have seen the request. `asleep` is the relay's.
Failure = Literal["unreachable", "untrusted", "asleep", "lost"]


@dataclass(frozen=True)
class OntapRequest:
    host: str
    port: int
    # PEM. Without it, the sender's bundle is used.
    ca: str | None = field(repr=False)
    authorization: str | None = field(repr=False)
    method: str
    path: str
    body: str | None = None


@dataclass(frozen=True)
class Reply:
    status: int = 0
    body: str = ""
    retry_after: str | None = None
    failure: Failure | None = None
    reason: str = ""


def send(request: OntapRequest, bundle: Path | None = None) -> Reply:
    try:
        context = _trusting(request.ca or (bundle.read_text() if bundle else ""))
    except (OSError, ValueError, TypeError):
        what = "the secret's `ca` is not a PEM certificate" if request.ca else "there is no CA to verify it against"
        return Reply(failure="untrusted", reason=what)
    connection = http.client.HTTPSConnection(request.host, request.port, timeout=_CONNECT_SECONDS, context=context)
    try:
        try:
            connection.connect()
        except ssl.SSLCertVerificationError as error:
            return Reply(failure="untrusted", reason=error.verify_message.rstrip("."))
        except (OSError, UnicodeError) as error:
            return Reply(failure="unreachable", reason=_reason(error))
        return _exchange(connection, request)
    finally:
        connection.close()


def _trusting(pem: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    # So that `ca` may be an intermediate, or the server's own certificate.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.load_verify_locations(cadata=pem)
    return context


def _exchange(connection: http.client.HTTPSConnection, request: OntapRequest) -> Reply:
    # ONTAP leaves most links out of plain JSON.
    headers = {"Accept": "application/hal+json"}
    if request.authorization:
        headers["Authorization"] = request.authorization
    if request.body:
        headers["Content-Type"] = "application/json"
    try:
        connection.sock.settimeout(_REPLY_SECONDS)
        connection.request(request.method, request.path, request.body, headers)
        response = connection.getresponse()
        # The status alone must get back, however the rest of a refusal fares.
        body = b"" if response.status == 401 else response.read(_LONGEST_REPLY_BYTES)
    except (OSError, http.client.HTTPException) as error:
        return Reply(failure="lost", reason=_reason(error))
    return Reply(response.status, body.decode(errors="replace"), response.getheader("Retry-After"))


def _reason(error: Exception) -> str:
    return getattr(error, "strerror", None) or type(error).__name__
