"""Reads a secret from Secrets Manager, and validates it exactly as a client would."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from flipbench.aws.sdk import error_code
from flipbench.core.errors import FlipbenchError
from flipbench_runner import RunnerError
from flipbench_runner.secret import LOGIN_KEYS, how_to_store


class SecretVersion(NamedTuple):
    id: str
    content: str | bytes


def read_secret(aws: Callable[..., Any], name: str, required: Sequence[str] = LOGIN_KEYS) -> SecretVersion:
    """Returns a secret's current version. `required` is only for the message about one that is missing."""
    try:
        secret = aws("secretsmanager").get_secret_value(SecretId=name)
    except Exception as error:
        code = error_code(error)
        if code in ("ResourceNotFoundException", "InvalidRequestException"):
            message = f"There is no secret {name} in this region. Create it. {how_to_store(required)}"
            raise FlipbenchError(message) from None
        if code == "DecryptionFailure":
            raise unreadable(name, code) from None
        raise
    return SecretVersion(secret["VersionId"], secret.get("SecretString", ""))


def unreadable(name: str, code: str) -> FlipbenchError:
    """Returns the error for a secret that exists, but that AWS will not hand over."""
    return FlipbenchError(f"The secret {name} may not be read ({code}). Let the stack's roles use it and its KMS key.")


@contextlib.contextmanager
def runner_errors_for_user() -> Iterator[None]:
    """Turns the errors of the runner's validator into those of this package."""
    try:
        yield
    except RunnerError as error:
        raise FlipbenchError(str(error)) from None
