"""The tags and names that mark everything that a study creates."""

from collections.abc import Iterable

from flipbench.aws.sdk import study_tags
from flipbench.core.study.clients import Clients
from flipbench.core.study.tags import tags_from_text
from flipbench.core.world import Stack

# The passwords of a study's own file system are kept under PREFIX/STACK/STUDY. No study file can name a secret there.
GENERATED_PREFIX = "flipbench-generated"


def all_tags(stack: Stack, study: str, specs: Iterable[Clients]) -> list[dict[str, str]]:
    """Returns flipbench's own tags, the stack's, and those of the clients that a resource is for, which win."""
    tags = {tag["Key"]: tag["Value"] for tag in study_tags(stack.name, study)} | tags_from_text(stack.tags)
    for spec in specs:
        tags |= spec.tags
    return [{"Key": key, "Value": value} for key, value in tags.items()]
