"""The user's own AWS tags: those of a study's `clients.tags`, and those of the whole stack."""

import re
from collections.abc import Mapping

from flipbench.core import units
from flipbench.core.models import parse_value, text_of

# A resource takes 50: this many from the stack, as many from the study, and flipbench's own.
MAX_TAGS = 20
# What EC2, EFS and FSx all accept.
_CHARACTERS = re.compile(r"[\w .:/=+@-]*")
_MAX_KEY, _MAX_VALUE = 128, 256


def parse_tags(given: object) -> dict[str, str]:
    """Returns tags as text. Raises ValueError for any that AWS would refuse, or that flipbench goes by."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise ValueError(f"Expected keys and values, but found {units.shown(given)}. Write it like {{team: storage}}.")
    if len(given) > MAX_TAGS:
        raise ValueError(f"There are {len(given)} tags. Keep to {MAX_TAGS}.")
    tags = {str(key).strip(): "" if value is None else text_of(parse_value(value)) for key, value in given.items()}
    for key, value in tags.items():
        _check(key, value)
    return tags


def tags_from_text(text: str) -> dict[str, str]:
    """Returns the tags of `KEY=VALUE,KEY=VALUE`, which is how the stack keeps its own. No tag may hold a comma."""
    pairs = (pair.partition("=") for pair in text.split(","))
    return {key.strip(): value.strip() for key, equals, value in pairs if equals}


def _check(key: str, value: str) -> None:
    # IAM compares keys in any case.
    if key.lower() == "flipbench" or key.lower().startswith(("aws:", "flipbench:")):
        raise ValueError(f"The tag {units.shown(key)} is reserved, by AWS or by flipbench. Choose another key.")
    if not 0 < len(key) <= _MAX_KEY or len(value) > _MAX_VALUE:
        limits = f"Write a key of 1 to {_MAX_KEY} characters, and a value of at most {_MAX_VALUE}."
        raise ValueError(f"The tag {units.shown(key)} has the wrong length. {limits}")
    if not _CHARACTERS.fullmatch(key + value):
        allowed = "Use only letters, digits, spaces and _ . : / = + @ -"
        raise ValueError(f"AWS would refuse a character in the tag {units.shown(f'{key}={value}')}. {allowed}")
