"""Every chart as SVG and PNG files, for a post."""

import re
from pathlib import Path

from flipbench.core.analysis.evidence import Evidence
from flipbench.core.errors import BadInput
from flipbench.core.formats.results import Result
from flipbench.results.report.charts.drawing import png_of, titled_svg
from flipbench.results.report.charts.gallery import gallery_of
from flipbench.results.report.verdict_table import pairing


def write_assets(result: Result, evidence: Evidence, folder: Path) -> int:
    """Returns the number of charts."""
    gallery = gallery_of(result, evidence)
    sides = pairing(result.comparisons, result.margin)
    gallery.changes[:] = (chart._replace(caption=f"{sides} {chart.caption}") for chart in gallery.changes)
    charts = [chart for part in gallery for chart in part]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for chart in charts:
            stem, svg = re.sub(r"[^A-Za-z0-9_]+", "-", chart.name), titled_svg(chart)
            (folder / f"{stem}.svg").write_bytes(svg.encode())
            (folder / f"{stem}.png").write_bytes(png_of(svg))
    except OSError as error:
        raise BadInput("--assets", f"Could not write in {folder}: {error.strerror}. Choose another folder.") from None
    return len(charts)
