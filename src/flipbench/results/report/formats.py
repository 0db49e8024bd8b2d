"""The formats that `flipbench report` writes."""

from flipbench.core.analysis.evidence import Evidence
from flipbench.core.formats.results import Result
from flipbench.results.report.html import page
from flipbench.results.report.junit import render_junit
from flipbench.results.report.markdown import render_markdown
from flipbench.results.report.sources import Sources
from flipbench.results.report.spreadsheet import summary_csv, trials_csv


def render(form: str, result: Result, evidence: Evidence, sources: Sources) -> str:
    renderers = {
        "html": lambda: page(result, evidence, sources),
        "md": lambda: render_markdown(result),
        "csv": lambda: trials_csv(result, evidence),
        "summary": lambda: summary_csv(result, evidence),
        "junit": lambda: render_junit(result),
        "json": lambda: result.model_dump_json(indent=1) + "\n",
    }
    return renderers[form]()
