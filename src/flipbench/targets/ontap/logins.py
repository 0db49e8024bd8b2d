"""What is known of one version of a secret, shared by every study, retry and janitor.

Five failed logins lock `fsxadmin` until its password is reset, and every REST request is a login. So each is
written down before it is sent, and struck off when ONTAP answers with anything but 401. After a 401 the version
is never sent again. Nor is it after a lost reply to a study's first login, which may have been a 401. Later in a
study the password is known to be good and settings may need restoring, so a few replies in a row may be lost.
"""

from collections.abc import Callable

from flipbench.core.errors import FlipbenchError, Transient
from flipbench.core.models import StoredModel
from flipbench.core.state.table import Write, until_written
from flipbench.core.world import World
from flipbench.targets.ontap.credentials import Credentials
from flipbench.targets.ontap.transport import Reply

_MAX_UNANSWERED = 3
# No reply takes longer.
_IN_FLIGHT_SECONDS = 75


class Postponed(Transient):
    """Nothing is wrong, but ONTAP cannot be asked for another `seconds`."""

    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds


class _Standing(StoredModel):
    proved: bool = False
    refused: bool = False
    unanswered: int = 0
    in_flight_until: float = 0
    quiet_until: float = 0


class Logins:
    def __init__(self, world: World, credentials: Credentials) -> None:
        self._world, self._credentials = world, credentials
        self._row = ("logins", f"{credentials.name} {credentials.version}")

    def attempt(self, send: Callable[[], Reply], knock: Callable[[], Reply], first: bool) -> Reply:
        """`knock` sends a request without credentials, which counts against no account."""
        standing = self._read()[0]
        self._permit(standing, first)
        if standing.unanswered and (knocked := knock()).failure:
            return knocked

        def begin(standing: _Standing) -> None:
            self._permit(standing, first)
            standing.unanswered += 1
            standing.in_flight_until = self._world.now() + _IN_FLIGHT_SECONDS

        def end(standing: _Standing) -> None:
            standing.in_flight_until = 0
            # A busy server may answer before it looks at the password, which says nothing of earlier logins.
            if reply.status and reply.status < 500 and reply.status != 429:
                standing.unanswered = 0
                standing.refused |= reply.status == 401
                standing.proved |= reply.status < 300
            elif reply.failure != "lost":
                standing.unanswered = max(standing.unanswered - 1, 0)

        self._change(begin)
        reply = send()
        standing = self._change(end)
        if reply.status == 401 or reply.failure == "lost":
            self._permit(standing, first)
        return reply

    def keep_quiet(self, seconds: float) -> None:
        self._change(lambda standing: setattr(standing, "quiet_until", self._world.now() + seconds))

    def _permit(self, standing: _Standing, first: bool) -> None:
        now, place = self._world.now(), self._credentials.place
        if standing.refused:
            raise FlipbenchError(
                f"ONTAP refused the login in {place} (401): the password is wrong, or the account is locked. "
                "It is not tried again, since five failures lock the account. Reset the password if need be, "
                "and save the secret again."
            )
        if standing.unanswered >= (_MAX_UNANSWERED if standing.proved and not first else 1):
            if now < standing.in_flight_until:
                raise Postponed("Another login to ONTAP is under way. Try again shortly.", 5)
            raise FlipbenchError(
                f"A login with {place} got no reply, so it may have failed. It is not tried again, since five "
                "failures lock the account. Check the password, and save the secret again."
            )
        if (seconds := standing.quiet_until - now) > 0:
            raise Postponed(f"ONTAP is busy. Try again in {seconds:.0f} s.", seconds)

    def _read(self) -> tuple[_Standing, str | None]:
        stored = self._world.table.get(*self._row)
        return _Standing.model_validate_json(stored or "{}"), stored

    def _change(self, change: Callable[[_Standing], None]) -> _Standing:
        def attempt() -> _Standing:
            standing, stored = self._read()
            change(standing)
            self._world.table.write(Write(*self._row, standing.model_dump_json(), expect=stored))
            return standing

        return until_written(self._world.table, attempt)
