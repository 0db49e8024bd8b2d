"""The example studies: inside the package once installed, and at the top of a checkout."""

from pathlib import Path
from typing import NamedTuple

import yaml

from flipbench.core.errors import BadInput, suggest

_PACKAGE = Path(__file__).parents[1]


class Example(NamedTuple):
    name: str
    # What its first comment asks.
    question: str
    needs_aws: bool


def examples() -> list[Example]:
    """Returns every example, those that run on this machine first."""
    found = []
    for name in _example_files():
        text = example_text(name)
        question, mark, _ = text.partition("\n")[0].removeprefix("# ").partition("?")
        keys = yaml.safe_load(text)
        runs_here = keys.get("target", {}).get("kind") == "directory" and "clients" not in keys
        found.append(Example(name, question + mark, not runs_here))
    return sorted(found, key=lambda example: (example.needs_aws, example.name))


def example_text(name: str) -> str:
    files = _example_files()
    name = name.removesuffix(".yaml")
    if name not in files:
        raise BadInput("EXAMPLE", f"There is no example '{name}'. {suggest(name, files)}")
    return files[name].read_text(encoding="utf-8")


def _example_files() -> dict[str, Path]:
    folder = _PACKAGE / "examples" if (_PACKAGE / "examples").is_dir() else _PACKAGE.parents[1] / "examples"
    return {path.stem: path for path in folder.glob("*.yaml")}
