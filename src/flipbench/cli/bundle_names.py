"""Finds the bundle that a command's argument names: a path, or a study's id."""

import os
import re
import tempfile
from pathlib import Path

import click

from flipbench.core.state.records import ID_PATTERN
from flipbench.results.bundle.bundles import open_bundle
from flipbench.results.bundle.layout import Bundle


def is_study_id(name: str | Path) -> bool:
    """Returns whether the argument is an id. A file or folder of that name, such as one from `fetch`, comes first."""
    return bool(re.fullmatch(ID_PATTERN, str(name))) and not os.path.exists(name)


def bundle_path(name: str | Path, api: str | None) -> Path:
    """Returns the folder of the study with this id, or any other argument as the path that it is.

    With `api`, the bundle is downloaded into a folder that lasts until the command ends.
    """
    if not is_study_id(name):
        return Path(name)
    from flipbench.cli.local_client import LocalClient
    from flipbench.client import Client

    if not api:
        return LocalClient().bundle_folder(str(name))
    scratch = click.get_current_context().with_resource(tempfile.TemporaryDirectory(prefix="flipbench-"))
    return Client(api).fetch(str(name), Path(scratch, name))


def open_named_bundle(name: str | Path, api: str | None) -> Bundle:
    """Opens the bundle at a path, or that of the study with an id."""
    bundle = open_bundle(bundle_path(name, api))
    if api and is_study_id(name):
        from flipbench.client import Client

        # The downloaded copy is gone when anyone reads the output.
        bundle.location = Client(api).status(str(name)).bundle
    return bundle
