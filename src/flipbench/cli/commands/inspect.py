import click

from flipbench.cli import exits, options


@click.command("inspect")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@options.as_json
def command(files: tuple[str, ...], as_json: bool) -> int:
    """Read and audit existing fio output.

    FILE is fio's normal, JSON or terse output, a folder of such files, or - for standard input.
    """
    import os

    from flipbench.results.imported.fio_files import read_paths
    from flipbench.results.imported.inspection import Inspection, Unread, inspect_run
    from flipbench.results.imported.terminal import render_runs, render_unread

    found = Inspection(runs=[], unread=[])
    for file in read_paths(files):
        found.runs += [inspect_run(file.name, run) for run in file.output.runs]
        found.unread += [Unread(file=file.name, reason=fault) for fault in file.output.faults]
    if as_json:
        click.echo(found.as_json())
    elif found.runs:
        click.echo(render_runs(found.runs))
    for unread in found.unread:
        click.echo(render_unread(unread.file, unread.reason), err=True)
    mistyped = any(path != "-" and not os.path.exists(path) for path in files)
    return exits.BAD_INPUT if mistyped or not found.runs else 0
