"""The public interfaces as they stand. Run this module to rewrite the snapshots after adding to one."""

import json
from pathlib import Path

import click

import flipbench
from flipbench import client
from flipbench.api.openapi import openapi_json
from flipbench.cli.main import cli
from flipbench.core.planning.schema import study_schema

HERE = Path(__file__).parent


def command_line(command=cli):
    context = click.Context(command)
    parameters = {
        " ".join(p.opts): {"required": p.required, "values": p.nargs, "choices": list(getattr(p.type, "choices", []))}
        for p in command.params
    }
    names = command.list_commands(context) if isinstance(command, click.Group) else []
    return parameters | {name: command_line(command.get_command(context, name)) for name in names}


def python_names():
    methods = [f"Client.{name}" for name in vars(client.Client) if not name.startswith("_")]
    return {"flipbench": sorted(flipbench.__all__), "flipbench.client": sorted([*client.__all__, *methods])}


SNAPSHOTS = {
    HERE.parents[1] / "docs" / "study.schema.json": study_schema,
    HERE / "openapi.json": lambda: json.loads(openapi_json("/")),
    HERE / "command-line.json": command_line,
    HERE / "python.json": python_names,
}

if __name__ == "__main__":
    for path, present in SNAPSHOTS.items():
        path.write_text(json.dumps(present(), indent=1, sort_keys=True) + "\n")
