"""What is known of one version of a secret, shared by every study, retry and janitor.

Five failed logins lock `fsxadmin` until its password is reset, and every REST request is a login. So each is
written down before it is sent, and struck off when ONTAP answers with anything but 401. After a 401 the version
is never sent again. A lost reply may have been a 401, so it ends the use of a secret that has never worked. One that
has worked is tried again, after ever longer waits, until one more failure could lock the account.

Trouble with the table is not trouble with the password. Each attempt has an id, so that writing it twice counts
once. An outcome that cannot be written is kept in memory, and written before this process sends anything more.
"""

import contextlib
import logging
import secrets
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from flipbench.aws.tags import GENERATED_PREFIX
from flipbench.core.errors import FlipbenchError, Transient
from flipbench.core.models import StoredModel
from flipbench.core.state.table import Write, until_written
from flipbench.core.world import World
from flipbench.targets.ontap.credentials import Credentials
from flipbench.targets.ontap.transport import Reply

_MAX_FAILURES = 4
# The wait after the first, second and third reply in a row that is lost.
_BACK_OFF_SECONDS = {1: 0, 2: 20, 3: 300}
# No reply takes longer.
_IN_FLIGHT_SECONDS = 75
# Between tries at writing an outcome.
_PAUSES_SECONDS = (0.1, 0.3, 1, 2)
_NOT_SENT = Reply(failure="unreachable")
# By row, then by attempt.
_unsaved_outcomes: defaultdict[tuple[str, str], dict[str, Reply]] = defaultdict(dict)
Sender = Callable[[], Reply]


class Postponed(Transient):
    """Raised when nothing is wrong, but ONTAP must not be asked again for `seconds`."""

    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds


class _LoginState(StoredModel):
    # Whether this version of the secret, or an earlier one, has worked.
    proved: bool = False
    refused: bool = False
    unanswered: int = 0
    # The ids of those among them whose outcome is not written. The rest are known to have lost their reply.
    unrecorded: list[str] = []
    in_flight_until: float = 0
    quiet_until: float = 0
    # The logins with earlier versions that may have failed since the last good one. ONTAP counts those too.
    earlier_failures: int = 0
    last_tried_at: float = 0


