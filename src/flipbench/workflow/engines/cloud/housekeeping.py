"""Deleting and reindexing the studies of the deployed stack."""

import re
from itertools import islice

from flipbench.aws import sdk
from flipbench.core import units
from flipbench.core.errors import BadInput, FlipbenchError
from flipbench.core.formats.housekeeping import ReindexPage
from flipbench.core.state.records import ID_PATTERN
from flipbench.core.world import World
from flipbench.results.bundle import layout
from flipbench.workflow.deletion import delete_study
from flipbench.workflow.engines.cloud.executions import stack_of
from flipbench.workflow.reindexing import reindex

_PREFIX = "bundles/"
_ADDRESS = re.compile(rf"s3://(?P<bucket>[a-z0-9.-]{{3,63}})(/bundles(/(?P<id>{ID_PATTERN}))?)?/?")
# Each takes five reads from S3 and three writes to the table, and the gateway waits 29 s.
_BUNDLES_PER_REQUEST = 20


def delete_cloud_study(world: World, study_id: str, force: bool = False) -> str | None:
    """Deletes a study. Returns where its bundle is, if that is in an earlier stack's bucket and was left."""
    s3, bucket, prefix = world.aws("s3"), stack_of(world).bucket, f"{_PREFIX}{study_id}/"

    def remove_bundle() -> None:
        # The marker goes first, so that what is left of it is never read as a study with fewer trials.
        s3.delete_object(Bucket=bucket, Key=prefix + layout.MARKER)
        # What the clients handed in is a second copy of fio's output, and their tasks hold the job files.
        folders = (prefix, f"incoming/{study_id}/", f"tasks/{study_id}/")
        listing = s3.get_paginator("list_objects_v2")
        for page in (page for folder in folders for page in listing.paginate(Bucket=bucket, Prefix=folder)):
            if keys := [{"Key": item["Key"]} for item in page.get("Contents", [])]:
                reply = s3.delete_objects(Bucket=bucket, Delete={"Objects": keys, "Quiet": True})
                # An object that was refused still comes back as HTTP 200.
                if errors := reply.get("Errors"):
                    raise FlipbenchError(f"S3 would not delete {errors[0]['Key']} ({errors[0]['Code']}). Try again.")

    return delete_study(world, study_id, f"s3://{bucket}/{_PREFIX}{study_id}", remove_bundle, force)


def reindex_bucket(world: World, source: str | None, after: str | None) -> ReindexPage:
    """Enters a page of bundles. `source` is an id, or the address of a bucket or a bundle; by default, all our own."""
    bucket, study_id = _parse_source(source, stack_of(world).bucket)
    try:
        if study_id:
            ids, more = [study_id], False
        else:
            ids, more = _bundle_ids(world, bucket, after)
        bundles = reindex(world, [f"s3://{bucket}/{_PREFIX}{each}" for each in ids])
    except Exception as error:
        if sdk.error_code(error) not in ("AccessDenied", "NoSuchBucket"):
            raise
        fix = f"Check the name, and let the service read it with `flipbench deploy --old-bucket {bucket}`."
        raise BadInput("bundle", f"The service cannot read the bucket {bucket}. {fix}") from None
    return ReindexPage(bundles=bundles, next=ids[-1] if more else None)


def _parse_source(source: str | None, own_bucket: str) -> tuple[str, str | None]:
    """Returns the bucket, and the id if only one bundle is meant."""
    if source is None or re.fullmatch(ID_PATTERN, source):
        return own_bucket, source
    if address := _ADDRESS.fullmatch(source):
        return address["bucket"], address["id"]
    fix = "Give a study's id, s3://BUCKET or s3://BUCKET/bundles/ID."
    raise BadInput("bundle", f"The service reads bundles only from S3, and {units.shown(source)} is not one. {fix}")


def _bundle_ids(world: World, bucket: str, after: str | None) -> tuple[list[str], bool]:
    """Returns the names of the next folders under `bundles/`, and whether there are more."""
    # `0` is the character after `/`, so this starts beyond every file of that folder.
    start = f"{_PREFIX}{after}0" if after else _PREFIX
    listing, wanted = world.aws("s3").get_paginator("list_objects_v2"), _BUNDLES_PER_REQUEST + 1
    # S3 may send a short or empty page that is not the last.
    pages = listing.paginate(Bucket=bucket, Prefix=_PREFIX, Delimiter="/", StartAfter=start, MaxKeys=wanted)
    folders = islice((each["Prefix"] for page in pages for each in page.get("CommonPrefixes", [])), wanted)
    names = [folder.removeprefix(_PREFIX).rstrip("/") for folder in folders]
    return names[:_BUNDLES_PER_REQUEST], len(names) == wanted
