import contextlib
import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from flipbench.cli import options

if TYPE_CHECKING:
    from flipbench.core.study.model import Study


@click.command("run")
@options.study_or_folders
@options.time
@options.out
@options.gate
@options.strict
@options.api
@options.yes
@options.as_json
def command(
    study: tuple[Path, ...],
    seconds: float | None,
    out: Path | None,
    gate: bool,
    strict: bool,
    api: str | None,
    yes: bool,
    as_json: bool,
) -> int:
    """Measure or compare folders, or run a study file, and print the verdicts.

    Folders get random and sequential reads and writes, and a synced write, for two to three minutes each. Each is
    compared with the first.

    Without --api, a study that needs AWS goes to your own stack, once you have agreed to its account and cost.
    """
    from flipbench.cli.running import conclude, local_engine, run_watched
    from flipbench.loading.folders import are_folders
    from flipbench.loading.study_file import load_study
    from flipbench.workflow.engines.local.preflight import NeedsAws

    if are_folders(study):
        from flipbench.cli.folders import announce, plan_folders, print_further_study

        # This comes first, since cleaning up after a killed study frees its space.
        here = local_engine()
        planned = plan_folders(study, seconds, api)
        announce(planned)
        result = run_watched(here, here.submit(planned.study, out))
        code = conclude(result, as_json, gate, strict=strict)
        if result.status == "completed" and not as_json:
            print_further_study(planned, result)
        return code
    engine, study_id = None if api else local_engine(), None
    with load_study(study[0]) as loaded:
        wanted = loaded.within(seconds)
        if engine:
            with contextlib.suppress(NeedsAws):
                study_id = engine.submit(wanted, out)
        if study_id is None:
            api, study_id = _submit_to_service(api, wanted, out, yes)
    if engine and not api:
        return conclude(run_watched(engine, study_id), as_json, gate, strict=strict)
    from flipbench.cli.following import follow

    click.echo(f"Started study {study_id}. It goes on if you leave.", err=True)
    return follow(api, study_id, out, as_json, gate, strict)


def _submit_to_service(api: str | None, study: "Study", out: Path | None, yes: bool) -> tuple[str, str]:
    """Returns the address of the service that took the study, and the study's id."""
    from flipbench.cli.own_stack import agreed_api
    from flipbench.client import Client
    from flipbench.results.bundle.copies import check_folder

    if out:
        check_folder(out)
    keys = json.loads(study.as_json())
    api = api or agreed_api(keys, yes)
    return api, Client(api).submit(keys).id
