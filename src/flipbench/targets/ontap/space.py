"""The room that a volume has: its SSD tier, its own size, and its snapshots."""

from flipbench.core import units
from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.inventory import SpaceFacts, TargetFacts
from flipbench.core.plugins.space import Space, StudyFiles
from flipbench.core.plugins.target import TargetContext
from flipbench.targets import fsx_gauges, room
from flipbench.targets.ontap import devices, fsx, fsx_scratch, scratch
from flipbench.targets.ontap.keys import OntapKeys
from flipbench.targets.ontap.records import OntapRecord
from flipbench.targets.ontap.rest import Api, OntapRefused, connect, facts_of
from flipbench.targets.ontap.tiers import METADATA_SHARE

_SIZE, _USED = "space.block_storage.size", "space.block_storage.used"
_VOLUME_FIELDS = ("aggregates", "tiering.policy", "snapshot_policy.name", "autosize.mode", "autosize.maximum")
_VOLUME_SPACE = ("space.size", "space.used", "space.available", "space.snapshot.reserve_percent")
# ONTAP's built-in schedules. Any other is taken to fire as often as one can.
_SCHEDULE_SECONDS = {"5min": 300, "10min": 600, "hourly": 3600, "8hour": 28_800, "daily": 86_400, "weekly": 604_800}
_SHORTEST_SCHEDULE_SECONDS = 60
# Those of the policy `default`, which stands for any policy that cannot be read.
_DEFAULT_SCHEDULES = [(3600, 6), (86_400, 2), (604_800, 2)]


def spaces(target: OntapKeys, facts: TargetFacts, files: StudyFiles) -> list[Space]:
    """Returns what the study's files fill, as far as it is known."""
    known, accepted, found = facts.space or SpaceFacts(), target.accept_full_ssd, []
    volume = f"{facts.ontap.volume_name} of {facts.ontap.svm_name}" if facts.ontap else target.existing_storage or ""
    file_bytes = files.clients * devices.size_bytes(files.client_bytes) if target.block_protocol else files.total_bytes
    kept_bytes = room.snapshot_bytes(facts, files, [] if target.scratch else known.snapshot_schedules)
    in_volume = room.volume_space(known, volume, file_bytes, kept_bytes, accepted)
    if target.scratch:
        remedy = f"{room.LESS_DATA}, or make a larger volume and remove target.scratch."
        size_bytes = known.volume_bytes or scratch.SIZE_BYTES
        found.append(Space("a scratch volume", size_bytes, 0, file_bytes, kept_bytes, remedy, shared=False))
    elif known.existing_volume_bytes:
        # Only ONTAP knows whether a volume grows by itself, and the study will ask it.
        found.append(in_volume._replace(provisional=bool(target.admin_secret) and known.volume_available_bytes is None))
    # Under tiering policy `all` alone, data lands on SSD and waits there for a scan, so that bounds nothing.
    if target.protocol == "nfs" and all(arm.get("ontap.cloud_write") for arm in files.settings):
        file_bytes, kept_bytes = round(METADATA_SHARE * file_bytes), round(METADATA_SHARE * kept_bytes)
    if known.ssd_bytes:
        found.append(room.ssd_space(facts, volume, file_bytes, kept_bytes, accepted))
    elif known.volume_available_bytes is not None:
        # An SVM's account sees no aggregate, but a thin volume has no more available than its aggregates do.
        found.append(
            in_volume._replace(
                name=f"the storage beneath {volume}",
                size_bytes=known.volume_available_bytes + in_volume.written_bytes or 1,
                used_bytes=in_volume.written_bytes,
                file_bytes=file_bytes,
                snapshot_bytes=kept_bytes,
                remedy=f"{room.LESS_DATA}, or add capacity first.",
            )
        )
    if known.snapshot_schedules and not target.scratch:
        return [space._replace(fewer_snapshots="set target.scratch: true") for space in found]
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


def read_from_fsx(system: fsx.FileSystem, volume: fsx.Volume, known: SpaceFacts) -> None:
    """Fills in what FSx's descriptions show. They do not say how much is in use."""
    known.aggregates = sorted(volume.aggregates)
    known.ssd_bytes = round(system.ssd_gib * units.GIB * _share_of_pairs(system, volume.aggregates))
    known.volume_bytes, known.existing_volume_bytes = fsx_scratch.size_bytes(volume), volume.size_bytes
    known.tiering_policy, known.snapshot_policy = volume.tiering_policy, volume.snapshot_policy
    known.snapshot_schedules = [] if volume.snapshot_policy in ("", "none") else _DEFAULT_SCHEDULES


