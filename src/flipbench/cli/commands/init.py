from pathlib import Path

import click

from flipbench.cli import completion, options


@click.command("init")
@click.argument("example", required=False, shell_complete=completion.example_names)
@click.option(
    "--from",
    "job_file",
    type=click.Path(allow_dash=True),
    metavar="FILE.fio",
    help="Start from a job file, or a fio command in a file or in quotes. - reads standard input.",
)
@click.option("--list", "listing", is_flag=True, help="List the examples, and which need AWS.")
@click.option("--lab", is_flag=True, help="Fill in the ids of the deployed lab.")
@click.option("--output", type=click.Path(path_type=Path), metavar="FILE", help="By default, study.yaml. - prints it.")
@options.as_json
def command(
    example: str | None, job_file: str | None, listing: bool, lab: bool, output: Path | None, as_json: bool
) -> None:
    """Write a commented study to start from.

    EXAMPLE is fsync-cost or, with --lab, smb-encryption, unless you name another.
    """
    from flipbench.cli.starting import print_examples, study_from_job_file, write_study
    from flipbench.core.errors import BadInput
    from flipbench.loading.examples import example_text

    if listing:
        if example or job_file or lab or output:
            raise BadInput("--list", "This only lists the examples. Leave it out to write one.")
        print_examples(as_json)
        return
    if job_file and (example or lab):
        raise BadInput("--from", "This does not go with an example or --lab. Keep one of them.")
    if job_file:
        text = study_from_job_file(job_file)
    elif lab:
        from flipbench.cli.lab import fill_lab_ids

        text = fill_lab_ids(example_text(example or "smb-encryption"))
    else:
        text = example_text(example or "fsync-cost")
    write_study(text, output, as_json)
