"""The API over the local engine. Whoever can call it may measure folders under one root, and do nothing else."""

import logging
import os
import re
import threading
from http import HTTPStatus
from pathlib import Path
from urllib.parse import quote

from pydantic import JsonValue

from flipbench.api.backend import Also
from flipbench.api.problems import Refused
from flipbench.core.errors import BadInput, describe
from flipbench.core.formats.housekeeping import ReindexPage
from flipbench.core.models import listed
from flipbench.core.planning.build import THIS_PLATFORM, make_plan
from flipbench.core.plugins.target_registry import LOCAL_API_KINDS
from flipbench.core.state.records import ID_PATTERN, Record
from flipbench.core.study.model import Study
from flipbench.results.bundle import layout
from flipbench.results.bundle.owner import bundle_of
from flipbench.results.outlook import Outlook, build_outlook
from flipbench.workflow.engines.cloud.schedules import Schedules
from flipbench.workflow.engines.local.engine import Engine
from flipbench.workflow.engines.local.housekeeping import delete_local_study, find_bundles
from flipbench.workflow.engines.local.preflight import preflight
from flipbench.workflow.reindexing import reindex
from flipbench.workflow.steps.ending import request_cancel

FILES_PATH = "/files"
NO_SCHEDULES = "Schedules need the deployed service. On this machine, have cron call `flipbench run --gate STUDY`."
_MAX_WAITING = 100
_CANCEL_POLL_SECONDS = 0.5
_RECOVERY_WAIT_SECONDS = 3
_BUNDLES_PER_REQUEST = 100
_log = logging.getLogger("flipbench")


class LocalBackend:
    """Studies run one at a time, in order: two at once would measure each other."""

    def __init__(self, engine: Engine, root: Path, address: str) -> None:
        self.world = engine.world()
        self._engine, self._root, self._address = engine, Path(os.path.realpath(root)), address
        self._queue: list[str] = []
        self._moved = threading.Condition()
        self._closing = False
        self._recovery: threading.Thread | None = None

    def plan(self, study: Study) -> Outlook:
        confined = self._confined(study)
        plan = make_plan(confined, THIS_PLATFORM)
        preflight(confined, plan)
        return build_outlook(plan, self.world.aws)

    def check(self, study: Study) -> None:
        self._confined(study)

    def submit(self, study: Study, also: Also | None, caller: str | None) -> str:
        """Starts a study on the local engine.

        Callers are not known here, so the study is recorded as the server's user's.
        """
        confined = self._confined(study)
        with self._moved:
            if self._closing:
                raise Refused(HTTPStatus.SERVICE_UNAVAILABLE, "The server is stopping. Start it again.")
            if len(self._queue) >= _MAX_WAITING:
                message = f"{_MAX_WAITING} studies are waiting already. Let some finish, or cancel them."
                raise Refused(HTTPStatus.TOO_MANY_REQUESTS, message)
            study_id = self._engine.submit(confined, also=also)
            self._queue.append(study_id)
        threading.Thread(target=self._run, args=(study_id,), name=study_id).start()
        return study_id

    def ensure_started(self, study_id: str) -> None:
        """Does nothing, since a local study is started when it is submitted."""

    def cancel(self, study_id: str) -> Record:
        return self._engine.cancel(study_id)

    def delete(self, study_id: str, force: bool) -> str | None:
        self.notice_killed()
        return delete_local_study(self._engine, study_id, force)

    def reindex(self, source: str | None, after: str | None) -> ReindexPage:
        if source is not None and (not re.fullmatch(ID_PATTERN, source) or os.path.exists(source)):
            raise BadInput("bundle", "The API reads no paths. Give an id, or use `flipbench reindex` without --api.")
        folders = find_bundles(self._engine, [source] if source else [])
        waiting = sorted((each for each in folders if Path(each).name > (after or "")), key=os.path.basename)
        page = waiting[:_BUNDLES_PER_REQUEST]
        more = len(waiting) > len(page)
        return ReindexPage(bundles=reindex(self.world, page), next=Path(page[-1]).name if more else None)

    def notice_killed(self) -> None:
        """Cleans up in a thread, and waits only briefly for it, since putting a setting back can take minutes."""
        with self._moved:
            others = [study_id for study_id in self._engine.index.open_ids() if study_id not in self._queue]
            if self._closing or not others or (self._recovery and self._recovery.is_alive()):
                return
            self._recovery = threading.Thread(target=self._recover, name="recovery")
            self._recovery.start()
        self._recovery.join(_RECOVERY_WAIT_SECONDS)

    def file_names(self, record: Record, after: str, limit: int) -> list[str]:
        names = bundle_of(self.world, record).files.names()
        return [name for name in names if name > after and layout.is_study_file(name)][:limit]

    def links(self, record: Record, names: list[str]) -> list[str]:
        return [f"{self._address}{FILES_PATH}/{record.id}/{quote(name)}" for name in names]

    def schedules(self) -> Schedules:
        raise Refused(HTTPStatus.NOT_IMPLEMENTED, NO_SCHEDULES)

    def close(self) -> None:
        """Cancels the studies that it started, and waits until they have cleaned up."""
        with self._moved:
            self._closing = True
            for study_id in self._queue:
                self._engine.index.update(study_id, request_cancel)
            self._moved.notify_all()
            self._moved.wait_for(lambda: not self._queue)
        if self._recovery:
            self._recovery.join()

    def _recover(self) -> None:
        try:
            self._engine.recover()
        except Exception as error:
            _log.error("Could not clean up after a study that was killed: %s", describe(error))

    def _run(self, study_id: str) -> None:
        try:
            with self._moved:
                # A cancelled study needs no turn: all that it does is end.
                while self._queue[0] != study_id and not self._engine.index.get(study_id).cancel_requested:
                    self._moved.wait(_CANCEL_POLL_SECONDS)
            self._engine.run(study_id)
        except Exception as error:
            _log.error("Study %s: %s", study_id, describe(error))
        finally:
            with self._moved:
                self._queue.remove(study_id)
                self._moved.notify_all()

    def _confined(self, study: Study) -> Study:
        """Checks that a study is allowed through the local API, and returns a copy with its paths resolved.

        The paths are absolute and free of links, so what was checked is what is used.
        """
        if place := study.first_shell_place():
            raise BadInput(place, "The API runs no commands. Remove them, or use `flipbench run` without --api.")
        confined = study.model_copy(deep=True)
        parts = [("", confined.target, "clients" in study.model_fields_set and study.clients != "local")]
        parts += ((f"arms[{number}].", arm.target, bool(arm.clients)) for number, arm in enumerate(confined.arms))
        for place, target, has_clients in parts:
            if any(each not in LOCAL_API_KINDS for each in listed(target.get("kind", []))):
                message = "`flipbench serve` takes only `directory` targets. Send others to the deployed service."
                raise BadInput(f"{place}target.kind", message)
            if has_clients:
                raise BadInput(f"{place}clients", "`flipbench serve` runs studies on its own machine. Remove this.")
            if "path" in target:
                target["path"] = self._under_root(target["path"], f"{place}target.path")
        return confined

    def _under_root(self, path: JsonValue, place: str) -> JsonValue:
        if isinstance(path, list):
            return [self._under_root(each, place) for each in path]
        if not isinstance(path, str) or not path or "\0" in path:
            raise BadInput(place, f"This is not a path. Name a folder under {self._root}.")
        real = Path(os.path.realpath(self._root / path))
        if not real.is_relative_to(self._root):
            raise BadInput(place, f"This is outside {self._root}. Choose a folder in there, or serve another --root.")
        return str(real)
