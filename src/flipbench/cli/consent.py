"""Asks before a command spends money or changes an account."""

import sys
from collections.abc import Callable

import click

from flipbench.core.errors import BadInput
from flipbench.core.text import printable


def say(line: str) -> None:
    """Prints progress on standard error, which leaves standard output to the command's answer."""
    for part in line.splitlines():
        click.echo(printable(part), err=True)


def asker(yes: bool) -> Callable[[str], bool]:
    """Returns a function that asks a yes-or-no question. Refuses at once if nobody could answer."""
    if yes:
        return lambda question: True
    if not sys.stdin.isatty():
        raise BadInput("--yes", "There is no terminal to ask on. Add this to agree beforehand.")
    return lambda question: click.confirm(printable(question), err=True)
