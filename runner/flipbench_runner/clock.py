"""Checks this client's clock against AWS's, so that clients start together even when their clocks disagree."""

from __future__ import annotations

import math
import time

_TIMEOUT_SECONDS = 5
_REST_SECONDS = 0.04
_MAX_REQUESTS = 40
_MAX_FAILURES = 3
# The offset is narrowed down to the first of these. If it stays wider than the second, the check has failed.
_GOOD_SECONDS = 0.15
_USABLE_SECONDS = 1.5
# The date of S3's refusals can be a second old, so a smaller offset is more likely S3's than the client's.
_TRUSTED_SECONDS = 2


class Clock:
    """The time at AWS. It runs on the monotonic clock, so a system clock that is set meanwhile does not move it."""

    def __init__(self, url: str | None) -> None:
        """Sets the clock by the server at `url` if it is over 2 s off. Otherwise it trusts this machine's."""
        self._base = time.time() - time.monotonic()
        # How far the system clock was ahead, and why that could not be found out.
        self.offset_seconds = 0.0
        self.error: str | None = None
        if url:
            self._check(url)

    def now(self) -> float:
        return self._base + time.monotonic()

    def _check(self, url: str) -> None:
        """Narrows down the offset. An HTTP date has whole seconds, so it asks until it has seen the second change."""
        low, high, failures = -math.inf, math.inf, 0
        reason = "its replies were too slow"
        for _ in range(_MAX_REQUESTS):
            asked_at = self.now()
            try:
                date = _server_date(url)
            except (OSError, ValueError) as error:
                failures, reason = failures + 1, str(error)
                if failures == _MAX_FAILURES:
                    break
                continue
            low, high = max(low, asked_at - date - 1), min(high, self.now() - date)
            if max(abs(low), abs(high)) <= _TRUSTED_SECONDS:
                return
            if high - low <= _GOOD_SECONDS:
                break
            time.sleep(_REST_SECONDS)
        if abs(high - low) > _USABLE_SECONDS:
            self.error = f"{url} did not tell the time ({reason})"
        elif abs(low + high) / 2 > _TRUSTED_SECONDS:
            self.offset_seconds = (low + high) / 2
            self._base -= self.offset_seconds


def _server_date(url: str) -> float:
    """Returns the time in the Date header of any reply, a refusal included."""
    # These are slow to import, and a local study never needs them.
    import email.utils
    import http.client
    import ssl
    import urllib.error
    import urllib.request

    # Nothing is sent and only the date is read. A clock that is far off would fail the certificate's own dates.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    request = urllib.request.Request(url, method="HEAD")
    try:
        with urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS, context=context) as reply:
            date = reply.headers.get("Date")
    except urllib.error.HTTPError as refusal:
        date = refusal.headers.get("Date")
    except http.client.HTTPException as error:
        raise ValueError(f"its reply was not HTTP: {error!r}") from error
    if not date:
        raise ValueError("its reply had no date")
    return float(email.utils.parsedate_to_datetime(date).timestamp())
