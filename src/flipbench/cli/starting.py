"""Makes and writes the study that `init` starts people with."""

import json
from pathlib import Path

import click

from flipbench.core.errors import BadInput
from flipbench.loading.examples import examples
from flipbench.loading.job_files import is_typed_command, read_job_file
from flipbench.loading.new_study import study_text
from flipbench.results.report.table import Column, table
from flipbench.results.report.terminal_table import plain_lines


def study_from_job_file(source: str | Path) -> str:
    """Returns the YAML of a study for a job file, a file of fio commands, a command itself, or `-`."""
    translation = read_job_file(source)
    if is_typed_command(source) or str(source) == "-":
        return study_text(translation, translation.workloads[0].name, "pasted fio options", "--from")
    path = Path(source)
    return study_text(translation, path.stem, f"the fio options in {path.name}", str(path))


def print_examples(as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps({"examples": [each._asdict() for each in examples()]}, indent=1))
        return
    rows = ([each.name, "AWS" if each.needs_aws else "here", each.question] for each in examples())
    columns = [Column("Example", "word"), Column("Runs", "word"), Column("Question", "prose")]
    click.echo("\n".join(plain_lines(table("", columns, rows), 80)))
    click.echo("\nTo write one: flipbench init EXAMPLE. For AWS, first: flipbench deploy")


def write_study(text: str, output: Path | None, as_json: bool) -> None:
    path = output or Path("study.yaml")
    if str(path) == "-":
        click.echo(json.dumps({"study": text}) if as_json else text, nl=as_json)
        return
    try:
        with path.open("x", encoding="utf-8", errors="replace") as file:
            file.write(text)
    except OSError as error:
        raise BadInput(str(path), f"{error.strerror}. Choose another name with --output.") from None
    said = f"Wrote {path}. Edit it, then: flipbench plan {path}"
    click.echo(json.dumps({"file": str(path.absolute())}) if as_json else said)
