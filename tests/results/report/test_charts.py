import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from benchmarks.synthetic_bundle import write_bundle
from flipbench.results.report.charts.drawing import svg_of
from flipbench.results.report.charts.gallery import gallery_of
from tests.results.report import studies


def charts_of(bundle):
    return {chart.name: chart for part in gallery_of(bundle.result(), bundle.evidence()) for chart in part}


def texts_of(svg):
    return [element.text for element in ElementTree.fromstring(svg).iterfind(".//{*}text")]


def test_a_small_study_has_only_the_charts_that_say_something(tmp_path):
    assert [*charts_of(write_bundle(tmp_path, {"trial": {"runtime": "1s"}}))] == ["changes", "percentiles", "trials"]


def test_every_change_is_drawn_where_it_lies(tmp_path):
    bundle = studies.encryption(tmp_path)
    rows = charts_of(bundle)["changes"].spec["data"]["values"]
    for row, c in zip(rows, bundle.result().comparisons, strict=True):
        assert [row["low"] - 1, row["ratio"] - 1, row["high"] - 1] == pytest.approx(
            [c.interval[0], c.change, c.interval[1]]
        )


def test_a_sweep_has_every_value_in_order_of_size(tmp_path):
    bundle = write_bundle(tmp_path, {"workloads": studies.reads(bs=["1m", "4k", "64k"], iodepth=[1, 2, 16])})
    charts = charts_of(bundle)
    assert [text for text in texts_of(svg_of(charts["across-bs"].spec)) if text[-1] in "km"][:3] == ["4k", "64k", "1m"]
    # Depth 1 has another engine than the others, and still belongs to their line.
    assert {row["x"] for row in charts["across-iodepth"].spec["data"]["values"]} == {0, 1, 2}


def test_two_entries_that_sweep_one_key_are_two_lines(tmp_path):
    arms = [{"name": name, "fio": {"numjobs": [1, 2, 4]}} for name in ("left", "right")]
    chart = charts_of(write_bundle(tmp_path, {"arms": arms, "stop": {"rounds": 2}}))["across-fio.numjobs"]
    assert {"left", "right", "jobs"} <= {*texts_of(svg_of(chart.spec))}


def test_trials_that_do_not_count_are_drawn_faint(tmp_path):
    bundle = write_bundle(tmp_path, {"trial": {"warmup_rounds": 1}, "stop": {"rounds": 2}})
    faint = [row["faint"] for row in charts_of(bundle)["trials"].spec["data"]["values"]]
    assert faint == [True] * 2 + [False] * 4 + [True] * 2


def test_a_missing_server_point_breaks_the_line(tmp_path):
    rows = charts_of(studies.encryption(tmp_path))["server-1"].spec["data"]["values"]
    line = [row["y"] for row in rows if row["panel"] == 0 and "end" not in row]
    assert line.index(None) == 9
    assert {row["series"] for row in rows if "end" in row} == {0, 1}


def test_charts_are_the_same_without_system_fonts_or_a_home_as_in_lambda(tmp_path):
    (tmp_path / "none").mkdir()
    (tmp_path / "fonts.conf").write_text(f"<fontconfig><dir>{tmp_path}/none</dir></fontconfig>")
    encoding = {"x": {"field": "n", "type": "quantitative", "title": "IOPS"}}
    spec = {"data": {"values": [{"n": 1}, {"n": 2000}]}, "mark": "point", "encoding": encoding}
    code = f"from flipbench.results.report.charts.drawing import svg_of; print(svg_of({spec!r}), end='')"
    env = os.environ | {"FONTCONFIG_FILE": str(tmp_path / "fonts.conf"), "HOME": os.devnull}
    assert subprocess.check_output([sys.executable, "-c", code], env=env, text=True) == svg_of(spec)
