import sys
from pathlib import Path

import click

from flipbench.cli import completion, options
from flipbench.core.errors import BadInput

_FORMATS = ("html", "md", "csv", "json", "junit")


@click.command("report")
@click.argument("bundle", type=click.Path(path_type=Path), shell_complete=completion.bundles)
@click.option(
    "--format",
    "form",
    type=click.Choice(_FORMATS, case_sensitive=False),
    help="By default, what --output ends in, or else html.",
)
@click.option("--output", type=click.Path(path_type=Path), metavar="FILE", help="By default, standard output.")
@click.option("--summary", is_flag=True, help="CSV with a row per workload, arm and metric, not per trial.")
@click.option("--assets", type=click.Path(path_type=Path), metavar="DIR", help="Write every chart as SVG and PNG.")
@click.option("--redact", is_flag=True, help="Hide account, resource and host names, and paths.")
@options.api
def command(
    bundle: Path,
    form: str | None,
    output: Path | None,
    summary: bool,
    assets: Path | None,
    redact: bool,
    api: str | None,
) -> None:
    """Render a bundle as HTML, Markdown, CSV, JSON or JUnit XML. BUNDLE is a folder, or a study's id."""
    from flipbench.cli.bundle_names import open_named_bundle
    from flipbench.core.text import printable
    from flipbench.results.report.formats import render
    from flipbench.results.report.redact import redacted
    from flipbench.results.report.sources import read_sources

    only_assets = assets and not (form or output or summary)
    suffix = output.suffix.lower().removeprefix(".") if output else ""
    suffix = "junit" if suffix == "xml" else suffix
    form = form or (suffix if suffix in _FORMATS else "csv" if summary else "html")
    if summary and form != "csv":
        raise BadInput("--summary", "This is for CSV. Use --format csv, or remove it.")
    opened = open_named_bundle(bundle, api)
    evidence = opened.evidence()
    result, sources = opened.result(evidence), read_sources(evidence, opened)
    if redact:
        result, evidence, sources = redacted(result, evidence, sources)
    if not only_assets:
        _deliver(render("summary" if summary else form, result, evidence, sources).encode(), output)
    # After the report, which a chart that cannot be drawn must not hold up.
    if assets:
        from flipbench.results.report.assets import write_assets

        count = write_assets(result, evidence, assets)
        click.echo(printable(f"Charts written to {assets}, each as SVG and PNG: {count}."), err=True)


def _deliver(content: bytes, output: Path | None) -> None:
    """Writes to a file or standard output, as bytes so that neither the locale nor Windows' line ends change them."""
    if output is None or str(output) == "-":
        sys.stdout.buffer.write(content)
        return
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_bytes(content)
    except OSError as error:
        raise BadInput("--output", f"Could not write {output}: {error.strerror}. Choose another file.") from None
