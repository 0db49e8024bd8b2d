import json
from pathlib import Path

import click

from flipbench.cli import options


@click.command("run")
@options.study
@options.time
@options.out
@options.gate
@options.strict
@options.api
@options.as_json
def command(
    study: Path, seconds: float | None, out: Path | None, gate: bool, strict: bool, api: str | None, as_json: bool
) -> int:
    """Run a study, and print its verdicts."""
    from flipbench.cli.running import conclude, local_engine, run_watched
    from flipbench.loading.study_file import load_study

    if api:
        return _run_on_service(api, study, seconds, out, gate, strict, as_json)
    engine = local_engine()
    with load_study(study) as loaded:
        study_id = engine.submit(loaded.within(seconds), out)
    return conclude(run_watched(engine, study_id), as_json, gate, strict=strict)


def _run_on_service(
    api: str, study: Path, seconds: float | None, out: Path | None, gate: bool, strict: bool, as_json: bool
) -> int:
    from flipbench.cli.following import follow
    from flipbench.client import Client
    from flipbench.loading.study_file import load_study
    from flipbench.results.bundle.copies import check_folder

    if out:
        check_folder(out)
    with load_study(study) as loaded:
        study_id = Client(api).submit(json.loads(loaded.within(seconds).as_json())).id
    click.echo(f"Started study {study_id}. It goes on if you leave.", err=True)
    return follow(api, study_id, out, as_json, gate, strict)
