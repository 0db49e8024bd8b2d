import contextlib
from pathlib import Path
from typing import TYPE_CHECKING

import click

from flipbench.cli import options
from flipbench.core.errors import FlipbenchError, NotFound

if TYPE_CHECKING:
    from flipbench.core.world import World


@click.command("support")
@options.study_id
@click.option("--output", type=click.Path(path_type=Path), metavar="FILE", help="By default, support-ID.zip.")
@options.stack
def command(study_id: str, output: Path | None, stack: str) -> None:
    """Write one redacted archive about a study, for a bug report.

    For a study on AWS it reads the stack with your own profile, and adds the execution's history, the log lines, the
    SSM invocations and the stack's events to the bundle.
    """
    from flipbench.api.views import checked_id
    from flipbench.cli.consent import say
    from flipbench.cli.studies import print_lines
    from flipbench.support.archive import write_archive

    path = output or Path(f"support-{checked_id(study_id)}.zip")
    for missing in write_archive(_world_with(checked_id(study_id), stack), study_id, path):
        say(f"Left out: {missing}")
    print_lines([f"Wrote {path}. Names are replaced by stand-ins, but look through it before you share it."])


def _world_with(study_id: str, stack: str) -> "World":
    """Returns this machine's World if it has the study, and otherwise the stack's."""
    from flipbench.core.state.index import Index
    from flipbench.workflow.engines.cloud import deployment
    from flipbench.workflow.engines.local.engine import Engine

    local = Engine().world()
    with contextlib.suppress(NotFound):
        Index(local.table).get_or_stand_in(study_id)
        return local
    try:
        return deployment.world_of(deployment.outputs(stack, "flipbench deploy"))
    except FlipbenchError as error:
        raise NotFound(f"Study {study_id} is not on this machine. {error}") from None
