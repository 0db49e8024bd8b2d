"""Keeps a report from saying a sentence twice."""

import re
from collections.abc import Iterator

from flipbench.results.report.finding_groups import ALWAYS_IN_FULL, FindingGroup

_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z'`])")
# A shorter one, such as "Log scale.", labels what it stands beside, and is needed each time.
_MIN_WORDS = 4


class SaidOnce:
    """The sentences of one report so far. Pass it text in the order that it is read."""

    def __init__(self) -> None:
        self._said: set[str] = set()

    def always(self, text: str) -> str:
        """Returns `text` whole, and remembers its sentences."""
        self._said.update(_SENTENCE_END.split(text))
        return text

    def new(self, text: str) -> str:
        """Returns `text` without the sentences that were said before, and remembers the rest."""
        kept = []
        for sentence in _SENTENCE_END.split(text.strip()):
            if sentence not in self._said or len(sentence.split()) < _MIN_WORDS:
                kept.append(sentence)
            self._said.add(sentence)
        return " ".join(kept)

    def examples(self, group: FindingGroup, most: int) -> Iterator[str]:
        """Yields a finding's messages. One about a workload or an arm stays whole, since it is about that place."""
        for places, message in group.examples(most):
            line = f"{places}: {message}" if places else message
            if text := (self.always(line) if places or group.code in ALWAYS_IN_FULL else self.new(line)):
                yield text

    def advice(self, group: FindingGroup) -> Iterator[str]:
        """Yields a finding's remedies. Those that put something right by hand stay whole."""
        for line in group.advice():
            if text := (self.always(line) if group.code in ALWAYS_IN_FULL else self.new(line)):
                yield text
