"""The report, opened in a real Chromium."""

import re
import shutil
import subprocess

import pytest

from flipbench.core.analysis.evidence import Evidence
from flipbench.core.formats.results import Result
from flipbench.core.text import printable
from flipbench.results.report.html import page, render_html
from flipbench.results.report.sources import Sources
from flipbench.results.report.wording import signed
from tests.results.report import studies

pytestmark = [pytest.mark.system, pytest.mark.slow]
CUT_OFF = """() => [...document.querySelectorAll("svg text")].filter(text => {
    const own = text.getBoundingClientRect(), room = text.closest(".chart").getBoundingClientRect();
    return own.width && getComputedStyle(text).opacity > 0 && (own.left < room.left - 1 || own.right > room.right + 1);
}).map(text => text.textContent)"""
SCROLLING_TABLES = """() => [...document.querySelectorAll(".grid")]
    .filter(grid => grid.scrollWidth > grid.clientWidth).map(grid => grid.parentElement.id)"""
# The text of each row of a table or of the strips, if all of it is within the screen's width.
WHOLE_ROWS = """rows => rows.filter(row => row.checkVisibility() && [...row.querySelectorAll("*")].every(part => {
    const box = part.getBoundingClientRect();
    return box.left >= 0 && box.right <= innerWidth;
})).map(row => row.innerText)"""


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a report. The test fails if the page logs, throws, opens a dialog or asks for anything."""
    tab, path, events = browser.new_page(viewport={"width": 1100, "height": 800}), tmp_path / "report.html", []
    for event in ("console", "pageerror", "dialog"):
        tab.on(event, lambda seen: events.append(str(seen)))
    tab.on("request", lambda request: events.append(request.url))

    def show(study):
        if callable(study):
            bundle = study(tmp_path / "bundle")
            study = render_html(bundle.result(), bundle.evidence(), bundle)
        path.write_text(study, encoding="utf-8")
        tab.goto(path.as_uri())
        assert tab.evaluate(CUT_OFF) == []
        assert tab.evaluate("document.documentElement.scrollWidth") <= 1100
        return tab

    yield show
    tab.close()
    assert events == [path.as_uri()]


def charts_in(tab):
    return tab.eval_on_selector_all("figure:has(svg path)", "all => all.map(figure => figure.id.slice(6))")


def test_the_first_screen_has_the_answer_and_its_chart_and_the_rest_follows(opened):
    tab = opened(studies.encryption)
    assert tab.inner_text(".answer").startswith("With encryption on, 64 KiB random reads are 21% slower")
    chart = tab.locator("#chart-changes").bounding_box()
    assert chart["y"] + chart["height"] < 800
    assert charts_in(tab) == [
        *("changes", "side-by-side", "across-bs", "percentiles", "trials", "within-trials", "server-1")
    ]
    assert tab.locator(".finding", has_text="Both arms are at").count() == 1
    text = tab.text_content("main")
    for part in ("12% below its usual.", "98% of 512 MB/s", "41.0% (39.0% to 43.0%)", "it read on", "$0.31", "xfs"):
        assert part in text
    assert '"seed": 1' in text and "rw=randwrite" in text
    # Each chart is drawn once, and shrinks to fit a phone.
    assert tab.locator("svg").count() == len(charts_in(tab))
    tab.set_viewport_size({"width": 360, "height": 800})
    assert tab.evaluate(CUT_OFF) == []


def test_name_change_and_verdict_are_seen_together_at_every_width(opened, tmp_path):
    bundle = studies.long_names(tmp_path / "bundle")
    result = bundle.result()
    tab = opened(render_html(result, bundle.evidence(), bundle))
    for width in (320, 390, 600, 768, 900, 1024, 1280):
        tab.set_viewport_size({"width": width, "height": 800})
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
        assert tab.evaluate(SCROLLING_TABLES) == []
        places = ["#table-verdicts tbody tr"]
        if width < 820:
            places.append(".strip")
        else:
            assert tab.evaluate(CUT_OFF) == []
            assert result.workloads[-1].name in tab.locator("#chart-changes svg").text_content()
        for place in places:
            for row, c in zip(tab.eval_on_selector_all(place, WHOLE_ROWS), result.comparisons, strict=True):
                assert all(part in row for part in (c.workload, c.arm, signed(c.change), c.verdict))


def test_on_a_phone_each_figure_has_its_heading_and_each_strip_is_to_scale(opened):
    tab = opened(studies.japanese)
    tab.set_viewport_size({"width": 390, "height": 800})
    cells = tab.locator("#table-verdicts tbody tr").first.locator("td", has_text=re.compile(r"\d IOPS"))
    headings = cells.evaluate_all("all => all.map(cell => getComputedStyle(cell, '::before').content)")
    assert "暗号化なし" in headings[0] and "暗号化あり" in headings[1]
    places = (
        "all => all.map(t => ['--at', '--zero'].map(name => parseFloat(getComputedStyle(t).getPropertyValue(name))))"
    )
    none, tenth, fifth = (zero - at for at, zero in tab.eval_on_selector_all(".track", places))
    assert abs(none) < 5 and fifth == pytest.approx(2 * tenth, rel=0.15) and tenth > 0


def test_on_a_phone_each_chart_fits_the_screen_with_its_legend_in_text_that_can_be_read(opened, tmp_path):
    bundle = studies.encryption(tmp_path / "bundle")
    tab = opened(render_html(bundle.result(), bundle.evidence(), bundle, narrow=True))
    tab.set_viewport_size({"width": 360, "height": 800})
    assert tab.evaluate(CUT_OFF) == []
    shown = tab.locator(".chart svg:visible")
    assert shown.count() == tab.locator(".chart svg:visible:has(.role-legend)").count() >= 5
    assert min(shown.evaluate_all("all => all.map(svg => svg.clientWidth / svg.viewBox.baseVal.width)")) > 0.85
    assert tab.eval_on_selector_all(".chart", "all => all.filter(c => c.scrollWidth > c.clientWidth).length") == 0


def test_the_contents_lead_to_every_section_and_stay_in_view(opened):
    tab = opened(studies.cut_short)
    assert tab.locator("nav a").all_inner_texts() == ["Answer", *tab.locator("h2").all_inner_texts()]
    for target in tab.eval_on_selector_all("a", "all => all.map(a => a.hash.slice(1))"):
        assert tab.locator(f"[id='{target}']").count() == 1
    tab.click("nav a[href='#trials']")
    assert tab.locator("nav").bounding_box()["y"] == 0
    assert 0 < tab.locator("#trials h2").bounding_box()["y"] < 200
    assert "series 'synthetic'" in tab.inner_text("header")
    assert "The arm 'c' never ran" in tab.inner_text("#answer")
    assert "gate" not in tab.inner_text("main")
    assert tab.locator("#chart-percentiles .role-legend-label").all_text_contents() == ["a", "b"]


def test_on_paper_the_folded_parts_are_open(opened, tmp_path):
    if not shutil.which("pdftotext"):
        pytest.skip("pdftotext is not on PATH: run scripts/system-tools/browser")
    opened(studies.cancelled).pdf(path=tmp_path / "report.pdf", format="A4")
    text = subprocess.check_output(["pdftotext", tmp_path / "report.pdf", "-"], text=True)
    assert text.index("This study was cancelled.") < text.index("undecided") < text.index("rw=randread")


def test_hostile_names_are_inert(opened):
    tab = opened(studies.hostile)
    assert tab.locator("script, img, a:not([href^='#']), iframe, foreignObject, [onerror]").count() == 0
    assert tab.title() == f"{studies.HOSTILE[0]} · flipbench"
    assert {*map(printable, studies.HOSTILE)} <= {cell.strip() for cell in tab.locator("td").all_text_contents()}
    assert "__proto__" in tab.locator("#chart-trials svg text").all_text_contents()
    assert tab.inner_text("#answer > :first-child").startswith("This study failed.")


def test_japanese_names_are_drawn(opened):
    tab = opened(studies.japanese)
    assert "小さいファイルのランダム読み取り" in tab.locator("#chart-changes svg text").all_text_contents()


def test_500_workloads_keep_the_findings_near_and_every_verdict_in_the_table(opened):
    tab = opened(studies.five_hundred_workloads)
    assert tab.locator("#chart-changes .mark-symbol.role-mark path").count() == 500
    assert tab.locator("#answer").bounding_box()["height"] < 1400
    assert tab.locator("#figures td.verdict").count() == 500
    assert tab.locator("#chart-trials .mark-symbol.role-mark path").count() == 4000


def test_16_arms_each_have_their_own_mark(opened):
    marks = opened(studies.sixteen_arms).locator("#chart-trials .role-legend-symbol path")
    assert len({*marks.evaluate_all("all => all.map(m => m.getAttribute('d') + m.getAttribute('fill'))")}) == 16


def test_one_arm_has_measurements_and_no_changes(opened):
    tab = opened(studies.one_arm)
    assert tab.locator("#answer h3").all_inner_texts() == ["Expectations", "Measurements"]
    assert charts_in(tab)[0] == "across-iodepth"


def test_a_tiering_study_leads_with_its_tiers(opened):
    assert charts_in(opened(studies.tiering))[:2] == ["tiers", "changes"]


def test_a_study_refused_before_it_had_a_plan_says_why(opened):
    result = Result(id="1", name="n", status="failed", cause="No such volume.", gate="fail", bundle="", margin=0.05)
    tab = opened(page(result, Evidence(), Sources()))
    assert tab.inner_text("[role=alert]") == "This study failed. No such volume."
    assert tab.locator("h2").count() == 0
