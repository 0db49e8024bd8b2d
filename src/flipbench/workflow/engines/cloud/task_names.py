"""The names that tasks and their results have in the bucket.

All clients share one role, which may read any task and write any result but list neither. So each name ends in a
random word of its study's, which only that study's commands carry.
"""

import secrets

from flipbench.core.state.index import Index
from flipbench.core.world import Stack
from flipbench.workflow.engines.cloud.dynamodb import DynamoTable

_DOCUMENT = "task-suffix"


class TaskNames:
    def __init__(self, stack: Stack) -> None:
        self._index = Index(DynamoTable(stack.table))
        # By study. A suffix never changes, so it is not read again for each client.
        self._suffixes: dict[str, str] = {}

    def for_sending(self, study: str, task: str) -> str:
        """Returns the name for a new task. A study's first task chooses the suffix."""
        if not self._suffix(study):
            self._index.keep(study, _DOCUMENT, f".{secrets.token_hex(16)}")
        return self.as_sent(study, task)

    def as_sent(self, study: str, task: str) -> str:
        return task + self._suffix(study)

    def _suffix(self, study: str) -> str:
        self._suffixes[study] = self._suffixes.get(study) or self._index.document(study, _DOCUMENT) or ""
        return self._suffixes[study]
