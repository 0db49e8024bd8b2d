"""`compare` on this machine: the sides' files in, a result and perhaps a bundle out."""

import os
import re
import time
from collections.abc import Iterable
from pathlib import Path

from flipbench.core import units
from flipbench.core.errors import BadInput, Problem
from flipbench.core.formats.results import Result
from flipbench.core.models import parse_name
from flipbench.core.state.records import new_id
from flipbench.results.bundle import layout
from flipbench.results.bundle.bundles import choose_folder
from flipbench.results.bundle.folder import Folder
from flipbench.results.imported.fio_files import read_paths, require
from flipbench.results.imported.result import Compared, compare
from flipbench.results.imported.sides import Side, parse_varied

_MAX_SIDES = 16


def compare_paths(arguments: Iterable[str], vary: Iterable[str], out: Path | None) -> Result:
    sides: list[Side] = []
    originals: dict[str, bytes] = {}
    for name, paths in _paths_by_side(arguments).items():
        sides.append(side := Side(name, ", ".join(os.fsencode(path).decode(errors="replace") for path in paths)))
        for file in read_paths(paths):
            side.add(file.name, file.output)
            if out and file.output.runs:
                place = f"{_plain(name)}/{len(originals) + 1:04d}-{_plain(os.path.basename(file.name))}"
                originals[f"imported/{place}"] = file.content
        if not side.repeats:
            raise BadInput.of(Problem(name, f"{finding.message} {finding.remedy}") for finding in side.findings[:10])
    compared = compare(sides, parse_varied(vary, sides))
    compared.result.id = new_id(time.time())
    if out:
        _write_bundle(compared, originals, choose_folder(out, out, compared.result.id))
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
        require(path := os.path.expanduser(path))
        sides.setdefault(name, []).append(path)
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
