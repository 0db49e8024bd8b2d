"""A new study: where to start from, its faults by line, its plan, and starting it."""

import contextlib
import hashlib
import re
import uuid
from collections.abc import Iterator
from urllib.parse import urlencode

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import JsonValue

from flipbench.client import Outlook
from flipbench.core.errors import BadInput, FlipbenchError, Problem
from flipbench.core.study.document import read_document
from flipbench.loading.examples import example_text, examples
from flipbench.loading.job_files import PASTED
from flipbench.loading.new_study import study_from_text, yaml_text
from flipbench.ui.connection import client
from flipbench.ui.pages.studies import find_studies

blueprint = Blueprint("editor", __name__, url_prefix="/ui/new")
_FIRST_EXAMPLE = "fsync-cost"
# A job file's faults give their line in words, since in a study file `line` is the study's own.
_PASTED_FAULT = re.compile(rf"{PASTED}(, line (?P<line>\d+))?(, (?P<option>[^:]*))?: (?P<message>.*)", re.DOTALL)


@blueprint.get("")
def choose() -> str:
    return _choices("", [])


@blueprint.post("")
def translate() -> ResponseReturnValue:
    pasted = _form_text("pasted")
    try:
        text = study_from_text(pasted)
    except BadInput as error:
        return _choices(pasted, [_with_line(problem) for problem in error.problems]), 400
    return _editor(text)


@blueprint.get("/edit")
def edit() -> str:
    if "draft" in request.args:
        # Only the browser has its text.
        return _editor("")
    if earlier := request.args.get("study"):
        return _editor(yaml_text(client().document(earlier)))
    return _editor(example_text(request.args.get("example", _FIRST_EXAMPLE)))


@blueprint.post("/edit")
def submit() -> ResponseReturnValue:
    """Starts the study if that was asked for and its plan has been seen. Otherwise shows its plan, or its faults."""
    text = _form_text("text")
    try:
        with _keys_of(text) as keys:
            if "start" in request.form and request.form.get("planned") == _digest(text):
                # With this key a double click, or another try after a lost reply, starts only one study.
                study = client().submit(keys, idempotency_key=_digest(_draft_id() + text))
                return redirect(url_for("study.show", study_id=study.id), 303)
            return _editor(text, outlook=client().plan(keys))
    except BadInput as error:
        return _editor(text, problems=error.problems)
    except FlipbenchError as error:
        # An error page would lose what was typed.
        return _editor(text, problems=[Problem("", str(error))])


def _with_line(problem: Problem) -> Problem:
    """Returns a fault of pasted text with its line as a number, so that the line can be marked."""
    match = _PASTED_FAULT.fullmatch(str(problem))
    if not match:
        return problem
    return Problem(match["option"] or "", match["message"], int(match["line"]) if match["line"] else None)


def _choices(pasted: str, problems: list[Problem]) -> str:
    return render_template(
        "new.html",
        examples=examples(),
        earlier=find_studies({"limit": "5"}).studies,
        pasted=pasted,
        problems=problems,
    )


def _editor(text: str, outlook: Outlook | None = None, problems: list[Problem] | None = None) -> str:
    key, address = _draft_place()
    return render_template(
        "editor.html",
        text=text,
        outlook=outlook,
        problems=problems or [],
        planned=_digest(text),
        draft=_draft_id(),
        draft_key=key,
        address=address,
    )


def _draft_place() -> tuple[str, str]:
    """Returns the key under which the browser keeps what is typed, and the address that opens it again."""
    for source in ("draft", "study", "example"):
        if name := request.args.get(source):
            return name, url_for(".edit") + "?" + urlencode({source: name})
    if request.method == "GET":
        return _FIRST_EXAMPLE, url_for(".edit", example=_FIRST_EXAMPLE)
    key = uuid.uuid4().hex[:12]
    return key, url_for(".edit", draft=key)


def _draft_id() -> str:
    """Returns an id that lasts for as long as one study is being edited."""
    return request.form.get("draft") or str(uuid.uuid4())


@contextlib.contextmanager
def _keys_of(text: str) -> Iterator[dict[str, JsonValue]]:
    """Yields a study's keys. Any BadInput raised inside the block gets the line of its place."""
    raw = text.encode(errors="replace")
    document = read_document(raw)
    if not isinstance(document.data, dict):
        message = "A study is keys and values, such as `name: my-study`. For a fio command, go back and paste it there."
        raise BadInput("", message, 1)
    try:
        yield document.data
    except BadInput as error:
        if not document.lines:
            # JSON is read without its lines. After a document marker, it is read as the YAML that it also is.
            with contextlib.suppress(BadInput):
                document = read_document(b"--- " + raw)
        raise document.locate(error) from None


def _form_text(name: str) -> str:
    """Returns a text area's content as it was typed. Browsers send each line break as two characters."""
    return request.form.get(name, "").replace("\r\n", "\n")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
