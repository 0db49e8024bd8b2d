"""The columns that say which study a row of a table is from, and what it ran."""

from flipbench.core.formats.results import Result
from flipbench.core.models import Value

Columns = dict[str, Value | None]


def study_columns(result: Result) -> dict[tuple[str, str], Columns]:
    """Returns, by workload and arm: the study's id, name, series and time, its labels, and the options that ran."""
    study: Columns = {
        "id": result.id,
        "name": result.name,
        "series": result.series,
        "time": result.started_at or result.finished_at,
    }
    study |= {f"label_{key}": value for key, value in result.labels.items()}
    columns = {}
    for workload in result.workloads:
        for arm in result.arms:
            options: Columns = {f"fio_{key}": value for key, value in (workload.fio | arm.fio).items()}
            settings: Columns = {f"setting_{key}": value for key, value in arm.settings.items()}
            settings |= {f"env_{key}": value for key, value in arm.env.items() if f"env.{key}" in arm.factors}
            columns[workload.name, arm.name] = study | options | settings
    return columns


def in_order(names: dict[str, None]) -> list[str]:
    """Returns column names with the fixed ones as they came, and then labels, options, settings and variables."""
    kinds = ("label_", "fio_", "setting_", "env_")
    ordered = [name for name in names if not name.startswith(kinds)]
    for kind in kinds:
        ordered += sorted(name for name in names if name.startswith(kind))
    return ordered
