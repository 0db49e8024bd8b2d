"""Specifications to pictures, with vl-convert: no browser, no network and no system fonts are needed.

The library ends its whole process when it cannot get memory, as under `ulimit -v`, so it runs in one of its own.
"""

import atexit
import base64
import contextlib
import json
import os
import re
import subprocess
import sys
import textwrap
import threading
from pathlib import Path

from flipbench.core.errors import FlipbenchError
from flipbench.results.report.charts.chart import CONFIG, Chart, Spec

# Vega writes these for its own event handling, and every coordinate to sixteen digits. Text holds no `<`.
_UNSEEN = re.compile(r'<path class="(?:back|fore)ground"[^<>]*? d="(?:M0,0h0v0h0Z)?"[^<>]*/>')
_TAG = re.compile(r"<[^<>]+>")
_LONG_FRACTION = re.compile(r"(\.\d\d)\d+")


class ChartFailed(FlipbenchError):
    """A chart could not be drawn."""


class PainterEnded(ChartFailed):
    """The library's process ended or hung, as it is likely to for the next chart too."""


class _Painter:
    """The library's process. It is started for the first chart and kept, since starting takes most of a second."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._turn = threading.Lock()

    def draw(self, request: dict[str, object]) -> str:
        line = json.dumps(request).encode() + b"\n"
        with self._turn:
            try:
                answer = json.loads(self._exchange(line))
            except (OSError, ValueError):
                self.stop()
                raise PainterEnded(
                    "The chart library stopped, as it does when memory is short or `ulimit -v` is set. "
                    "Lift the limit, and run `flipbench report`."
                ) from None
            except BaseException:
                # Its answer would be taken for the next chart's.
                self.stop()
                raise
        if "error" in answer:
            raise ChartFailed(f"The chart library refused it ({answer['error']}). The tables give its figures.")
        return str(answer["picture"])

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            process.kill()
            with contextlib.suppress(OSError):
                process.communicate()

    def _exchange(self, line: bytes) -> bytes:
        if self._process is None or self._process.poll() is not None:
            self._process = subprocess.Popen(
                [sys.executable, "-P", str(Path(__file__).with_name("painter.py"))],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                # Lambda adds the package's folder to the path of this process alone.
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
                # A study that Ctrl-C cancelled still gets its charts.
                start_new_session=True,
            )
        assert self._process.stdin and self._process.stdout
        self._process.stdin.write(line)
        self._process.stdin.flush()
        return bytes(self._process.stdout.readline())


_painter = _Painter()
atexit.register(_painter.stop)


def svg_of(spec: Spec) -> str:
    """Draws a chart. Raises ChartFailed if it cannot."""
    svg = _painter.draw({"spec": {"config": CONFIG, "padding": 6, **spec}})
    return _TAG.sub(lambda tag: _shortened(tag[0]), _UNSEEN.sub("", svg))


def titled_svg(chart: Chart) -> str:
    """Draws a chart with its title and caption, for use outside the report."""
    title = {"text": chart.title, "subtitle": textwrap.wrap(chart.caption, 120)}
    return svg_of(chart.spec | {"title": title, "padding": 16})


def png_of(svg: str) -> bytes:
    return base64.b64decode(_painter.draw({"svg": svg}))


def _shortened(tag: str) -> str:
    return _LONG_FRACTION.sub(r"\1", tag)
