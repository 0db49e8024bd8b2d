"""Where a volume's data is, and whether tiering has caught up with it.

A volume's footprint counts data as tiered before it has left, so the aggregate's object store has the last word.
"""

from itertools import pairwise

from flipbench.core import units
from flipbench.core.errors import FlipbenchError
from flipbench.core.formats.trials import TierUse
from flipbench.core.plugins.target import TargetContext
from flipbench.targets.ontap.rest import connect, facts_of

_SSD, _POOL = "space.performance_tier_footprint", "space.capacity_tier_footprint"
_AGGREGATE_SSD, _OBJECT_STORE = "space.block_storage.used", "space.cloud_storage.used"
# Metadata stays on SSD under every policy.
METADATA_SHARE = 0.1
_METADATA_BYTES = 64 * units.MIB
_STILL_BYTES_PER_SECOND = 256 * units.KIB
# How long the object store must have been still: once it has grown by what was written, and otherwise. It
# grows by less when data shrinks, or when the previous trial's files are freed meanwhile.
_STILL_SECONDS = 30
_DOUBTFUL_STILL_SECONDS = 120
_ARRIVED_SHARE = 0.95


def tier_use(access: TargetContext) -> TierUse:
    api = connect(access)
    volume = api.get(f"/storage/volumes/{facts_of(access).volume_uuid}", _SSD, _POOL, "tiering.policy", "aggregates")
    uuids = "|".join(aggregate.text("uuid") for aggregate in volume.records("aggregates"))
    aggregates = api.find("/storage/aggregates", _AGGREGATE_SSD, _OBJECT_STORE, where={"uuid": uuids}) if uuids else []
    if not aggregates or volume.number(_SSD) is None:
        raise FlipbenchError(
            "ONTAP does not show this volume's footprint and aggregates, so tiering cannot be watched. "
            "Use a cluster account, such as fsxadmin, or remove trial.settle."
        )
    return TierUse(
        at=access.world.now(),
        policy=volume.text("tiering.policy"),
        ssd_bytes=volume.number(_SSD),
        capacity_pool_bytes=volume.number(_POOL) or 0,
        aggregate_ssd_bytes=sum(aggregate.number(_AGGREGATE_SSD) or 0 for aggregate in aggregates),
        object_store_bytes=sum(aggregate.number(_OBJECT_STORE) or 0 for aggregate in aggregates),
    )


def drained(samples: list[TierUse], written_bytes: int) -> bool:
    before, *after = samples
    now = after[-1]
    # Under the other policies data cools for days before it moves.
    if now.policy != "all":
        return True
    ssd_bytes = now.ssd_bytes or 0
    if ssd_bytes > _METADATA_BYTES + METADATA_SHARE * (ssd_bytes + (now.capacity_pool_bytes or 0)):
        return False
    arrived = _stored(now) - _stored(before) >= _ARRIVED_SHARE * written_bytes
    since = now.at - (_STILL_SECONDS if arrived else _DOUBTFUL_STILL_SECONDS)
    start = max((number for number, sample in enumerate(after) if sample.at <= since), default=None)
    if start is None:
        return False
    window = after[start:]
    growth = sum(max(_stored(later) - _stored(earlier), 0) for earlier, later in pairwise(window))
    return growth <= _STILL_BYTES_PER_SECOND * (now.at - window[0].at)


def _stored(sample: TierUse) -> int:
    return sample.object_store_bytes or 0
