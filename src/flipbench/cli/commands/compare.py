from pathlib import Path

import click

from flipbench.cli import options


@click.command("compare")
@click.argument("sides", nargs=-1, required=True, metavar="NAME=PATH NAME=PATH...")
@click.option("--vary", multiple=True, metavar="OPTION", help="A fio option whose difference is the thing tested.")
@options.out
@options.as_json
def command(sides: tuple[str, ...], vary: tuple[str, ...], out: Path | None, as_json: bool) -> int:
    """Compare existing fio output. Each side is compared with the first.

    PATH is a file, a folder, or - for standard input. Give a NAME again to add another path to its side.
    """
    from flipbench.cli.running import conclude
    from flipbench.results.imported.comparing import compare_paths

    return conclude(compare_paths(sides, vary, out), as_json)
