"""The manual's tables of keys, findings and routes, made from the code. `make docs` rewrites them.

A page marks a table's place with `<!-- generated: NAME -->` and `<!-- end -->`.
"""

import re
from pathlib import Path

from flipbench.api.routes import ROUTES
from flipbench.core.formats.findings import CODES
from flipbench.core.models import text_of
from flipbench.core.plugins.target_registry import target_class
from flipbench.core.study import model
from flipbench.core.study.clients import Clients
from flipbench.core.study.workloads import OWN_KEY_DESCRIPTIONS

DOCS = Path(__file__).parents[1] / "docs"
MARKED = re.compile(r"(<!-- generated: (.*?) -->\n).*?(<!-- end -->)", re.S)
KEY_HEADINGS = ("Key", "Default", "Meaning")


def table(headings, rows):
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (headings, *rows)]
    lines.insert(1, "|---" * len(headings) + "|")
    return "".join(line.replace("|  ", "| ") + "\n" for line in lines)


def key_rows(keys, prefix=""):
    """Yields each key of a model with its default, as a study spells it, and its description."""
    defaults = keys.model_construct().model_dump(mode="json")
    for name, field in keys.model_fields.items():
        if name == "kind":
            continue
        assert field.description, f"{keys.__name__}.{name} needs a description."
        default = defaults.get(name)
        if field.is_required():
            shown = "required"
        elif default is None or isinstance(default, list | dict):
            shown = ""
        else:
            shown = f"`{text_of(default).removesuffix('.0')}`"
        yield f"`{prefix}{name}`", shown, field.description


def target_table(*kinds):
    """Returns the keys of some kinds of target. A key that is alike in several has one row."""
    kinds_by_row = {}
    for kind in kinds:
        for row in key_rows(target_class(kind)):
            kinds_by_row.setdefault(row, []).append(f"`{kind}`")
    if len(kinds) == 1:
        return table(KEY_HEADINGS, kinds_by_row)
    rows = [(key, ", ".join(own) if len(own) < len(kinds) else "", *rest) for (key, *rest), own in kinds_by_row.items()]
    return table(("Key", "Only for", "Default", "Meaning"), sorted(rows, key=lambda row: row[1]))


def route_table():
    rows = [
        (
            f"`{route.method} {route.path}`",
            ", ".join(f"`{name}`" for name in route.query.model_fields),
            route.call.__doc__ + ("" if route.status == 200 else f" Answers {route.status.value}."),
        )
        for route in sorted(ROUTES, key=lambda route: route.path)
    ]
    return table(("Route", "Query", "Does"), rows)


def generated(name):
    match name.split():
        case ["study"]:
            return table(KEY_HEADINGS, key_rows(model.Study))
        case ["figure"]:
            return table(KEY_HEADINGS, key_rows(model.FigureEntry, "figure."))
        case ["arm"]:
            return table(KEY_HEADINGS, key_rows(model.ArmEntry))
        case ["workload"]:
            rows = [(key, meaning) for key, _, meaning in key_rows(model.WorkloadEntry)]
            return table(("Key", "Meaning"), [*rows, *((f"`{k}`", text) for k, text in OWN_KEY_DESCRIPTIONS.items())])
        case ["trial", "stop", "diagnose"]:
            sections = {"trial.": model.Trial, "stop.": model.Stop, "diagnose.": model.Diagnose}
            return table(KEY_HEADINGS, [row for prefix, keys in sections.items() for row in key_rows(keys, prefix)])
        case ["hook"]:
            return table(KEY_HEADINGS, key_rows(model.Hook))
        case ["clients"]:
            return table(KEY_HEADINGS, key_rows(Clients))
        case ["target", *kinds]:
            return target_table(*kinds)
        case ["findings"]:
            rows = [(f"`{code}`", each.severity, each.when, each.remedy) for code, each in sorted(CODES.items())]
            return table(("Code", "Severity", "When", "Remedy"), rows)
        case ["routes"]:
            return route_table()
    raise ValueError(f"There is no table called {name!r}.")


def with_current_tables(page):
    return MARKED.sub(lambda found: found[1] + generated(found[2]) + found[3], page)


if __name__ == "__main__":
    for path in DOCS.glob("*.md"):
        path.write_text(with_current_tables(path.read_text(encoding="utf-8")), encoding="utf-8")
