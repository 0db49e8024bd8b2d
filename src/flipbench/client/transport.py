"""The client's HTTP: signing, retries, and problem documents turned back into errors."""

import ipaddress
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any
from urllib.parse import quote, unquote, urlencode, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3
from pydantic import ValidationError

from flipbench.api.models import Link, ProblemDetails
from flipbench.aws import sdk
from flipbench.core import units
from flipbench.core.errors import BadInput, FlipbenchError, NotFound, Problem, aws_cause
from flipbench.core.formats.reading import read_stored
from flipbench.core.study.document import MAX_BYTES

AT_ONCE = 8
_RETRYABLE_STATUSES = (429, 500, 502, 503, 504)
# API Gateway gives up after 29 s.
_TIMEOUT = urllib3.Timeout(connect=10, read=60)
# Every request is safe to repeat: one that starts a study always has an idempotency key. A repeat carries the first
# try's signature, which is good for five minutes. The last of four tries begins within four, so long as no
# Retry-After is waited for.
_RETRIES = urllib3.Retry(
    total=3,
    backoff_factor=0.7,
    allowed_methods=None,
    status_forcelist=_RETRYABLE_STATUSES,
    raise_on_status=False,
    respect_retry_after_header=False,
)
_SEE_LOG = "See the log of the stack's api function, such as flipbench-api, under Monitor in Lambda's console."
_GATEWAY = re.compile(r"\.execute-api\.([a-z0-9-]+)\.(?:vpce\.)?amazonaws\.com(?:\.cn)?$")


class Unavailable(FlipbenchError):
    """The service could not be reached, or was busy or failing, on every try."""


class Forbidden(FlipbenchError):
    """The gateway did not let the caller in."""


class Transport:
    def __init__(self, url: str, profile: str | None, session: Any = None) -> None:
        self.url, self._profile, self._given_session = url.strip().rstrip("/"), profile, session
        try:
            parts = urlsplit(self.url)
            self._host, _ = parts.hostname or "", parts.port
        except ValueError:
            parts, self._host = urlsplit(""), ""
        self._loopback = _is_loopback(self._host)
        schemes = ("http", "https") if self._loopback else ("https",)
        if not self._host or parts.scheme not in schemes or parts.query or parts.fragment:
            fix = "Give the https address that `flipbench deploy` printed, or the one from `flipbench serve`."
            raise BadInput("--api", f"{units.shown(url)} is not the address of the API. {fix}")
        proxy = None if self._loopback or proxy_bypass(self._host) else getproxies().get("https")
        self._pool = _pool(proxy)

    def call(
        self,
        method: str,
        path: str,
        query: Mapping[str, object] | None = None,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> bytes:
        # A server may hang up on a body that is far too large, before it says why.
        if body and len(body) > MAX_BYTES:
            sizes = f"{units.format_bytes(len(body))} with its job files, and the API takes {MAX_BYTES // 1024} KiB"
            raise BadInput("", f"The study is {sizes}. Split it into several studies.")
        given = urlencode({k: v for k, v in (query or {}).items() if v is not None}, quote_via=quote)
        url = f"{self.url}{path}?{given}" if given else self.url + path
        sent = {**(headers or {}), **({"Content-Type": "application/json"} if body else {})}
        response = self._send(method, url, body, sent, signed=not self._loopback)
        if response.status == 303:
            return self.download(read_stored(response.data, Link))
        if response.status >= 300:
            raise self._error(
                response, "deleter" if method == "DELETE" and path.startswith("/studies/") else "submitter"
            )
        return response.data

    def download(self, link: Link) -> bytes:
        """Downloads a link without signing the request: the link has its own signature, and S3 refuses two."""
        response = self._send("GET", link.url, None, {}, signed=False)
        if response.status != 200:
            raise FlipbenchError(f"Could not download {link.name}: HTTP {response.status}. Try again.")
        return response.data

    def _send(
        self, method: str, url: str, body: bytes | None, headers: dict[str, str], signed: bool
    ) -> urllib3.BaseHTTPResponse:
        """Sends a request, with retries, and returns the last answer."""
        sent = self._signed(method, url, body, headers) if signed else headers
        try:
            return self._pool.request(method, url, body=body, headers=sent, redirect=False)
        except urllib3.exceptions.HTTPError as error:
            last = getattr(error, "reason", None) or error
            reason = getattr(last.__cause__, "strerror", None) or last
            message = f"Could not reach {urlsplit(url).netloc}: {reason}. Check the address, and that it is up."
            raise Unavailable(message) from None

    def _signed(self, method: str, url: str, body: bytes | None, headers: dict[str, str]) -> dict[str, str]:
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest
        from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

        try:
            if (credentials := self._session.get_credentials()) is None:
                raise NoCredentialsError
            frozen = credentials.get_frozen_credentials()
            named = _GATEWAY.search(self._host)
            region = named[1] if named else self._session.region_name
        except (BotoCoreError, ClientError) as error:
            message = f"Could not sign the request: {aws_cause(error)}. Log in to AWS, or set AWS_PROFILE."
            raise FlipbenchError(message) from None
        if not region:
            raise FlipbenchError(f"{self._host} does not name its region. Set AWS_REGION to the stack's.")
        request = AWSRequest(method, url, headers, body)
        SigV4Auth(frozen, "execute-api", region).add_auth(request)
        return dict(request.headers)

    @cached_property
    def _session(self) -> Any:
        return self._given_session or sdk.session(self._profile)

    def _error(self, response: urllib3.BaseHTTPResponse, policy: str) -> FlipbenchError:
        """Returns the error that an answer stands for. `policy` is the stack's policy that allows the request."""
        status = response.status
        try:
            problem = ProblemDetails.model_validate_json(response.data)
        except ValidationError:
            said = units.shown(response.data.decode(errors="replace"))
            # The gateway answers 502 for a function that crashed or could not start, and 500 for one that is throttled.
            fix = _SEE_LOG if status >= 500 and not self._loopback else "Check that it is a flipbench API."
            detail = f"{self.url} answered HTTP {status}: {said}. {fix}"
            problem = ProblemDetails(title="", status=0, detail=detail)
        if status in (401, 403) and not self._loopback:
            fix = f"Check the address and its stage, and that your AWS identity has the stack's {policy} policy."
            return Forbidden(f"{problem.detail} {fix}")
        if status in (401, 403):
            return Forbidden(problem.detail)
        if problem.errors:
            return BadInput.of(Problem(error.field, error.message, error.line) for error in problem.errors)
        if problem.status == 501:
            return BadInput("", problem.detail)
        if problem.status == 404:
            return NotFound(problem.detail)
        return Unavailable(problem.detail) if status in _RETRYABLE_STATUSES else FlipbenchError(problem.detail)


def _pool(proxy: str | None) -> urllib3.PoolManager:
    options: dict[str, Any] = {"maxsize": AT_ONCE, "retries": _RETRIES, "timeout": _TIMEOUT}
    if not proxy:
        return urllib3.PoolManager(**options)
    address = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
    login = urllib3.make_headers(proxy_basic_auth=address.auth and unquote(address.auth))
    return urllib3.ProxyManager(address._replace(auth=None).url, proxy_headers=login, **options)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
