"""ONTAP's JSON, reached by the dotted names that its own `fields=` uses."""

from collections.abc import Mapping
from dataclasses import dataclass

from pydantic import JsonValue


@dataclass(frozen=True)
class OntapRecord:
    content: JsonValue

    def get(self, field: str) -> JsonValue:
        """Returns the value of a dotted field name, or None if ONTAP left it out."""
        found = self.content
        for key in field.split("."):
            found = found.get(key) if isinstance(found, dict) else None
        return found

    def text(self, field: str) -> str:
        return "" if (found := self.get(field)) is None else str(found)

    def number(self, field: str) -> int | None:
        return found if isinstance(found := self.get(field), int) else None

    def records(self, field: str) -> list["OntapRecord"]:
        return [OntapRecord(item) for item in found] if isinstance(found := self.get(field), list) else []


def nested(fields: Mapping[str, JsonValue]) -> JsonValue:
    """Builds a request's nested body from dotted field names."""
    body: dict[str, JsonValue] = {}
    for field, value in fields.items():
        *parents, last = field.split(".")
        place = body
        for parent in parents:
            inner = place.setdefault(parent, {})
            assert isinstance(inner, dict), f"{parent} is both a value and a parent"
            place = inner
        place[last] = value
    return body
