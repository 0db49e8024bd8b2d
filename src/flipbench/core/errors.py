"""The errors that users see. Each message says what is wrong and ends with what to do."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import NamedTuple, Self
from urllib.parse import urlsplit


class FlipbenchError(Exception):
    """A failure whose message is written for the user. Trying again unchanged will not help."""


class Transient(Exception):
    """A failure that may pass. Its message is written for the user too."""


class Unresponsive(FlipbenchError):
    """Raised when something hung until it was given up on. An immediate retry would only wait as long again."""


class NotFound(FlipbenchError):
    """No study, schedule or file has that name."""


class Problem(NamedTuple):
    """One fault in the input. `place` is a field, such as `arms[1].fio.bs`, or a file."""

    place: str
    message: str
    line: int | None = None

    def __str__(self) -> str:
        where = ", ".join(part for part in (f"line {self.line}" if self.line else "", self.place) if part)
        return f"{where}: {self.message}" if where else self.message


class BadInput(FlipbenchError):
    """The input cannot be used, and nothing was changed."""

    def __init__(self, place: str, message: str, line: int | None = None) -> None:
        super().__init__(place, message, line)
        self.problems = [Problem(place, message, line)]
        self.source = ""

    @classmethod
    def of(cls, problems: Iterable[Problem], source: str = "") -> Self:
        error = cls("", "")
        error.problems = list(dict.fromkeys(problems))
        error.source = source
        return error

    def __str__(self) -> str:
        prefix = f"{self.source}: " if self.source else ""
        return "\n".join(f"{prefix}{problem}" for problem in self.problems)


def suggest(word: str, choices: Iterable[str]) -> str:
    """Returns the advice for a misspelt word: the nearest valid choice, or else the list of them all."""
    names = sorted(choices)
    nearest = get_close_matches(word[:100].lower(), names, n=1)
    if nearest:
        return f"Did you mean '{nearest[0]}'?"
    return f"Use one of: {', '.join(names)}." if names else "Remove it."


def describe(error: BaseException) -> str:
    """Returns any exception as one message for the user."""
    if isinstance(error, FlipbenchError | Transient):
        return str(error)
    if type(error).__module__.startswith("botocore."):
        return f"{aws_cause(error)}. `flipbench doctor` checks your access to AWS."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return f"{type(error).__name__}: {error}"


def aws_cause(error: BaseException) -> str:
    """Returns one of botocore's errors in plain words, with no full stop. This layer cannot import their classes."""
    response = getattr(error, "response", None)
    if isinstance(response, dict) and (said := response.get("Error")):
        refusal = f"AWS refused {getattr(error, 'operation_name', 'a call')} ({said.get('Code')})"
        return f"{refusal}: {said['Message'].rstrip('.')}" if said.get("Message") else refusal
    if address := getattr(error, "kwargs", {}).get("endpoint_url"):
        return f"No answer came from {urlsplit(address).netloc}"
    return str(error).rstrip(".")
