"""Puts the application together, and turns every failure into a page."""

import logging
import mimetypes
from urllib.parse import urlsplit

from flask import Flask, render_template
from jinja2 import ChoiceLoader, PackageLoader, StrictUndefined
from werkzeug.exceptions import HTTPException

from flipbench.client.transport import Unavailable
from flipbench.core.errors import BadInput, FlipbenchError, NotFound, describe
from flipbench.core.study.document import MAX_BYTES
from flipbench.ui import formatting
from flipbench.ui.access import LaunchTokens, protect
from flipbench.ui.connection import EXTENSION, PageConnection
from flipbench.ui.pages import comparing, downloads, editor, schedules, series, studies, study

# A form takes up to three bytes for each of a study's, and six for a line break.
_MAX_FORM_BYTES = 8 * MAX_BYTES
_log = logging.getLogger("flipbench")


def create_app(connection: PageConnection, url: str, tokens: LaunchTokens | None = None) -> Flask:
    """Returns the page's WSGI application, to be served at `url`. With `tokens`, a browser must first show one."""
    # Windows' registry may call a script plain text, which a browser then refuses to run.
    mimetypes.add_type("text/javascript", ".js")
    app = Flask("flipbench.ui", static_url_path="/ui/static")
    app.config.update(MAX_CONTENT_LENGTH=_MAX_FORM_BYTES, MAX_FORM_MEMORY_SIZE=_MAX_FORM_BYTES)
    app.extensions[EXTENSION] = connection
    app.jinja_options = {
        "loader": ChoiceLoader([PackageLoader("flipbench.ui"), PackageLoader("flipbench.results.history")]),
        "finalize": formatting.finalize,
        "undefined": StrictUndefined,
        "trim_blocks": True,
        "lstrip_blocks": True,
    }
    app.jinja_env.filters.update(formatting.FILTERS)
    app.jinja_env.globals["connection"] = connection
    protect(app, urlsplit(url).port, tokens)
    for page in (studies, study, downloads, comparing, editor, series, schedules):
        app.register_blueprint(page.blueprint)
    app.register_error_handler(Exception, _error_page)
    return app


def _error_page(error: Exception) -> tuple[str, int]:
    message = describe(error)
    if isinstance(error, HTTPException):
        status, title, message = error.code or 500, error.name.capitalize(), error.description or ""
        if status in (404, 405):
            message = "There is no page at this address. Start from the list of studies."
        elif status == 413:
            title, message = "Too large", f"A study may be at most {MAX_BYTES // 1024} KiB. Go back, and split it."
        elif status == 403:
            title = "Not allowed"
    elif isinstance(error, NotFound):
        status, title = 404, "Not found"
    elif isinstance(error, BadInput):
        status, title = 400, "That cannot be done"
    elif isinstance(error, Unavailable):
        status, title = 503, "The service is not answering"
    elif isinstance(error, FlipbenchError):
        status, title = 502, "That did not work"
    else:
        _log.error("The page failed", exc_info=error)
        status, title = 500, "Something went wrong"
        message = f"{message}\nThe terminal that runs flipbench has the details."
    return render_template("error.html", title=title, message=message, status=status), status
