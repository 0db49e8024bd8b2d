"""Keeps what a client can tell of a fault, in the study's bundle, before the client is terminated."""

import time
from collections.abc import Iterable
from typing import Any

from aws_lambda_powertools import Logger

from flipbench.aws import instances, sdk
from flipbench.core.errors import describe
from flipbench.core.state.index import Index
from flipbench.core.world import Stack
from flipbench.results.bundle import layout
from flipbench.workflow.engines.cloud.dynamodb import DynamoTable
from flipbench.workflow.engines.cloud.s3 import S3Files
from flipbench.workflow.steps.ending import CANCELLED

# Clients are billed while this runs, and the function has five minutes in all.
_BUDGET_SECONDS = 60
_MOST_FAILED_COMMANDS = 4
_logger = Logger(service="flipbench")


def keep_evidence_if_failed(stack: Stack, study: str, clients: Iterable[str]) -> None:
    try:
        cause = Index(DynamoTable(stack.table)).get(study).cause
    except Exception as error:
        cause = describe(error)
    if cause not in (None, CANCELLED):
        keep_evidence(stack, study, clients)


def keep_evidence(stack: Stack, study: str, clients: Iterable[str]) -> None:
    """Writes each client's console output, commands and kernel log. It never raises, so clean-up goes on."""
    bundle, until = S3Files(f"s3://{stack.bucket}/bundles/{study}"), time.monotonic() + _BUDGET_SECONDS
    for client in clients:
        if time.monotonic() > until:
            _logger.warning("There was no time to keep every client's evidence", study=study)
            return
        try:
            folder = f"{layout.FAULTS}{client}/"
            # A repeated step must not replace the evidence with what a terminated client has left.
            if not bundle.names(folder):
                bundle.write({folder + name: text.encode() for name, text in _evidence_of(client, study).items()})
        except Exception:
            _logger.exception("A client's evidence could not be kept", study=study, client=client)


def recent_commands(client: str, study: str) -> list[dict[str, Any]]:
    """Returns a study's latest command on a client and the latest that failed, newest first, each with its output."""
    ssm = sdk.client("ssm")
    listed = ssm.list_command_invocations(InstanceId=client, MaxResults=50)["CommandInvocations"]
    own = [each for each in listed if study in each.get("Comment", "")]
    newest_first = sorted(own, key=lambda each: each["RequestedDateTime"], reverse=True)
    failed = [each for each in newest_first[1:] if each["Status"] != "Success"][:_MOST_FAILED_COMMANDS]
    return [
        each | ssm.get_command_invocation(CommandId=each["CommandId"], InstanceId=client)
        for each in [*newest_first[:1], *failed]
    ]


def _evidence_of(client: str, study: str) -> dict[str, str]:
    try:
        files = {"console.txt": instances.console_output(client) or "EC2 has no output yet.\n"}
    except Exception as error:
        files = {"console.txt": _unreadable(error)}
    try:
        commands = recent_commands(client, study)
    except Exception as error:
        return files | dict.fromkeys(("commands.txt", "kernel.txt"), _unreadable(error))
    said = [f"## {c.get('Comment')}: {c['StatusDetails']}\n{c.get('StandardErrorContent', '')}\n" for c in commands]
    # The SSM documents print the kernel's log, and nothing else, on standard output.
    kernel = next(filter(None, (command.get("StandardOutputContent") for command in commands)), None)
    return files | {
        "commands.txt": "".join(said) or "The client was never sent a command.\n",
        "kernel.txt": kernel or "No command ran to its end. See console.txt.\n",
    }


def _unreadable(error: Exception) -> str:
    return f"This could not be read ({describe(error)}).\n"
