"""Whose studies the page shows."""

from dataclasses import dataclass
from pathlib import Path

from flask import current_app

from flipbench.client import Client

EXTENSION = "flipbench"


@dataclass(frozen=True)
class PageConnection:
    client: Client
    # The service's address; or, for this machine, the folder that new studies must stay under.
    api: str | None = None
    root: Path | None = None


def connection() -> PageConnection:
    """Returns the connection of the application that is handling this request."""
    found: PageConnection = current_app.extensions[EXTENSION]
    return found


def client() -> Client:
    return connection().client
