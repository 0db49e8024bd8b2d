from pathlib import Path

import click

from flipbench.cli import options


@click.command("compare")
@click.argument("sides", nargs=-1, required=True, metavar="NAME=PATH NAME=PATH...")
@click.option("--vary", multiple=True, metavar="OPTION", help="A fio option whose difference is the thing tested.")
@click.option("--metric", metavar="METRIC", help="Judge every workload on this, such as p99. By default, on its own.")
@click.option("--margin", default="5%", metavar="PERCENT", help="The largest change that is the same. By default, 5%.")
@options.gate
@options.strict
@options.out
@options.api
@options.as_json
def command(
    sides: tuple[str, ...],
    vary: tuple[str, ...],
    metric: str | None,
    margin: str,
    gate: bool,
    strict: bool,
    out: Path | None,
    api: str | None,
    as_json: bool,
) -> int:
    """Compare studies, or existing fio output. Each side is compared with the first.

    PATH is a bundle or a study's id; or fio output in a file, a folder, or - for standard input. Give a NAME again
    to add another path to its side.
    """
    from flipbench.cli.bundle_names import is_study_id, open_named_bundle
    from flipbench.cli.running import conclude
    from flipbench.results.bundle.layout import Bundle
    from flipbench.results.imported.comparing import compare_paths

    def find_study(name: str) -> Bundle | None:
        return open_named_bundle(name, api) if is_study_id(name) else None

    return conclude(compare_paths(sides, vary, out, metric, margin, find_study), as_json, gate, strict=strict)
