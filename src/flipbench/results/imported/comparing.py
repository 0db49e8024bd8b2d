"""Runs `compare`: reads each side's fio output or bundles, and returns a result, with a bundle if asked."""

import os
import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from flipbench.core import units
from flipbench.core.errors import BadInput, Problem
from flipbench.core.formats.metrics import parse_metric
from flipbench.core.formats.results import Result
from flipbench.core.models import parse_name
from flipbench.core.state.records import new_id
from flipbench.results.bundle import layout
from flipbench.results.bundle.bundles import claimed_folder, open_bundle
from flipbench.results.bundle.folder import Folder
from flipbench.results.imported.fio_files import read_paths, require
from flipbench.results.imported.judging import Compared, Criteria
from flipbench.results.imported.result import compare
from flipbench.results.imported.sides import Side, parse_varied
from flipbench.results.imported.studies import compare_studies

_MAX_SIDES = 16


def compare_paths(
    arguments: Iterable[str],
    vary: Iterable[str],
    out: Path | None,
    metric: str | None = None,
    margin: str = "5%",
    find_study: Callable[[str], layout.Bundle | None] = lambda _: None,
) -> Result:
    """Returns the comparison of `NAME=PATH` arguments, and writes its bundle into `out`.

    `find_study` returns the bundle of a study's id, and None for anything that is no id.
    """
    paths = _paths_by_side(arguments)
    criteria = _criteria(metric, margin)
    bundles = {path: _bundles_at(path, find_study) for side in paths.values() for path in side}
    if not any(bundles.values()):
        return _compare_output(paths, vary, out, criteria)
    if stray := next((path for path, found in bundles.items() if not found), None):
        message = (
            "This is not a study, and another side is. Compare studies with studies, and fio output with fio output."
        )
        raise BadInput(stray, message)
    sides = {name: [bundle for path in side for bundle in bundles[path]] for name, side in paths.items()}
    return compare_bundles(sides, vary, out, metric, margin)


def compare_bundles(
    sides: Mapping[str, Sequence[layout.Bundle]],
    vary: Iterable[str] = (),
    out: Path | None = None,
    metric: str | None = None,
    margin: str = "5%",
) -> Result:
    """Returns each side's studies compared with the first side's, by workload and arm. Raises BadInput.

    With `out`, it also writes the comparison as a bundle, with its report.
    """
    return _finish(compare_studies(sides, vary, _criteria(metric, margin)), {}, out)


def _criteria(metric: str | None, margin: str) -> Criteria:
    try:
        chosen = None if metric is None else parse_metric(metric)
    except ValueError as error:
        raise BadInput("--metric", str(error)) from None
    try:
        return Criteria(chosen, units.parse_share(margin))
    except ValueError as error:
        raise BadInput("--margin", str(error)) from None


def _bundles_at(path: str, find_study: Callable[[str], layout.Bundle | None]) -> list[layout.Bundle]:
    """Returns the bundle that a path or an id names, or those of a folder that holds nothing else."""
    if found := find_study(path):
        return [found]
    require(path)
    given = Path(path)
    folder = given.parent if given.name in (layout.MARKER, layout.RESULT, layout.REPORT) else given
    if os.path.isfile(folder / layout.MARKER):
        return [open_bundle(folder)]
    if not os.path.isdir(folder) or not os.access(folder, os.R_OK):
        return []
    inside = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    if all(os.path.isfile(entry / layout.MARKER) for entry in inside):
        return [open_bundle(entry) for entry in inside]
    return []


def _compare_output(
    paths_by_side: dict[str, list[str]], vary: Iterable[str], out: Path | None, criteria: Criteria
) -> Result:
    sides: list[Side] = []
    originals: dict[str, bytes] = {}
    for name, paths in paths_by_side.items():
        sides.append(side := Side(name, ", ".join(os.fsencode(path).decode(errors="replace") for path in paths)))
        for file in read_paths(paths):
            side.add(file.name, file.output)
            if out and file.output.runs:
                place = f"{_plain(name)}/{len(originals) + 1:04d}-{_plain(os.path.basename(file.name))}"
                originals[f"imported/{place}"] = file.content
        if not side.repeats:
            raise BadInput.of(Problem(name, f"{finding.message} {finding.remedy}") for finding in side.findings[:10])
    shown = {option for side in sides for repeat in side.repeats for option in repeat.group.work.options}
    return _finish(compare(sides, parse_varied(vary, shown), criteria), originals, out)


def _finish(compared: Compared, originals: dict[str, bytes], out: Path | None) -> Result:
    compared.result.id = new_id(time.time())
    if out:
        with claimed_folder(out, out, compared.result.id) as folder:
            _write_bundle(compared, originals, folder)
    return compared.result


def _paths_by_side(arguments: Iterable[str]) -> dict[str, list[str]]:
    sides: dict[str, list[str]] = {}
    for argument in arguments:
        name, equals, path = argument.partition("=")
        if not (equals and name and path):
            raise BadInput(units.shown(argument), "A side needs a name and a path. Write it like before=results/old.")
        try:
            name = parse_name(name.encode(errors="replace").decode())
        except ValueError as error:
            raise BadInput("NAME", str(error)) from None
        # After `=`, not every shell expands the tilde.
        sides.setdefault(name, []).append(os.path.expanduser(path))
    if not 2 <= len(sides) <= _MAX_SIDES:
        message = f"Give 2 to {_MAX_SIDES} sides with different names. To read one, use `flipbench inspect`."
        raise BadInput("NAME=PATH", message)
    if sum(paths.count("-") for paths in sides.values()) > 1:
        raise BadInput("-", "Standard input can be read only once. Give the others as files.")
    return sides


def _plain(name: str) -> str:
    return re.sub(r"[^\w.+-]", "_", name)[-60:].lstrip(".") or "_"


def _write_bundle(compared: Compared, originals: dict[str, bytes], folder: Path) -> None:
    from flipbench.results.report.html import render_html

    result, bundle = compared.result, layout.Bundle(Folder(folder), str(folder))
    result.bundle = bundle.location
    bundle.begin({})
    bundle.files.write(originals)
    for block in compared.blocks:
        bundle.write_block(block)
    bundle.write(layout.RESULT, result, indent=1)
    bundle.files.write({layout.REPORT: render_html(result, compared.evidence, bundle).encode()})
