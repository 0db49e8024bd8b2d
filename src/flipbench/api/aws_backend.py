"""The API over the deployed stack."""

from itertools import islice

from flipbench.api.backend import Also
from flipbench.core.formats.housekeeping import ReindexPage
from flipbench.core.state.records import Record
from flipbench.core.study.model import Study
from flipbench.core.world import World
from flipbench.results.outlook import Outlook, build_outlook
from flipbench.workflow.engines.cloud import executions, housekeeping
from flipbench.workflow.engines.cloud.admission import admit
from flipbench.workflow.engines.cloud.repeats import ensure_started
from flipbench.workflow.engines.cloud.s3 import S3Files
from flipbench.workflow.engines.cloud.schedules import Schedules


class AwsBackend:
    def __init__(self, world: World) -> None:
        self.world = world

    def plan(self, study: Study) -> Outlook:
        _, plan = admit(executions.stack_of(self.world), study)
        return build_outlook(plan, self.world.aws)

    def check(self, study: Study) -> None:
        admit(executions.stack_of(self.world), study)

    def submit(self, study: Study, also: Also | None, caller: str | None) -> str:
        return executions.submit(self.world, study, also, caller)

    def ensure_started(self, study_id: str) -> None:
        ensure_started(self.world, study_id)

    def cancel(self, study_id: str) -> Record:
        return executions.cancel(self.world, study_id)

    def delete(self, study_id: str, force: bool) -> str | None:
        return housekeeping.delete_cloud_study(self.world, study_id, force)

    def reindex(self, source: str | None, after: str | None) -> ReindexPage:
        return housekeeping.reindex_bucket(self.world, source, after)

    def notice_killed(self) -> None:
        """Does nothing: on AWS the janitor notices killed studies."""

    def file_names(self, record: Record, after: str, limit: int) -> list[str]:
        """Returns a page of a bundle's file names, without listing the rest. S3 may send fewer than it is asked for."""
        bucket, _, folder = record.bundle.removeprefix("s3://").partition("/")
        prefix = f"{folder.rstrip('/')}/"
        listing = self.world.aws("s3").get_paginator("list_objects_v2")
        pages = listing.paginate(Bucket=bucket, Prefix=prefix, StartAfter=prefix + after, MaxKeys=limit)
        keys = (entry["Key"] for page in pages for entry in page.get("Contents", []))
        return [key.removeprefix(prefix) for key in islice(keys, limit)]

    def links(self, record: Record, names: list[str]) -> list[str]:
        files = S3Files(record.bundle)
        return [files.link(name) for name in names]

    def schedules(self) -> Schedules:
        return Schedules(self.world)
