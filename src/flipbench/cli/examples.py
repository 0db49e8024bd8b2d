"""The example studies: inside the package once installed, and at the top of a checkout."""

from pathlib import Path

from flipbench.core.errors import BadInput, suggest

_PACKAGE = Path(__file__).parents[1]


def example_text(name: str) -> str:
    folder = _PACKAGE / "examples" if (_PACKAGE / "examples").is_dir() else _PACKAGE.parents[1] / "examples"
    examples = {path.stem: path for path in folder.glob("*.yaml")}
    name = name.removesuffix(".yaml")
    if name not in examples:
        raise BadInput("EXAMPLE", f"There is no example '{name}'. {suggest(name, examples)}")
    return examples[name].read_text(encoding="utf-8")
