"""A history as one self-contained page of trend charts."""

from jinja2 import Environment, PackageLoader

from flipbench.results.history.lines import History
from flipbench.results.history.trend import trend_card
from flipbench.results.history.words import STATE_WORDS, by_urgency, remarks, titled_lines

MAX_CHARTS = 100


def render_charts(history: History) -> str:
    """Draws the lines of a history as charts.

    Lines that have regressed come first, so they are never among those left out.
    """
    lines = sorted(titled_lines(history), key=lambda titled: by_urgency(titled[1]))[:MAX_CHARTS]
    loader, summary = PackageLoader("flipbench.results.history"), history.summary
    environment = Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return environment.get_template("history.html").render(
        series=history.series,
        state=summary and STATE_WORDS.get(summary.state),
        remarks=list(remarks(summary)) if summary else [],
        cards=[trend_card(title, line) for title, line in lines],
        left_out=len(history.lines) - len(lines),
    )
