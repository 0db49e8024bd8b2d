"""What a study's history says of it, in sentences: the gravest drop of each kind, and how many more there are."""

from flipbench.core.formats.results import Regression, Result
from flipbench.results.report import wording
from flipbench.results.report.wording import METRIC_NAMES, number, quoted, signed


def regression_sentence(result: Result) -> str:
    if not result.regressions:
        return ""
    first, rest = result.regressions[0], len(result.regressions) - 1
    text = f"{_line(result, first)} has regressed from its usual level{_since(first)} ({_figures(first)})"
    return f"{text}, and so {'has' if rest == 1 else 'have'} {number(rest)} more." if rest else f"{text}."


def suspected_sentence(result: Result) -> str:
    """Returns the sentence for a first bad night, a suspected run or a long-term decline."""
    if not result.suspected:
        return ""
    first, rest = result.suspected[0], len(result.suspected) - 1
    line, figures = _line(result, first), _figures(first)
    more = f"; {number(rest)} more {'figure is' if rest == 1 else 'figures are'} also worse than before" if rest else ""
    if first.long_term:
        return f"{line} has been worse than it used to be{_since(first)} ({figures}){more}."
    if first.studies == 1:
        return f"{line} is worse than usual in this run ({figures}){more}. Another such run would be a regression."
    return f"{line} may have regressed from its usual level{_since(first)} ({figures}){more}. This may be noise."


def _line(result: Result, drop: Regression) -> str:
    against = f" against {quoted(drop.baseline)}" if drop.baseline else ""
    return wording.case(result, drop.workload, drop.arm) + against


def _since(drop: Regression) -> str:
    return f" since {drop.since_at[:10]}" if drop.since_at else ""


def _figures(drop: Regression) -> str:
    """Returns the change with both levels. A result from before 0.2.0 has only the change."""
    name, when = METRIC_NAMES[drop.metric], "earlier" if drop.long_term else "usually"
    if drop.value is None or drop.usual is None:
        return f"{name} {signed(drop.change)}"
    if drop.baseline:
        return f"{name} {signed(drop.value)}, {when} {signed(drop.usual)}"
    now, usual = (wording.level(drop.metric, each, drop.figure) for each in (drop.value, drop.usual))
    return f"{name} {signed(drop.change)}: {now}, {when} {usual}"