class Logins:
    def __init__(self, world: World, credentials: Credentials) -> None:
        self._world, self._credentials = world, credentials
        self._row = ("logins", f"{credentials.name} {credentials.version}")

    def attempt(self, send: Sender, knock: Sender, log_in: Sender, first: bool) -> Reply:
        """Sends one request if the password may be tried, and records the outcome.

        After a lost reply, the server must first answer `knock`, a request without credentials that counts against no
        account; and then `log_in`, the lightest with them, so that a request that is merely slow uses up no attempts.
        """
        self._save_earlier_outcomes()
        login_state = self._read()[0]
        self._permit(login_state, first)
        for _ in range(login_state.unanswered):
            if (knocked := knock()).failure:
                return replace(knocked, failure="unreachable") if knocked.failure == "lost" else knocked
        if len(login_state.unrecorded) < login_state.unanswered and not first:
            logged_in = self._send_counted(log_in, login_state, first)
            if logged_in.status != 200:
                return logged_in
        return self._send_counted(send, login_state, first)

    def _send_counted(self, send: Sender, login_state: _LoginState, first: bool) -> Reply:
        attempt_id = secrets.token_hex(8)

        def begin(login_state: _LoginState) -> None:
            # It is there already if the write arrived, and only the table's reply was lost.
            if attempt_id not in login_state.unrecorded:
                self._permit(login_state, first)
                login_state.unanswered += 1
                login_state.unrecorded.append(attempt_id)
                login_state.in_flight_until = self._world.now() + _IN_FLIGHT_SECONDS
                login_state.last_tried_at = self._world.now()

        try:
            login_state = self._change(begin)
        except (FlipbenchError, Postponed):
            raise
        except Exception:
            self._save_outcome(login_state, attempt_id, _NOT_SENT)
            raise
        reply = send()
        login_state = self._save_outcome(login_state, attempt_id, reply)
        if reply.status == 401 or reply.failure == "lost":
            self._permit(login_state, first)
        return reply

    def _save_outcome(self, login_state: _LoginState, attempt_id: str, reply: Reply) -> _LoginState:
        """Returns the login state after a reply, even if the table will not take it."""

        def record(login_state: _LoginState) -> None:
            _record_outcome(login_state, attempt_id, reply)
            if reply.failure == "lost":
                login_state.quiet_until = self._world.now() + _BACK_OFF_SECONDS.get(login_state.unanswered, 0)

        for pause_seconds in _PAUSES_SECONDS:
            with contextlib.suppress(Exception):
                return self._change(record)
            self._world.table.back_off(pause_seconds)
        logging.getLogger("flipbench").info("The outcome of a login could not be written")
        _unsaved_outcomes[self._row][attempt_id] = Reply(reply.status, failure=reply.failure)
        record(login_state)
        return login_state

    def _save_earlier_outcomes(self) -> None:
        unsaved = _unsaved_outcomes[self._row]
        for attempt_id, reply in list(unsaved.items()):
            self._change(partial(_record_outcome, attempt_id=attempt_id, reply=reply, latest=False))
            unsaved.pop(attempt_id, None)

    def pause_requests(self, seconds: float) -> None:
        self._change(lambda login_state: setattr(login_state, "quiet_until", self._world.now() + seconds))

    def _permit(self, login_state: _LoginState, first: bool) -> None:
        now, place = self._world.now(), self._credentials.place
        if login_state.refused:
            raise FlipbenchError(
                f"ONTAP refused the login in {place} (401): the password is wrong, or the account is locked. "
                "It is not tried again, since five failures lock the account. Reset the password if need be, "
                "and save the secret again."
            )
        allowed = max(_MAX_FAILURES - login_state.earlier_failures, 1) if login_state.proved else 1
        at_limit = login_state.unanswered >= allowed
        if (at_limit or (first and login_state.unanswered)) and now < login_state.in_flight_until:
            raise Postponed("Another login to ONTAP is under way. Try again shortly.", 5)
        if at_limit:
            raise FlipbenchError(
                f"A login with {place} got no reply, so it may have failed. It is not tried again, since five "
                "failures lock the account. Check the password, and save the secret again."
            )
        if (seconds := login_state.quiet_until - now) > 0:
            raise Postponed(f"ONTAP is busy, or did not answer. Try again in {seconds:.0f} s.", seconds)

    def _read(self) -> tuple[_LoginState, str | None]:
        stored = self._world.table.get(*self._row)
        return (_LoginState.model_validate_json(stored) if stored else self._from_earlier_versions()), stored

    def _from_earlier_versions(self) -> _LoginState:
        """Returns the state that a new version of the secret begins with."""
        earlier = [
            _LoginState.model_validate_json(stored)
            for key, stored in self._world.table.query("logins")
            if key.startswith(f"{self._credentials.name} ") and key != self._row[1]
        ]
        last = max(earlier, key=lambda state: state.last_tried_at, default=_LoginState())
        failures = last.earlier_failures + max(last.unanswered, last.refused)
        # The password of a file system that the study created is known to be right.
        proved = self._credentials.name.startswith(f"{GENERATED_PREFIX}/") or any(state.proved for state in earlier)
        return _LoginState(proved=proved, earlier_failures=failures)

    def _change(self, change: Callable[[_LoginState], None]) -> _LoginState:
        def attempt() -> _LoginState:
            login_state, stored = self._read()
            change(login_state)
            self._world.table.write(Write(*self._row, login_state.model_dump_json(), expect=stored))
            return login_state

        return until_written(self._world.table, attempt)


def _record_outcome(login_state: _LoginState, attempt_id: str, reply: Reply, latest: bool = True) -> None:
    """Changes a login state by one attempt's reply. Doing so twice changes nothing more.

    Only the `latest` reply speaks for the attempts before it: others may have been made since an older one.
    """
    login_state.refused |= reply.status == 401
    login_state.proved |= 200 <= reply.status < 300
    if attempt_id not in login_state.unrecorded:
        return
    login_state.unrecorded.remove(attempt_id)
    login_state.in_flight_until = 0
    # A busy server may answer before it looks at the password, which says nothing of earlier logins.
    if latest and reply.status and reply.status < 500 and reply.status != 429:
        # A refusal adds to the failures in a row, which a new version of the secret inherits.
        failures = login_state.earlier_failures + login_state.unanswered - 1 if reply.status == 401 else 0
        login_state.unanswered, login_state.unrecorded, login_state.earlier_failures = 0, [], failures
    elif reply.failure != "lost":
        login_state.unanswered = max(login_state.unanswered - 1, 0)
