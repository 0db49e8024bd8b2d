"""ONTAP's REST API: pages, jobs and busy replies. Long waits are left to the caller."""

import json
import logging
import time
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from urllib.parse import quote, urlencode

from pydantic import JsonValue

from flipbench.core.errors import FlipbenchError, Transient
from flipbench.core.formats.inventory import OntapFacts
from flipbench.core.plugins.target import TargetContext
from flipbench.core.world import World
from flipbench.targets.ontap import credentials, fsx
from flipbench.targets.ontap.logins import Logins, Postponed
from flipbench.targets.ontap.records import OntapRecord, nested
from flipbench.targets.ontap.relay import send_by_relay
from flipbench.targets.ontap.transport import OntapRequest, Reply, send

POLL_SECONDS = 10
_PATIENCE_SECONDS = 4
_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_QUIET_SECONDS = 900
_FAILOVER_POLL_SECONDS = 60
_MAX_PAGES = 200
# How long ONTAP may hold its reply until a change is done. `fsxadmin` cannot look up the jobs that the cluster owns,
# and so learns of their failure in no other way.
_RETURN_TIMEOUT = {"return_timeout": "15"}
# A key of `OntapFacts.updates`: when such a job outlasted that wait. And how long it is then taken to run.
_UNSEEN_JOB, _UNSEEN_JOB_SECONDS = "unseen job", 300
_UNFINISHED = ("queued", "running", "paused")
Query = Mapping[str, str]


class OntapRefused(FlipbenchError):
    """ONTAP understood the request and said no. `status` is 0 for a job that failed."""

    def __init__(self, doing: str, status: int, error: OntapRecord) -> None:
        said = error.text("message").rstrip(".") or f"status {status}"
        code = f" (code {error.text('code')})" if error.text("code") else ""
        fix = "Put that right on ONTAP, or change the study."
        if status == 403:
            fix = "Use an account that may do this, such as fsxadmin."
        super().__init__(f"ONTAP refused {doing}: {said}{code}. {fix}")
        self.status = status


def facts_of(access: TargetContext) -> OntapFacts:
    assert access.facts.ontap, "only ONTAP targets come here"
    return access.facts.ontap


def connect(access: TargetContext) -> "Api":
    """Returns a client for the target. Raises Postponed during a failover, when lost replies would count as logins."""
    api = Api(access.world, facts_of(access))
    if _is_failing_over(access):
        message = "FSx is replacing the file system's servers. Try again when it has finished."
        raise Postponed(message, _FAILOVER_POLL_SECONDS)
    return api


def _is_failing_over(access: TargetContext) -> bool:
    file_system = access.facts.resources.get("file_system")
    if not file_system:
        return False
    try:
        return fsx.file_system(access.world.aws, file_system).is_failing_over(access.world.now())
    except Exception:
        # Trouble with FSx's API must not keep a setting from being put back.
        logging.getLogger("flipbench").info("FSx did not say whether it is failing over", exc_info=True)
        return False


def part(name: str) -> str:
    """Escapes a name for use as one segment of a URL path."""
    return quote(name, safe="").replace(".", "%2E")


