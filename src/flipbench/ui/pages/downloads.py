"""A study's report, figures and bundle, to look at or to save."""

import contextlib
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

from flask import Blueprint, Response, request, send_file

from flipbench.client import Client
from flipbench.results.bundle.bundles import open_bundle
from flipbench.results.report.html import render_html
from flipbench.results.report.spreadsheet import summary_csv
from flipbench.ui.access import REPORT_POLICY
from flipbench.ui.connection import client

blueprint = Blueprint("downloads", __name__)


# The address that `serve` gives a report.
@blueprint.get("/files/<study_id>/report.html")
def report(study_id: str) -> Response:
    if "narrow" not in request.args:
        return report_response(client().report(study_id))
    with fetched(client(), study_id) as folder:
        return report_response(narrow_report(folder))


@blueprint.get("/ui/studies/<study_id>/figures.csv")
def figures(study_id: str) -> Response:
    with fetched(client(), study_id) as folder:
        bundle = open_bundle(folder)
        evidence = bundle.evidence()
        response = Response(summary_csv(bundle.result(evidence), evidence), mimetype="text/csv")
    response.headers.set("Content-Disposition", "attachment", filename=f"{study_id}.csv")
    return response


@blueprint.get("/ui/studies/<study_id>/bundle.zip")
def bundle(study_id: str) -> Response:
    with fetched(client(), study_id) as folder:
        # The response closes this file, which removes it.
        archive = tempfile.TemporaryFile()  # noqa: SIM115
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as zipped:
            for path in sorted(folder.rglob("*")):
                zipped.write(path, f"{study_id}/{path.relative_to(folder).as_posix()}")
    archive.seek(0)
    return send_file(archive, "application/zip", as_attachment=True, download_name=f"{study_id}.zip")


def narrow_report(folder: Path) -> str:
    """Returns a bundle's report with charts for a phone. The stored report lacks them, since they are slow to draw."""
    bundle = open_bundle(folder)
    evidence = bundle.evidence()
    return render_html(bundle.result(evidence), evidence, bundle, narrow=True)


def report_response(html: str) -> Response:
    return Response(html, mimetype="text/html", headers={"Content-Security-Policy": REPORT_POLICY})


@contextlib.contextmanager
def fetched(client: Client, study_id: str) -> Iterator[Path]:
    """Yields a temporary copy of a study's bundle."""
    with tempfile.TemporaryDirectory(prefix="flipbench-") as folder:
        yield client.fetch(study_id, folder)
