"""Smaller forms of what a report keeps in memory, so that 20,000 trials fit in a 512 MB function."""

from array import array
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel

from flipbench.core.formats.trials import BlockSummary, Reading, TrialSummary

T = TypeVar("T")


class PackedHistogram(Mapping[int, int]):
    """A histogram in 16 bytes a bin, where a Counter takes about 90. Doubles hold these whole numbers exactly."""

    def __init__(self) -> None:
        self._bins, self._counts = array("d"), array("d")

    def update(self, more: Mapping[int, int]) -> None:
        """Adds the counts of another histogram."""
        merged: dict[float, float] = dict(zip(self._bins, self._counts, strict=True))
        for latency_ns, count in more.items():
            merged[latency_ns] = merged.get(latency_ns, 0) + count
        self._bins = array("d", sorted(merged))
        self._counts = array("d", [merged[latency_ns] for latency_ns in self._bins])

    def total(self) -> int:
        return int(sum(self._counts))

    def __getitem__(self, latency_ns: int) -> int:
        place = bisect_left(self._bins, latency_ns)
        if place == len(self._bins) or self._bins[place] != latency_ns:
            raise KeyError(latency_ns)
        return int(self._counts[place])

    def __iter__(self) -> Iterator[int]:
        return map(int, self._bins)

    def __len__(self) -> int:
        return len(self._bins)


class Deduplicator:
    """Makes blocks share their equal parts. It is for blocks that are only read from then on."""

    def __init__(self) -> None:
        self._field_names: dict[frozenset[str], set[str]] = {}
        self._facts: dict[str, Any] = {}

    def compact(self, block: BlockSummary) -> None:
        self._share_field_names(block, *block.proofs, *block.clients.values())
        for report in block.clients.values():
            report.machine, report.before, report.after = map(self._one, (report.machine, report.before, report.after))
        for trial in block.trials:
            for part in (trial, *trial.jobs.values()):
                self._compact_trial(part)

    def _compact_trial(self, trial: TrialSummary) -> None:
        self._share_field_names(trial, *trial.operations.values(), *trial.loads, *filter(None, [trial.cpu]))
        trial.depth_shares = self._one(trial.depth_shares) if len(trial.depth_shares) < 2 else trial.depth_shares
        # A trial in one direction has each reading twice, and its readings have only a few resolutions.
        readings: dict[Reading, Reading] = {}
        steps: dict[float, float] = {}
        for metric, reading in trial.readings.items():
            if reading not in readings:
                readings[reading] = Reading(reading.value, steps.setdefault(reading.resolution, reading.resolution))
            trial.readings[metric] = readings[reading]

    def _share_field_names(self, *models: BaseModel) -> None:
        """Shares the set in which pydantic notes the fields that were given, which is most of a small model's size."""
        for model in models:
            names = self._field_names.setdefault(frozenset(model.model_fields_set), model.model_fields_set)
            object.__setattr__(model, "__pydantic_fields_set__", names)

    def _one(self, facts: T) -> T:
        shared: T = self._facts.setdefault(repr(facts), facts)
        return shared
