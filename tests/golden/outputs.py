"""What flipbench says of each golden study. Run this module to rewrite the files, and then read their diff."""

import contextlib
import io
import json
import os
import tempfile
from pathlib import Path
from unittest import mock

from flipbench import read_result
from flipbench.cli.main import cli
from flipbench.results.report.terminal import print_result
from tests.golden.made_up import run_made_up
from tests.golden.studies import ARMS, READS, STUDIES

EXPECTED = Path(__file__).parent / "expected"
_ID = "20260921-141400-00000000"
_FOLDER = "/srv/golden"


def outputs_of(name, folder):
    """Runs a golden study in an empty folder, and returns the text of each of its files, by name."""
    golden = STUDIES[name]
    (folder / "data").mkdir()
    target = {"kind": "directory", "path": str(folder / "data")}
    document = {"name": name, "seed": 1, "target": target, "arms": ARMS, "workloads": [READS]} | golden.keys
    bundle = folder / "bundle"
    run_made_up(document, golden.storage, folder / "home", out=bundle, cancel_after_trials=golden.cancel_after_trials)
    # Lines are wrapped, so what differs from run to run is replaced before they are written.
    study_id = read_result(bundle).id
    for path in bundle.glob("*.json"):
        path.write_text(path.read_text().replace(str(folder), _FOLDER).replace(study_id, _ID))
    result = read_result(bundle).model_copy(update={"bundle": f"{_FOLDER}/bundle"})
    cli.main(["report", str(bundle), "--output", str(folder / "report.md")], standalone_mode=False)
    stored = json.loads((bundle / "result.json").read_text(), parse_float=_rounded)
    return {
        f"{name}.json": _laid_out(stored) + "\n",
        f"{name}.md": (folder / "report.md").read_text(encoding="utf-8").replace(str(folder), _FOLDER),
        f"{name}.txt": _terminal_output(result),
    }


def _rounded(text):
    """Keeps five digits, since the last ones depend on the machine's maths library."""
    return float(f"{round(float(text), 9):.5g}")


def _laid_out(value, indent=""):
    """Returns JSON in which each object or list that has no object in it is on one line."""
    text, inner = json.dumps(value, ensure_ascii=False), indent + " "
    if not isinstance(value, dict | list) or "{" not in text[1:]:
        return text
    if isinstance(value, list):
        return "[\n" + ",\n".join(inner + _laid_out(each, inner) for each in value) + f"\n{indent}]"
    lines = (f"{inner}{json.dumps(key)}: {_laid_out(each, inner)}" for key, each in value.items())
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


def _terminal_output(result):
    with mock.patch.dict(os.environ, {"COLUMNS": "80"}, clear=True), contextlib.redirect_stdout(io.StringIO()) as out:
        print_result(result)
    return out.getvalue()


def rewrite():
    files = {}
    for name in STUDIES:
        with tempfile.TemporaryDirectory() as folder:
            files |= outputs_of(name, Path(folder).resolve())
    for path in EXPECTED.iterdir():
        path.unlink()
    for file, text in files.items():
        (EXPECTED / file).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    rewrite()
