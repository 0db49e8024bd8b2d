"""Nothing about a chart stops a result or a clean-up."""

import json
import re
import resource
import sys
from pathlib import Path

import pytest

from benchmarks.synthetic_bundle import write_bundle
from flipbench.results.report import html
from flipbench.results.report.charts import drawing, sweeps, trials
from flipbench.results.report.charts.panels import ChartPoint
from flipbench.workflow.engines.local.engine import Engine


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the limit")
def test_a_study_ends_with_its_result_where_the_chart_library_cannot_start(tmp_path, study_file, flipbench):
    def limit_address_space():
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))

    done = flipbench("run", study_file(stop={"rounds": 4}), "--out", "out", "--json", preexec_fn=limit_address_space)
    assert (done.returncode, Engine().index.open_ids()) == (0, []), done.stderr
    assert json.loads(done.stdout)["status"] == "completed"
    assert "could not be drawn" in (tmp_path / "out" / "report.html").read_text()
    assert "<svg" in flipbench("report", "out").stdout
    done = flipbench("report", "out", "--format", "md", "--assets", "charts", preexec_fn=limit_address_space)
    assert (done.returncode, "chart library stopped" in done.stderr, "|" in done.stdout) == (1, True, True)


def test_a_chart_that_cannot_be_drawn_leaves_the_others(tmp_path, monkeypatch):
    bundle, gallery_of = write_bundle(tmp_path, {"stop": {"rounds": 4}}), html.gallery_of

    def with_a_bad_chart(*arguments):
        gallery = gallery_of(*arguments)
        gallery.changes[0] = gallery.changes[0]._replace(spec={"mark": "nonsense"})
        return gallery

    monkeypatch.setattr(html, "gallery_of", with_a_bad_chart)
    page = html.render_html(bundle.result(), bundle.evidence(), bundle)
    assert (page.count("could not be drawn"), "<svg" in page) == (1, True)


def test_a_fault_in_choosing_the_charts_leaves_the_tables(tmp_path, monkeypatch):
    bundle = write_bundle(tmp_path, {"stop": {"rounds": 4}})
    monkeypatch.setattr(html, "gallery_of", lambda *_: 1 / 0)
    page = html.render_html(bundle.result(), bundle.evidence(), bundle)
    assert ("could not be drawn" in page, "<table" in page) == (True, True)


def test_thinning_a_crowded_chart_keeps_a_stray_point():
    points = [ChartPoint(x, 100 + x % 7, x % 2) for x in range(20_000)]
    points[12_345] = stall = ChartPoint(12_345, 3, 1)
    kept = trials._thinned(points, 500)
    assert (len(kept) <= 500, stall in kept, {point.series for point in kept}) == (True, True, {0, 1})


def test_a_crowded_sweep_draws_fewer_values_and_says_so(tmp_path, monkeypatch):
    sizes = [f"{4 * number}k" for number in range(1, 10)]
    result = write_bundle(tmp_path, {"workloads": [{"rw": "randread", "bs": sizes}], "stop": {"rounds": 1}}).result()
    monkeypatch.setattr(sweeps, "_MAX_MEMBERS", 10)
    (chart,) = sweeps.sweep_charts(result)
    assert "5 of the 9 values are drawn" in chart.caption
    assert [size for size in sizes if re.search(rf"\b{size}\b", json.dumps(chart.spec))] == sizes[::2]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has the score")
def test_the_chart_library_is_the_first_to_be_killed_when_memory_runs_out():
    drawing.svg_of({"mark": "point"})
    assert Path(f"/proc/{drawing._painter._process.pid}/oom_score_adj").read_text() == "1000\n"
