"""What a check found. One that cannot be made is `unknown`, never `ok`."""

from collections.abc import Callable
from typing import Literal

from flipbench.aws.sdk import error_code
from flipbench.core.errors import FlipbenchError, Transient
from flipbench.core.models import StoredModel
from flipbench.core.plugins.checks import CannotCheck


class Check(StoredModel):
    subject: str
    status: Literal["ok", "failed", "unknown"]
    message: str


class Checkup(StoredModel):
    checks: list[Check] = []

    @property
    def failed(self) -> bool:
        return any(check.status == "failed" for check in self.checks)

    def note(self, subject: str, unknown: str) -> None:
        self.checks.append(Check(subject=subject, status="unknown", message=unknown))

    def run(self, subject: str, look: Callable[[], str]) -> bool:
        """Runs one check, records its outcome, and returns whether it passed.

        `look` returns a message about what is right, or raises an error about what is wrong.
        """
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            check = Check(subject=subject, status="ok", message=look())
        except CannotCheck as unknown:
            check = Check(subject=subject, status="unknown", message=str(unknown))
        except (FlipbenchError, Transient) as error:
            check = Check(subject=subject, status="failed", message=str(error))
        except (BotoCoreError, ClientError) as error:
            check = _of_failed_call(subject, error)
        if check not in self.checks:
            self.checks.append(check)
        return check.status == "ok"


def _of_failed_call(subject: str, error: Exception) -> Check:
    said, code = str(error).rstrip("."), error_code(error)
    if code.endswith(".NotFound") or code == "InvalidInstanceType":
        return Check(subject=subject, status="failed", message=f"{said}. Correct it in the study.")
    return Check(subject=subject, status="unknown", message=f"{said}. Try again, with a profile that may read this.")