class Api:
    """Paths start after `/api`."""

    def __init__(self, world: World, facts: OntapFacts) -> None:
        assert facts.secret, "a study that needs the REST API is refused without admin_secret"
        secret = credentials.fetch(world, facts.secret)
        if secret.server not in facts.hosts:
            raise FlipbenchError(
                f"`server` in {secret.place} names another server, so the password was not sent. "
                f"Use this target's secret, or set `server` to {' or '.join(facts.hosts)}."
            )
        self._world, self._place, self._logins = world, secret.place, Logins(world, secret)
        self._updates = facts.updates
        # FSx's ids and host names of SVMs both begin so.
        self.sees_one_svm = secret.server.startswith("svm-")
        self._blank = OntapRequest(facts.hosts[secret.server], secret.port, secret.ca, secret.authorization, "GET", "")

    def log_in(self) -> str:
        """Makes a study's first request, and returns ONTAP's version."""
        cluster = self._call("GET", _address("/cluster", {"fields": "version"}), first=True)
        return ".".join(cluster.text(f"version.{key}") for key in ("generation", "major", "minor"))

    def identity(self) -> tuple[str, str]:
        """Returns the cluster's name and UUID, as a first request. Either is empty if the account may not see it."""
        cluster = self._call("GET", _address("/cluster", {}), first=True)
        return cluster.text("name"), cluster.text("uuid")

    def get(self, path: str, *fields: str) -> OntapRecord:
        return self._call("GET", _address(path, {"fields": ",".join(fields)}))

    def find(self, path: str, *fields: str, where: Query | None = None, most: int | None = None) -> list[OntapRecord]:
        """Returns a collection's records. With `most`, it stops after the page that reaches that many."""
        address = _address(path, {**(where or {}), "fields": ",".join(fields), "max_records": str(most or 1000)})
        found: list[OntapRecord] = []
        for _ in range(_MAX_PAGES):
            page = self._call("GET", address)
            found += page.records("records")
            address = page.text("_links.next.href")
            if not address or (most and len(found) >= most):
                return found
            if not address.startswith("/api/"):
                break
        raise FlipbenchError(f"ONTAP's list of {path} could not be followed to its end. Check the server.")

    def change(
        self, method: str, path: str, fields: Mapping[str, JsonValue] | None = None, where: Query | None = None
    ) -> str | None:
        """Returns None when it is done, or else the job that may still be doing it. Read the value back then."""
        body = json.dumps(nested(fields)) if fields else None
        reply = self._exchange(method, _address(path, {**(where or {}), **_RETURN_TIMEOUT}), body)
        job = self._read(reply, f"{method} /api{path}").text("job.uuid")
        pause, waited = _FIRST_PAUSE_SECONDS, 0.0
        while job and reply.status == 202 and (state := self._state_of(job)) != "success":
            if state is None:
                self._updates[_UNSEEN_JOB] = self._world.now()
            if state is None or waited + pause > _PATIENCE_SECONDS:
                return job
            time.sleep(pause)
            pause, waited = 2 * pause, waited + pause
        return None

    def _state_of(self, job: str) -> str | None:
        """Returns None if ONTAP has forgotten the job, or hides it. Raises OntapRefused if the job failed."""
        try:
            found = self.get(f"/cluster/jobs/{part(job)}", "state", "message", "code", "description")
        except OntapRefused as refusal:
            if refusal.status != 404:
                raise
            return None
        if found.text("state") not in ("success", *_UNFINISHED):
            raise OntapRefused(found.text("description"), 0, found)
        return found.text("state")

    def succeeded(self, job: str) -> bool:
        """Whether a job of an earlier step is known to have finished. Raises OntapRefused if it failed."""
        return self._state_of(job) == "success"

    def is_changing(self, path: str) -> bool:
        """Whether a job is at work there, such as one whose reply was lost."""
        return self.has_job(f"*/api{path}*")

    def has_job(self, description: str) -> bool:
        """Whether an unfinished job's description matches this pattern, or that of one which cannot be seen might."""
        where = {"state": "|".join(_UNFINISHED), "description": description}
        may_be_unseen = self._world.now() < self._updates.get(_UNSEEN_JOB, 0) + _UNSEEN_JOB_SECONDS
        return bool(self.find("/cluster/jobs", "state", where=where)) or may_be_unseen

    def _call(self, method: str, address: str, first: bool = False) -> OntapRecord:
        return self._read(self._exchange(method, address, first=first), f"{method} {address.partition('?')[0]}")

    def _exchange(self, method: str, address: str, body: str | None = None, first: bool = False) -> Reply:
        request = replace(self._blank, method=method, path=address, body=body)
        knock = replace(self._blank, authorization=None, path="/api/cluster")
        log_in = replace(self._blank, path=_address("/cluster", {"fields": "version"}))
        send_request, send_knock, send_login = (partial(self._send, each) for each in (request, knock, log_in))
        pause, waited = 10 * _FIRST_PAUSE_SECONDS, 0.0
        while True:
            reply = self._logins.attempt(send_request, send_knock, send_login, first)
            if first and reply.failure == "lost":
                raise Postponed("ONTAP did not answer the login. Try again shortly.", 1)
            if reply.status not in (429, 503) and reply.failure != "asleep":
                return reply
            retry_after = reply.retry_after or ""
            asked = min(int(retry_after), _LONGEST_QUIET_SECONDS) if retry_after.isdecimal() else 0
            if waited + (pause := max(pause, asked)) > _PATIENCE_SECONDS:
                break
            time.sleep(pause)
            pause, waited = 2 * pause, waited + pause
        if reply.failure:
            raise Postponed(f"The relay is not ready ({reply.reason}). Try again in a few minutes.", 3 * POLL_SECONDS)
        if asked:
            self._logins.pause_requests(asked)
            raise Postponed(f"ONTAP is busy. Try again in {asked} s.", asked)
        raise Transient(f"ONTAP keeps answering {reply.status}. Try again when it is less busy.")

    def _send(self, request: OntapRequest) -> Reply:
        stack = self._world.stack
        return send_by_relay(self._world.aws("lambda"), stack.relay_function, request) if stack else send(request)

    def _read(self, reply: Reply, doing: str) -> OntapRecord:
        server = f"ONTAP at {self._blank.host}"
        if reply.failure == "untrusted":
            fix = f"Put its CA's certificate under `ca` in {self._place}"
            fix += ", or deploy again with the FSx CA bundle." if self._world.stack else "."
            raise FlipbenchError(f"{server} is not trusted, so nothing was sent: {reply.reason}. {fix}")
        if reply.failure:
            origin = "the relay's subnets and security group" if self._world.stack else "this machine"
            fix = f"Check that it is up, and that port {self._blank.port} is open to {origin}."
            raise Transient(f"{server} did not answer ({reply.reason}). {fix}")
        try:
            record = OntapRecord(json.loads(reply.body or "{}"))
        except ValueError:
            record = OntapRecord(None)
        if reply.status >= 500:
            said = record.text("error.message").rstrip(".") or "no reason given"
            raise Transient(f"{server} answered {doing} with {reply.status}: {said}. Try again later.")
        if reply.status >= 300:
            raise OntapRefused(doing, reply.status, OntapRecord(record.get("error")))
        if record.content is None:
            raise Transient(f"{server} did not answer {doing} with JSON. Check that it is the management address.")
        return record


def _address(path: str, query: Query) -> str:
    return f"/api{path}?{urlencode(query, safe=',*', quote_via=quote)}".removesuffix("?")
