"""What deleting and reindexing answer. Every field here is public, and stays in later releases."""

from pydantic import Field

from flipbench.core.formats.schedules import NEXT
from flipbench.core.models import StoredModel


class Deletion(StoredModel):
    id: str
    bundle_left: str | None = Field(description="Where the bundle still is, if it was not flipbench's own to remove.")


class ReindexedBundle(StoredModel):
    bundle: str
    study: str | None = Field(None, description="The id of the study, which is in the index. Null if it was left out.")
    problem: str | None = Field(None, description="Why it was left out.")


class ReindexPage(StoredModel):
    bundles: list[ReindexedBundle]
    next: str | None = Field(description=NEXT)
