from pathlib import Path

import click

from flipbench.cli import options
from flipbench.core.errors import BadInput, NotFound


@click.command("history")
@click.argument("series")
@click.argument("bundles", nargs=-1, type=click.Path(path_type=Path), metavar="[BUNDLE]...")
@click.option("--workload", help="Only the lines of this workload.")
@click.option("--arm", help="Only the lines of this arm.")
@click.option("--limit", type=click.IntRange(1, 200), default=30, show_default=True, help="How many studies back.")
@click.option("--chart", type=click.Path(path_type=Path), metavar="FILE", help="Write trend charts to this HTML file.")
@options.api
@options.as_json
def command(
    series: str,
    bundles: tuple[Path, ...],
    workload: str | None,
    arm: str | None,
    limit: int,
    chart: Path | None,
    api: str | None,
    as_json: bool,
) -> None:
    """Show each workload and comparison across the studies of a series.

    SERIES is a study's `series`, or else its name. Each BUNDLE, a folder or an id, is first added to this
    machine's history.
    """
    from flipbench.cli.bundle_names import bundle_path
    from flipbench.cli.local_client import client_for
    from flipbench.cli.running import local_engine
    from flipbench.cli.studies import print_lines
    from flipbench.results.history.rebuild import add_bundles
    from flipbench.results.history.words import history_text

    if bundles and api:
        raise BadInput("--api", "Bundles can be added only to this machine's history. Pass --api '' for that.")
    if bundles:
        add_bundles(local_engine().table, series, [bundle_path(bundle, None) for bundle in bundles])
    history = client_for(api).history(series, workload=workload, arm=arm, limit=limit)
    for problem in history.problems:
        click.echo(problem, err=True)
    if not history.lines and (workload or arm):
        raise NotFound("No line has that workload and arm. Leave out --workload and --arm to see them all.")
    if chart:
        from flipbench.results.history.chart import render_charts

        try:
            chart.write_text(render_charts(history), encoding="utf-8")
        except OSError as error:
            raise BadInput("--chart", f"Could not write {chart}: {error.strerror}. Choose another file.") from None
    if as_json:
        click.echo(history.model_dump_json(indent=1))
    else:
        lines = list(history_text(history))
        if chart:
            lines.append(f"Charts: {chart}")
        print_lines(lines)
