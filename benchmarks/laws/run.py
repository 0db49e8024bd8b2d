"""Runs drawn studies with real fio, several at once since it mostly sleeps, and checks the laws on each."""

import multiprocessing
import os
import shutil
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.laws import checks
from benchmarks.laws.draw import DrawnStudy, draw
from benchmarks.laws.traits import TIRES
from flipbench.core.formats.results import Result
from flipbench.library import run_study
from flipbench.results.bundle.bundles import open_bundle
from tests.doubles.storage import KnownStorage

# A change counts as twofold from this factor, which leaves room for noise.
_TWOFOLD = 1.8


@dataclass
class Outcome:
    seed: int
    trait: str
    # By the number of the law. 0 is a study or a trial that failed on sound storage.
    broken: dict[int, list[str]] = field(default_factory=dict)
    # For each twofold change, None if it was decided, and otherwise the reason why not.
    twofold: list[str | None] = field(default_factory=list)


def run_all(seeds: Iterable[int], folder: Path, shim: Path, at_once: int) -> Iterator[Outcome]:
    """Yields the outcome of each seed's study. The folder keeps the bundles of those that broke a law."""
    with ProcessPoolExecutor(at_once, multiprocessing.get_context("spawn")) as pool:
        for done in as_completed([pool.submit(_check, seed, folder / str(seed), shim) for seed in seeds]):
            yield done.result()


def _check(seed: int, folder: Path, shim: Path) -> Outcome:
    study = draw(seed)
    result = _run(study, folder / "together", shim, ("base", "twin", "worse"))
    outcome = Outcome(seed, study.trait.name)
    if result.status != "completed" or any(each.failed_trials for each in result.measurements):
        errors = {f.message for each in result.measurements for f in each.findings if f.severity == "error"}
        outcome.broken[0] = [f"{result.status}: {result.cause} {errors}"]
        return outcome
    bundle = open_bundle(folder / "together" / "bundle")
    found = {
        1: [*checks.identical_arms_agree(result)],
        2: [*checks.slower_is_never_better(result, study.trait)],
        3: [*checks.swapping_inverts(result, bundle)],
        4: [*checks.everything_agrees(result, bundle)],
    }
    if study.is_paced_through_stalls:
        found[2] += checks.stalls_show(result)
    # A second run takes as long again, so it is for storage with a memory, and for a sample of the rest.
    if (study.trait is TIRES or seed % 5 == 0) and any(
        e.verdict == "met" for e in checks.expectations(result, "worse")
    ):
        found[3] += checks.company_does_not_help(result, _run(study, folder / "alone", shim, ("worse",)))
    outcome.broken = {law: lines for law, lines in found.items() if lines}
    for comparison in result.comparisons:
        if comparison.arm == "worse" and not 1 / _TWOFOLD < 1 + (comparison.change or 0) < _TWOFOLD:
            outcome.twofold.append(None if comparison.verdict in ("better", "worse") else str(comparison.reason))
    if not outcome.broken:
        shutil.rmtree(folder)
    return outcome


def _run(study: DrawnStudy, folder: Path, shim: Path, arms: tuple[str, ...]) -> Result:
    folder.mkdir(parents=True)
    storage = KnownStorage(folder / "storage", shim)
    os.environ.update(storage.env, FLIPBENCH_HOME=str(folder / "home"))
    return run_study(study.write(folder, storage, arms), out=folder / "bundle")
