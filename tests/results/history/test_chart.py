import re

import pytest

from flipbench.results.history.chart import render_charts
from flipbench.results.history.lines import History, Line, Point


def test_the_chart_of_a_workload_that_has_since_changed_says_so():
    point = Point(study="one", at="2026-01-01T00:00:00Z", value=1000, interval=None, regressed=False, marks=[])
    lines = [Line(workload="read", arm="a", baseline=None, metric="iops", work=work, points=[point]) for work in "21"]
    page = render_charts(History(series="nightly", lines=lines, next=None))
    assert page.index(">read, a: iops<") < page.index(">read, a: iops (before the workload changed)<")


def bar_heights(intervals):
    points = [
        Point(study="s", at=f"2026-01-0{day}T00:00:00Z", value=1000, interval=interval, regressed=False, marks=[])
        for day, interval in enumerate(intervals, 1)
    ]
    line = Line(workload="read", arm="a", baseline=None, metric="iops", work="1", points=points)
    page = render_charts(History(series="nightly", lines=[line], next=None))
    return [abs(float(height)) for height in re.findall(r'<line[^>]* y2="([^"]+)"[^>]*stroke="#0072B2"', page)]


def test_each_point_that_has_an_interval_has_a_bar_of_its_length():
    narrow, wide = bar_heights([(950, 1050), None, (900, 1100)])
    assert wide == pytest.approx(2 * narrow, abs=0.02)


def test_one_vast_interval_does_not_flatten_the_others():
    assert min(bar_heights([(950, 1050), (1, 1e6)])) > 10
