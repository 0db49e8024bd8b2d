"""The example studies: inside the package once installed, and at the top of a checkout."""

from pathlib import Path

from flipbench.core.errors import BadInput, suggest

_PACKAGE = Path(__file__).parents[1]


def example_names() -> list[str]:
    return sorted(_example_files())


def example_text(name: str) -> str:
    examples = _example_files()
    name = name.removesuffix(".yaml")
    if name not in examples:
        raise BadInput("EXAMPLE", f"There is no example '{name}'. {suggest(name, examples)}")
    return examples[name].read_text(encoding="utf-8")


def _example_files() -> dict[str, Path]:
    folder = _PACKAGE / "examples" if (_PACKAGE / "examples").is_dir() else _PACKAGE.parents[1] / "examples"
    return {path.stem: path for path in folder.glob("*.yaml")}
