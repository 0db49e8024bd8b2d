"""Sends a study that needs AWS to the user's own stack, once they have seen where it goes and what it costs."""

import click

from flipbench.cli.consent import asker, say
from flipbench.client import Client, StudySource
from flipbench.core.errors import FlipbenchError, NotFound
from flipbench.deployment import account
from flipbench.results.report.outlook import about, cost_words, time_words
from flipbench.workflow.engines.cloud import deployment


def agreed_api(study: StudySource, yes: bool) -> str:
    """Returns the address of the stack's API. Raises click.Abort if the user declines."""
    stack = deployment.stack_name()
    try:
        api = deployment.outputs(stack, "flipbench deploy")["ApiUrl"]
    except FlipbenchError as error:
        raise NotFound(
            f"This study runs on AWS. {error} You can also give the service's address with --api. "
            "To mount an NFS, SMB or ONTAP server on this machine, add `clients: local`."
        ) from None
    outlook = Client(api).plan(study)
    say(f"This study runs on the stack {stack}, in {account.describe_account()}.")
    say(f"It should take {about(time_words(outlook))}.")
    say(f"It should cost {about(cost_words(outlook))}.")
    if not asker(yes)("Run it?"):
        raise click.Abort
    return api
