"""What the commands that run a study share: recovery beforehand, live progress, and printing the result."""

import click

from flipbench.cli import exits
from flipbench.cli.progress import live_progress
from flipbench.core.formats.results import Result
from flipbench.core.text import printable
from flipbench.results.bundle import layout
from flipbench.results.report.terminal import print_result
from flipbench.workflow.engines.local.engine import Engine


def local_engine() -> Engine:
    """Returns the local engine, after cleaning up any study that was killed."""
    engine = Engine()
    for record in engine.recover():
        if not record.bundle:
            # Its record is damaged, and this one stands in for it.
            click.echo(printable(f"{record.cause} Until then, it cannot be cleaned up."), err=True)
            continue
        state = "has been cleaned up"
        if record.stuck:
            state = "is still not restored; run `flipbench cleanup`"
        elif not record.closed or record.id in engine.index.files_left_ids():
            state = "is not wholly cleaned up; run `flipbench cleanup`"
        click.echo(printable(f"Study {record.id} ({record.name}) was left unfinished, and {state}."), err=True)
    return engine


def run_watched(engine: Engine, study_id: str) -> Result:
    with live_progress() as show:
        return engine.run(study_id, lambda record: show(record.progress))


def conclude(
    result: Result,
    as_json: bool,
    gate: bool = False,
    report: str | None = None,
    strict: bool = False,
    api: str | None = None,
) -> int:
    """Prints a result, and returns the exit code that goes with it."""
    if as_json:
        click.echo(result.model_dump_json(indent=1))
        if result.cause:
            click.echo(printable(f"The study's status is {result.status}: {result.cause}"), err=True)
    else:
        print_result(result, api, gate_asked=gate or strict)
        if result.bundle:
            click.echo()
            click.echo(printable(f"Report: {report or f'{result.bundle}/{layout.REPORT}'}"))
    if result.status != "completed":
        return exits.CANCELLED if result.status == "cancelled" else exits.FAILED
    if (gate or strict) and result.gate == "fail":
        return exits.GATE_FAILED
    if strict and (undecided := _count_undecided(result)):
        said = "1 verdict is" if undecided == 1 else f"{undecided} verdicts are"
        click.echo(f"{said} undecided, which fails --strict. Run more rounds, or widen the margin.", err=True)
        return exits.GATE_FAILED
    return 0


def _count_undecided(result: Result) -> int:
    verdicts: list[str] = [comparison.verdict for comparison in result.comparisons]
    verdicts += [each.verdict for measurement in result.measurements for each in measurement.expectations]
    return verdicts.count("undecided")
