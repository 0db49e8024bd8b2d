import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from flipbench.cli import options

if TYPE_CHECKING:
    from flipbench.results.outlook import Outlook


@click.command("plan")
@options.study_or_folders
@options.time
@options.api
@options.as_json
def command(study: tuple[Path, ...], seconds: float | None, api: str | None, as_json: bool) -> None:
    """Check a study file or folders, and show the trials, time, space and cost."""
    from flipbench.loading.folders import are_folders
    from flipbench.loading.study_file import load_study
    from flipbench.results.report.outlook import print_outlook

    first_rows: list[tuple[str, str]] = []
    if are_folders(study):
        from flipbench.cli.folders import folder_rows, plan_folders

        planned = plan_folders(study, seconds, api)
        outlook, first_rows = planned.outlook, [*folder_rows(planned)]
    elif api:
        from flipbench.client import Client

        with load_study(study[0]) as loaded:
            outlook = Client(api, known_words_only=True).plan(json.loads(loaded.within(seconds).as_json()))
    else:
        outlook = _plan_here(study[0], seconds)
    if as_json:
        click.echo(outlook.model_dump_json(indent=1))
    else:
        print_outlook(outlook, first_rows)


def _plan_here(study: Path, seconds: float | None) -> "Outlook":
    from flipbench.aws import sdk
    from flipbench.core.planning.build import THIS_PLATFORM, make_plan
    from flipbench.loading.study_file import load_study
    from flipbench.results.outlook import build_outlook
    from flipbench.workflow.engines.local.preflight import preflight

    with load_study(study) as loaded:
        plan = make_plan(loaded.within(seconds), THIS_PLATFORM)
        if not plan.rig.remote:
            preflight(loaded, plan)
        return build_outlook(plan, sdk.client)
