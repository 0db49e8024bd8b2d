"""The two bases of every pydantic model: strict for what users type, tolerant for what we stored."""

from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainSerializer,
    ValidationError,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import ErrorDetails, PydanticCustomError

from flipbench.core import units
from flipbench.core.errors import BadInput, Problem, suggest

Value = bool | int | float | str
# fio options by name.
OptionValue = int | str
Options = dict[str, OptionValue]


class StoredModel(BaseModel):
    """What flipbench wrote itself. New fields need defaults, so that old documents still open."""

    model_config = ConfigDict(defer_build=True)


class InputModel(BaseModel):
    """What a user typed. An unknown key is an error that names the nearest right one."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        if isinstance(data, dict) and cls.model_config["extra"] == "forbid":
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in data:
                if key not in known:
                    context = {"key": str(key), "fix": suggest(str(key), known)}
                    raise PydanticCustomError("unknown_key", "Unknown key. {fix}", context)
        return data

    @classmethod
    def parse(cls, data: object, place: str = "") -> Self:
        """Validates `data`, which stands at `place` in the user's document."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            raise BadInput.of(_problem(detail, place) for detail in error.errors()[:10]) from None


def _problem(detail: ErrorDetails, place: str) -> Problem:
    kind, context, given = detail["type"], detail.get("ctx", {}), units.shown(detail["input"])
    path = [*detail["loc"], context["key"]] if kind == "unknown_key" else detail["loc"]
    for part in path:
        if part != "[key]":
            place += f"[{part}]" if isinstance(part, int) else f".{part}"
    message = {
        "unknown_key": detail["msg"],
        "value_error": str(context.get("error")),
        "missing": "This key is missing. Add it.",
        "too_short": "This is empty. Give it at least one entry.",
        "too_long": f"This has too many entries. Keep to {context.get('max_length')}.",
        "string_pattern_mismatch": f"{given} has the wrong form. It must match {context.get('pattern')}.",
        "model_type": f"Expected keys and values, but found {given}. Write it like {{key: value}}.",
        "dict_type": f"Expected keys and values, but found {given}. Write it like {{key: value}}.",
    }.get(kind, f"{detail['msg'].replace('Input should', 'It should')}, but it is {given}.")
    return Problem(place.removeprefix("."), message)


def text_of(value: Value) -> str:
    """Returns a value as YAML spells it."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def parse_value(value: object) -> Value:
    if not isinstance(value, bool | int | float | str):
        raise ValueError(f"Expected one value, but found {units.shown(value)}. Write a word or a number.")
    return value


def parse_name(value: object) -> str:
    name = text_of(parse_value(value)).strip()
    if not 0 < len(name) <= 200 or any(ord(c) < 32 or 127 <= ord(c) < 160 for c in name):
        raise ValueError(f"{units.shown(value)} is not a name. Write 1 to 200 characters on one line.")
    return name


def listed(value: object) -> list[Any]:
    """Returns a list as it is, and any other value as a list of one."""
    return value if isinstance(value, list) else [value]


def one_of(*words: str) -> BeforeValidator:
    """Returns a validator for a Literal field, which accepts its words in any case or character width."""
    return BeforeValidator(lambda value: units.parse_word(value, words))


def int_between(least: int, most: int) -> BeforeValidator:
    return BeforeValidator(lambda value: units.parse_count(value, least, most))


_AMOUNT = WithJsonSchema({"type": ["string", "number"]})
Name = Annotated[str, BeforeValidator(parse_name), WithJsonSchema({"type": ["string", "number", "boolean"]})]
Switch = Annotated[bool, BeforeValidator(units.parse_switch)]
Bytes = Annotated[int, BeforeValidator(units.parse_size), PlainSerializer(units.fio_size), _AMOUNT]
Seconds = Annotated[float, BeforeValidator(units.parse_seconds), PlainSerializer(units.fio_duration), _AMOUNT]
Share = Annotated[
    float,
    BeforeValidator(units.parse_share),
    PlainSerializer(lambda share: f"{share * 100:.6f}".rstrip("0").rstrip(".") + "%"),
    WithJsonSchema({"type": "string"}),
]
