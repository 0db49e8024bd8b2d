"""Asks before a command spends money, changes an account, or acts on a bundle from elsewhere."""

import sys
from collections.abc import Callable

import click

from flipbench.core.errors import BadInput, FlipbenchError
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


def agree_to_bundle(action: str, side_effects: list[str], yes: bool) -> None:
    """Shows what an action on a bundle from elsewhere would do. Raises FlipbenchError unless the user agrees."""
    say(f"This study is known only from its bundle. {action} does all this as you, with any secret that it names:")
    for line in side_effects:
        say(f"  {line}".replace("\n", "\n      | "))
    if not asker(yes)("Go on?"):
        raise FlipbenchError("Nothing was started.")
