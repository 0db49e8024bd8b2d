"""A chart laid out for a phone. Shrinking the wide one would leave its text too small to read."""

from typing import Any

from flipbench.results.report.charts.chart import Spec

_PLOT_WIDTH = 260
# The wide layout has about this many times the room.
_TIMES_NARROWER = 3


def narrow_spec(spec: Spec) -> Spec:
    """Returns the same chart with its panels one under another, and with fewer ticks and columns of legend."""
    narrow: Spec = _narrowed(spec)
    return narrow | {"columns": 1} if "facet" in spec else narrow


def _narrowed(node: Any) -> Any:
    if isinstance(node, list):
        return [_narrowed(each) for each in node]
    if not isinstance(node, dict):
        return node
    narrow = {key: value if key == "data" else _narrowed(value) for key, value in node.items()}
    if "width" in narrow:
        narrow["width"] = _PLOT_WIDTH
    if header := narrow.get("header"):
        header["labelLimit"] = _PLOT_WIDTH
    if legend := narrow.get("legend"):
        legend["columns"] = max(legend.get("columns", 6) // _TIMES_NARROWER, 1)
    if isinstance(x := narrow.get("x"), dict) and (axis := x.get("axis")):
        axis |= {"labelOverlap": "greedy", "labelSeparation": 8} | ({} if "values" in axis else {"tickCount": 4})
    return narrow
