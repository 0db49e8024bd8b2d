import contextlib
import io
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click

from flipbench.cli import completion, exits, options
from flipbench.cli.filters import client_filters, filter_options
from flipbench.core.errors import BadInput, FlipbenchError, describe

if TYPE_CHECKING:
    from flipbench.results.report.study_columns import Columns


@click.command("export")
@click.argument("bundles", nargs=-1, metavar="[BUNDLE]...", shell_complete=completion.bundles)
@filter_options
@click.option(
    "--format",
    "form",
    type=click.Choice(["csv", "jsonl"], case_sensitive=False),
    help="By default, what --output ends in, or else csv.",
)
@click.option("--output", type=click.Path(path_type=Path), metavar="FILE", help="By default, standard output.")
@options.api
def command(bundles: tuple[str, ...], form: str | None, output: Path | None, api: str | None, **filters: Any) -> int:
    """Write one row for each study, workload, arm and metric.

    It takes the finished studies that match the filters, newest first, or else each BUNDLE, a folder or an id.
    """
    from flipbench.core.text import printable
    from flipbench.results.report.tidy import write_jsonl, write_tidy_csv

    if bundles and any(filters.values()):
        raise click.UsageError("Give either bundles or filters, not both.")
    if form is None and output and output.suffix.lower() in (".jsonl", ".ndjson"):
        form = "jsonl"
    problems: list[str] = []
    rows = _named(bundles, api, problems) if bundles else _matching(client_filters(filters), api, problems)
    with _opened(output) as file:
        if form == "jsonl":
            write_jsonl(rows, file)
        else:
            write_tidy_csv(rows, file)
    for problem in problems:
        click.echo(printable(f"Left out: {problem}"), err=True)
    return exits.FAILED if problems else 0


def _named(bundles: tuple[str, ...], api: str | None, problems: list[str]) -> Iterator["Columns"]:
    """Yields the rows of each bundle. One that cannot be read goes to `problems`, unless it is the only one."""
    from flipbench.cli.bundle_names import is_study_id, open_named_bundle
    from flipbench.client import Client
    from flipbench.results.report.tidy import tidy_rows

    for name in bundles:
        try:
            result = Client(api).result(name) if api and is_study_id(name) else open_named_bundle(name, api).result()
            rows = list(tidy_rows(result))
        except Exception as error:
            if len(bundles) == 1:
                raise
            problems.append(_problem(name, error))
        else:
            yield from rows


def _matching(filters: dict[str, Any], api: str | None, problems: list[str]) -> Iterator["Columns"]:
    """Yields the rows of finished studies. One that cannot be read goes to `problems`, and holds up no other."""
    from flipbench.cli.local_client import client_for
    from flipbench.results.report.tidy import tidy_rows

    client = client_for(api)
    for study in client.studies(**filters):
        if not study.finished:
            continue
        try:
            rows = list(tidy_rows(client.result(study.id)))
        except Exception as error:
            # A study that failed before it could write a result has no figures to miss.
            if study.status == "completed" or not study.bundle:
                problems.append(_problem(study.id, error))
        else:
            yield from rows


def _problem(name: str, error: Exception) -> str:
    return str(error) if isinstance(error, FlipbenchError) else f"{name} cannot be read ({describe(error)})."


@contextlib.contextmanager
def _opened(output: Path | None) -> Iterator[TextIO]:
    """Opens where the rows go, as UTF-8 whatever the locale. A file is replaced only once it is whole."""
    if output is None or str(output) == "-":
        stream = io.TextIOWrapper(sys.stdout.buffer, encoding="utf-8", newline="")
        try:
            yield stream
        finally:
            stream.detach()
        return
    # A link, a device or a pipe, such as /dev/stdout, must not be replaced.
    in_place = output.is_symlink() or (output.exists() and not output.is_file())
    partial = output if in_place else output.with_name(f".{output.name}.partial")
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("w", encoding="utf-8", newline="") as file:
            yield file
        if not in_place:
            partial.replace(output)
    except OSError as error:
        raise BadInput("--output", f"Could not write {output}: {error.strerror}. Choose another file.") from None
    finally:
        if not in_place:
            with contextlib.suppress(OSError):
                partial.unlink()
