"""Submits a study once per `Idempotency-Key`.

The key's row is written in the same transaction as the study, so a repeat can never start another.
"""

import hashlib
import json
import re
from http import HTTPStatus

from flipbench.api.backend import Backend
from flipbench.api.problems import Refused
from flipbench.core.errors import BadInput
from flipbench.core.models import StoredModel
from flipbench.core.state.index import Index
from flipbench.core.state.table import Conflict, Write
from flipbench.core.study.model import Study

HEADER = "Idempotency-Key"
KEY_PATTERN = "[ -~]{1,255}"


class _Use(StoredModel):
    study: str
    digest: str


def submit_once(backend: Backend, study: Study, key: str | None, caller: str | None = None) -> str:
    """Starts a study, or returns the id of the one that this key started before."""
    if key is None:
        return backend.submit(study, None, caller)
    if not re.fullmatch(KEY_PATTERN, key):
        raise BadInput(HEADER, "This will not do as a key. Write 1 to 255 printable ASCII characters, such as a UUID.")
    row = (f"idempotency/{_digest(key)}", "use")
    digest = _digest(json.dumps(json.loads(study.as_json()), sort_keys=True))

    def also(study_id: str) -> list[Write]:
        return [Write(*row, _Use(study=study_id, digest=digest).model_dump_json(), expect=None)]

    if (stored := backend.world.table.get(*row)) is None:
        try:
            return backend.submit(study, also, caller)
        except Conflict:
            if (stored := backend.world.table.get(*row)) is None:
                raise
    use = _Use.model_validate_json(stored)
    if use.digest != digest:
        message = f"This {HEADER} started {use.study}, which is a different study. Use a new key for each study."
        raise Refused(HTTPStatus.UNPROCESSABLE_ENTITY, message, HEADER)
    if Index(backend.world.table).document(use.study, "record") is None:
        message = f"This {HEADER} started {use.study}, which has been deleted. Use a new key to run it again."
        raise Refused(HTTPStatus.UNPROCESSABLE_ENTITY, message, HEADER)
    backend.ensure_started(use.study)
    return use.study


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
