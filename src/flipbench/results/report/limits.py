"""The tables that say why: the limit that each workload met, and the server's figures."""

from flipbench.core import units
from flipbench.core.formats.results import Result, ServerFigure
from flipbench.core.text import clipped
from flipbench.results.report.table import (
    ARM,
    WORKLOAD,
    Column,
    TextTable,
    figure_columns,
    table,
)
from flipbench.results.report.wording import NAME_COLUMNS, quoted, some

_MAX_ARMS_SIDE_BY_SIDE = 4


def limits(result: Result) -> TextTable:
    """Returns the table of limits.

    Arms with the same limit and evidence share a row.
    """
    groups: dict[tuple[str, str, str, str], list[str]] = {}
    for m in result.measurements:
        if m.limit:
            used = "" if m.limit.share_used is None else f"{m.limit.share_used:.0%}"
            groups.setdefault((m.workload, m.limit.name, used, m.limit.evidence), []).append(m.arm)
    rows = ([workload, ", ".join(arms), *rest] for (workload, *rest), arms in groups.items())
    return table(
        "What held each workload back",
        [WORKLOAD, ARM, Column("Limit"), Column("Used", "figure"), Column("Evidence", "prose")],
        rows,
    )


def limits_in_brief(result: Result) -> TextTable:
    """Returns a table with a row for each limit that was named."""
    groups: dict[str, dict[str, list[str]]] = {}
    for m in result.measurements:
        if m.limit and m.limit.name != "unknown":
            groups.setdefault(m.limit.name, {}).setdefault(m.workload, []).append(clipped(m.arm, NAME_COLUMNS))

    def place(workload: str, arms: list[str]) -> str:
        return clipped(workload, NAME_COLUMNS) + ("" if len(arms) == len(result.arms) else f" ({some(arms, 2)})")

    rows = ([name, some([place(*pair) for pair in places.items()], 6)] for name, places in groups.items())
    return table("", [Column("Limit", "name"), Column("Workloads held by it")], rows)


def server_figures(result: Result) -> TextTable:
    """Returns the table of server figures. A few arms are set side by side, so that a cost in server CPU stands out."""
    found = [(m.workload, m.arm, figure) for m in result.measurements for figure in m.server]
    note = "CloudWatch's are from the trials that covered a whole minute. An interval needs two trials."
    if len(result.arms) > _MAX_ARMS_SIDE_BY_SIDE:
        rows = [[workload, arm, figure.label, _formatted(figure)] for workload, arm, figure in found]
        return table("Server figures", [WORKLOAD, ARM, Column("Figure", "name"), Column("Value", "figure")], rows, note)
    cells: dict[tuple[str, str], dict[str, str]] = {}
    for workload, arm, figure in found:
        cells.setdefault((workload, figure.label), {})[arm] = _formatted(figure)
    rows = [[*key, *(by_arm.get(arm.name, "") for arm in result.arms)] for key, by_arm in cells.items()]
    sides = figure_columns(*(quoted(arm.name) if len(result.arms) > 1 else "Value" for arm in result.arms))
    return table("Server figures", [WORKLOAD, Column("Figure", "name"), *sides], rows, note)


def _formatted(figure: ServerFigure) -> str:
    value, *ends = (_with_unit(amount, figure.unit) for amount in (figure.value, *(figure.interval or ())))
    return f"{value} ({' to '.join(ends)})" if ends else value


def _with_unit(value: float, unit: str) -> str:
    if unit in ("B", "B/s"):
        return units.format_bytes(value) + unit.removeprefix("B")
    if unit == "µs":
        return units.format_latency(value)
    return f"{units.format_number(value)}{'' if unit == '%' else ' '}{unit}"
