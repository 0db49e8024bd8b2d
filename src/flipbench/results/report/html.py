"""Writes the full document as one HTML file, with no script and nothing to fetch."""

import re
from functools import partial

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from flipbench.core.analysis.evidence import Evidence
from flipbench.core.errors import describe
from flipbench.core.formats.results import Result
from flipbench.core.text import printable
from flipbench.core.version import VERSION
from flipbench.results.bundle.layout import Bundle
from flipbench.results.report import html_tables
from flipbench.results.report.charts.chart import Chart
from flipbench.results.report.charts.drawing import PainterEnded, svg_of
from flipbench.results.report.charts.gallery import Gallery, gallery_of
from flipbench.results.report.charts.narrow import narrow_spec
from flipbench.results.report.sections import Details, build_document
from flipbench.results.report.sources import Sources, read_sources


def render_html(result: Result, evidence: Evidence, bundle: Bundle, narrow: bool = False) -> str:
    return page(result, evidence, read_sources(evidence, bundle), narrow)


def page(result: Result, evidence: Evidence, sources: Sources, narrow: bool = False) -> str:
    """Returns the report. With `narrow`, its charts are laid out for a phone, where the wide ones only shrink."""
    templates = Environment(
        loader=PackageLoader("flipbench.results.report"),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    prose = partial(_prose, _code_pattern(result))
    templates.filters |= {"svg": _ChartMarkup(narrow), "lines": _lines, "prose": prose}
    templates.globals |= {
        "html_columns": html_tables.html_columns,
        "needed_width": html_tables.needed_width,
        "width_steps": html_tables.WIDTH_STEPS,
        "type_of": lambda part: type(part).__name__,
    }
    charts, chart_notices = _gallery(result, evidence)
    # Results from the first release lack their plan's notices.
    plan_notices = evidence.plan.notices if evidence.plan else []
    document = build_document(result, Details(evidence, sources, charts, [*plan_notices, *chart_notices]))
    return templates.get_template("report.html").render(document=document, version=VERSION)


def _gallery(result: Result, evidence: Evidence) -> tuple[Gallery, list[str]]:
    """Returns the charts, or none and a notice. A fault in a chart must not cost a study its report."""
    try:
        return gallery_of(result, evidence), []
    except Exception as error:
        return Gallery(*([] for _ in Gallery._fields)), [f"The charts could not be drawn ({describe(error)})."]


class _ChartMarkup:
    """Draws one page's charts, each as markup or as a note of why it is missing. The library escapes its text."""

    def __init__(self, narrow: bool) -> None:
        self._narrow = narrow
        self._painter_ended = False

    def __call__(self, chart: Chart, on_phones: bool) -> Markup:
        """Returns the chart. One that phones do not show is always wide."""
        reason = ""
        if not self._painter_ended:
            try:
                return Markup(svg_of(narrow_spec(chart.spec) if self._narrow and on_phones else chart.spec))
            except Exception as error:
                self._painter_ended, reason = isinstance(error, PainterEnded), describe(error)
        return Markup('<p class="note">This chart could not be drawn. {}</p>').format(reason)


def _code_pattern(result: Result) -> re.Pattern[str]:
    """Returns a pattern whose group is a command in backticks. It passes over names with backticks of their own."""
    names = [result.name, *(arm.name for arm in result.arms), *(workload.name for workload in result.workloads)]
    skipped = [re.escape(printable(name)) for name in names if "`" in name]
    return re.compile("|".join([*skipped, "`([^`]+)`"]))


def _prose(code: re.Pattern[str], text: str) -> Markup:
    """Returns flipbench's own text as HTML, with what it puts in backticks as code."""
    text, parts, done = printable(text), [], 0
    for match in code.finditer(text):
        if match[1]:
            parts += [escape(text[done : match.start()]), Markup("<code>{}</code>").format(match[1])]
            done = match.end()
    return Markup().join([*parts, text[done:]])


def _lines(text: str) -> Markup:
    return Markup("\n").join(map(printable, text.rstrip().replace("\r\n", "\n").split("\n")))
