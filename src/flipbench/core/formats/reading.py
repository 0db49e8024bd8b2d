"""Reads a document that a later release may have written, with fields, keys and words that this one does not know."""

import contextlib
import json
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from flipbench.core import units

M = TypeVar("M", bound=BaseModel)
Place = tuple[int | str, ...]
FORMAT = 1


class BrokenJson(Exception):
    """The document is not JSON at all."""


class NeedsUpgrade(Exception):
    """The document is JSON, but not of a shape that this release reads. The message says where it differs."""


def read_stored(content: bytes, model: type[M], keep_unknown_words: bool = False) -> M:
    """Returns a document without the fields, and the keys of maps, that this release does not know.

    A word that is missing from its closed list, such as a new verdict, is never replaced by another. With
    `keep_unknown_words` it stays as text. Otherwise it becomes None where that is allowed, and raises NeedsUpgrade
    elsewhere, which suits code that must know what each word means.
    """
    try:
        document = model.model_validate_json(content)
    except ValidationError as error:
        details = error.errors()
        if details[0]["type"] == "json_invalid":
            raise BrokenJson(details[0]["msg"]) from None
        document = _read_around(json.loads(content), model, details, keep_unknown_words)
    if (version := getattr(document, "format", FORMAT)) > FORMAT:
        raise NeedsUpgrade(f"its format is {version}")
    return document


def _read_around(data: Any, model: type[M], details: list[ErrorDetails], keep_unknown_words: bool) -> M:
    """Validates `data` again, without the unknown keys and words that `details` name."""
    words: dict[Place, str] = {}
    for detail in details:
        if detail["type"] not in ("literal_error", "enum") or not isinstance(detail["input"], str):
            continue
        place = detail["loc"]
        # The place may be under a key that has just been removed.
        with contextlib.suppress(LookupError, TypeError):
            if place[-1] == "[key]":
                del _part(data, place[:-2])[place[-2]]
            else:
                # Pydantic takes only a known word, so the first that it lists stands in until it has finished.
                _put(data, place, detail["ctx"]["expected"].split("'")[1] if keep_unknown_words else None)
                words[place] = detail["input"]
    try:
        document = model.model_validate_json(json.dumps(data))
    except ValidationError as error:
        detail = error.errors()[0]
        place = detail["loc"]
        name = ".".join(map(str, place)) or "the whole document"
        reason = f"{name} is {units.shown(words[place])}" if place in words else f"{name}: {detail['msg']}"
        raise NeedsUpgrade(reason) from None
    if keep_unknown_words:
        for place, word in words.items():
            _put(document, place, word)
    return document


def _part(value: Any, place: Place) -> Any:
    """Returns the part of a document, or of its JSON, at a place. A model is given as the dict of its fields."""
    value = vars(value) if isinstance(value, BaseModel) else value
    return _part(value[place[0]], place[1:]) if place else value


def _put(document: Any, place: Place, word: str | None) -> None:
    _part(document, place[:-1])[place[-1]] = word
