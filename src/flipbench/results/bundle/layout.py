"""A bundle's documents, by name and type. docs/formats.md describes the layout."""

import json
from collections.abc import Iterator, Mapping
from typing import TypeVar

from pydantic import BaseModel

from flipbench.core.analysis.evidence import Evidence
from flipbench.core.errors import BadInput
from flipbench.core.formats.compact import Deduplicator
from flipbench.core.formats.inventory import Inventory
from flipbench.core.formats.reading import FORMAT, BrokenJson, NeedsUpgrade, read_stored
from flipbench.core.formats.results import Result
from flipbench.core.formats.server_metrics import ServerMetrics
from flipbench.core.formats.trials import BlockSummary
from flipbench.core.planning.plan import Plan
from flipbench.core.state import migrations
from flipbench.core.state.files import Files
from flipbench.core.state.records import Record
from flipbench.core.version import VERSION
from flipbench.results.bundle.result import build_result

MARKER = "bundle.json"
STUDY = "study.json"
PLAN = "plan.json"
RECORD = "record.json"
PROGRESS = "progress.json"
ORIGINALS = "originals.json"
INVENTORY = "inventory.json"
SERVER_METRICS = "server-metrics.json"
RESULT = "result.json"
REPORT = "report.html"
FAULTS = "faults/"
_SUMMARIES = "summaries/"
_DOCUMENTS = (MARKER, STUDY, PLAN, RECORD, PROGRESS, ORIGINALS, INVENTORY, SERVER_METRICS, RESULT, REPORT)
_MIGRATIONS = {PLAN: migrations.plan, RESULT: migrations.result, PROGRESS: migrations.progress}
M = TypeVar("M", bound=BaseModel)


def is_study_file(name: str) -> bool:
    """Whether a study writes a file of this name. Its folder may hold the user's own too."""
    return name in _DOCUMENTS or name.startswith((_SUMMARIES, "blocks/", FAULTS))


class Bundle:
    def __init__(self, files: Files, location: str) -> None:
        self.files = files
        self.location = location

    def begin(self, documents: Mapping[str, str]) -> None:
        marker = json.dumps({"format": FORMAT, "written_by": f"flipbench {VERSION}"})
        self.files.write({name: text.encode() for name, text in {MARKER: marker, **documents}.items()})

    def check(self) -> None:
        """Raises BadInput unless this is a bundle that this version can open."""
        try:
            version = int(json.loads(self.files.read(MARKER) or b"")["format"])
        except (ValueError, KeyError, TypeError):
            message = f"This is not a bundle: it has no {MARKER}. Give the folder that `flipbench run` printed."
            raise BadInput(self.location, message) from None
        if version > FORMAT:
            raise BadInput(self.location, f"This bundle has format {version}. Upgrade flipbench to open it.")

    def read(self, name: str, model: type[M], keep_unknown_words: bool = False) -> M | None:
        content = self.content(name)
        return None if content is None else self._parse(name, content, model, keep_unknown_words)

    def content(self, name: str) -> bytes | None:
        """Returns a document's JSON, in today's shape."""
        content = self.files.read(name)
        return _MIGRATIONS[name](content) if content and name in _MIGRATIONS else content

    def write(self, name: str, document: BaseModel, indent: int | None = None) -> None:
        self.files.write({name: document.model_dump_json(indent=indent).encode()})

    def read_block(self, name: str) -> BlockSummary | None:
        summary = self.read(f"{_SUMMARIES}{name}.json", BlockSummary)
        return migrations.block(summary) if summary else None

    def write_block(self, summary: BlockSummary, raw: Mapping[str, bytes] | None = None) -> None:
        """Stores a block. The summary goes last, so a block that has one is whole."""
        self.write_raw(summary.name, raw or {})
        self.write(f"{_SUMMARIES}{summary.name}.json", summary)

    def write_raw(self, block: str, raw: Mapping[str, bytes]) -> None:
        """Stores some of the clients' own files of a block, ahead of its summary."""
        self.files.write({f"blocks/{block}/{name}": content for name, content in raw.items()})

    def blocks(self) -> Iterator[BlockSummary]:
        """Yields the summary of each block, in time order."""
        names = self.files.names(_SUMMARIES)
        for name, content in zip(names, self.files.read_all(names), strict=True):
            yield migrations.block(self._parse(name, content, BlockSummary))

    def evidence(self) -> Evidence:
        evidence = Evidence(
            plan=self.read(PLAN, Plan),
            inventory=self.read(INVENTORY, Inventory) or Inventory(),
            server=self.read(SERVER_METRICS, ServerMetrics) or ServerMetrics(),
        )
        deduplicator = Deduplicator()
        for block in self.blocks():
            known = len(evidence.blocks)
            evidence.add(block)
            for turn in evidence.blocks[known:]:
                deduplicator.compact(turn)
        return evidence

    def result(self, evidence: Evidence | None = None, keep_unknown_words: bool = False) -> Result:
        """Returns the stored result or, for a study that has none yet, one built from its finished blocks."""
        result = self.read(RESULT, Result, keep_unknown_words)
        if result is None:
            if (record := self.read(RECORD, Record)) is None:
                raise BadInput(self.location, f"This bundle has no {RESULT} or {RECORD}. Copy it again, whole.")
            result = build_result(record, evidence or self.evidence())
        result.bundle = self.location
        return result

    def _parse(self, name: str, content: bytes, model: type[M], keep_unknown_words: bool = False) -> M:
        try:
            return read_stored(content, model, keep_unknown_words)
        except BrokenJson as error:
            message = f"This is damaged ({error}). Copy it again."
        except NeedsUpgrade as error:
            message = f"flipbench {VERSION} cannot read this ({error}). Upgrade flipbench to open it."
        raise BadInput(f"{self.location}/{name}", message)
