"""An S3 bucket, mounted with Mountpoint."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import AfterValidator, Field

from flipbench.aws.buckets import DATA_FOLDER
from flipbench.core import units
from flipbench.core.errors import BadInput
from flipbench.core.formats.inventory import ClientMachine, TargetFacts
from flipbench.core.formats.metric_sources import MetricSource
from flipbench.core.formats.prices import PriceItem
from flipbench.core.formats.tasks import BucketMount
from flipbench.core.models import Options, Value
from flipbench.core.plugins.checks import TargetCheckup
from flipbench.core.plugins.storage import StorageUse
from flipbench.core.plugins.target import Target, TargetContext
from flipbench.core.study.clients import Clients
from flipbench.targets import creation
from flipbench.targets.mountpoint import bucket, jobs, route, storage

if TYPE_CHECKING:
    from flipbench.core.world import World

_SERIES = {
    "read_iops": "GetRequests",
    "write_iops": "PutRequests",
    "metadata_iops": "HeadRequests",
    "read_bytes_per_second": "BytesDownloaded",
    "write_bytes_per_second": "BytesUploaded",
}


def _check_bucket(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]", name):
        raise ValueError(f"{units.shown(name)} is not a bucket's name. Write the name alone, without s3:// or a path.")
    if name.endswith(("--x-s3", "-s3alias", "--ol-s3", ".mrap")):
        raise ValueError("Only general purpose buckets are priced. Name one, not a directory bucket or an alias.")
    return name


def _check_prefix(prefix: str) -> str:
    parts = prefix.removesuffix("/").split("/")
    if len(prefix) > 512 or not all(re.fullmatch(r"\w[\w.=+-]*", part, re.ASCII) for part in parts):
        raise ValueError(f"{units.shown(prefix)} will not do. Write folders of letters and digits, like team/bench.")
    if DATA_FOLDER in prefix:
        raise ValueError(f"flipbench adds {DATA_FOLDER} itself. Leave it out.")
    return "/".join(parts) + "/"


class S3Mountpoint(Target):
    kind: Literal["s3-mountpoint"]
    bucket: Annotated[str, AfterValidator(_check_bucket)] | None = Field(
        None, description="The name of an existing one, tagged flipbench=allowed. Without it, the study creates one."
    )
    prefix: Annotated[str, AfterValidator(_check_prefix)] | None = Field(
        None, description="The folder of that bucket in which the study makes its own. By default, the top."
    )

    @property
    def network_protocol(self) -> str:
        return "mountpoint"

    @property
    def has_server_metrics(self) -> bool:
        return self.bucket is None

    @property
    def disposable(self) -> bool:
        return True

    @property
    def writes_files_once(self) -> bool:
        return True

    def describe(self) -> str:
        return f"Mountpoint on the bucket {self.bucket}" if self.bucket else "Mountpoint on a new S3 bucket"

    def check(self, clients: Clients | None) -> None:
        if self.prefix and not self.bucket:
            raise BadInput("target.prefix", "This is for an existing bucket. Remove it, or add target.bucket.")
        if clients and clients.os == "windows":
            raise BadInput("clients.os", "Mountpoint does not run on Windows. Use Linux clients.")
        if clients and any(node.startswith("mi-") for node in clients.nodes):
            message = "S3 bills traffic that leaves AWS, and the cost limit does not count that. Use EC2 instances."
            raise BadInput("clients.nodes", message)

    def check_jobs(self, groups: Sequence[Options], files: str, settings: Mapping[str, Value]) -> None:
        jobs.check(groups, files, storage.part_bytes(settings, "write"))

    def own_cache_bytes(self, settings: Mapping[str, Value]) -> int:
        cache = settings.get("mountpoint.cache", "off")
        return 0 if cache == "off" else int(cache)

    def storage_model(self, facts: TargetFacts, use: StorageUse) -> storage.BucketStorage:
        return storage.BucketStorage(use.stored_bytes, use.settings)

    def metric_sources(self, facts: TargetFacts) -> list[MetricSource]:
        if self.bucket or "bucket" not in facts.resources:
            return []
        place = {"BucketName": facts.resources["bucket"], "FilterId": bucket.METRICS_FILTER}
        return [MetricSource(name, "AWS/S3", metric, "Sum", [place]) for name, metric in _SERIES.items()]

    def price_items(self) -> Mapping[str, PriceItem]:
        return storage.PRICE_ITEMS

    def discover(self, world: "World", study: str) -> TargetFacts:
        if self.bucket is None:
            creation.stack_of(world)
            return TargetFacts()
        bucket.refuse_unusable(world, self.bucket)
        return TargetFacts(leases=[f"s3:{self.bucket}"])

    def open(self, access: TargetContext) -> float:
        if access.facts.path:
            return 0
        if self.bucket:
            # The study may have queued for hours since it was discovered.
            bucket.refuse_unusable(access.world, self.bucket)
        elif wait_seconds := bucket.create(access):
            return wait_seconds
        name, region = self.bucket or bucket.new_name(access), bucket.region_of(access.world)
        access.facts.resources |= {"bucket": name, "region": region, "owner": bucket.account_of(access.world)}
        access.facts.path = bucket.new_secret_folder(access, self.prefix)
        return 0

    def attach(self, access: TargetContext) -> float:
        for subnet in sorted({each["SubnetId"] for each in creation.instances(access).values()}):
            route.require_free(subnet)
        return 0

    def mount(self, facts: TargetFacts, client: ClientMachine) -> BucketMount:
        assert facts.path, "a target is opened before it is mounted"
        known = facts.resources
        return BucketMount(bucket=known["bucket"], prefix=facts.path, region=known["region"], owner=known["owner"])

    def destroy(self, access: TargetContext) -> float:
        if self.bucket is None:
            return bucket.delete(access)
        # No client can have written before the folder's name was saved.
        return bucket.empty(access, self.bucket, self.prefix) if access.facts.path else 0

    def describe_found(self, facts: TargetFacts) -> str:
        if self.bucket:
            return f"{self.bucket} is tagged flipbench=allowed, and will keep nothing that the study deletes."
        return "The study creates it."

    def checks(self, access: TargetContext, checkup: TargetCheckup) -> None:
        checkup.run("Traffic to S3", partial(route.check_all, access))
