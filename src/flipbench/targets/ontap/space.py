"""The room that a volume has: its SSD tier, its own size if it is scratch, and its snapshots."""

import logging
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from flipbench.core import units
from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.inventory import SpaceFacts, TargetFacts
from flipbench.core.models import Value
from flipbench.core.plugins.space import Space
from flipbench.core.plugins.target import TargetContext
from flipbench.targets.ontap import fsx, fsx_scratch, scratch
from flipbench.targets.ontap.records import OntapRecord
from flipbench.targets.ontap.rest import Api, OntapRefused, connect, facts_of

# AWS's advice. At 90% reads from the capacity pool are not cached, and at 98% tiering stops.
_ADVISED_SSD_SHARE = 0.8
_SIZE, _USED = "space.block_storage.size", "space.block_storage.used"
_METRIC_AGE_SECONDS = 1800
_LESS_DATA = "Lower size, working_set, numjobs or the number of clients"


def spaces(facts: TargetFacts, settings: Sequence[Mapping[str, Value]], is_scratch: bool) -> list[Space]:
    """Returns what the files of these arms fill, as far as it is known."""
    known, found = facts.space or SpaceFacts(), []
    if is_scratch:
        remedy = f"{_LESS_DATA}, or make a larger volume and remove target.scratch."
        found.append(Space("a scratch volume", known.volume_bytes or scratch.SIZE_BYTES, 0, remedy))
    if known.ssd_bytes:
        server = facts.resources.get("file_system") or facts.address
        part = f" ({', '.join(known.aggregates)})" if known.aggregates else ""
        # Under the other policies data cools for days before it moves.
        drains = all(arm.get("ontap.tiering_policy", known.tiering_policy) == "all" for arm in settings)
        found.append(
            Space(
                name=f"the SSD tier of {server}{part}",
                size_bytes=known.ssd_bytes,
                used_bytes=known.ssd_used_bytes,
                remedy=f"{_LESS_DATA}, or add SSD first.",
                shared=True,
                advised_share=_ADVISED_SSD_SHARE,
                drains=drains,
            )
        )
    return found


def snapshot_warnings(facts: TargetFacts, volume: str) -> list[Finding]:
    """Returns a warning if the volume takes snapshots on a schedule."""
    policy = facts.space.snapshot_policy if facts.space else ""
    if policy in ("", "none"):
        return []
    message = (
        f"{volume} has the snapshot policy `{policy}`. A snapshot taken during the study keeps its files, and each "
        "version of what it overwrites, until the snapshot expires: up to two weeks under `default`."
    )
    remedy = "Measure a scratch volume (target.scratch: true), or delete the study's snapshots afterwards."
    return [new_finding("storage-filling", message, remedy)]


def from_fsx(system: fsx.FileSystem, volume: fsx.Volume) -> SpaceFacts:
    """Returns what FSx's descriptions show. They do not say how much SSD is in use."""
    return SpaceFacts(
        aggregates=sorted(volume.aggregates),
        ssd_bytes=round(system.ssd_gib * units.GIB * _share_of_pairs(system, volume.aggregates)),
        volume_bytes=fsx_scratch.size_bytes(volume),
        tiering_policy=volume.tiering_policy,
        snapshot_policy=volume.snapshot_policy,
    )


def read_from_cloudwatch(aws: fsx.Aws, system: fsx.FileSystem, known: SpaceFacts, now: float) -> None:
    """Fills in the SSD's usable size and use from the latest metrics, if there are any.

    They are the whole file system's, and its HA pairs are taken to be equally full.
    """
    dimensions = {"FileSystemId": system.id, "StorageTier": "SSD", "DataType": "All"}
    queries = [
        {
            "Id": name.lower(),
            "MetricStat": {
                "Metric": {
                    "Namespace": "AWS/FSx",
                    "MetricName": name,
                    "Dimensions": [{"Name": key, "Value": value} for key, value in dimensions.items()],
                },
                "Period": 60,
                "Stat": "Maximum",
            },
        }
        for name in ("StorageCapacity", "StorageUsed")
    ]
    try:
        reply = aws("cloudwatch").get_metric_data(
            MetricDataQueries=queries,
            StartTime=datetime.fromtimestamp(now - _METRIC_AGE_SECONDS, UTC),
            EndTime=datetime.fromtimestamp(now, UTC),
            ScanBy="TimestampDescending",
        )
    except Exception:
        # The provisioned size is still there to check against.
        logging.getLogger("flipbench").info("CloudWatch did not give the SSD's use", exc_info=True)
        return
    share = _share_of_pairs(system, known.aggregates)
    latest = {found["Id"]: round(found["Values"][0] * share) for found in reply["MetricDataResults"] if found["Values"]}
    known.ssd_bytes = latest.get("storagecapacity", known.ssd_bytes)
    known.ssd_used_bytes = latest.get("storageused")


def read_from_ontap(access: TargetContext) -> None:
    """Fills in what ONTAP shows of the volume and its aggregates at this moment."""
    api, known = connect(access), access.facts.space or SpaceFacts()
    fields = ("aggregates", "tiering.policy", "snapshot_policy.name")
    volume = api.get(f"/storage/volumes/{facts_of(access).volume_uuid}", *fields)
    known.tiering_policy, known.snapshot_policy = volume.text("tiering.policy"), volume.text("snapshot_policy.name")
    aggregates = _aggregates(api, volume)
    if size_bytes := sum(aggregate.number(_SIZE) or 0 for aggregate in aggregates):
        known.aggregates = sorted(aggregate.text("name") for aggregate in aggregates)
        known.ssd_bytes = size_bytes
        known.ssd_used_bytes = sum(aggregate.number(_USED) or 0 for aggregate in aggregates)
    access.facts.space = known


def _aggregates(api: Api, volume: OntapRecord) -> list[OntapRecord]:
    """Returns the volume's aggregates, or none for an account that may not see them, such as an SVM's."""
    uuids = "|".join(aggregate.text("uuid") for aggregate in volume.records("aggregates"))
    if not uuids:
        return []
    try:
        return api.find("/storage/aggregates", "name", _SIZE, _USED, where={"uuid": uuids})
    except OntapRefused:
        return []


def _share_of_pairs(system: fsx.FileSystem, aggregates: list[str]) -> float:
    """Returns the part of the file system that these aggregates are. Each HA pair has one."""
    return min(len(aggregates) / system.ha_pairs, 1) if aggregates else 1
