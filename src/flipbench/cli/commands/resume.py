from pathlib import Path

import click

from flipbench.cli import completion, options


@click.command("resume")
@click.argument("study", metavar="ID|BUNDLE", shell_complete=completion.bundles)
@click.option(
    "--rounds",
    type=click.IntRange(1, 10_000),
    metavar="N",
    help="Run at most N more rounds. By default, the rest of the plan, or what is likely to decide.",
)
@options.time
@options.out
@options.gate
@options.strict
@options.yes
@options.api
@options.as_json
def command(
    study: str,
    rounds: int | None,
    seconds: float | None,
    out: Path | None,
    gate: bool,
    strict: bool,
    yes: bool,
    api: str | None,
    as_json: bool,
) -> int:
    """Run more rounds for what a study left undecided."""
    from flipbench.cli.bundle_names import is_study_id, open_named_bundle
    from flipbench.cli.consent import agree_to_bundle
    from flipbench.cli.following import follow
    from flipbench.cli.running import conclude, local_engine, run_watched
    from flipbench.client import Client
    from flipbench.core.errors import FlipbenchError, NotFound
    from flipbench.core.state.table import Conflict
    from flipbench.results.bundle.copies import check_folder
    from flipbench.workflow.steps.takeover import ResumeOrder, request_resume, require_ended

    if api:
        if out:
            check_folder(out)
        earlier = study if is_study_id(study) else open_named_bundle(study, None).result().id
        resumed = Client(api).resume(earlier, rounds=rounds, time=seconds)
        _say_time(resumed.progress.seconds_left.min, resumed.progress.seconds_left.max)
        click.echo(f"Started study {resumed.id}. It goes on if you leave.", err=True)
        return follow(api, resumed.id, out, as_json, gate, strict)
    engine = local_engine()
    if is_study_id(study):
        try:
            # A queued study has no bundle yet, so this comes before opening it.
            require_ended(engine.index.get(study))
        except NotFound:
            advice = "If it ran on the service, add --api URL. If on another machine, give its bundle's folder."
            raise NotFound(f"This machine has no study with the id '{study}'. {advice}") from None
    order = ResumeOrder(bundle=open_named_bundle(study, None).location, rounds=rounds, time_seconds=seconds)
    request = request_resume(engine.world(), order)
    if request.foreign_side_effects:
        agree_to_bundle("Resuming it", request.foreign_side_effects, yes)
    try:
        study_id = engine.submit(request.study, out, also=request.rows)
    except Conflict:
        raise FlipbenchError(f"Another command has just resumed or deleted {study}, so nothing was started.") from None
    _say_time(*request.seconds)
    return conclude(run_watched(engine, study_id), as_json, gate, strict=strict)


def _say_time(least_seconds: float, most_seconds: float) -> None:
    from flipbench.core import units

    low, high = units.format_duration(least_seconds), units.format_duration(most_seconds)
    span = f"about {high}" if low == high else f"between {low} and {high}"
    click.echo(f"Its trials will take {span}. To choose the time, use --time.", err=True)
