"""Following a study that runs elsewhere: on the service, or in another process."""

import time
from pathlib import Path

import click

from flipbench.cli import exits
from flipbench.cli.local_client import client_for
from flipbench.cli.progress import live_progress
from flipbench.cli.running import conclude
from flipbench.client import StudySummary
from flipbench.core.state.records import Progress


def progress_of(study: StudySummary) -> Progress:
    """Converts a study's progress for display, timed by this machine's clock, which may differ from the service's."""
    progress = study.progress
    return Progress(
        activity=progress.activity,
        trials_done=progress.trials_done,
        trials_left=(int(progress.trials_left.min), int(progress.trials_left.max)),
        seconds_left=(progress.seconds_left.min, progress.seconds_left.max),
        provisional=progress.provisional,
        updated_at=time.time(),
    )


def follow(api: str | None, study_id: str, out: Path | None, as_json: bool, gate: bool, strict: bool = False) -> int:
    """Shows its progress and then its result, and returns the exit code. Leaving does not stop the study."""
    client, where = client_for(api), f" --api {api}" if api else ""
    try:
        with live_progress() as show:
            result = client.wait(study_id, lambda status: show(progress_of(status)))
    except KeyboardInterrupt:
        click.echo(
            f"\nStudy {study_id} goes on.\n"
            f"To follow it: flipbench status {study_id} --wait{where}\n"
            f"To stop it:   flipbench cancel {study_id}{where}",
            err=True,
        )
        return exits.CANCELLED
    if out is None:
        report = f"flipbench fetch {study_id}{where}" if api else None
        return conclude(result, as_json, gate, report=report, strict=strict, api=api)
    result.bundle = str(client.fetch(study_id, out))
    return conclude(result, as_json, gate, strict=strict, api=api)
