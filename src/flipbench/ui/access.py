"""Who may use the page. The server has already refused a foreign Host or Origin."""

import secrets

from flask import Flask, Response, abort, redirect, request, session
from flask.typing import ResponseReturnValue

_PAGE_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; frame-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
# A report comes from a bundle, which anyone may have written, so it may run nothing and fetch nothing.
REPORT_POLICY = (
    "sandbox allow-same-origin; default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'none'; "
    "base-uri 'none'; frame-ancestors 'self'"
)
_NO_TOKEN = "This page acts with your AWS rights, so it needs its token. Open the address that `flipbench ui` printed."
_OTHER_SITE = "Other sites may not use this page. Open it in a tab of its own."
_STALE_FORM = "This form is not from this run of flipbench, so nothing was changed. Go back, reload, and try again."


class LaunchTokens:
    """The tokens that let a browser in.

    The one that is printed lasts. The one that opens the browser works once, since other users of the machine can
    read a browser's command line.
    """

    def __init__(self) -> None:
        self.lasting = secrets.token_urlsafe(32)
        self.single_use = secrets.token_urlsafe(32)

    def redeem(self, token: str) -> bool:
        """Returns whether the token is good, and uses it up if it works only once."""
        if _same(token, self.single_use):
            self.single_use = secrets.token_urlsafe(32)
            return True
        return _same(token, self.lasting)


def protect(app: Flask, port: int | None, tokens: LaunchTokens | None) -> None:
    """Makes the application refuse other sites' requests and, given tokens, any browser that has shown none."""
    app.secret_key = secrets.token_bytes(32)
    # Browsers keep cookies by host alone, and two pages may be open at once.
    app.config.update(SESSION_COOKIE_NAME=f"flipbench-{port}", SESSION_COOKIE_SAMESITE="Lax")
    form_token = secrets.token_urlsafe(32)
    app.jinja_env.globals["form_token"] = form_token

    @app.before_request
    def check_request() -> ResponseReturnValue | None:
        if _is_from_another_site():
            abort(403, _OTHER_SITE)
        if tokens and not request.path.startswith("/ui/static/"):
            if "token" in request.args and tokens.redeem(request.args["token"]):
                session["admitted"] = True
                return redirect("/", 303)
            if not session.get("admitted"):
                abort(403, _NO_TOKEN)
        if request.method == "POST" and not _same(request.form.get("form_token", ""), form_token):
            abort(403, _STALE_FORM)
        return None

    app.after_request(_add_headers)


def _is_from_another_site() -> bool:
    """Returns whether another site made the request. Following its link to the page is allowed."""
    if request.headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin"):
        return False
    return request.method != "GET" or request.headers.get("Sec-Fetch-Dest") != "document"


def _add_headers(response: Response) -> Response:
    response.headers.setdefault("Content-Security-Policy", _PAGE_POLICY)
    response.headers.setdefault("Cache-Control", "no-store")
    response.headers["X-Content-Type-Options"] = "nosniff"
    response.headers["Cross-Origin-Resource-Policy"] = "same-origin"
    response.headers["Referrer-Policy"] = "same-origin"
    return response


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())
