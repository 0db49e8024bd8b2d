"""Each format says a thing once, and only of what it shows."""

import html
import re

import pytest

from flipbench.core.formats.findings import new_finding
from flipbench.results.report import html as html_report
from flipbench.results.report.charts.changes import change_charts
from flipbench.results.report.markdown import render_markdown
from flipbench.results.report.terminal import print_result
from tests.results.report import studies

CAUSE = "The share could not be mounted."
REMEDY = "Run `flipbench doctor` on that client."
NOTICE = "The option `nice` was left out of the jobs."


@pytest.fixture
def bundle(tmp_path, monkeypatch):
    def repeat(result):
        result.status, result.cause, result.notices = "failed", CAUSE, [NOTICE, NOTICE]
        result.findings = [new_finding(code, f"{CAUSE} It was {code}.", REMEDY) for code in ("io-error", "drift")]

    monkeypatch.setattr(html_report, "svg_of", lambda spec: "")
    return studies.amend(studies.japanese(tmp_path), repeat)


def test_html_has_no_sentence_twice_and_no_backtick(bundle):
    page = html_report.render_html(bundle.result(), bundle.evidence(), bundle)
    paragraphs = re.findall(r"<(?:p|figcaption)\b[^>]*>(.*?)</(?:p|figcaption)>", page)
    sentences = [each for text in paragraphs for each in re.findall(r"\S.*?\.(?= |$)", html.unescape(text))]
    assert len(sentences) > 15
    assert sorted(sentences) == sorted(set(sentences))
    assert "`" not in page
    assert "Run <code>flipbench doctor</code> on that client." in sentences


def test_a_name_keeps_its_own_backticks(bundle):
    result = bundle.result()
    result.workloads[0].name = "a `b` c"
    result.notices = ["'a `b` c' has `<nice>`."]
    page = html_report.render_html(result, bundle.evidence(), bundle)
    assert "&#39;a `b` c&#39; has <code>&lt;nice&gt;</code>." in page


def test_the_terminal_and_markdown_say_a_cause_a_remedy_and_a_notice_once(bundle, capsys):
    print_result(bundle.result())
    for text in (" ".join(capsys.readouterr().out.split()), render_markdown(bundle.result()).replace("\\", "")):
        assert [text.count(sentence) for sentence in (CAUSE, REMEDY, NOTICE, "It was drift.")] == [1, 1, 1, 1]


def test_a_chart_without_intervals_does_not_speak_of_lines(bundle):
    result = bundle.result()
    assert "Lines are intervals" in change_charts(result)[0].caption
    for comparison in result.comparisons:
        comparison.interval = None
    assert change_charts(result)[0].caption == "The band is the margin."
