import re
from datetime import date, timedelta

import pytest

from flipbench.results.history.chart import render_charts
from flipbench.results.history.lines import History, Line, Point

CROSSINGS = """() => {
    const texts = [...document.querySelectorAll("svg text")].filter(text => getComputedStyle(text).opacity > 0);
    const others = [...texts, ...document.querySelectorAll(".chart :is(.point, .path, .interval, .mark)")];
    const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    return texts.filter(text => others.some(other =>
        other != text && meet(text.getBoundingClientRect(), other.getBoundingClientRect())
    )).map(text => text.textContent);
}"""


def test_the_chart_of_a_workload_that_has_since_changed_says_so():
    point = Point(study="one", at="2026-01-01T00:00:00Z", value=1000, interval=None, regressed=False, marks=[])
    lines = [Line(workload="read", arm="a", baseline=None, metric="iops", work=work, points=[point]) for work in "21"]
    page = render_charts(History(series="nightly", lines=lines, next=None))
    assert page.index(">read, a: iops<") < page.index(">read, a: iops (before the workload changed)<")


def nightly(count, **changes):
    """A page of one line of daily points. `changes` has, for each field of a point, its values by day."""
    points = []
    for day in range(count):
        at = f"{date(2026, 1, 1) + timedelta(day)}T02:30:00Z"
        fields = {"at": at, "value": 1000 + day % 3, "interval": None, "regressed": False, "marks": []}
        fields |= {name: by_day[day] for name, by_day in changes.items() if day in by_day}
        points.append(Point(study=f"study-{day}", **fields))
    line = Line(workload="read", arm="a", baseline=None, metric="iops", work="1", points=points)
    return render_charts(History(series="nightly", lines=[line], next=None))


def test_the_table_has_each_study_s_date():
    assert "<td>2 Jan 2026, 02:30 UTC<br><small>study-1<" in nightly(2)


def test_the_key_speaks_only_of_what_is_drawn():
    plain, full = nightly(2), nightly(2, interval={0: (900, 1100)}, regressed={1: True}, suspected={0: True})
    for words in (">interval<", "has regressed", "may have regressed"):
        assert words in full and words not in plain


@pytest.mark.system
@pytest.mark.slow
@pytest.mark.parametrize("width", [390, 1280])
def test_no_label_crosses_the_data_or_another_label(browser, width):
    marks = {day: [f"kernel: 6.1.{day} → <i>6.1.{day + 1}</i>"] for day in (10, 11, 12, 60, 89)}
    tab = browser.new_page(viewport={"width": width, "height": 800})
    tab.set_content(nightly(90, marks=marks, interval={60: (100, 1900)}, regressed={89: True}))
    tab.click("summary")
    assert tab.evaluate(CROSSINGS) == []
    assert tab.evaluate("document.documentElement.scrollWidth") <= width
    assert sorted(tab.locator("text.note").all_text_contents()) == ["1", "2", "3"]
    assert tab.locator("li").all_inner_texts()[2:4] == [
        "1 13 Jan 2026, 02:30 UTC: kernel: 6.1.12 → <i>6.1.13</i>",
        "2 2 Mar 2026, 02:30 UTC: kernel: 6.1.60 → <i>6.1.61</i>",
    ]


def test_studies_of_one_day_are_told_apart_by_their_times():
    page = nightly(2, at={0: "2026-01-01T00:00:00Z", 1: "2026-01-01T00:00:30Z"})
    assert ">00:00:00 UTC<" in page and ">00:00:30 UTC<" in page


def bar_heights(intervals):
    points = [
        Point(study="s", at=f"2026-01-0{day}T00:00:00Z", value=1000, interval=interval, regressed=False, marks=[])
        for day, interval in enumerate(intervals, 1)
    ]
    line = Line(workload="read", arm="a", baseline=None, metric="iops", work="1", points=points)
    page = render_charts(History(series="nightly", lines=[line], next=None))
    bars = re.findall(r'<line class="interval[^>]* y1="([^"]+)" y2="([^"]+)"', page)
    return [float(bottom) - float(top) for top, bottom in bars]


def test_each_point_that_has_an_interval_has_a_bar_of_its_length():
    narrow, wide = bar_heights([(950, 1050), None, (900, 1100)])
    assert wide == pytest.approx(2 * narrow, abs=0.2)


def test_one_vast_interval_does_not_flatten_the_others():
    assert min(bar_heights([(950, 1050), (1, 1e6)])) > 10