def read_from_cloudwatch(aws: fsx.Aws, system: fsx.FileSystem, volume_id: str, known: SpaceFacts, now: float) -> None:
    """Fills in the usable size and the use of the SSD and, unless ONTAP gave them, of the volume.

    The SSD's are the whole file system's, and its HA pairs are taken to be equally full.
    """
    metrics = _ssd_metrics(system)
    if known.volume_available_bytes is None:
        of_volume = {"FileSystemId": system.id, "VolumeId": volume_id}
        metrics |= {"volume": ("StorageCapacity", of_volume), "volume_used": ("StorageUsed", of_volume)}
    latest, share = fsx_gauges.latest_if_readable(aws, metrics, now), _share_of_pairs(system, known.aggregates)
    if "ssd" in latest:
        known.ssd_bytes = round(latest["ssd"] * share)
    if "ssd_used" in latest:
        known.ssd_used_bytes = round(latest["ssd_used"] * share)
    known.existing_volume_bytes = latest.get("volume", known.existing_volume_bytes)
    known.volume_used_bytes = latest.get("volume_used", known.volume_used_bytes)


def read_for_unknown_volume(aws: fsx.Aws, system: fsx.FileSystem, known: SpaceFacts, now: float) -> None:
    """Fills in the SSD's size and use. The volume is taken to lie on one HA pair, under the policy `default`."""
    latest = fsx_gauges.latest_if_readable(aws, _ssd_metrics(system), now)
    if "ssd" in latest or not known.ssd_bytes:
        known.ssd_bytes = latest.get("ssd", system.ssd_gib * units.GIB) // system.ha_pairs
    if "ssd_used" in latest:
        known.ssd_used_bytes = latest["ssd_used"] // system.ha_pairs
    known.snapshot_schedules = _DEFAULT_SCHEDULES


def _ssd_metrics(system: fsx.FileSystem) -> dict[str, tuple[str, dict[str, str]]]:
    of_ssd = {"FileSystemId": system.id, "StorageTier": "SSD", "DataType": "All"}
    return {"ssd": ("StorageCapacity", of_ssd), "ssd_used": ("StorageUsed", of_ssd)}


def read_from_ontap(access: TargetContext, known: SpaceFacts) -> bool:
    """Fills in what ONTAP shows at this moment. Returns whether that includes the volume's aggregates."""
    api = connect(access)
    volume = api.get(f"/storage/volumes/{facts_of(access).volume_uuid}", *_VOLUME_FIELDS, *_VOLUME_SPACE)
    policy = volume.text("snapshot_policy.name")
    if known.volume_available_bytes is None or policy != known.snapshot_policy:
        known.snapshot_schedules = _schedules(api, policy)
    known.tiering_policy, known.snapshot_policy = volume.text("tiering.policy"), policy
    grows = volume.text("autosize.mode").startswith("grow")
    size_bytes = volume.number("autosize.maximum" if grows else "space.size") or 0
    known.existing_volume_bytes = size_bytes * (100 - (volume.number("space.snapshot.reserve_percent") or 0)) // 100
    known.volume_used_bytes = volume.number("space.used")
    known.volume_available_bytes = volume.number("space.available")
    aggregates = _aggregates(api, volume)
    if ssd_bytes := sum(aggregate.number(_SIZE) or 0 for aggregate in aggregates):
        known.aggregates = sorted(aggregate.text("name") for aggregate in aggregates)
        known.ssd_bytes = ssd_bytes
        known.ssd_used_bytes = sum(aggregate.number(_USED) or 0 for aggregate in aggregates)
    return bool(ssd_bytes)


def _schedules(api: Api, policy: str) -> list[tuple[int, int]]:
    """Returns each schedule of a snapshot policy: the seconds between its snapshots, and how many it keeps."""
    if policy in ("", "none"):
        return []
    try:
        found = api.find("/storage/snapshot-policies", "copies", where={"name": policy})
    except OntapRefused:
        found = []
    return [
        (_SCHEDULE_SECONDS.get(copy.text("schedule.name"), _SHORTEST_SCHEDULE_SECONDS), copy.number("count") or 0)
        for record in found[:1]
        for copy in record.records("copies")
    ] or _DEFAULT_SCHEDULES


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
