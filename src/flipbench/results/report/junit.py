"""Writes a result as JUnit XML, for a pipeline's list of tests. It has a failure if, and only if, the gate fails."""

from collections.abc import Iterator
from typing import Literal, NamedTuple
from xml.etree import ElementTree

from flipbench.core.decision.gate import failing_on_credits, fails_gate
from flipbench.core.formats.results import Comparison, Expectation, Measurement, Regression, Result
from flipbench.core.text import printable
from flipbench.results.report import wording
from flipbench.results.report.document import Paragraph
from flipbench.results.report.gate import gate_sentence
from flipbench.results.report.sections import build_document
from flipbench.results.report.sentences import status_notice

_Outcome = Literal["passed", "failure", "skipped"]


class _Case(NamedTuple):
    # The name has no figure in it, so that a pipeline can follow the case from run to run.
    name: str
    outcome: _Outcome
    text: str


def render_junit(result: Result) -> str:
    cases = list(_cases(result))
    outcomes = [case.outcome for case in cases]
    counts = {"tests": len(cases), "failures": outcomes.count("failure"), "errors": 0}
    root = _element(None, "testsuites", name="flipbench", **counts)
    suite = _element(root, "testsuite", name=result.name, **counts, skipped=outcomes.count("skipped"))
    for case in cases:
        element = _element(suite, "testcase", classname=result.name, name=case.name)
        if case.outcome == "passed":
            _element(element, "system-out").text = printable(case.text)
        else:
            _element(element, case.outcome, message=case.text).text = printable(case.text)
    first_screen = build_document(result, gate_asked=True).sections[0].parts
    lines = (": ".join(filter(None, (part.label, part.text))) for part in first_screen if isinstance(part, Paragraph))
    _element(suite, "system-out").text = "\n".join(map(printable, lines))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _element(parent: ElementTree.Element | None, tag: str, **attributes: object) -> ElementTree.Element:
    shown = {name: printable(str(value)) for name, value in attributes.items()}
    return ElementTree.Element(tag, shown) if parent is None else ElementTree.SubElement(parent, tag, shown)


def _cases(result: Result) -> Iterator[_Case]:
    # The gate's own rule is asked about each part, in a result that has nothing else.
    empty = result.model_copy(update={"status": "completed", "comparisons": [], "measurements": [], "regressions": []})
    cases = [_comparison(c, fails_gate(empty.model_copy(update={"comparisons": [c]}))) for c in result.comparisons]
    for m in result.measurements:
        bare = m.model_copy(update={"expectations": []})
        cases.append(_measurement(m, fails_gate(empty.model_copy(update={"measurements": [bare]}))))
        for each in m.expectations:
            alone = m.model_copy(
                update={"expectations": [each], "findings": [], "failed_trials": 0, "needs_burst": False}
            )
            cases.append(_expectation(m, each, fails_gate(empty.model_copy(update={"measurements": [alone]}))))
    cases += [_on_credits(m) for m in failing_on_credits(result)]
    cases += [_drop(drop, "failure") for drop in result.regressions]
    cases += [_drop(drop, "skipped") for drop in result.suspected]
    unexplained = result.gate == "fail" and all(case.outcome != "failure" for case in cases)
    notice = status_notice(result, whole_cause=True)
    yield _Case("the study", "failure" if notice or unexplained else "passed", notice or gate_sentence(result))
    yield from cases


def _comparison(c: Comparison, fails: bool) -> _Case:
    figures = "" if c.change is None else wording.signed(c.change)
    name = f"{c.workload}: {c.arm} against {c.baseline}, {wording.METRIC_NAMES[c.metric]}"
    return _judged(name, c, figures, wording.signed_interval(c.interval), fails)


def _expectation(m: Measurement, each: Expectation, fails: bool) -> _Case:
    name = f"{m.workload}: {wording.given_arm('{}, ', m.arm)}{wording.expected(each)} {each.bound}"
    interval = wording.level_interval(each.metric, each.interval, each.figure)
    return _judged(name, each, wording.level(each.metric, each.value, each.figure), interval, fails)


def _judged(name: str, judged: Comparison | Expectation, figure: str, interval: str, fails: bool) -> _Case:
    text = judged.verdict + (f": {figure}" if figure else "") + (f" ({interval})." if interval else ".")
    lasting = "It is worse under lasting load." if judged.long_trials and judged.long_trials.is_loss else None
    text = " ".join(filter(None, [text, judged.explanation or lasting]))
    if fails:
        return _Case(name, "failure", text)
    return _Case(name, "skipped" if judged.verdict == "undecided" else "passed", text)


def _measurement(m: Measurement, fails: bool) -> _Case:
    name = f"{m.workload}: {wording.given_arm('{}, ', m.arm)}has a figure"
    errors = " ".join(f"{finding.message} {finding.remedy}" for finding in m.findings if finding.severity == "error")
    if fails:
        return _Case(name, "failure", errors or "Every trial failed.")
    if m.value is None:
        return _Case(name, "skipped", errors or "It has no figure.")
    return _Case(name, "passed", f"{wording.level(m.metric, m.value, m.figure)}. {errors}".strip())


def _on_credits(m: Measurement) -> _Case:
    name = f"{m.workload}: {wording.given_arm('{}, ', m.arm)}needs no burst credits"
    return _Case(name, "failure", "The expected load needs burst credits, so it cannot last.")


def _drop(drop: Regression, outcome: _Outcome) -> _Case:
    arms = f"{drop.arm} against {drop.baseline}, " if drop.baseline else wording.given_arm("{}, ", drop.arm)
    name = f"{drop.workload}: {arms}{wording.METRIC_NAMES[drop.metric]} as usual"
    return _Case(name, outcome, drop.message)
