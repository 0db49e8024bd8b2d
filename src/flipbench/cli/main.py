"""The `flipbench` command: finds the subcommand, and turns every failure into a message and an exit code."""

import contextlib
import gc
import json
import os
import pkgutil
import sys
from importlib import import_module
from typing import NoReturn

import click

from flipbench.cli import commands
from flipbench.cli.exits import BAD_INPUT, CANCELLED, FAILED
from flipbench.core.errors import BadInput, NotFound, Problem, describe
from flipbench.core.text import printable
from flipbench.core.version import VERSION


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name.replace("_", "-") for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(f"{commands.__name__}.{cmd_name.replace('-', '_')}").command
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION, prog_name="flipbench")
def cli() -> None:
    """What a storage change costs, how sure that is, and why. Start with `flipbench run FOLDER`."""


def main() -> NoReturn:
    # Collecting garbage among the imports, and again at exit, would take a fifth of a short command's time.
    gc.set_threshold(100_000)
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError):
            stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        code = cli.main(prog_name="flipbench", standalone_mode=False)
        sys.stdout.flush()
    except click.ClickException as error:
        error.show()
        code = error.exit_code
    except (click.Abort, KeyboardInterrupt):
        code = CANCELLED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 0
    except Exception as error:
        if os.environ.get("FLIPBENCH_DEBUG"):
            raise
        code = _explain(error)
    gc.freeze()
    sys.exit(code)


def _explain(error: Exception) -> int:
    message = describe(error)
    for line in message.splitlines():
        click.echo(f"Error: {printable(line)}", err=True)
    if "--json" in sys.argv:
        problems: list[Problem] = error.problems if isinstance(error, BadInput) else []
        click.echo(json.dumps({"error": message, "problems": [problem._asdict() for problem in problems]}))
    return BAD_INPUT if isinstance(error, BadInput | NotFound) else FAILED
