"""flipbench: what a storage change costs, how sure that is, and why.

The names in `__all__`, with `flipbench.client`, are the Python interface. All else is internal.
They are imported on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from flipbench.core.version import VERSION

if TYPE_CHECKING:
    from flipbench.core.errors import BadInput, FlipbenchError
    from flipbench.core.formats.results import Result
    from flipbench.library import read_result, run_study

__version__ = VERSION
__all__ = ["BadInput", "FlipbenchError", "Result", "read_result", "run_study"]
_HOMES = {
    "BadInput": "core.errors",
    "FlipbenchError": "core.errors",
    "Result": "core.formats.results",
    "read_result": "library",
    "run_study": "library",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'flipbench' has no attribute '{name}'")
    return getattr(import_module(f"flipbench.{_HOMES[name]}"), name)
