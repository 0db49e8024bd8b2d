"""Whose studies the page shows."""

from dataclasses import dataclass
from pathlib import Path

from flask import current_app

from flipbench.client import Client

EXTENSION = "flipbench"


@dataclass(frozen=True)
class Connection:
    client: Client
    # The service's address; or, for this machine, the folder that new studies must stay under.
    api: str | None = None
    root: Path | None = None


def connection() -> Connection:
    """Returns the connection of the application that is handling this request."""
    found: Connection = current_app.extensions[EXTENSION]
    return found


def client() -> Client:
    return connection().client
