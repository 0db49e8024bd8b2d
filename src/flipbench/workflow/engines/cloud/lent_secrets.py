"""The copies of SMB and Kerberos secrets that a study's clients read.

All clients share one role, so that role may read no secret of the owner's. Each study gets copies of those that it
names, under a random name that only its own commands carry. Clients cannot list secrets.
"""

import contextlib
import secrets
from collections.abc import Sequence

from flipbench.aws import sdk
from flipbench.core.models import StoredModel
from flipbench.core.state.index import Index
from flipbench.core.world import Stack
from flipbench.workflow.engines.cloud.dynamodb import DynamoTable

# A copy is PREFIX/STACK/STUDY/RANDOM/NAME. The SSM documents take the first four parts off again.
PREFIX = "flipbench-lent"
_DOCUMENT = "lent-secrets"
_UNREADABLE = ("ResourceNotFoundException", "InvalidRequestException", "DecryptionFailure", "AccessDeniedException")


class _Copies(StoredModel):
    folder: str
    # By secret: the version that its copy holds; "" while that is made, so that a lost reply leaves none behind.
    versions: dict[str, str] = {}


def lend(stack: Stack, study: str, names: Sequence[str]) -> list[str]:
    """Makes or refreshes the study's copies, and returns their names.

    A secret that cannot be read is left out. The runner says so where it is needed, and can still clean up.
    """
    if not names:
        return []
    index, manager = Index(DynamoTable(stack.table)), sdk.client("secretsmanager")
    copies = _stored(index, study) or _Copies(folder=f"{PREFIX}/{stack.name}/{study}/{secrets.token_hex(16)}")
    lent = []
    for name in names:
        try:
            original = manager.get_secret_value(SecretId=name)
        except manager.exceptions.ClientError as error:
            if sdk.error_code(error) not in _UNREADABLE:
                raise
            continue
        if "SecretString" not in original:
            continue
        copy, content = f"{copies.folder}/{name}", original["SecretString"]
        if copies.versions.get(name) != original["VersionId"]:
            copies.versions[name] = ""
            index.keep(study, _DOCUMENT, copies.model_dump_json())
            try:
                manager.create_secret(Name=copy, SecretString=content, Tags=sdk.study_tags(stack.name, study))
            except manager.exceptions.ResourceExistsException:
                manager.put_secret_value(SecretId=copy, SecretString=content)
            copies.versions[name] = original["VersionId"]
            index.keep(study, _DOCUMENT, copies.model_dump_json())
        lent.append(copy)
    return lent


def take_back(stack: Stack, study: str) -> None:
    """Deletes the study's copies. Any that a later clean-up needs get a new name, since a deletion takes a while."""
    index, manager = Index(DynamoTable(stack.table)), sdk.client("secretsmanager")
    if copies := _stored(index, study):
        for name in copies.versions:
            with contextlib.suppress(manager.exceptions.ResourceNotFoundException):
                manager.delete_secret(SecretId=f"{copies.folder}/{name}", ForceDeleteWithoutRecovery=True)
        index.keep(study, _DOCUMENT, "")


def _stored(index: Index, study: str) -> _Copies | None:
    stored = index.document(study, _DOCUMENT)
    return _Copies.model_validate_json(stored) if stored else None
