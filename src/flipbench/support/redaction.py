"""Hides names and secrets in files of any shape, with the rules of a redacted report and a few more."""

import contextlib
import json
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from flipbench.results.report.redact import name_hider

# Under these keys is a token, or text of the user's own that can hold anything.
_HIDDEN_KEYS = frozenset(
    {"token", "wake_token", "hooks", "command", "prepare", "env", "tags", "labels", "description", "submitted_by"}
)
_HIDDEN = "hidden"
_EMAIL = re.compile(r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+")
_ACCESS_KEY = re.compile(r"\b(?:AKIA|ASIA|AROA|AIDA)[A-Z0-9]{16,}\b")
# Without this, a traceback's files would be hidden as paths.
_LAMBDA_ROOT = "/var/task/"


def text_hider(documents: Iterable[object]) -> Callable[[str], str]:
    """Returns a function that hides the names in these documents, and all that has the shape of one, in any text."""
    hide_names = name_hider(list(documents))

    def hide(text: str) -> str:
        text = _ACCESS_KEY.sub(_HIDDEN, _EMAIL.sub(_HIDDEN, text.replace(_LAMBDA_ROOT, "")))
        return hide_names(text)

    return hide


def redact_files(files: Mapping[str, bytes], also_hide: object) -> dict[str, bytes]:
    """Returns the files with stand-ins for names, in their paths too. `also_hide` is a document with more names."""
    documents = {name: _parsed(content.decode(errors="replace")) for name, content in files.items()}
    hide = text_hider([also_hide, *documents.values()])
    hidden = {}
    for name, document in documents.items():
        text = hide(document) if isinstance(document, str) else json.dumps(_hide_all(document, hide), indent=1)
        hidden["/".join(map(hide, name.split("/")))] = text.encode()
    return hidden


def _parsed(value: Any) -> Any:
    """Parses text that is JSON, at any depth: an execution's history holds its inputs and outputs as text."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with contextlib.suppress(ValueError):
            value = json.loads(value)
    if isinstance(value, dict):
        return {key: _parsed(inner) for key, inner in value.items()}
    return [_parsed(inner) for inner in value] if isinstance(value, list) else value


def _is_private(key: str, value: object) -> bool:
    # A hook's value can be a whole file. An execution's input that is not JSON is a study, pasted as YAML.
    is_free_text = isinstance(value, str) and (key.startswith("hook.") or key in ("input", "output", "pattern"))
    return bool(value) and (is_free_text or key in _HIDDEN_KEYS or key.startswith("env."))


def _hide_all(value: object, hide: Callable[[str], str]) -> object:
    if isinstance(value, dict):
        # The proof of a hook quotes its value.
        if str(value.get("setting")).startswith("hook."):
            value = value | {key: _HIDDEN for key in ("wanted", "evidence") if key in value}
        # What a command printed is private even where it is JSON.
        if value.get("stage") in ("prepare", "command") and "output" in value:
            value = value | {"output": _HIDDEN}
        return {hide(k): _HIDDEN if _is_private(k, inner) else _hide_all(inner, hide) for k, inner in value.items()}
    if isinstance(value, list):
        return [_hide_all(inner, hide) for inner in value]
    return hide(value) if isinstance(value, str) else value
