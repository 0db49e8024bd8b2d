"""Specifications to pictures, with vl-convert: no browser, no network and no system fonts are needed."""

import re
import textwrap

import vl_convert

from flipbench.results.report.charts.chart import CONFIG, Chart, Spec

# Vega writes these for its own event handling, and every coordinate to sixteen digits. Text holds no `<`.
_UNSEEN = re.compile(r'<path class="(?:back|fore)ground"[^<>]*? d="(?:M0,0h0v0h0Z)?"[^<>]*/>')
_TAG = re.compile(r"<[^<>]+>")
_LONG_FRACTION = re.compile(r"(\.\d\d)\d+")


def svg_of(spec: Spec) -> str:
    svg = vl_convert.vegalite_to_svg({"config": CONFIG, "padding": 6, **spec}, allowed_base_urls=[])
    return _TAG.sub(lambda tag: _shortened(tag[0]), _UNSEEN.sub("", svg))


def titled_svg(chart: Chart) -> str:
    """Draws a chart with its title and caption, for use outside the report."""
    title = {"text": chart.title, "subtitle": textwrap.wrap(chart.caption, 120)}
    return svg_of(chart.spec | {"title": title, "padding": 16})


def png_of(svg: str) -> bytes:
    return vl_convert.svg_to_png(svg, scale=2)


def _shortened(tag: str) -> str:
    return _LONG_FRACTION.sub(r"\1", tag)
